"""Where a series is expected, and what is allowed for at this hour."""

import math

import numpy as np

from streamens.anomaly.series.channels import LAST, RECENT, SEASON_VALUE
from streamens.anomaly.series.pace import weight
from streamens.anomaly.series.season import HOURS_A_DAY
from streamens.compiled.kernel import bare
from streamens.keyed import Members, Struct

LEVEL_MEMORY = 500.0  # ticks
ERROR_MEMORY = 200.0
SCALE_MEMORY = 2000.0
BY_LEVEL, BY_SEASON, BY_RECENT = range(3)
SEASON_GAIN = 0.8  # the share of the level's error below which the season is the forecast
RECENT_GAIN = 0.25  # and the latest values, which follow a slow fault and so must be far better
BAND = 3.0  # mean errors each side of the expected value: 98% of Gaussian noise
HABIT_POWER = 1.5  # above 1, since a job that lasts moves the windows more than noise of its size would

FORECAST: Members = {
    "errors": ("f8", 3),  # the mean error of each forecast
    "habit_hours": "i8",
    "log_range": "f8",  # the mean logarithm of the range of an hour's habit
    "allowances": ("f8", 2),  # by which this hour's rises and falls are divided
    "has_negatives": "?",
}


@bare
def expect(series: Struct, seasonal: float, limit: float, least: float, out: Struct) -> None:
    """Fills in the reading's expected value and its band."""
    errors = series.errors
    out.expected, error = series.level, errors[BY_LEVEL]
    out.is_seasonal = not math.isnan(seasonal) and errors[BY_SEASON] < SEASON_GAIN * error
    if out.is_seasonal:
        out.expected, error = seasonal, errors[BY_SEASON]
    elif errors[BY_RECENT] < RECENT_GAIN * error:
        out.expected, error = series.windows[1, RECENT], errors[BY_RECENT]
    margin = max(BAND * error, least / BAND)
    out.low, out.high = out.expected - margin, out.expected + margin
    if not series.has_negatives:
        out.low = max(out.low, 0.0)
    if 0 < limit >= out.expected:
        out.high = min(out.high, limit)


@bare
def recall_habit(series: Struct, least: float) -> None:
    """At each new hour: how many times farther the series usually goes then than it does at other hours."""
    high, low, floor = series.habit[0], series.habit[1], max(least, series.roughness)
    series.allowances[:] = 1
    if math.isnan(high - low):
        return
    series.habit_hours = min(series.habit_hours + 1, HOURS_A_DAY)
    series.log_range += (math.log(max(high - low, floor)) - series.log_range) / series.habit_hours
    usual, start = max(math.exp(series.log_range), floor), min(max(series.level, low), high)
    for side, reach in enumerate((high - start, start - low)):
        series.allowances[side] = max(reach / usual, 1.0) ** HABIT_POWER


@bare
def season_error(series: Struct, value: float, seasonal: float) -> float:
    """How far the value is outside what like days had at about this time."""
    if math.isnan(seasonal):
        return np.nan
    return float(value - min(max(value, series.typical_low), series.typical_high))


@bare
def before(series: Struct) -> tuple[float, float]:
    """What `learn` needs of the windows, from before they take the value."""
    return series.windows[0, LAST], series.windows[1, RECENT]


@bare
def learn(series: Struct, value: float, seasonal: float, last: float, recent: float) -> None:
    """From a usual value."""
    pace, slowly = weight(series, ERROR_MEMORY), weight(series, SCALE_MEMORY)
    for forecast, expected in enumerate((series.level, seasonal, recent)):
        if not math.isnan(expected):
            series.errors[forecast] += (abs(value - expected) - series.errors[forecast]) * pace
    if not series.known[SEASON_VALUE]:
        series.errors[BY_SEASON] = series.errors[BY_LEVEL]
    step = min(abs(value - last), abs(value - recent) + series.spread)  # the last may have been a fault's
    series.roughness += (step - series.roughness) * slowly
    series.spread += (abs(value - series.level) - series.spread) * slowly
    series.level += (value - series.level) * weight(series, LEVEL_MEMORY)
