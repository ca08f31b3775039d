"""What a method is given, and what it must do."""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from streamens.config.predict import PredictSettings
from streamens.kernel import kernel
from streamens.predict.history import History
from streamens.records.receipts import Receipts
from streamens.state import State

SCORE = -1  # in place of a label
NO_RECEIPT = -1  # in place of a wait: the record was never scored

AnySteps = TypeVar("AnySteps")


class Steps(NamedTuple):
    """A run of work, in order: each step scores a record or learns a label.

    No chunk ends inside a run, and the features and classes stay the same throughout. Classes are
    numbered in the order in which they were first learnt, and there is at least one.
    """

    slot: NDArray[np.int64]  # the record's place in `values`, `probabilities` and every other receipt
    label: NDArray[np.int64]  # the class to learn, or SCORE
    wait: NDArray[np.int64]  # for a label: how many records were scored since its own, or NO_RECEIPT
    values: NDArray[np.float64]  # [slot, feature]
    probabilities: NDArray[np.float32]  # [slot, class]: to be filled in for each record scored
    is_category: NDArray[np.bool_]

    @property
    def scored(self) -> NDArray[np.int64]:
        return self.slot[self.label == SCORE]  # type: ignore[no-any-return]

    def records(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The slots of the records that the steps touch, and each step's place among them."""
        return touched(self.slot, self.label)

    @property
    def classes(self) -> int:
        return int(self.probabilities.shape[1])


@kernel
def touched(slot: NDArray[np.int64], label: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Scored records come first. Their slots mostly run on, so a label finds its own with no search."""
    slots, places = np.empty_like(slot), np.empty_like(slot)
    scored = 0
    for step in range(len(slot)):
        if label[step] == SCORE:
            slots[scored], places[step] = slot[step], scored
            scored += 1
    count = scored
    for step in range(len(slot)):
        if label[step] != SCORE:
            place = slot[step] - slots[0]
            if not (0 <= place < scored and slots[place] == slot[step]):
                place, slots[count] = count, slot[step]
                count += 1
            places[step] = place
    return slots[:count], places


class Method(Generic[AnySteps]):
    """Built from the settings, the seed and the stage's `Receipts`, where it may keep columns of its own."""

    def run(self, steps: AnySteps) -> None:
        """Score and learn. Scoring must leave the models unchanged."""
        raise NotImplementedError

    def train(self, history: History) -> None:
        """Called when a chunk is complete, and sooner while the stream is young or labels are scarce."""

    def guesses(self, slots: NDArray[np.int64]) -> dict[str, NDArray[Any]]:
        """By member or expert, the class or number that it favoured when these records were scored."""
        return {}

    def expert_weights(self) -> dict[str, float]:
        return {}

    def member_weights(self) -> dict[str, float]:
        return {}

    def state(self) -> State:
        raise NotImplementedError

    def restore(self, state: State) -> None:
        raise NotImplementedError


MethodMaker = Callable[[PredictSettings, int, Receipts], Method[Any]]
