"""For windows over labels: each label counts for its record's key, from the moment that it arrives."""

import numpy as np

from streamens.arrays import Flags, Floats
from streamens.features.windows.store import Arrivals
from streamens.state.state import State
from streamens.stream.hashing import NOTHING
from streamens.stream.join import Joined
from streamens.stream.operations import COUNTED, REPEATED, SCORE, SELF_CONTAINED, having, taken
from streamens.stream.pending import Pending, PendingColumn


class LabelArrivals:
    """It keeps the key of each record that waits for its label."""

    def __init__(self, span: int) -> None:
        self._pending = Pending(span)
        self._keys = PendingColumn(self._pending, "keys", np.int64, fill=NOTHING)

    def among(self, records: Arrivals, joined: Joined, positive: int | None) -> tuple[Arrivals, Flags]:
        """The records, which only look their keys up, with the labels between them; and which are which.

        A record that does not count has a NaN value. `positive` is the code of the class to count, if any.
        """
        operations = joined.operations
        is_kept = having(operations, COUNTED | REPEATED) | (operations["kind"] == SCORE)
        operations = taken(operations, is_kept & (operations["serial"] != SELF_CONTAINED))
        is_record = (operations["kind"] == SCORE) | having(operations, REPEATED)
        keys, start = np.full(len(operations), NOTHING), 0
        keys[is_record] = np.where(np.isnan(records.values), NOTHING, records.keys)
        if len(operations):
            self._pending.skip_to(int(operations["scored"][0]))
        for run in self._pending.runs(operations, joined.oldest):
            self._keys.exchange(
                run["slot"].astype(np.int64), run["kind"] == SCORE, keys[start : start + len(run)]
            )
            start += len(run)

        stamps = np.full(len(keys), -np.inf)  # a label takes the time of the record before it
        leads = np.zeros(len(keys))
        keys[is_record], stamps[is_record], leads[is_record] = records.keys, records.stamps, records.leads
        labels: Floats = np.where(is_record, np.nan, operations["label"])
        values = labels if positive is None else np.where(np.isnan(labels), np.nan, labels == positive)
        marks = (operations["serial"] + 1) * np.where(np.isnan(operations["replaced"]), 1, -1)
        return Arrivals(keys, marks, values, stamps, leads), is_record

    def state(self) -> State:
        return {"pending": self._pending.state(), "keys": self._keys.stored()}

    def restore(self, state: State) -> None:
        self._pending.restore(state["pending"])
        self._keys.restore(state, "keys")
