"""For a window over labels: each label counts for its record's key, from the moment that it arrives."""

from typing import NamedTuple

import numpy as np

from streamens.arrays import Flags, Floats, Ints
from streamens.features.windows.sliding import Arrivals
from streamens.stream.hashing import NOTHING, Hashes


class DueLabels(NamedTuple):
    """A batch's records, and the labels that fall due among them, in order."""

    is_record: Flags
    places: Ints  # of each one's record in the batch; negative for an earlier batch's
    values: Floats  # a number, or whether the class is the positive one; NaN for a record
    span: int  # the most records that a label may wait for


def among_labels(records: Arrivals, waiting: Hashes, due: DueLabels) -> tuple[Arrivals, Hashes]:
    """The records, which only look their keys up, with the labels between them; and the keys that still wait.

    `waiting` holds the keys of the latest records. One that does not count has a NaN value, and leaves none.
    """
    known = np.concatenate([[NOTHING], waiting, np.where(np.isnan(records.values), NOTHING, records.keys)])
    keys = known[np.maximum(1 + len(waiting) + due.places, 0)]
    stamps = np.full(len(keys), -np.inf)  # a label takes the time of the record before it
    keys[due.is_record], stamps[due.is_record] = records.keys, records.stamps
    return Arrivals(keys, np.full(len(keys), NOTHING), due.values, stamps), known[1:][-due.span - 1 :]
