"""A counter only rises, but for restarts. It is judged by its rate."""

import math

import numpy as np

from streamens.compiled.kernel import bare
from streamens.keyed import Members, Struct

FEWEST_RISES = 96  # with no fall, before a number that is not named as a counter is taken for one
RISES_TO_A_FALL = 8  # a number that falls more often is a gauge, whatever its name
EARLY_RESTARTS = 1  # falls that are allowed before it has shown any rises

UNTYPED, NAMED_COUNTER, GAUGE = range(3)  # what its name or the settings say

COUNTER: Members = {
    "is_counter": "?",
    "readings": "i8",
    "rises": "i8",
    "falls": "i8",
    "reading": "f8",  # the latest, as it came
    "read_at": "f8",
}


@bare
def is_counter(series: Struct, stated: int) -> bool:
    if stated == GAUGE:
        return False
    if stated == NAMED_COUNTER or series.is_counter:
        return bool(series.falls <= EARLY_RESTARTS + series.rises // RISES_TO_A_FALL)
    return bool(not series.falls and series.rises >= max(FEWEST_RISES, series.readings // 2))


@bare
def read(series: Struct, time: float, reading: float) -> float:
    """Gives the rise in a second, or in a record if there is no time. NaN at the start and at a restart."""
    rise = reading - series.reading if series.readings else np.nan
    seconds = 1.0 if math.isnan(time - series.read_at) else time - series.read_at
    if series.is_counter and series.readings and seconds <= 0:  # a late or repeated reading is no restart
        return np.nan
    series.readings += 1
    series.rises += rise > 0
    series.falls += rise < 0
    series.reading, series.read_at = reading, time
    return rise / seconds if rise >= 0 else np.nan
