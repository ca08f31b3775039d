"""A fault is kept out of the past until it ends, or has lasted so long that it is the new normal."""

import math

import numpy as np

from streamens.anomaly.series import channels, peaks, season
from streamens.anomaly.series.channels import (
    FIGURES,
    NOISE_LONG,
    RECENT,
    SEASON_VALUE,
    VALUE,
    VARIANCE,
    Z_SCORE,
)
from streamens.anomaly.series.pace import DAY, HOUR
from streamens.compiled.kernel import bare
from streamens.keyed import Members, Struct

RECOVERY = 3.0  # ticks with no sign of a fault, which end it
FEWEST_STEPS = 4.0  # that a change lasts before it is accepted
PLAIN = 4.0  # the ratio from which a young series holds a fault back for as long as it had lived
SETTLED = 0.75  # the latter share of a fault, whose range is the new normal's

FAULT: Members = {
    "fault_age": "f8",  # the series' age at the start of its fault; 0 if it has none
    "fault_ticks": "f8",  # at the fault's latest sign
    "fault_ratio": "f8",  # its highest
    "fault_level": "f8",  # the mean of its values
    "fault_values": "i8",
}


@bare
def follow(series: Struct, value: float, ratio: float, is_sign: bool) -> None:
    if not is_sign:
        if series.ticks - series.fault_ticks > RECOVERY:
            series.fault_age = 0
        return
    if not series.fault_age:
        series.fault_age, series.fault_ratio, series.fault_values = series.age, 0, 0
    series.fault_ticks, series.fault_ratio = series.ticks, max(series.fault_ratio, ratio)
    series.fault_values += 1
    series.fault_level += (value - series.fault_level) / series.fault_values


@bare
def has_outlasted(series: Struct, accept_after: float) -> bool:
    """A series under a day old has not shown its range, so it accepts a slight change sooner."""
    if series.fault_age < DAY and series.fault_ratio < PLAIN:
        accept_after = min(accept_after, series.fault_age * series.fault_ratio / PLAIN)
    return bool(series.age - series.fault_age >= max(accept_after, FEWEST_STEPS * series.step))


@bare
def accept(series: Struct, least: float) -> None:
    """The peaks move to the new level, and are widened if the series now ranges farther."""
    lasted, level = series.age - series.fault_age, series.fault_level
    roughness = max(series.windows[0, NOISE_LONG], math.sqrt(series.windows[0, VARIANCE]) / 2)
    widening = max(roughness / max(series.roughness, least), 1.0)
    if series.in_bin:
        first = series.hour - SETTLED * lasted // HOUR
        for side, table in enumerate((series.highs, series.lows)):
            reach = abs(season.extreme(series, table, 1.0 - 2 * side, first, series.hour) - level)
            widening = np.fmax(widening, reach / max(series.spans[VALUE + side * FIGURES], least))
    series.roughness, series.spread = roughness, series.spread * widening
    for forecast in range(len(series.errors)):
        series.errors[forecast] *= widening
    begin_at(series, level, widening, lasted)
    channels.begin(series, series.windows[0, RECENT])


@bare
def begin_at(series: Struct, level: float, widening: float, seconds: float) -> None:
    """A new normal, of which it has seen so many seconds."""
    series.level, series.fault_age = level, 0
    for figure in range(Z_SCORE):
        peaks.move(series, figure, level if figure < SEASON_VALUE else 0.0, widening)
    peaks.begin_block(series)
    season.accept(series, seconds)
