"""Ballots kept until a person confirms or dismisses their record."""

from collections.abc import Callable

import numpy as np

from streamens.detect.arrays import Floats, Ints
from streamens.records.lessons import Lessons
from streamens.records.receipts import Receipts
from streamens.state import State

LARGEST = float(np.finfo(np.float32).max)  # ballots are kept in 32 bits, which halves a long wait's state


class Cases:
    """The ballots of the latest `waiting` records."""

    def __init__(self, waiting: int) -> None:
        self._receipts = Receipts(waiting)

    def answered(self, ballots: Floats, feedback: Lessons) -> tuple[Floats, Ints]:
        """Keep these new records' ballots. Gives the ballots that the feedback is about, and its verdicts."""
        known = self._receipts.is_open(feedback.serial) | (feedback.serial >= self._receipts.issued)
        kept = self._receipts.column("ballots", np.float32, ballots.shape[1], fill=np.nan)
        kept[self._receipts.issue(len(ballots))] = ballots.clip(-LARGEST, LARGEST)
        return kept[self._receipts.slots(feedback.serial[known])].astype(np.float64), feedback.answer[known]

    def state(self) -> State:
        return self._receipts.state()

    def restore(self, state: State | None, count: int, convert: Callable[[Floats], Floats]) -> None:
        """`state` is None if feedback was off for the first `count` records."""
        state = state or {"issued": count, "serials": np.empty(0, np.int64), "columns": {}}
        columns = {name: convert(rows).astype(np.float32) for name, rows in state["columns"].items()}
        self._receipts.restore(state | {"columns": columns})
