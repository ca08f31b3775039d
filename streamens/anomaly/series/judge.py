"""One value of one series: what was expected, how far out it is, and what is learnt from it."""

import math

from streamens.anomaly.scale import AT_REFERENCE, RARE
from streamens.anomaly.series import (
    channels,
    counters,
    faults,
    forecast,
    newborn,
    pace,
    pauses,
    peaks,
    ratios,
    season,
    trend,
)
from streamens.anomaly.series.channels import FIGURES
from streamens.compiled.kernel import bare
from streamens.keyed import Struct, struct

FIRST_VALUES = 9  # their median is the first level, since the first value of all is often wild
WARM_UP = 32  # values
LARGEST = 1e30  # much is kept in 32 bits
WILDEST = 1000.0  # spreads from the level; a value is clipped to this, so that one cannot spoil the past

USUAL, OFF, ACCEPTED, FROZEN, FILLING, EMPTY = range(6)  # a series' condition

SERIES = struct(
    **pace.PACE,
    **counters.COUNTER,
    **channels.WINDOWS,
    **forecast.FORECAST,
    **ratios.RATIOS,
    **faults.FAULT,
    **trend.TREND,
    **pauses.PAUSES,
    **peaks.PEAKS,
    **newborn.NEWBORN,
    **season.SEASON,
    first_values=("f8", FIRST_VALUES),
)
# What is known of a series from its name and the settings. NaN where nothing is.
TRAITS = struct(stated="i1", limit="f8", least_change="f8", may_be_empty="?")
READING = struct(
    score="f8",  # NaN in warm-up, and where there is no value
    value="f8",  # a counter's rate
    expected="f8",
    low="f8",
    high="f8",
    step="f8",
    since="f8",  # when a frozen series last changed
    seconds_left="f8",  # until a filling one reaches its limit
    channel="i1",  # the one that stood highest
    condition="i1",
    is_rate="?",
    is_seasonal="?",
    is_sudden="?",
    is_doubted="?",  # whether its time ends a gap that the stream's clock has yet to confirm
    is_by_peers="?",  # whether the band is its peers'
)
WORK = struct(figures=("f8", FIGURES), ratios=("f8", FIGURES), ordered=("f8", FIRST_VALUES))


@bare
def take(
    series: Struct,
    traits: Struct,
    time: float,
    reading: float,
    accept_after: float,
    work: Struct,
    out: Struct,
) -> None:
    """Fills in `out`, a READING, and learns."""
    has_changed, is_whole = reading != series.reading, reading == math.floor(reading)
    rate = counters.read(series, time, reading)
    out.value, out.is_rate = rate if series.is_counter else reading, series.is_counter
    if math.isnan(out.value):
        return
    value = min(max(out.value, -LARGEST), LARGEST)
    if series.peer_span and series.count < WARM_UP and newborn.is_apart(series, time, value, out):
        out.condition, out.step = OFF if series.readings > 1 else USUAL, series.step
        if time - series.apart_since >= accept_after:
            out.condition, series.peer_span = ACCEPTED, 0
        return
    if pace.advance(series, time):
        channels.resume(series, value)
    series.has_fractions |= not is_whole
    series.has_negatives |= value < 0
    out.step = series.step
    if series.count <= FIRST_VALUES:
        _begin(series, value, work)
        return
    _judge(series, traits, time, value, accept_after, work, out)
    _check_change(series, time, has_changed, accept_after, out)
    if series.is_filling:
        _check_limit(series, value, traits.limit, out)


@bare
def _begin(series: Struct, value: float, work: Struct) -> None:
    series.first_values[series.count - 1] = value
    if series.count < FIRST_VALUES:
        return
    for place in range(FIRST_VALUES):
        season.insert_sorted(work.ordered, place, series.first_values[place])
    series.level = work.ordered[FIRST_VALUES // 2]
    for place in range(FIRST_VALUES):
        season.insert_sorted(work.ordered, place, abs(series.first_values[place] - series.level))
    series.spread = series.roughness = work.ordered[FIRST_VALUES // 2]
    series.errors[:], series.allowances[:] = series.spread, 1
    peaks.begin(series)
    channels.begin(series, series.level)


@bare
def _judge(
    series: Struct, traits: Struct, time: float, value: float, accept_after: float, work: Struct, out: Struct
) -> None:
    least = ratios.floors(series, value, 0.0, traits.least_change)
    # The clip gives way to a fault that lasts, whose values may yet be the new normal.
    reach = WILDEST * max(series.spread, least.value)
    if series.fault_age and series.fault_values > FIRST_VALUES:
        reach += 2 * abs(series.fault_level - series.level)
    clipped = min(max(value, series.level - reach), series.level + reach)
    is_new_hour = not math.isnan(time) and season.turn(series, time, clipped, work.ordered)
    if is_new_hour:
        trend.review(series, clipped, traits.limit)
    seasonal = season.expected(series, time)
    least = ratios.floors(series, value, seasonal, traits.least_change)
    forecast.expect(series, seasonal, traits.limit, least.value, out)

    if is_new_hour:
        forecast.recall_habit(series, least.value)
    last, recent = forecast.before(series)
    error = forecast.season_error(series, clipped, seasonal)
    ratio, is_off = ratios.measure(series, clipped, error, least, work, out)
    if series.count > WARM_UP:
        out.score = AT_REFERENCE * ratio**2
    is_usual = not (out.score > RARE or (series.fault_age > 0 and is_off))
    out.condition = USUAL if is_usual else OFF

    faults.follow(series, value, ratio, not is_usual)
    if is_usual:
        forecast.learn(series, clipped, seasonal, last, recent)
    if not math.isnan(time):
        season.observe(series, time, clipped, not is_usual)
    for figure in range(FIGURES):
        peaks.observe(series, figure, work.figures[figure], is_usual)
    if not series.fault_age and peaks.is_block_over(series):  # so a fault is one peak, however long it lasts
        peaks.finish_block(series)
    if not is_usual and faults.has_outlasted(series, accept_after) and not trend.is_near(value, traits.limit):
        faults.accept(series, ratios.LEAST_SCALE * least.value)
        out.condition = ACCEPTED


@bare
def _check_change(series: Struct, time: float, has_changed: bool, accept_after: float, out: Struct) -> None:
    overstay = pauses.frozen_for(series, time, has_changed)
    if overstay < 0 or series.is_rest_accepted:
        return
    if out.condition == ACCEPTED or (out.condition == USUAL and overstay >= accept_after):
        out.condition, series.is_rest_accepted = ACCEPTED, True
    else:
        out.condition, out.since = FROZEN, series.changed_at


@bare
def _check_limit(series: Struct, value: float, limit: float, out: Struct) -> None:
    out.seconds_left = trend.seconds_left(series, value, limit)
    if series.is_filling:
        out.condition = FILLING
    else:  # being given room is no fault
        faults.begin_at(series, value, 1.0, 0.0)
        channels.begin(series, value)
        out.condition, out.score = USUAL, 0.0
