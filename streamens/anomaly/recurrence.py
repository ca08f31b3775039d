"""What happens at the same hour every day, or every week, is expected then."""

import math

import numpy as np

from streamens.anomaly.scale import AT_REFERENCE
from streamens.arrays import Floats, Ints, Structs
from streamens.compiled.kernel import kernel
from streamens.keyed import Struct, struct

HOUR = 3600.0
DAY, WEEK = 24, 168
HOURS = 2 * WEEK + 2

RECURRENCE = struct(peaks=("f4", HOURS), latest="f8")  # a ring of each hour's highest score; its last hour


@kernel
def excuse(recurrences: Structs, slots: Ints, times: Floats, scores: Floats, learns: bool) -> None:
    """Scales down, in place, the scores of an hour that stood out on the last three days or two weeks."""
    for record in range(len(scores)):
        score, past = scores[record], recurrences[slots[record]]
        if math.isnan(score + times[record]):
            continue
        hour = times[record] // HOUR
        daily = min(_around(past, hour - DAY), _around(past, hour - 2 * DAY), _around(past, hour - 3 * DAY))
        regular = max(daily, min(_around(past, hour - WEEK), _around(past, hour - 2 * WEEK)))
        if regular > AT_REFERENCE:
            # Where most hours score high, there is a lasting fault or a steady trickle, and no timetable.
            scores[record] *= min(max(_typical(past, hour), AT_REFERENCE) / regular, 1)
        if learns:
            _keep(past, hour, score)


@kernel
def _peak(past: Struct, hour: float) -> float:
    return float(past.peaks[int(hour % HOURS)]) if 0 <= past.latest - hour < HOURS else 0.0


@kernel
def _around(past: Struct, hour: float) -> float:
    """An hour either side counts, for a job that starts late and for daylight saving."""
    return max(_peak(past, hour - 1), _peak(past, hour), _peak(past, hour + 1))


@kernel
def _typical(past: Struct, hour: float) -> float:
    """The peak that half the hours of the last day reached."""
    typical = 0.0
    for back in range(1, DAY + 1):
        peak, higher = _peak(past, hour - back), 0
        for other in range(1, DAY + 1):
            higher += _peak(past, hour - other) >= peak
        typical = max(typical, peak) if 2 * higher >= DAY else typical
    return typical


@kernel
def _keep(past: Struct, hour: float, score: float) -> None:
    if not abs(hour - past.latest) < HOURS:
        past.peaks[:], past.latest = 0, hour
    for step in range(1, int(hour - past.latest) + 1):
        past.peaks[int((past.latest + step) % HOURS)] = 0
    past.latest = max(past.latest, hour)
    place = int(hour % HOURS)
    past.peaks[place] = max(past.peaks[place], np.float32(min(score, 1e30)))
