"""Watching requests for broken fields, in a service whose engine never takes them in."""

from collections import deque
from copy import deepcopy

import numpy as np

from streamens.engine import Engine
from streamens.features.monitor import NO_SCORES
from streamens.features.work import Work
from streamens.outcome import BrokenField
from streamens.stream.operations import scoring
from streamens.stream.parsing.columns import DictColumns
from streamens_connectors.records import Record

MOST_WAITING = 256  # between two looks. Under more load it sees a sample, since requests wait while it looks


class RequestWatch:
    """It uses the engine's own monitor, or a copy if the engine must stay as the daemon's is."""

    def __init__(self, engine: Engine, is_replica: bool) -> None:
        monitor = engine.prediction.monitor if engine.prediction else None
        self._engine, self._monitor = engine, deepcopy(monitor) if is_replica else monitor
        self.waiting: deque[tuple[Record, float | None]] = deque(maxlen=MOST_WAITING)  # with their scores

    def look(self) -> list[BrokenField]:
        """Hold the engine's lock."""
        if self._monitor and self.waiting:
            (records, scores), intake = zip(*self.waiting, strict=True), self._engine.intake
            columns, time = DictColumns(list(records), intake.cells), self._engine.config.time
            times = None if time is None else intake.times.transform(columns, time)
            now = intake.clock.transform(np.full(columns.rows, np.nan) if times is None else times)
            _, features = self._engine.features.score(columns, times, now)
            self._monitor.follow(features.layout)
            work = Work(scoring(columns.rows), features.values, features)
            self._monitor.advance(work, NO_SCORES if None in scores else np.array(scores, np.float32))
        self.waiting.clear()
        return self._monitor.faults() if self._monitor else []
