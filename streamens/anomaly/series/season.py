"""What a series did at the same time on like days: weekdays are like weekdays, and weekends like weekends."""

import math

import numpy as np

from streamens.anomaly.series.pace import DAY, HOUR
from streamens.arrays import Floats, Singles
from streamens.compiled.kernel import bare
from streamens.keyed import Members, Struct

BIN = 900.0  # seconds
BINS_A_DAY, HOURS_A_DAY, WEEK = 96, 24, 7
BINS = WEEK * BINS_A_DAY + 2
HOURS = 2 * WEEK * HOURS_A_DAY + 2
BRIDGED = 3.0  # usual steps; the bins in a longer gap stay empty
FEWEST_DAYS = 2  # that make a habit

SEASON: Members = {
    "bin": "f8",  # the latest, counted from 1970
    "in_bin": "i8",  # its values; 0 before the first
    "bins": ("f4", BINS),  # a ring of means; NaN for a bin with no value
    "is_faulty": ("u1", BINS),  # such a bin is no guide to later days
    "first_hour": "f8",
    "hour": "f8",
    "borrowed_until": "f8",  # the hours up to this one are a peer's
    "lows": ("f4", HOURS),  # rings of each hour's extremes, faults included
    "highs": ("f4", HOURS),
    "typical": ("f8", 3),  # the median of like days in the bin before, the latest bin and the next
    "typical_low": "f8",  # the range of those, the last like day and last week
    "typical_high": "f8",
    "habit": ("f8", 2),  # the high and the low that are usually reached within an hour of this one
}


@bare
def turn(series: Struct, time: float, value: float, days: Floats) -> bool:
    """Move on to this time, and say whether it is a new hour. One over a week off begins the tables anew."""
    now, hour = time // BIN, time // HOUR
    if not series.in_bin or abs(now - series.bin) >= BINS:
        series.bins[:], series.lows[:], series.highs[:] = np.nan, np.nan, np.nan
        series.bin, series.hour, series.first_hour = now - 1, hour - 1, hour
    if now <= series.bin:
        return False
    last, skipped = int(series.bin % BINS), int(now - series.bin)
    is_bridged = skipped * BIN <= BRIDGED * series.step + BIN
    for step in range(1, skipped + 1):
        between = series.bins[last] + (value - series.bins[last]) * step / skipped
        series.bins[(last + step) % BINS] = between if is_bridged else np.nan
        series.is_faulty[(last + step) % BINS] = series.is_faulty[last] and step < skipped
    series.bin, series.in_bin = now, 0
    _recall_bin(series, days)
    if hour <= series.hour:
        return False
    for step in range(1, int(hour - series.hour) + 1):
        place = int((series.hour + step) % HOURS)
        series.lows[place] = series.highs[place] = np.nan
    series.hour = hour
    series.habit[0] = _habit(series, series.highs, 1.0, days)
    series.habit[1] = _habit(series, series.lows, -1.0, days)
    return True


@bare
def observe(series: Struct, time: float, value: float, is_faulty: bool) -> None:
    """After `turn`. A late value is not kept."""
    if time // BIN != series.bin:
        return
    place, hour = int(series.bin % BINS), int(series.hour % HOURS)
    series.in_bin += 1
    mean = series.bins[place]
    series.bins[place] = mean + (value - mean) / series.in_bin if series.in_bin > 1 else value
    series.is_faulty[place] |= is_faulty
    series.lows[hour], series.highs[hour] = (
        np.fmin(series.lows[hour], value),
        np.fmax(series.highs[hour], value),
    )


@bare
def expected(series: Struct, time: float) -> float:
    """NaN until there has been a like day, and for a late value."""
    if time // BIN != series.bin:
        return np.nan
    along = time % BIN / BIN - 0.5 if series.step < BIN else 0.0
    here, beside = series.typical[1], series.typical[2 if along > 0 else 0]
    return float(here if math.isnan(beside) else here + abs(along) * (beside - here))


