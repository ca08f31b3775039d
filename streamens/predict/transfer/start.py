"""Putting other streams' models into a pipeline, and keeping them in its state."""

from collections.abc import Callable

import numpy as np

from streamens.config.schema import Config
from streamens.predict.class_stage import ClassStage
from streamens.predict.members.kind import Ints
from streamens.predict.names import Names
from streamens.predict.registry import PANELS
from streamens.predict.transfer.overlap import Overlap
from streamens.predict.transfer.panel import Panel
from streamens.predict.transfer.source import Source
from streamens.records.classes import Classes
from streamens.state import State
from streamens_connectors.errors import ConfigError

MOST_SOURCES = 32  # each one scores every record, and is stored in every checkpoint
LENT_LABELS = 100  # balanced weights go by class counts, so each source lends its shares of this many

SourceReader = Callable[[str], list[Source]]  # from an entry of `predict.warm_start`


class WarmStart:
    """Does nothing for a pipeline that names no checkpoint, or whose stored models began with none."""

    def __init__(self, config: Config, classes: Classes, names: Names, stage: ClassStage) -> None:
        self._config = config
        self._classes = classes
        self._names = names
        self._stage = stage
        self._unread = config.predict.warm_start
        self._sources: list[Source] = []
        self._overlap = Overlap(classes)

    def begin(self, read: SourceReader) -> None:
        sources = [source for path in self._unread for source in read(path)]
        if len(sources) > MOST_SOURCES:
            raise ConfigError(
                f"predict.warm_start has {len(sources)} sources, counting each partition; "
                f"the limit is {MOST_SOURCES}"
            )
        lent = LENT_LABELS if self._config.predict.class_weight == "balanced" else 0
        for source in sources:
            counts = np.bincount(source.records.labels, minlength=len(source.classes))
            for name, share in zip(source.classes, counts / counts.sum(), strict=True):
                if (code := self._classes.encode_one(name)) >= 0:
                    self._stage.open(code, int(np.ceil(lent * share)))
        self._take(sources)

    def _take(self, sources: list[Source]) -> None:
        self._unread = ()
        if sources:
            self._sources = sources
            panel = PANELS.get(self._config.predict.method, Panel)(sources, self._names)
            self._stage.borrow(panel, self._config.seed)

    def watch(self, labels: Ints) -> None:
        """Take the class codes of a batch's rows."""
        assert not self._unread, "Engine.warm_start or Engine.restore must come before the first step"
        if self._sources:
            self._overlap.watch(labels)

    def faults(self, records: int, ended: bool) -> list[str]:
        if not self._sources:
            return []
        return list(self._overlap.faults(self._sources, self._names.layout(), records, ended))

    def state(self) -> State | None:
        if not self._sources:
            return None
        return {"sources": [source.state() for source in self._sources], "overlap": self._overlap.state()}

    def restore(self, state: State | None) -> None:
        self._take([Source(each) for each in state["sources"]] if state else [])
        if state:
            self._overlap.restore(state["overlap"])
