"""Which records go to review: the highest scores or expected losses, within a budget."""

import numpy as np

from streamens.arrays import Flags, Floats
from streamens.config.budget import Budget
from streamens.decisions.budget import Bids, RankedBudget
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.operations import SCORE, Operations
from streamens.stream.pending import Pending, PendingColumn


def _with_reserve(state: State) -> State:
    return state | {"account": state["account"] | {"reserve": np.zeros(1)}}


class ReviewBudget(RankedBudget):
    """Each review costs 1. It remembers which of the waiting records were reviewed."""

    migrations = (_with_reserve, lambda state: state | {"by_loss": False})

    def __init__(self, budget: Budget, pending: Pending, by_loss: bool = False) -> None:
        super().__init__(budget, by_loss)
        self._pending = pending
        self._reviewed = PendingColumn(pending, "reviewed", np.bool_)

    def choose(self, scores: Floats, times: Floats, spends: bool = True) -> Flags:
        """By score alone."""
        scores = np.ascontiguousarray(scores)
        return self.accept(Bids(scores, scores, np.ones(len(scores)), times), spends)

    def by_operation(self, operations: Operations, chosen: Flags) -> Flags:
        """Note which records were chosen, and say of each operation whether its record was."""
        found, is_score = np.zeros(len(operations), np.bool_), operations["kind"] == SCORE
        found[is_score] = chosen
        self._reviewed.exchange(operations["slot"].astype(np.int64), is_score, found)
        return found

    def state(self) -> State:
        return super().state() | {"reviewed": self._pending.waiting_serials()[self._reviewed.stored()]}

    def restore(self, state: State) -> None:
        super().restore(state)
        serials = checks.indices(state, "reviewed", None, below=checks.MOST_COUNTED)
        self._reviewed.restore({"reviewed": np.isin(self._pending.waiting_serials(), serials)}, "reviewed")
