"""A replay as the monitor sees it: a worker that has the input's only partition."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from msgspec.structs import replace

from streamens.outcome import Outcome
from streamens.run.loop import Loop
from streamens.run.metrics.observer import Restored, Step
from streamens.run.metrics.server import Served, serve


class Watcher:
    """Give `observe` to the replay as an observer, and `stopped` as its way to ask whether to stop."""

    def __init__(self, served: Served, replay: Loop, stopped: Callable[[], bool]) -> None:
        self._monitor, self.url = served
        self._replay = replay
        self._stopped = stopped

    def stopped(self) -> bool:
        """The loop asks before each batch, and while it waits for input: that is its heartbeat."""
        if not self._monitor.health.joined:  # not sooner, or a checkpoint's counts would be taken for new
            self._monitor.owned(0, self._replay.engine.status, Restored(0.0, 0, 0, 0))
            self._monitor.joined(partitions=1)
        self._monitor.heartbeat()
        return self._stopped()

    def observe(self, outcome: Outcome) -> None:
        step = Step([outcome], len(outcome.table), len(outcome.rejections), 0, 0, 0, np.empty(0), {})
        self._monitor.stepped(0, step)


@contextmanager
def watch(replay: Loop, port: int, stopped: Callable[[], bool]) -> Iterator[Watcher]:
    """Serve a replay's metrics on `port`, for as long as it runs."""
    config = replace(replay.config, kafka=None, metrics=replace(replay.config.metrics, port=port))
    with serve(config) as served:
        yield Watcher(served, replay, stopped)
