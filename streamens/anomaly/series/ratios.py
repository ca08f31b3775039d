"""How far out a value is: each channel against its own peaks, and then the channels together."""

import math
from typing import NamedTuple

import numpy as np

from streamens.anomaly.series import channels
from streamens.anomaly.series.channels import (
    FIGURES,
    JUMP,
    LEVEL_SHORT,
    NOISE_MEDIUM,
    SEASON_SHORT,
    SEASON_VALUE,
    SPIKE,
    SPIKE_Z,
    STEP,
    VALUE,
    Z_SCORE,
)
from streamens.anomaly.series.pace import DAY, TICK
from streamens.anomaly.series.season import insert_sorted
from streamens.compiled.kernel import bare
from streamens.keyed import Members, Struct

STRONGEST = 5  # channels whose ratios are averaged: a real fault shows in several
NOISE_WEIGHT = 1.15  # a logarithm leaves its peaks more slowly than a value does
YOUNG = 1.25 * DAY  # until then only a sudden change counts, since a slow one may be the daily cycle
STILL_OFF = 0.8  # the ratio above which a fault goes on
SUDDEN = 1.5  # the ratio of the z-score that marks a new fault on top of a lasting one

# The floors of a span.
LEAST_CHANGE = 0.01  # of the level
LEAST_SEASONAL = 0.4  # of the season's value, until it has shown how unlike its days can be:
SEASON_DOUBT = 1000.0  # this halves in so many ticks
LEAST_COUNT = 3.0  # for one value of a series of whole numbers; for a window it is 1
LEAST_STEPS = 4.5  # times the roughness, for one value: about 5 deviations of Gaussian noise
LEAST_Z = 5.0
LEAST_NOISE = 0.5
LEAST_SCALE = 0.25  # of the least change, for the scale of a figure with no unit
TREND_LAG = 2000.0  # ticks of a steady trend, by which the level and like days lag behind it
TINY = 1e-30

# A spike that stands clear of the noise counts even if there have been others like it.
CLEAR = 14.0  # its SPIKE_Z, where the noise is Gaussian; it grows with the square of the noise's tail
GAUSSIAN_TAIL, LIGHTEST_TAIL = 4.0, 3.0  # the SPIKE_Z that a share TAIL_SHARE of the values pass
TAIL_SHARE = 0.01
TAIL_STEP = 0.02  # by which that moves, as a share of itself
PLAIN_HABIT = 4.0  # the allowance from which such a spike is taken for a habit
FEWEST_FOR_A_TAIL = 300  # values

RATIOS: Members = {"has_fractions": "?", "tail": "f8"}


class Floors(NamedTuple):
    """The least changes that can matter."""

    value: float
    window: float
    seasonal: float


@bare
def floors(series: Struct, value: float, seasonal: float, stated: float) -> Floors:
    """`stated` is the user's least change, or NaN. A series that has only been 0 takes the value's scale."""
    most = np.fmin(np.inf, stated / 2)
    relative = LEAST_CHANGE * max(abs(series.level), 0.0 if series.spread else abs(value))
    counted, doubt = 0.0, SEASON_DOUBT / (SEASON_DOUBT + series.known[SEASON_VALUE])
    if not series.has_fractions:
        unit = 1 / series.step if series.is_counter and not math.isnan(series.time) else 1.0
        is_fall = value < series.level and series.level >= unit / 2  # from 1 to 0 is no small change
        counted = min(LEAST_COUNT * unit, series.level / 2) if is_fall else LEAST_COUNT * unit
    return Floors(
        max(min(max(relative, counted), most), TINY),
        max(min(max(relative, counted / LEAST_COUNT), most), TINY),
        min(np.fmax(LEAST_SEASONAL * abs(seasonal) * doubt, 0.0), most),
    )


@bare
def measure(
    series: Struct, value: float, error: float, least: Floors, work: Struct, out: Struct
) -> tuple[float, bool]:
    """Gives the ratio, which is 1 at the usual peaks; and whether the series is still off."""
    figures, ratios, scale = work.figures, work.ratios, LEAST_SCALE * least.value
    channels.measure(series, series.windows[0], value, error, scale, figures)
    if max(_ratio(series, VALUE, value, least), _ratio(series, SEASON_VALUE, error, least)) <= 1:
        channels.measure(series, series.windows[1], value, error, scale, figures)
    allowance = max(series.allowances[0], series.allowances[1], PLAIN_HABIT) / PLAIN_HABIT
    clear, first = _clearance(series, abs(figures[SPIKE_Z])) / allowance, 0
    for figure in range(FIGURES):
        figures[figure] = _allowed_for(series, figure, figures[figure])
        ratios[figure] = _ratio(series, figure, figures[figure], least)
        first = figure if ratios[figure] > ratios[first] else first
    out.channel = first + FIGURES * (figures[first] < series.means[first])
    out.is_sudden = ratios[Z_SCORE] > SUDDEN
    is_off = max(ratios[LEVEL_SHORT], ratios[SEASON_SHORT], ratios[NOISE_MEDIUM] / NOISE_WEIGHT) > STILL_OFF
    is_young = series.age < YOUNG and not series.fault_age
    most = max(ratios[Z_SCORE], ratios[SPIKE_Z]) if is_young else np.inf

    for figure in range(FIGURES):
        insert_sorted(ratios, figure, ratios[figure])
    total = 0.0
    for place in range(STRONGEST):
        total += ratios[FIGURES - 1 - place]
    if clear > total / STRONGEST and abs(figures[SPIKE]) > LEAST_COUNT * least.value:
        out.channel = SPIKE + FIGURES * (figures[SPIKE] < 0)
        return min(clear, most), is_off
    return min(total / STRONGEST, most), is_off


@bare
def _allowed_for(series: Struct, figure: int, value: float) -> float:
    """Draws a figure in at the hour of a habit. What rises then also falls back, and is noisy."""
    excess = value - series.means[figure]
    rise, fall = series.allowances[0], series.allowances[1]
    allowance = max(rise, fall) if figure >= JUMP else rise if excess > 0 else fall
    return value if allowance == 1 else float(series.means[figure] + excess / allowance)


@bare
def _ratio(series: Struct, figure: int, value: float, least: Floors) -> float:
    """0 at the figure's mean, and 1 at its reference."""
    excess = value - series.means[figure]
    if math.isnan(excess):
        return 0.0
    span = series.spans[figure + FIGURES * (excess < 0)]
    if figure >= NOISE_MEDIUM:
        return float(NOISE_WEIGHT * abs(excess) / max(span, LEAST_NOISE))
    if figure >= Z_SCORE:
        return float(abs(excess) / max(span, LEAST_Z))
    floor = least.window
    if figure in (VALUE, SEASON_VALUE, JUMP, SPIKE):
        floor = max(least.value, LEAST_STEPS * series.roughness)
    if SEASON_VALUE <= figure < JUMP:
        floor = max(floor, least.seasonal)
    if (figure < JUMP or figure == STEP) and excess * series.slope > 0:  # the past lags behind a trend
        floor = max(floor, abs(series.slope) * TREND_LAG * max(series.step, TICK))
    return float(abs(excess) / max(span, floor))


@bare
def _clearance(series: Struct, spike: float) -> float:
    """Also follows the noise's tail, which a few spikes hardly move."""
    tail = series.tail or GAUSSIAN_TAIL
    series.tail = max(tail * math.exp(TAIL_STEP * ((spike > tail) - TAIL_SHARE)), LIGHTEST_TAIL)
    return spike / (CLEAR * (tail / GAUSSIAN_TAIL) ** 2) if series.count > FEWEST_FOR_A_TAIL else 0.0
