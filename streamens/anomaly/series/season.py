"""What a number was at the same time on earlier days. Times are cut into bins, so steps may be uneven."""

import math

import numpy as np

from streamens.anomaly.series.shapes import LARGEST
from streamens.arrays import Floats
from streamens.compiled.kernel import kernel
from streamens.keyed import Struct, struct

BIN = 300.0  # seconds
BINS_A_DAY = 288
DAYS = 7
BINS = DAYS * BINS_A_DAY + 1
BRIDGED = 3.0  # usual steps; the bins in a longer gap stay empty
STEP_MEMORY = 16  # records

SEASON = struct(
    means=("f4", BINS),  # a ring by bin; NaN for one that had no value
    latest="f8",  # the bin of the latest value
    in_latest="i8",  # how many values that bin has had; 0 before the first
    time="f8",
    step="f8",  # the usual seconds between values
)


@kernel
def expect(season: Struct, time: float, value: float, days: Floats) -> tuple[float, float]:
    """The median of the last week's days; and the value's least error from that, yesterday or a week ago.

    So a pattern that has moved, or a weekend, is a surprise only once. Both are NaN on the first day.
    """
    if math.isnan(time) or not season.in_latest:
        return np.nan, np.nan
    now, known, latest, oldest = time // BIN, 0, np.nan, np.nan
    for day in range(1, DAYS + 1):
        then = now - day * BINS_A_DAY
        mean = float(season.means[int(then % BINS)])
        if 0 <= season.latest - then < BINS and not math.isnan(mean):
            latest = latest if known else mean
            oldest = mean if day == DAYS else np.nan
            insert_sorted(days, known, mean)
            known += 1
    if not known:
        return np.nan, np.nan
    median = (days[known // 2] + days[(known - 1) // 2]) / 2
    low, high = min(median, latest), max(median, latest)
    if not math.isnan(oldest):
        low, high = min(low, oldest), max(high, oldest)
    stored = np.float32(min(max(value, -LARGEST), LARGEST))
    return median, float(stored - min(max(stored, low), high))


@kernel
def observe(season: Struct, time: float, value: float) -> None:
    """A late value is not kept. One that is over a week from the last, either way, begins the table anew."""
    if math.isnan(time):
        return
    now, value = time // BIN, min(max(value, -LARGEST), LARGEST)
    if not season.in_latest or abs(now - season.latest) >= BINS:
        season.means[:] = np.nan
        season.latest, season.in_latest, season.time = now, 0, time
    if time < season.time:
        return
    gap = time - season.time
    is_bridged = gap <= BRIDGED * season.step
    last = season.means[int(season.latest % BINS)]
    for skipped in range(1, int(now - season.latest)):
        season.means[int((season.latest + skipped) % BINS)] = last if is_bridged else np.nan
    season.step += (min(gap, BRIDGED * season.step) - season.step) / STEP_MEMORY if season.step else gap
    season.in_latest = season.in_latest + 1 if now == season.latest else 1
    season.means[int(now % BINS)] = (
        value if season.in_latest == 1 else last + (value - last) / season.in_latest
    )
    season.latest, season.time = now, time


@kernel
def insert_sorted(ordered: Floats, length: int, value: float) -> None:
    place = length
    while place and ordered[place - 1] > value:
        ordered[place] = ordered[place - 1]
        place -= 1
    ordered[place] = value
