"""How far into its input a run has come."""

from streamens.state import checks
from streamens.state.state import State


class Position:
    """The rows from `first` to just before `rows` have been dealt with, rejected or not."""

    def __init__(self) -> None:
        self.first = self.rows = 0

    def state(self) -> State:
        return {"first": self.first, "rows": self.rows}

    def restore(self, state: State) -> None:
        self.first, self.rows = int(state["first"]), checks.count(state, "rows")
