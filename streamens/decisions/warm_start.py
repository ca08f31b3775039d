"""Putting other streams' models into a pipeline, and keeping them in its state."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from streamens.arrays import Floats
from streamens.config.schema import Config
from streamens.decisions.classification import Classification
from streamens.decisions.overlap import Overlap
from streamens.errors import ConfigError
from streamens.features.matrix import Feature
from streamens.models.model import Model
from streamens.state.state import State
from streamens.stream.parsing.classes import Classes
from streamens.stream.pending import Pending

if TYPE_CHECKING:
    from streamens.methods.transfer.source import SourceModel

MOST_SOURCES = 32  # each one scores every record, and is stored in every checkpoint
LENT_LABELS = 100  # balanced weights go by class counts, so each source lends its shares of this many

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

    def begin(self, own: Model, task: Classification, read: SourceReader) -> Model:
        """The model to use in place of `own`. The sources' classes can be predicted from now on."""
        if not self._unread:
            return own
        sources = [source for path in self._unread for source in read(path)]
        if len(sources) > MOST_SOURCES:
            raise ConfigError(
                f"predict.warm_start has {len(sources)} sources, counting each partition; "
                f"the limit is {MOST_SOURCES}"
            )
        lent = LENT_LABELS if self._config.predict.class_weight == "balanced" else 0
        for source in sources:
            for name, share in zip(source.classes, source.class_shares(), strict=True):
                if (code := self._classes.encode(name)) >= 0:
                    task.counts[task.numbering.open(code)] += int(np.ceil(lent * share))
        self._sources, self._unread = sources, ()
        return self.mixed_with(own)

    def mixed_with(self, own: Model) -> Model:
        if not self._sources:
            return own
        from streamens.methods.registry import warm_started

        return warm_started(own, self._sources, self._config.predict, self._config.seed, self._pending)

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