@bare
def accept(series: Struct, seconds: float) -> None:
    """The latest `seconds` are the guide from now on, and what came before is none."""
    for back in range(BINS):
        series.is_faulty[int((series.bin - back) % BINS)] = (back + 1) * BIN > seconds
    series.typical[:] = np.nan


@bare
def extreme(series: Struct, table: Singles, sign: float, first: float, last: float) -> float:
    """The highest of a table of hours, or the lowest if `sign` is -1. NaN if those hours had no value."""
    found = np.nan
    for hour in range(int(max(first, series.hour - HOURS + 1)), int(min(last, series.hour)) + 1):
        found = np.fmax(found, sign * table[hour % HOURS])
    return sign * found


@bare
def is_idle(series: Struct, time: float, counts_flat: bool) -> bool:
    """Whether it had no value at about this hour last week, or on most like days. A flat one may count."""
    if not series.in_bin or not 2 * series.step < HOUR or math.isnan(time):
        return False
    hour, like, idle = time // HOUR, 0, 0
    for back in range(1, WEEK + 1):
        then = hour - back * HOURS_A_DAY
        if then <= series.first_hour or not _is_like(time, back):
            continue
        was_idle = False
        for near in range(int(then) - 1, int(then) + 2):
            low, high = series.lows[near % HOURS], series.highs[near % HOURS]
            was_idle |= near > series.hour or math.isnan(low) or (counts_flat and low == high)
        if was_idle and back == WEEK:
            return True
        like, idle = like + 1, idle + was_idle
    return idle >= FEWEST_DAYS and 2 * idle > like


@bare
def _recall_bin(series: Struct, days: Floats) -> None:
    low = high = np.nan
    for side in range(3):
        known = 0
        for back in range(1, WEEK + 1):
            place = int((series.bin + side - 1 - back * BINS_A_DAY) % BINS)
            mean = series.bins[place]
            if _is_like(series.bin * BIN, back) and not (series.is_faulty[place] or math.isnan(mean)):
                # So a pattern that has moved, or a weekend in another time zone, is a surprise only once.
                if side == 1 and (not known or back == WEEK):
                    low, high = np.fmin(low, mean), np.fmax(high, mean)
                insert_sorted(days, known, mean)
                known += 1
        median = series.typical[side] = (days[known // 2] + days[(known - 1) // 2]) / 2 if known else np.nan
        low, high = np.fmin(low, median), np.fmax(high, median)
    series.typical_low, series.typical_high = low, high


@bare
def _habit(series: Struct, table: Singles, sign: float, days: Floats) -> float:
    """An hour either side counts, for a job that starts late and for daylight saving.

    In the first week all days are alike, as it has seen no weekend.
    """
    known, last_week, is_first_week = 0, np.nan, series.hour - series.first_hour < WEEK * HOURS_A_DAY
    for back in range(1, WEEK + 1):
        if is_first_week or _is_like(series.hour * HOUR, back):
            then = series.hour - back * HOURS_A_DAY
            last_week = sign * extreme(series, table, sign, then - 1, then + 1)
            if not math.isnan(last_week):
                insert_sorted(days, known, last_week)
                known += 1
    then = series.hour - 2 * WEEK * HOURS_A_DAY
    weekly = np.minimum(last_week, sign * extreme(series, table, sign, then - 1, then + 1))
    return float(sign * np.fmax(days[(known - 1) // 2] if known >= FEWEST_DAYS else np.nan, weekly))


@bare
def _is_like(time: float, days_back: int) -> bool:
    weekday = int((time // DAY + 3) % WEEK)  # 1970 began on a Thursday
    return (weekday >= 5) == ((weekday - days_back) % WEEK >= 5)


@bare
def insert_sorted(ordered: Floats, length: int, value: float) -> None:
    place = length
    while place and ordered[place - 1] > value:
        ordered[place] = ordered[place - 1]
        place -= 1
    ordered[place] = value
