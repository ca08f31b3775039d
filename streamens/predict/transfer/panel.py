"""The sources as a group that gives opinions."""

from functools import cached_property

import numpy as np

from streamens.outcome import NO_CLASS
from streamens.predict.history import Chunk
from streamens.predict.members.kind import Floats, Ints, normalised
from streamens.predict.names import Names
from streamens.predict.transfer.source import Source
from streamens.state import State


class Panel:
    """As it stands, each source gives an opinion of its own, so that labels can tell which to trust."""

    def __init__(self, sources: list[Source], names: Names) -> None:
        self.sources = sources
        self._layout, self._class_of = names

    @cached_property
    def _classes(self) -> list[Ints]:
        """For each source, the stream's number for each of its classes."""
        return [np.array([*map(self._class_of, source.classes)]) for source in self.sources]

    @property
    def voices(self) -> list[str]:
        """A name for each opinion."""
        return [f"source {number}" for number in range(1, len(self.sources) + 1)]

    def opinions(self, values: Floats, classes: int) -> Floats:
        """As [voice, record, class]."""
        return self._in_common([source.predict(values, self._layout()) for source in self.sources], classes)

    def refit(self, chunk: Chunk, random: np.random.Generator) -> None:
        """Look at the stream's latest records, though not at their labels."""

    def _in_common(self, said: list[Floats], classes: int) -> Floats:
        """From each source's classes to the stream's."""
        common = np.zeros((len(said), len(said[0]), classes))
        for target, own, numbers in zip(common, said, self._classes, strict=True):
            target[:, numbers[numbers != NO_CLASS]] = own[:, numbers != NO_CLASS]
            target[:] = normalised(target)
        return common

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        pass
