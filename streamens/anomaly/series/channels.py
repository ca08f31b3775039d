"""Simple figures of a series' latest values. Each is two channels, one for each direction."""

import math

import numpy as np

from streamens.anomaly.series.pace import weight
from streamens.arrays import Floats
from streamens.compiled.kernel import bare
from streamens.keyed import Members, Struct

SHORT = 6.0  # ticks that a running mean remembers: half an hour,
MEDIUM = 10.0  # nearly an hour,
LONG = 32.0  # and nearly three hours
SPIKE_MEMORY = 5.0  # values
ROUGHEST = 8.0  # times the usual roughness; the most that one step adds, so that a spike does not linger
CALMEST = 0.1  # of the usual roughness, added to a window's, so that a flat stretch has a scale
DAMPING = 2.0  # spreads from the level, beyond which an offset counts by its logarithm

FIGURES = 14
VALUE, LEVEL_SHORT, LEVEL_MEDIUM, LEVEL_LONG = range(4)  # means of the values
SEASON_VALUE, SEASON_SHORT, SEASON_MEDIUM = range(4, 7)  # means of their errors from the season
JUMP, SPIKE, STEP = range(7, 10)  # from the last hour, from the last few values, and between two windows
Z_SCORE, SPIKE_Z, NOISE_MEDIUM, NOISE_LONG = range(10, FIGURES)  # these have no unit
# Each running mean has the place of the figure that it serves. These serve one without being it.
LAST, RECENT, VARIANCE = VALUE, JUMP, Z_SCORE

WINDOWS: Members = {
    "level": "f8",
    "spread": "f8",  # the mean distance from the level
    "roughness": "f8",  # the mean distance from one value to the next
    # One row takes every value. The other leaves out those that stood out, and is read once the
    # series is back, so that a fault's alerts end with it.
    "windows": ("f8", (2, FIGURES)),
}


@bare
def begin(series: Struct, value: float) -> None:
    """Windows as if the series had long been at this value."""
    for row in range(2):
        windows = series.windows[row]
        windows[:] = 0
        windows[:SEASON_VALUE] = windows[RECENT] = windows[SPIKE] = value
        windows[NOISE_MEDIUM] = windows[NOISE_LONG] = series.roughness


@bare
def resume(series: Struct, value: float) -> None:
    """After a gap, in which it may have moved as slowly as ever."""
    for row in range(2):
        windows = series.windows[row]
        windows[LAST] = windows[RECENT] = windows[SPIKE] = value
        windows[LEVEL_LONG] = windows[LEVEL_MEDIUM]


@bare
def measure(series: Struct, windows: Floats, value: float, error: float, least: float, out: Floats) -> None:
    """Take a value and its error from the season into the windows. `least` is the floor of any scale."""
    short, medium, long = weight(series, SHORT), weight(series, MEDIUM), weight(series, LONG)
    reach, calmest = DAMPING * max(series.spread, least), CALMEST * series.roughness + least
    damped = series.level + reach * math.asinh((value - series.level) / reach)
    step = min(abs(value - windows[LAST]), ROUGHEST * max(series.roughness, least))

    out[VALUE], out[SEASON_VALUE] = value, error
    out[JUMP], out[SPIKE] = value - windows[RECENT], value - windows[SPIKE]
    out[Z_SCORE] = out[JUMP] / (math.sqrt(windows[VARIANCE]) + calmest)
    out[SPIKE_Z] = out[SPIKE] / (windows[NOISE_MEDIUM] + calmest)
    out[LEVEL_SHORT] = _follow(windows, LEVEL_SHORT, value, short)
    out[LEVEL_MEDIUM] = _follow(windows, LEVEL_MEDIUM, damped, medium)
    out[LEVEL_LONG] = _follow(windows, LEVEL_LONG, damped, long)
    out[STEP] = out[LEVEL_MEDIUM] - out[LEVEL_LONG]
    out[SEASON_SHORT] = _follow(windows, SEASON_SHORT, error, short)
    out[SEASON_MEDIUM] = _follow(windows, SEASON_MEDIUM, error, medium)
    for figure, pace in ((NOISE_MEDIUM, medium), (NOISE_LONG, long)):
        noise = _follow(windows, figure, step, pace)
        out[figure] = math.log((noise + calmest) / (series.roughness + calmest))
    _follow(windows, RECENT, value, medium)
    _follow(windows, VARIANCE, out[JUMP] ** 2, medium)
    _follow(windows, SPIKE, value, 1 / SPIKE_MEMORY)
    windows[LAST] = value


@bare
def _follow(windows: Floats, place: int, value: float, pace: float) -> float:
    if math.isnan(value):
        windows[place] = 0
        return np.nan
    windows[place] += (value - windows[place]) * pace
    return float(windows[place])
