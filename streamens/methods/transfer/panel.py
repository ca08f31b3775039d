"""The sources as a group of experts."""

from copy import copy

import numpy as np

from streamens.arrays import Floats
from streamens.features.matrix import Feature, Schema
from streamens.methods.members.kind import normalised
from streamens.methods.transfer.source import SourceModel
from streamens.models.history import Chunk
from streamens.outcome import NO_CLASS
from streamens.state.state import State


class Panel:
    """As it stands, each source gives a prediction of its own, so that labels can tell which to trust."""

    def __init__(self, sources: list[SourceModel]) -> None:
        self.sources = sources

    def grow(self, schema: Schema) -> None:
        self._layout = schema.layout
        # For each source, the stream's number for each of its classes.
        self._classes = [np.array([*map(schema.class_of, source.classes)]) for source in self.sources]

    def beside(self, columns: tuple[Feature, ...]) -> "Panel":
        """A view for records that have these further columns."""
        view = copy(self)
        view._layout += columns
        return view

    @property
    def experts(self) -> list[str]:
        """A name for each prediction of a record."""
        return [f"source {number}" for number in range(1, len(self.sources) + 1)]

    def predict(self, values: Floats, classes: int) -> Floats:
        """As [expert, record, class]."""
        return self._in_common([source.predict(values, self._layout) for source in self.sources], classes)

    def refit(self, chunk: Chunk, random: np.random.Generator) -> None:
        """Look at the stream's latest records, though not at their labels."""

    def _in_common(self, predictions: list[Floats], classes: int) -> Floats:
        """From each source's classes to the stream's."""
        common = np.zeros((len(predictions), len(predictions[0]), classes))
        for target, own, numbers in zip(common, predictions, self._classes, strict=True):
            target[:, numbers[numbers != NO_CLASS]] = own[:, numbers != NO_CLASS]
            target[:] = normalised(target)
        return common

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        pass
