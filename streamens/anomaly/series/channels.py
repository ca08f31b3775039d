"""The channels: simple figures of a number's latest values, each of which shows one kind of fault."""

import math
from typing import NamedTuple

import numpy as np

from streamens.anomaly.series.season import insert_sorted
from streamens.anomaly.series.shapes import nearest, remember
from streamens.arrays import Floats, Singles
from streamens.compiled.kernel import kernel
from streamens.keyed import Struct, struct

SHORT, MEDIUM, LONG = 4, 16, 64  # records in a window
RING = 96  # values kept, with room for some that are left out
LONG_SHAPE = 12  # means of SHORT records
LEVEL_MEMORY = 500  # records
SCALE_MEMORY = 2000
WILDEST = 1000.0  # scales from the level; a value is clipped to this, so that one cannot spoil the past
ROUGHEST = 8.0  # times the usual roughness; the most that one step adds, so that a spike does not linger
CALMEST = 0.1  # of the usual roughness, added to a window's, so that a flat stretch has a scale

# Each of these is two channels, one for each direction. The distances that follow have only one.
LEVEL_1, LEVEL_4, LEVEL_16, LEVEL_64, JUMP, Z_SCORE, STEP, SEASON_1, SEASON_4, NOISE_16, NOISE_64 = range(11)
SHAPE_1, SHAPE_4, SHAPE_16, SHAPE_48 = range(11, 15)
OF_ONE_VALUE = LEVEL_1, JUMP, SEASON_1, SHAPE_1
FIGURES = 15
CHANNELS = FIGURES + SHAPE_1

PAST = struct(
    count="i8",
    since="i8",  # the count from which values follow one another with no gap that matters
    level="f8",
    scale="f8",  # the mean distance from the level
    roughness="f8",  # the mean distance from one value to the next
    values=("f8", RING),  # rings
    damped=("f8", RING),  # offsets from the level, with far ones drawn in, so that a spike does not linger
    errors=("f8", RING),  # from the season
    stood_out=("u1", RING),  # whether the value was anomalous by itself
    fine=("f4", 2048),  # values, for short shapes
    coarse=("f4", 1024),  # means of SHORT values, for long ones
    long_shapes=("f8", 2),  # their distances, which are renewed with each such mean
)


class Latest(NamedTuple):
    value: float
    error: float  # from the season
    stands_out: bool
    follows_gap: bool  # in which the season has moved on, so that windows begin anew


@kernel
def tamed(past: Struct, value: float) -> float:
    reach = WILDEST * past.scale
    return float(min(max(value, past.level - reach), past.level + reach)) if reach else value


@kernel
def measure(past: Struct, latest: Latest, figures: Floats, work: Floats, scratch: Singles) -> None:
    """Fills in the figures for the next value. Changes nothing."""
    figures[:] = np.nan
    if past.count < MEDIUM:
        return
    value, count = latest.value, past.count
    values, damped, errors, ordered = work[0], work[1], work[2], work[3]  # newest first
    values[0], damped[0], errors[0], length = value, _damped(past, value), latest.error, 1
    is_whole = True
    for back in range(1, 1 if latest.follows_gap else min(count - past.since + 1, RING)):
        place = (count - back) % RING
        # Once a value is back to normal, windows leave out the fault, so that its alerts end with it.
        if length < LONG and (latest.stands_out or not past.stood_out[place]):
            values[length], damped[length] = past.values[place], past.damped[place]
            errors[length] = past.errors[place]
            length += 1
        elif length < LONG_SHAPE * SHORT:
            is_whole = False

    figures[LEVEL_1], figures[SEASON_1] = value - past.level, latest.error
    if length < MEDIUM:
        return
    figures[LEVEL_4], figures[SEASON_4] = _mean(values, 0, SHORT) - past.level, _mean(errors, 0, SHORT)
    figures[LEVEL_16] = _mean(damped, 0, MEDIUM)
    figures[JUMP] = value - _median(values[1:MEDIUM], ordered)
    figures[NOISE_16] = _noise(past, values[:MEDIUM])
    figures[SHAPE_1], figures[SHAPE_4] = nearest(past.fine, count, values[:SHORT], 1, scratch)
    if length < LONG:
        return
    figures[LEVEL_64] = _mean(damped, 0, LONG)
    figures[STEP] = _mean(damped, 0, MEDIUM) - _mean(damped, MEDIUM, 2 * MEDIUM)
    figures[Z_SCORE], figures[NOISE_64] = _z_score(past, values), _noise(past, values)
    if not is_whole:  # closing the hole would make a shape that the series never had
        return
    if (count + 1) % SHORT == 0:
        for back in range(LONG_SHAPE):
            ordered[back] = _mean(values, back * SHORT, (back + 1) * SHORT)
        figures[SHAPE_16], figures[SHAPE_48] = nearest(
            past.coarse, count // SHORT, ordered[:LONG_SHAPE], SHORT, scratch
        )
    else:
        figures[SHAPE_16], figures[SHAPE_48] = past.long_shapes[0], past.long_shapes[1]


