"""A kind of member as one more expert of the default method."""

from typing import Any

from numpy.typing import NDArray

from streamens.methods.combiners.algebraic import Average
from streamens.methods.members.kind import Kind
from streamens.methods.window.window import Window
from streamens.models.history import History
from streamens.models.stepwise import Steps, Stepwise
from streamens.state.state import State


class MemberExpert(Stepwise):
    """The average of a window of that kind. It predicts nothing until its first member is trained."""

    def __init__(self, name: str, kind: Kind, size: int, seed: int) -> None:
        self._window = Window({name: kind}, size, seed)

    def run(self, steps: Steps, out: NDArray[Any]) -> None:
        if self._window.members:
            _, out[steps.is_score] = Average().run(self._window, steps, self.schema.outputs)

    def train(self, history: History) -> None:
        Average().review(self._window, self._window.add(history))

    def state(self) -> State:
        return self._window.state()

    def restore(self, state: State) -> None:
        self._window.restore(state, self.schema)
