"""The one form that work takes on its way to a model: a list of operations, in the order of the events."""

from typing import TypeAlias

import numpy as np

from streamens.arrays import Floats, Structs

SCORE, LEARN = range(2)
SELF_CONTAINED = -1  # in place of a serial: the label brought its own features
NO_SLOT = -1  # the record has no pending prediction, and leaves none

OPERATION = np.dtype(
    [
        # From the join.
        ("serial", "i8"),  # which record it is about: the stream's accepted records count from 0
        ("scored", "i8"),  # how many records were scored before it
        ("label", "f8"),  # a class's code or a number; NaN when scoring
        ("kind", "i1"),
        ("by_id", "?"),  # whether the label was an event of its own
        # From the task.
        ("outputs", "i2"),  # how many figures the model now gives for a record; 0 before any label
        ("target", "f8"),  # the label as models learn it
        # From the pending predictions.
        ("row", "i4"),  # where the record's features are
        ("slot", "i4"),  # where what was predicted for it is kept
        ("wait", "i4"),  # for a label with a slot: how many records were scored since its own
        # From the history.
        ("fresh", "i4"),  # if not 0, the model trains after this label, and so many labels are new
        ("learnt", "i8"),  # how many labels have been learnt, with this one
    ],
    align=True,
)

Operations: TypeAlias = Structs


def learning(labels: Floats, scored: int) -> Operations:
    """Operations that learn a row for each label, after so many records."""
    operations = scoring(len(labels))
    operations[["kind", "serial", "scored"]] = LEARN, SELF_CONTAINED, scored
    operations["label"] = operations["target"] = labels
    return operations


def scoring(records: int, serial: int = 0) -> Operations:
    """Operations that score so many rows and leave nothing behind. `serial` is the next record's."""
    operations = np.zeros(records, OPERATION)
    operations["row"] = rows = np.arange(records)
    operations["serial"] = serial + rows
    operations["slot"] = NO_SLOT
    operations["label"] = operations["target"] = np.nan
    return operations