@kernel
def channel_value(figures: Floats, channel: int) -> float:
    return float(figures[channel] if channel < FIGURES else -figures[channel - FIGURES])


@kernel
def observe(past: Struct, latest: Latest, figures: Floats, is_usual: bool, work: Floats) -> None:
    """Take the value that `figures` were measured for. Only a usual one moves the level and the scales."""
    value, count, place = latest.value, past.count, past.count % RING
    previous = past.values[(count - 1) % RING]
    past.values[place], past.damped[place] = value, _damped(past, value)
    past.errors[place], past.stood_out[place] = latest.error, latest.stands_out
    past.since = count if latest.follows_gap else past.since
    past.long_shapes[0], past.long_shapes[1] = figures[SHAPE_16], figures[SHAPE_48]
    remember(past.fine, count, value)
    if (count + 1) % SHORT == 0:
        start = (count + 1 - SHORT) % RING
        remember(past.coarse, count // SHORT, _mean(past.values[start : start + SHORT][::-1], 0, SHORT))
    past.count = count = count + 1
    if count == MEDIUM:
        _begin(past, work)
    elif count > MEDIUM and is_usual:
        past.scale += (abs(value - past.level) - past.scale) / min(count, SCALE_MEMORY)
        past.roughness += (abs(value - previous) - past.roughness) / min(count, SCALE_MEMORY)
        past.level += (value - past.level) / min(count, LEVEL_MEMORY)


@kernel
def accept(past: Struct) -> None:
    """Where the number has been of late is its level from now on."""
    past.level = _mean(past.values, 0, RING)
    past.damped[:] = 0


@kernel
def _begin(past: Struct, work: Floats) -> None:
    """From medians, since the first value of all is often wild."""
    past.level = _median(past.values[:MEDIUM], work[1])
    for place in range(MEDIUM):
        work[0, place] = abs(past.values[place] - past.level)
    past.scale = past.roughness = _median(work[0, :MEDIUM], work[1])
    for place in range(MEDIUM):
        past.values[place] = tamed(past, past.values[place])


@kernel
def _damped(past: Struct, value: float) -> float:
    offset = value - past.level
    if past.count < MEDIUM or not offset:
        return 0.0
    return math.asinh(offset / max(2 * past.scale, abs(offset) / WILDEST))


@kernel
def _mean(values: Floats, start: int, stop: int) -> float:
    """Of the offsets from the first, so that a constant is its own mean to the last bit."""
    total = 0.0
    for place in range(start, stop):
        total += values[place] - values[start]
    return float(values[start] + total / (stop - start))


@kernel
def _median(values: Floats, ordered: Floats) -> float:
    for place in range(len(values)):
        insert_sorted(ordered, place, values[place])
    return float(ordered[len(values) // 2])


@kernel
def _noise(past: Struct, latest: Floats) -> float:
    """The log of the roughness over the usual, so that half as much shows as well as twice."""
    if not past.roughness:
        return np.nan
    total = 0.0
    for back in range(1, len(latest)):
        total += min(abs(latest[back] - latest[back - 1]), ROUGHEST * past.roughness)
    return math.log(total / (len(latest) - 1) / past.roughness + CALMEST)


@kernel
def _z_score(past: Struct, latest: Floats) -> float:
    mean, squares = _mean(latest, 1, LONG), 0.0
    for back in range(1, LONG):
        squares += (latest[back] - mean) ** 2
    spread = math.sqrt(squares / (LONG - 1)) + CALMEST * past.roughness
    return float((latest[0] - mean) / spread) if spread else np.nan
