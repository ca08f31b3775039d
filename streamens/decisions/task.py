"""What differs between predicting a class and predicting a number."""

from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from streamens.arrays import Flags, Floats, Ints
from streamens.features.matrix import Feature, Features, Schema
from streamens.models.history import History
from streamens.outcome import Judged, JudgedNumbers
from streamens.output import Fields
from streamens.state.components import Component
from streamens.stream.operations import Operations


class Predictions(NamedTuple):
    """What came of some operations. At a label, the arrays hold what was predicted for its record."""

    operations: Operations
    out: NDArray[Any]  # [operation, output]: the model's
    decisions: NDArray[Any]  # [operation, ...]: the task's, with its baselines
    results: Floats  # [record, output field]
    is_wrong: Flags  # [operation], for the drift test
    errors: Floats  # [operation]: NaN unless a label found a prediction


class Task(Protocol):
    """It stands on both sides of the model: it makes targets of labels, and decisions of what comes out."""

    least_growth: float  # by which the errors' size must have grown for a drift

    @property
    def outputs(self) -> int:
        """How many figures a model must give for each record, once all that was prepared has been learnt."""

    def schema(self, layout: tuple[Feature, ...], outputs: int) -> Schema: ...

    def grow(self, schema: Schema) -> None: ...

    def prepare(self, operations: Operations) -> None:
        """Fill in their `target` and `outputs`."""

    def prior(self, operations: Operations) -> NDArray[Any]:
        """The model's `out`, filled with what is predicted for want of a model."""

    def decide(self, operations: Operations, out: NDArray[Any], records: int) -> Predictions:
        """Operations with no slot that only score change nothing."""

    def fields(self, results: Floats) -> Fields: ...

    def judged(self, pieces: list[Predictions], chosen: Flags, truth: Floats) -> Judged | JudgedNumbers:
        """The predictions at the `chosen` operations, beside the truth."""

    def watch(self, features: Features, labels: Floats) -> None:
        """Look at records and their own labels, for signs of a mistake."""

    def warnings(self, history: History) -> list[str]: ...

    def labelled(self) -> tuple[Ints, NDArray[Any]]:
        """The slots whose records were predicted and have been labelled, and those labels."""

    def as_labels(self, targets: NDArray[Any]) -> NDArray[Any]: ...

    def components(self) -> dict[str, Component]: ...
