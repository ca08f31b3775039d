"""A kind of member as one more expert."""

import numpy as np
from numpy.typing import NDArray

from streamens.predict.adaptive.expert import Run, Training
from streamens.predict.combiners.algebraic import Average
from streamens.predict.members.kind import Kind
from streamens.predict.method import SCORE
from streamens.predict.window.window import Window
from streamens.state import State


class MemberExpert:
    """The average of a window of that kind. It has no opinion until its first member is trained."""

    def __init__(self, name: str, kind: Kind, size: int, seed: int) -> None:
        self.names: tuple[str, ...] = (name,)
        self._window = Window({name: kind}, size, seed)

    def run(self, run: Run, opinions: NDArray[np.float32], first: int) -> None:
        if self._window.members:
            _, mean = Average().run(self._window, run.steps)
            opinions[run.row[run.steps.label == SCORE], first] = mean

    def train(self, training: Training) -> None:
        Average().review(self._window, self._window.add(training.history))

    def state(self) -> State:
        return self._window.state()

    def restore(self, state: State) -> None:
        self._window.restore(state)
