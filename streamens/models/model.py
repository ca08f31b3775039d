"""The one interface that every model has."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from numpy.typing import NDArray

from streamens.arrays import Floats, Ints
from streamens.compiled.bound import Call
from streamens.config.predict import PredictSettings
from streamens.features.matrix import Features, Schema
from streamens.features.work import Work
from streamens.models.history import History, HistoryBuffer
from streamens.models.long_term.trace import Tracer
from streamens.state.components import Component
from streamens.stream.operations import Operations
from streamens.stream.pending import Pending


class ModelBatch(NamedTuple):
    """Work in which each operation scores a record or learns a label."""

    work: Work
    history: HistoryBuffer  # a model may read it only as it stood at the operation in hand
    tracer: Tracer | None = None  # to be told how the predictions came about
    unseen: Features | None = None  # when only scoring: the fields and categories that are new to the stream

    @property
    def operations(self) -> Operations:
        return self.work.operations

    @property
    def values(self) -> Floats:
        """[row, feature]"""
        return self.work.values


class Model:
    """Predicts records and learns labels. No bit of a prediction may depend on how they were batched.

    Predictions go into `out`, as [operation, output]: each class's probability, or a number. It comes filled
    with what is predicted for want of a model, which is even odds or the labels' mean.

    A label that replaces another is learnt like any, and the earlier one fades with its chunk.
    """

    schema = Schema.of(())

    def grow(self, schema: Schema) -> None:
        """Make room for the features and classes. It is called before any other use, and when they change."""
        self.schema = schema

    def score(self, batch: ModelBatch, out: NDArray[Any]) -> None:
        """Predict each record as if it came next. The operations only score, and nothing changes."""
        raise NotImplementedError

    def advance(self, batch: ModelBatch, out: NDArray[Any]) -> None:
        """Score, learn and train, in the order of the operations."""
        raise NotImplementedError

    def bind_score(self, batch: ModelBatch, out: NDArray[Any]) -> list[Call]:
        """`score`, for whatever the batch's arrays hold at each call, for as long as nothing else is done."""
        return [partial(self.score, batch, out)]

    def bind_advance(self, batch: ModelBatch, out: NDArray[Any]) -> Call:
        """`advance` likewise, until the schema changes."""
        return partial(self.advance, batch, out)

    def components(self) -> dict[str, Component]:
        """What is stored. One that a snapshot lacks begins from the stored history."""
        raise NotImplementedError

    def records_until_refit(self) -> int | None:
        """For a model that learns from unlabelled records too: how many more it scores before it changes."""
        return None

    def past_predictions(self, slots: Ints) -> dict[str, NDArray[Any]]:
        """By member or expert, the class or number that it favoured when these records were scored."""
        return {}

    def expert_weights(self) -> dict[str, float]:
        return {}

    def member_weights(self) -> dict[str, float]:
        return {}

    def warnings(self) -> list[str]:
        return []

    # The rest is for a model that remembers more than a window of chunks.

    reads_entities = False

    @property
    def short_term(self) -> "Model":
        """The part that goes by the latest chunks alone, and needs only the records' own features."""
        return self

    def with_short_term(self, model: "Model") -> "Model":
        return model

    def follow(self, history: History, scored: int, afresh: bool) -> None:
        """The schema has changed, after so many records. With `afresh`, its focus is a new one."""

    def learn_extra(self, batch: ModelBatch) -> None:
        """Examples that were chosen for their class, and so are no fair sample of the stream."""

    def forget(self, serials: Ints) -> None:
        """These records' labels have been withdrawn."""


# From the settings, the seed, and the ring in which it may keep columns of its own.
ModelMaker = Callable[[PredictSettings, int, Pending], Model]
