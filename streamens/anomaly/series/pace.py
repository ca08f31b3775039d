"""A series' own sense of time, by which steps of a second and of five minutes behave alike."""

import math

from streamens.compiled.kernel import bare
from streamens.keyed import Members, Struct

MINUTE, HOUR, DAY = 60.0, 3600.0, 86_400.0
TICK = 5 * MINUTE  # windows and memories are counted in these, or in steps if those are longer
TICKS_OF_AGE = 128  # a young series has shorter ticks, so that its past holds at least this many
SHORTEST_STEP = 0.001
LONGEST_GAP = 8.0  # usual steps; a series does not age while it is away
STEP_MEMORY = 16  # values

PACE: Members = {
    "count": "i8",  # of the values that it has learnt from
    "time": "f8",  # of the latest value; NaN if that had none
    "step": "f8",  # the usual seconds between values
    "age": "f8",  # the seconds that its values cover
    "ticks": "f8",  # the same, in ticks
    "share": "f8",  # of a tick, that one value covers
}


@bare
def advance(series: Struct, time: float) -> bool:
    """Says whether the value follows a gap. Values with no time are taken to be a tick apart."""
    follows_gap = series.count > 2 and time - series.time > LONGEST_GAP * series.step
    if series.count:
        gap = time - series.time
        gap = (series.step or TICK) if math.isnan(gap) else max(gap, SHORTEST_STEP)
        if series.count > 2:
            gap = min(gap, LONGEST_GAP * series.step)
        series.step += (gap - series.step) / min(series.count, STEP_MEMORY)
        series.age += gap
    series.share = min(series.step / min(series.age / TICKS_OF_AGE, TICK), 1.0) if series.count else 1.0
    series.ticks += series.share
    series.count += 1
    series.time = time
    return bool(follows_gap)


@bare
def weight(series: Struct, ticks: float) -> float:
    """Of the latest value, in a running mean that remembers so many ticks."""
    return float(max(series.share / ticks, 1 / series.count))
