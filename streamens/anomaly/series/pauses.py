"""A series that has no value, or no new value. Each is judged by its own usual pauses."""

import math

from streamens.anomaly.series import peaks, season
from streamens.anomaly.series.pace import MINUTE
from streamens.compiled.kernel import bare
from streamens.keyed import Members, Struct

MISSING, FROZEN = range(2)
FEWEST_SEEN = 48  # values or changes, before a lack of them means anything
FEWEST_STEPS, SHORTEST = 6.5, 3 * MINUTE  # that a pause must last
LONGER = 3.0  # times the usual longest pause
OUTAGES = 3  # the longest pauses, which are taken for faults once the past is long enough to tell
SEEN_FOR_AN_OUTAGE = 128

PAUSES: Members = {
    "ended": ("i8", 2),  # how many pauses of each kind have ended: its values, and its changes
    "pause": ("f8", 2),  # the seconds of the present one
    "longest": ("f4", (2, OUTAGES + 1)),
    "longest_dates": ("f4", (2, OUTAGES + 1)),
    "changed_at": "f8",
    "is_rest_accepted": "?",  # whether its present value has been accepted as its new normal
}


@bare
def patience(series: Struct, kind: int) -> float:
    """How long a pause may last."""
    if series.ended[kind] < FEWEST_SEEN:
        return math.inf
    usual = series.longest[kind, min(series.ended[kind] // SEEN_FOR_AN_OUTAGE, OUTAGES)]
    return float(max(FEWEST_STEPS * series.step, SHORTEST, LONGER * usual))


@bare
def end(series: Struct, kind: int) -> None:
    if series.pause[kind] > series.step:
        peaks.keep(series.longest[kind], series.longest_dates[kind], series.pause[kind], series.ticks)
    series.ended[kind] += 1
    series.pause[kind] = 0


@bare
def frozen_for(series: Struct, time: float, has_changed: bool) -> float:
    """The seconds by which it has outstayed its patience. Hours in which it is usually flat do not count."""
    if has_changed:
        end(series, FROZEN)
        series.changed_at, series.is_rest_accepted = time, False
        return -math.inf
    is_long = series.pause[FROZEN] > FEWEST_STEPS * series.step / 2 and series.ended[FROZEN] >= FEWEST_SEEN
    limit = patience(series, FROZEN)
    if not (is_long and series.pause[FROZEN] <= limit and season.is_idle(series, time, True)):
        series.pause[FROZEN] += series.step
    return float(series.pause[FROZEN] - limit)
