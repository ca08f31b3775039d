"""From a number's channels to its evidence, for every key and field in one compiled call."""

import math
from typing import NamedTuple

import numpy as np

from streamens.anomaly.scale import AT_REFERENCE
from streamens.anomaly.schedule import longest_fault
from streamens.anomaly.series import channels, peaks, season
from streamens.anomaly.series.channels import CHANNELS, FIGURES, LONG, OF_ONE_VALUE, PAST, Latest
from streamens.anomaly.series.peaks import BLOCK, CHANNEL, LONGEST_MEMORY
from streamens.anomaly.series.season import SEASON
from streamens.arrays import Flags, Floats, Ints, Singles, Structs
from streamens.compiled.kernel import kernel
from streamens.keyed import Keyed, Struct, struct
from streamens.state.state import State

STRONGEST = 5  # channels whose ratios are averaged: a real fault shows in several
LEAST_SPAN = 3.5  # usual steps, for the channels of one value: about 4 deviations of Gaussian noise
FAULT = 2.0  # the mean ratio from which records are held back from the past
GAP = 16.0  # usual steps
BAND = 3.0  # mean errors each side of the expected value: 98% of Gaussian noise

WATCH = struct(
    is_rate="?",  # whether the past is of a counter's rate
    time="f8",  # of the last value
    in_fault="?",  # whether this block has had a record of one
    held="i8",  # blocks of a fault in a row
    level_error="f8",  # the mean error of each forecast
    season_error="f8",
    seasons="i8",  # the errors in that
)
BYTES_PER_NUMBER = PAST.itemsize + SEASON.itemsize + CHANNELS * CHANNEL.itemsize + WATCH.itemsize


class Points(NamedTuple):
    """The watched numbers of some records."""

    slots: Ints
    times: Floats
    values: Floats  # [record, watched number]
    previous: Floats  # the value before, for a counter, which is judged by its rate; NaN for any other


class Readings(NamedTuple):
    """By [record, watched number]. NaN where there is no value."""

    evidence: Floats
    expected: Floats
    margin: Floats  # either side of that, within which a value is usual
    channel: Ints  # the one that stood highest
    is_moving: Flags  # whether the expected value follows earlier days or a count, and not a level


class _Arrays(NamedTuple):
    """By [slot, watched number]."""

    pasts: Structs
    seasons: Structs
    channels: Structs  # and by channel
    watches: Structs


class _Pace(NamedTuple):
    """In blocks."""

    memory: int
    longest_fault: int


