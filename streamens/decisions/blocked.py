"""A blocked payment never happens, so nobody reports it, and its silence must not be learnt as a negative."""

from collections.abc import Callable, Iterator

import numpy as np

from streamens.arrays import Floats, Ints, Structs
from streamens.features.work import Work
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.operations import (
    ASSUMED,
    JUDGED,
    LEARN,
    NO_SLOT,
    NOTE,
    REPEATED,
    SCORE,
    Operations,
    having,
)

# What becomes of a record's label. A SILENT record's is learnt only if somebody sends it. A HIDDEN record was
# blocked in a backtest: its label is in the history, and is judged, but would never have come.
# A SAMPLED record was let through at random, and stands for those like it that were blocked.
AS_USUAL, SILENT, HIDDEN, SAMPLED = range(4)
LOOK_AHEAD = 2048  # operations; bounds the search for the end of each run


class BlockedLabels:
    """The join plans a batch before it is scored, so what it plans for blocked records is undone here."""

    def __init__(
        self, actions_at: Callable[[Ints], Structs], positive: Callable[[], int], let_through: float
    ) -> None:
        self.unlearnt = {"learnt": 0, "unreported": 0}  # by the outcome that the join counted them under
        self._actions_at, self._positive, self._let_through = actions_at, positive, let_through

    def runs(self, work: Work) -> Iterator[Work]:
        """Each run must have been decided before the next is taken. None holds a record and its label."""
        rest: Work | None = work
        while rest and len(rest.operations):
            ahead = rest.operations[:LOOK_AHEAD]
            is_label = (ahead["kind"] != SCORE) & (ahead["slot"] != NO_SLOT) & ~having(ahead, REPEATED)
            is_early = is_label & (ahead["serial"] >= ahead["scored"][0])
            count = int(is_early.argmax()) if is_early.any() else len(ahead)
            run, rest = rest.split(count)
            fates, is_label = np.full(count, float(AS_USUAL)), is_label[:count]
            fates[is_label] = self._actions_at(run.operations["slot"][is_label])["label"]
            self._undo(run.operations, fates)
            if self._let_through and (fates == SAMPLED).any():
                run = run._replace(weights=np.where(fates == SAMPLED, 1 / self._let_through, 1.0))
            yield run

    def _undo(self, operations: Operations, fates: Floats) -> None:
        for step in np.flatnonzero((fates == SILENT) | (fates == HIDDEN)).tolist():
            operation = operations[step]
            was_learnt, is_assumed = operation["kind"] == LEARN, bool(operation["effects"] & ASSUMED)
            if fates[step] == HIDDEN:
                operation["kind"], operation["effects"] = NOTE, operation["effects"] & (JUDGED | ASSUMED)
            else:
                self._forget_silence(operation, is_assumed)
            if was_learnt and operation["kind"] == NOTE:
                self.unlearnt["unreported" if is_assumed else "learnt"] += 1

    def _forget_silence(self, operation: np.void, is_assumed: bool) -> None:
        """A label that is sent replaces nothing, and a positive that is withdrawn leaves nothing."""
        if operation["replaced"] != self._positive() and operation["label"] == self._positive():
            operation["replaced"] = np.nan
        if is_assumed:
            operation["kind"], operation["label"] = NOTE, np.nan
            if np.isnan(operation["replaced"]):
                operation["effects"] = ASSUMED

    def state(self) -> State:
        return self.unlearnt

    def restore(self, state: State) -> None:
        self.unlearnt = {name: checks.count(state, name) for name in self.unlearnt}
