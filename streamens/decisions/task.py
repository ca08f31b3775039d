"""What differs between deciding on a class and on a number."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Flags, Floats, Ints, grown
from streamens.features.matrix import Features, Schema
from streamens.features.work import Work
from streamens.models.history import History
from streamens.outcome import Judged, JudgedNumbers
from streamens.output import Fields
from streamens.state.components import Component
from streamens.stream.operations import Operations


class Predictions(NamedTuple):
    """What came of some operations. At any but a new record, the arrays hold what was predicted before."""

    operations: Operations
    out: NDArray[Any]  # [operation, output]: the model's
    decisions: NDArray[Any]  # [operation, ...]: the task's, with its baselines
    results: Floats  # [record, output field], repeats too
    is_wrong: Flags  # [operation], for the drift test
    errors: Floats  # [operation]: NaN unless a first label found a prediction


def in_order(pieces: list[Predictions]) -> Predictions:
    """Consecutive runs as one. The earlier ones may know fewer classes."""
    if len(pieces) == 1:
        return pieces[0]
    outputs = pieces[-1].out.shape[1]
    widened = (piece._replace(out=grown(piece.out, (len(piece.out), outputs))) for piece in pieces)
    return Predictions._make(map(np.concatenate, zip(*widened, strict=True)))


class Task(Protocol):
    least_growth: float  # by which the errors' size must have grown for a drift

    def grow(self, schema: Schema) -> None: ...

    def start_again(self) -> None:
        """The model is a new one."""

    def bind(self, work: Work, out: NDArray[Any]) -> Callable[[], Predictions]:
        """The call that decides by what the arrays then hold. Scoring with no slot changes nothing."""

    def fields(self, results: Floats) -> Fields: ...

    def judged(
        self, pieces: list[Predictions], chosen: Flags, truth: Floats, times: Floats
    ) -> Judged | JudgedNumbers:
        """The predictions at the `chosen` operations, beside the truth."""

    def watch(self, features: Features, labels: Floats) -> None:
        """Look at records and their own labels, for signs of a mistake."""

    def warnings(self, history: History) -> list[str]: ...

    def labelled(self) -> tuple[Ints, NDArray[Any]]:
        """The slots whose records were predicted and have been labelled, and those labels."""

    def as_labels(self, targets: NDArray[Any]) -> NDArray[Any]: ...

    def components(self) -> dict[str, Component]: ...
