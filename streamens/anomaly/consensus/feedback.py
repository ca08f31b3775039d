"""Rows of the score matrix, kept until a person confirms or dismisses their record."""

from collections.abc import Callable

import numpy as np

from streamens.arrays import Floats, Ints, grown
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.operations import Operations

LARGEST = float(np.finfo(np.float32).max)  # rows are kept in 32 bits, which halves a long wait's state
MOST_AT_ONCE = 1024  # records in one call; the ring has this much room beyond its span


class Unreviewed:
    """The rows of the latest `waiting` records."""

    def __init__(self, waiting: int) -> None:
        self._waiting = waiting
        self._rows = np.empty((waiting + 1 + MOST_AT_ONCE, 0), np.float32)
        self._first = self._next = 0  # serials: of the first record that was ever kept, and of the next

    def answered(self, rows: Floats, feedback: Operations) -> tuple[Floats, Ints]:
        """Keep these new records' rows. Gives the rows that the feedback is about, and its verdicts."""
        known = feedback[feedback["serial"] >= self._oldest()]
        self._keep(rows.clip(-LARGEST, LARGEST))
        about = self._rows[known["serial"] % len(self._rows)]
        return about.astype(np.float64), known["label"].astype(np.int64)

    def _oldest(self) -> int:
        return max(self._first, self._next - self._waiting - 1)

    def _keep(self, rows: Floats) -> None:
        self._rows = grown(self._rows, (len(self._rows), rows.shape[1]), np.nan)
        self._rows[np.arange(self._next, self._next + len(rows)) % len(self._rows)] = rows
        self._next += len(rows)

    def state(self) -> State:
        return {"columns": {"rows": self._rows[np.arange(self._oldest(), self._next) % len(self._rows)]}}

    def restore(self, state: State | None, count: int, convert: Callable[[Floats], Floats]) -> None:
        """`state` is None if feedback was off for the first `count` records."""
        self._first = self._next = count
        if state and state["columns"]:
            rows = checks.array(state["columns"], "rows", np.float32, None, None)[-self._waiting - 1 :]
            self._first = self._next = count - len(rows)
            self._keep(convert(rows))
