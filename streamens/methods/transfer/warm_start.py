"""Putting other streams' models into a pipeline, and keeping them in its state."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from streamens.arrays import Floats
from streamens.config.schema import Config
from streamens.errors import ConfigError
from streamens.features.matrix import Feature
from streamens.methods.transfer.overlap import Overlap
from streamens.models.model import Model
from streamens.state.state import State
from streamens.stream.parsing.classes import Classes
from streamens.stream.pending import Pending

if TYPE_CHECKING:
    from streamens.methods.transfer.source import SourceModel

MOST_SOURCES = 32  # each one scores every record, and is stored in every checkpoint
SOURCE_LABELS = 100  # balanced weights go by class counts, so each source counts as this many labels

SourceReader = Callable[[str], "list[SourceModel]"]  # from an entry of `predict.warm_start`


def _with_class_weights(state: State) -> State:
    sources = [each | {"class_weights": np.ones(len(each["classes"]))} for each in state.get("sources", ())]
    return state and state | {"sources": sources}


class WarmStart:
    """Does nothing for a pipeline that names no checkpoint, or whose stored models began with none."""

    migrations = (_with_class_weights,)

    def __init__(self, config: Config, classes: Classes, pending: Pending) -> None:
        self._config, self._classes, self._pending = config, classes, pending
        self._unread = config.predict.warm_start
        self._sources: list[SourceModel] = []
        self._overlap = Overlap(classes)

    @property
    def has_sources(self) -> bool:
        return bool(self._sources)

    def begin(self, read: SourceReader) -> list[tuple[int, int]]:
        """Read the sources, unless that is done. Gives their classes' codes, each with a first count."""
        sources = [source for path in self._unread for source in read(path)]
        if len(sources) > MOST_SOURCES:
            raise ConfigError(
                f"predict.warm_start has {len(sources)} sources, counting each partition; "
                f"the limit is {MOST_SOURCES}"
            )
        self._sources, self._unread = self._sources + sources, ()
        labels = SOURCE_LABELS if self._config.predict.class_weight == "balanced" else 0
        return [
            (code, int(np.ceil(labels * share)))
            for source in sources
            for name, share in zip(source.classes, source.class_shares(), strict=True)
            if (code := self._classes.encode(name)) >= 0
        ]

    def mixed_with(self, own: Model) -> Model:
        if not self._sources:
            return own
        from streamens.methods.registry import warm_started

        settings, seed = self._config.predict, self._config.seed
        return own.with_short_term(warm_started(own.short_term, self._sources, settings, seed, self._pending))

    def watch(self, labels: Floats) -> None:
        """Take the class codes of a batch's rows."""
        assert not self._unread, "Engine.warm_start or Engine.restore must come before the first step"
        if self._sources:
            self._overlap.watch(labels)

    def faults(self, layout: tuple[Feature, ...], records: int, ended: bool) -> list[str]:
        return list(self._overlap.faults(self._sources, layout, records, ended)) if self._sources else []

    def state(self) -> State:
        if not self._sources:
            return {}
        return {"sources": [source.state() for source in self._sources], "overlap": self._overlap.state()}

    def restore(self, state: State) -> None:
        self._unread = ()
        if state:
            from streamens.methods.transfer.source import SourceModel

            self._sources = [*map(SourceModel.restored, state["sources"])]
            self._overlap.restore(state["overlap"])