class Series:
    def __init__(self, horizon: int) -> None:
        self._pace = _Pace(min(2 * horizon // BLOCK, LONGEST_MEMORY), longest_fault(horizon) // BLOCK)
        self._keyed = Keyed(PAST, 0), Keyed(SEASON, 0), Keyed(CHANNEL, 0, CHANNELS), Keyed(WATCH, 0)

    def reserve(self, slots: int, numbers: int) -> None:
        for keyed in self._keyed:
            keyed.reserve(slots, numbers)

    def clear(self, slot: int) -> None:
        for keyed in self._keyed:
            keyed.clear(slot)

    def read(self, points: Points, learns: bool) -> Readings:
        """Judge each record, and then learn from it if asked to."""
        values = points.values
        evidence, expected, margin = np.full((3, *values.shape), np.nan)
        readings = Readings(
            evidence, expected, margin, np.zeros(values.shape, np.int64), np.zeros(values.shape, np.bool_)
        )
        if values.size:
            arrays = _Arrays(*(keyed.array for keyed in self._keyed))
            by_key = np.argsort(points.slots, kind="stable")  # so that a key's past is fetched once
            _read(arrays, self._pace, by_key, points, learns, readings)
        return readings

    def state(self) -> State:
        return {name: keyed.state() for name, keyed in zip(_Arrays._fields, self._keyed, strict=True)}

    def restore(self, state: State, slots: int, numbers: int) -> None:
        for name, keyed in zip(_Arrays._fields, self._keyed, strict=True):
            keyed.restore(state[name], slots, numbers)


@kernel
def _read(arrays: _Arrays, pace: _Pace, order: Ints, points: Points, learns: bool, out: Readings) -> None:
    figures, work, highest = np.empty(FIGURES), np.empty((4, LONG)), np.empty(STRONGEST)
    scratch: Singles = np.empty(2048, np.float32)
    for number in range(points.values.shape[1]):
        for record in order:
            slot, time, previous = points.slots[record], points.times[record], points.previous[record, number]
            past, days = arrays.pasts[slot, number], arrays.seasons[slot, number]
            own, watch = arrays.channels[slot, number], arrays.watches[slot, number]
            value, origin, unit = points.values[record, number], 0.0, 1.0
            is_rate = not math.isnan(previous)
            if is_rate:
                origin, unit = previous, 1.0 if math.isnan(time - watch.time) else time - watch.time
            is_changed = is_rate != watch.is_rate and not math.isnan(value)
            if learns and is_changed:
                _begin_anew(arrays, slot, number)
                watch.is_rate = is_rate
            if learns and (is_rate or not math.isnan(value)):
                watch.time = time
            if is_changed or math.isnan(value) or unit <= 0:
                continue

            value = channels.tamed(past, (value - origin) / unit)
            seasonal, error = season.expect(days, time, value, work[0])
            expected, margin, is_seasonal = _band(watch, past, seasonal)
            follows_gap = is_seasonal and time - days.time > GAP * days.step
            latest = Latest(value, error, _stands_out(own, past, value - past.level, error), follows_gap)
            channels.measure(past, latest, figures, work, scratch)
            ratio, out.channel[record, number] = _strongest(own, figures, past.roughness, highest)
            out.evidence[record, number] = AT_REFERENCE * ratio**2
            out.is_moving[record, number] = is_seasonal or is_rate
            out.expected[record, number], out.margin[record, number] = origin + unit * expected, unit * margin
            if not learns:
                continue

            # A young series has not shown its range yet, so it accepts a change sooner.
            patience = min(pace.longest_fault, past.count // (4 * BLOCK))
            watch.in_fault |= ratio > FAULT
            is_usual = not watch.in_fault or watch.held >= patience
            if is_usual:
                _track_errors(watch, past, value, seasonal)
            channels.observe(past, latest, figures, is_usual, work)
            season.observe(days, time, value)
            for channel in range(CHANNELS):
                peaks.observe(own[channel], channels.channel_value(figures, channel))
            if past.count % BLOCK == 0:
                _finish_block(past, own, watch, patience, pace.memory)


@kernel
def _begin_anew(arrays: _Arrays, slot: int, number: int) -> None:
    arrays.pasts[slot, number : number + 1].view(np.uint8)[:] = 0
    arrays.seasons[slot, number : number + 1].view(np.uint8)[:] = 0
    arrays.channels[slot, number].view(np.uint8)[:] = 0
    arrays.watches[slot, number : number + 1].view(np.uint8)[:] = 0


@kernel
def _stands_out(own: Structs, past: Struct, offset: float, error: float) -> bool:
    """Whether a value is beyond the usual peaks by itself, from the level or from the season."""
    least_span = LEAST_SPAN * past.roughness
    by_level = peaks.ratio(own[channels.LEVEL_1 + FIGURES * (offset < 0)], abs(offset), least_span)
    by_season = peaks.ratio(own[channels.SEASON_1 + FIGURES * (error < 0)], abs(error), least_span)
    return max(by_level, by_season) > 1


@kernel
def _band(watch: Struct, past: Struct, seasonal: float) -> tuple[float, float, bool]:
    """The better of the two forecasts, its margin, and whether it is the seasonal one."""
    if watch.seasons > BLOCK and watch.season_error < watch.level_error and not math.isnan(seasonal):
        return seasonal, BAND * watch.season_error, True
    return (past.level, BAND * watch.level_error, False) if past.count > BLOCK else (np.nan, np.nan, False)


@kernel
def _strongest(own: Structs, figures: Floats, roughness: float, highest: Floats) -> tuple[float, int]:
    """The mean of the highest ratios, and the channel that has the first."""
    highest[:] = 0
    first = 0
    for channel in range(CHANNELS):
        least_span = LEAST_SPAN * roughness if channel % FIGURES in OF_ONE_VALUE else 0.0
        ratio = peaks.ratio(own[channel], channels.channel_value(figures, channel), least_span)
        if ratio > highest[0]:
            first = channel if ratio > highest[-1] else first
            place = 0
            while place + 1 < STRONGEST and highest[place + 1] < ratio:
                highest[place] = highest[place + 1]
                place += 1
            highest[place] = ratio
    return min(highest.sum() / STRONGEST, 1e6), first


@kernel
def _track_errors(watch: Struct, past: Struct, value: float, seasonal: float) -> None:
    if past.count >= channels.MEDIUM:
        memory = min(past.count + 1 - channels.MEDIUM, channels.LEVEL_MEMORY)
        watch.level_error += (abs(value - past.level) - watch.level_error) / memory
    if not math.isnan(seasonal):
        watch.seasons += 1
        memory = min(watch.seasons, channels.LEVEL_MEMORY)
        watch.season_error += (abs(value - seasonal) - watch.season_error) / memory


@kernel
def _finish_block(past: Struct, own: Structs, watch: Struct, patience: int, memory: int) -> None:
    if watch.in_fault and watch.held < patience:
        watch.held += 1
        if watch.held == patience:
            channels.accept(past)
        for channel in own:
            peaks.hold_block(channel)
    else:
        watch.held = watch.held if watch.in_fault else 0
        for channel in own:
            peaks.finish_block(channel, past.count // BLOCK, memory)
    watch.in_fault = False
