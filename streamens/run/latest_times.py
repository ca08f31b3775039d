"""The latest time so far at each row of a file, less the times that the clock goes on to disown."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from streamens.arrays import Floats
from streamens.stream.clock import RUN_BEHIND, STEPS, Clock
from streamens_connectors.batch import Batch

LOOK_AHEAD = STEPS + RUN_BEHIND  # rows, by when the clock has made up its mind about a time


def with_latest_times(batches: Iterable[tuple[Batch, Floats]]) -> Iterator[tuple[Batch, Floats, Floats]]:
    """Each batch with its times, and then the latest ones. A merge by time cannot be undone, so it waits."""
    clock, latest = Clock(), -np.inf
    waiting: deque[tuple[Batch, Floats]] = deque()
    now = np.empty(0)  # the clock at each waiting row
    for timed in chain(batches, [None]):
        if timed is None:
            now = np.append(now, np.full(LOOK_AHEAD, np.inf))
        else:
            waiting.append(timed)
            now = np.append(now, clock.observe(timed[1], timed[0].rows).now)
        while waiting and len(now) >= len(waiting[0][1]) + LOOK_AHEAD:
            batch, times = waiting.popleft()
            believed = np.where(times <= now[LOOK_AHEAD:][: len(times)], times, -np.inf)
            running = np.maximum.accumulate(np.append(latest, believed))
            latest, now = running[-1], now[len(times) :]
            yield batch, times, running[1:]
