"""What a kind of member must do."""

from typing import Annotated, Protocol

import numpy as np
from msgspec import Meta

from streamens.arrays import Floats, Ints
from streamens.config.section import Section
from streamens.models.history import Chunk
from streamens.state.state import State

TreeCount = Annotated[int, Meta(ge=1, le=500)]
Depth = Annotated[int, Meta(ge=1, le=100)]
Count = Annotated[int, Meta(ge=1, le=100_000)]
Positive = Annotated[float, Meta(ge=1e-9, le=1e9)]


class Fitted(Protocol):
    """A frozen model."""

    def predict(self, values: Floats, serials: Ints, /) -> Floats:
        """Its outputs, as [record, output]. No bit of one record's may depend on the others.

        `values` may have gained columns since the model was fitted. `serials` are numbers that belong to
        the records, however they are batched.
        """


class Kind(Section, frozen=True):
    """A way to train a member. Its fields are the parameters that the configuration may set.

    A model is only ever made by `load`, so a restored one cannot differ from a fresh one.
    """

    @property
    def regresses(self) -> bool:
        """Whether it can be fitted to a number, whose standard score is then its one output."""
        return False

    @property
    def gives_probabilities(self) -> bool:
        return True

    def fit(self, chunk: Chunk, random: np.random.Generator) -> State:
        """The model as plain data. In the chunk a feature and the label vary, and no class is absent."""
        raise NotImplementedError

    def load(self, fitted: State, features: int, outputs: int) -> Fitted:
        """Raises ValueError if the data does not fit so many features and outputs."""
        raise NotImplementedError


def normalised(scores: Floats) -> Floats:
    """Each row as shares, which are even if it is all zeros."""
    totals = np.cumsum(scores, axis=1)[:, -1:]  # unlike `sum`, adds in one order whatever the shape
    shares = np.full(scores.shape, 1 / scores.shape[1])
    np.divide(scores, totals, out=shares, where=totals > 0)
    return shares


def softmax(logits: Floats) -> Floats:
    return normalised(np.exp(logits - logits.max(axis=1, keepdims=True)))
