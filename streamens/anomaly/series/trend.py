"""A steady rise or fall, and when it will reach a limit."""

import math

import numpy as np

from streamens.anomaly.series.pace import DAY, HOUR
from streamens.anomaly.series.season import HOURS, extreme
from streamens.compiled.kernel import bare
from streamens.keyed import Members, Struct

PARTS = 5  # a trend shows in each of so many parts,
SHORT_PART, LONG_PART = 5, 24  # of so many hours: together they are longer than a daily cycle
EVENNESS = 0.6  # the least share of their mean by which each part must move
FADING = 2 * DAY  # once it is no longer steady
NOTICE = 5 * DAY  # enough for a long weekend
SHORT_NOTICE = DAY  # for a series that has been this far before, and may be emptied on a schedule
NEAR = 0.05  # of a limit

TREND: Members = {
    "slope": "f8",  # by the second
    "is_filling": "?",  # whether it is on course for its limit, or has got there
    "least_room": "f8",  # that it has had since
}


@bare
def review(series: Struct, value: float, limit: float) -> None:
    """At each new hour."""
    hours = max(SHORT_PART, math.ceil(series.step / HOUR))
    slope = _steady_slope(series, hours)
    if not slope and hours < LONG_PART:
        hours, slope = LONG_PART, _steady_slope(series, LONG_PART)
    if series.is_filling and slope * series.slope < 0:  # its sign says which side of the limit has room
        slope = 0.0
    series.slope = slope or series.slope * math.exp(-max(series.step, HOUR) / FADING)
    if slope and not series.is_filling and not math.isnan(limit):
        sign = math.copysign(1.0, slope)
        table = series.highs if slope > 0 else series.lows
        farthest = extreme(series, table, sign, series.hour - HOURS, series.hour - PARTS * hours)
        notice = SHORT_NOTICE if sign * (value - farthest) <= 0 else NOTICE
        series.is_filling = 0 <= (limit - value) / slope <= notice
        series.least_room = abs(limit - value)


@bare
def seconds_left(series: Struct, value: float, limit: float) -> float:
    """For a series that is filling. NaN once it has been given room, or has slowed far from its limit."""
    room = max((limit - value) * math.copysign(1.0, series.slope), 0.0)
    series.least_room = min(series.least_room, room)
    has_room = room > series.least_room + abs(series.slope) * DAY / 2 or room > 2 * NOTICE * abs(series.slope)
    series.is_filling = not math.isnan(limit) and (not has_room or is_near(value, limit))
    return room / abs(series.slope) if series.is_filling else np.nan


@bare
def is_near(value: float, limit: float) -> bool:
    return abs(limit - value) <= NEAR * abs(limit)


@bare
def _steady_slope(series: Struct, hours: int) -> float:
    """0 if there is none. The lows are followed, since a leak shows in them through any sawtooth."""
    least, most, total, later = np.inf, -np.inf, 0.0, np.nan
    for part in range(PARTS):
        last = series.hour - 1 - part * hours
        low = extreme(series, series.lows, -1.0, last - hours + 1, last)
        if math.isnan(low) or last - hours < series.borrowed_until:
            return 0.0
        if part:
            least, most, total = min(least, later - low), max(most, later - low), total + later - low
        later = low
    mean = total / (PARTS - 1)
    is_steady = least > EVENNESS * mean > 0 or most < EVENNESS * mean < 0
    return mean / (hours * HOUR) if is_steady else 0.0
