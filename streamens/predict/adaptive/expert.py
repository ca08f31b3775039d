"""What the stacker asks of an expert."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from streamens.predict.history import Chunk, History
from streamens.predict.method import Steps
from streamens.state import State


class Run(NamedTuple):
    """The steps of a run, with each record that they touch listed once."""

    steps: Steps
    slots: NDArray[np.int64]
    row: NDArray[np.int64]  # for each step, its record's place in `slots`
    scaled: NDArray[np.float32]  # [row, feature]: standard scores, or a category's code (-1 if missing)


class Training(NamedTuple):
    """What there is to train on when a chunk ends."""

    history: History
    exemplars: Chunk  # a few records of every class, however long ago it was seen
    random: np.random.Generator
    is_routine: bool  # the new labels are of one class, which the trees get right already


class Expert(Protocol):
    """Gives one or more opinions of each record, and learns from each label on its own."""

    names: tuple[str, ...]

    def run(self, run: Run, opinions: NDArray[np.float32], first: int) -> None:
        """Write class probabilities to `opinions[row, first:first + len(names)]` for each record scored."""

    def train(self, training: Training) -> None: ...

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...
