"""How far a partition's event time has come, for the other partitions to go by."""

import math

import numpy as np

from streamens.anomaly.series.pauses import SHORTEST
from streamens.run.kafka.offset_metadata import Progress
from streamens.run.kafka.scorer import Scored, Scorer

LIVE = 0.5  # of the event time that passes, which must pass by Kafka's timestamps too


def progressed(before: Progress | None, scorer: Scorer, scored: Scored) -> Progress | None:
    """After some messages of the input."""
    times, incidents = scored.outcome.times, scorer.engine.incidents
    if times is None or not incidents or np.isnan(times).all():
        return before
    now, _, stride = incidents.waiting()
    sent = scored.messages.timestamps[scored.sources[-1]] / 1000
    if before is None:
        first = min(np.nanmin(times).item(), now)
        before = Progress(first, scored.messages.timestamps[scored.sources[0]] / 1000, first, is_live=True)
    clock = np.fmax.accumulate(np.append(before.time, np.minimum(times, now)))
    gaps = np.flatnonzero(np.diff(clock) > (2 * stride if math.isfinite(stride) else SHORTEST / 2))
    resumed = clock.item(gaps[-1] + 1) if len(gaps) else min(before.resumed, now)
    is_live = before.is_live if now <= before.time else sent - before.sent >= LIVE * (now - before.time)
    return Progress(now, sent, resumed, is_live)
