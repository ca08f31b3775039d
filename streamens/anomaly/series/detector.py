"""Every number of every key, as a series of its own, in one compiled call."""

import math
from typing import NamedTuple

import numpy as np

from streamens.anomaly.keys import BLANK
from streamens.anomaly.labels import MOST_PEERS
from streamens.anomaly.series import channels, counters, faults, newborn, pauses, season
from streamens.anomaly.series.judge import ACCEPTED, EMPTY, READING, SERIES, TRAITS, WORK, take
from streamens.anomaly.series.migration import History
from streamens.anomaly.series.pace import DAY, HOUR, LONGEST_GAP
from streamens.anomaly.series.pauses import MISSING
from streamens.anomaly.series.ratios import LEAST_CHANGE, TINY
from streamens.arrays import Flags, Floats, Ints, Structs
from streamens.compiled.kernel import bare, kernel
from streamens.keyed import Keyed, Struct, struct
from streamens.state import checks
from streamens.state.state import State

_UNWATCHED, _REPORTING, _OVERDUE = range(3)
# Apart from the series, so that a search for overdue ones reads little memory.
DEADLINE = struct(phase="i1", heard="f8", due="f8", wait="f8", is_explained="?", key_heard="f8")
CLOCK = struct(now="f8", soonest="f8")  # the stream's time at the latest record; nothing is due earlier
PEERS = struct(slots=("i8", MOST_PEERS))  # of a key; 0 stands for none
BYTES_PER_SERIES = SERIES.itemsize + TRAITS.itemsize + DEADLINE.itemsize

_BLANK = np.zeros((), READING)
for _name in ("score", "value", "expected", "low", "high", "since", "seconds_left"):
    _BLANK[_name] = np.nan


class Samples(NamedTuple):
    """The numbers of some records."""

    slots: Ints
    times: Floats  # NaN where there is none
    now: Floats  # the stream's clock
    values: Floats  # [record, number]
    is_planned: Flags  # whether the record is of planned work, which is judged but not learnt


class Overdue(NamedTuple):
    """A series whose next value has not come."""

    row: int  # the record whose time showed it
    slot: int
    number: int
    since: float
    step: float
    is_key_silent: bool  # whether the key has sent no record either
    is_accepted: bool  # whether it has been away for so long that it is taken to be retired


class Waiting(NamedTuple):
    """For values that have yet to come. The last two are infinite if none is awaited."""

    now: float
    soonest: float  # nothing is due earlier
    stride: float  # the clock may move so far at once without any series taking that for a gap


class _Arrays(NamedTuple):
    """By [slot, number]."""

    series: Structs
    deadlines: Structs
    traits: Structs
    peers: Structs  # by slot
    clock: Structs


class Series:
    def __init__(self, accept_after: float) -> None:
        self._accept_after = accept_after
        self._series, self._deadlines, self._clock = Keyed(SERIES, 0), Keyed(DEADLINE, 0), Keyed(CLOCK)
        self.traits, self.peers = Keyed(TRAITS, 0), Keyed(PEERS)

    def reserve(self, slots: int, numbers: int) -> None:
        for keyed in (self._series, self._deadlines, self.traits):
            keyed.reserve(slots, numbers)
        self.peers.reserve(slots)

    def clear(self, slot: int) -> None:
        self._series.clear(slot)
        self._deadlines.clear(slot)
        self.peers.clear(slot)
        self.peers.array["slots"][self.peers.array["slots"] == slot] = 0

    def accept(self, slot: int, number: int) -> None:
        _accept(self._series.array[slot, number : number + 1])
        self._deadlines.array[slot, number]["phase"] = _UNWATCHED

    def read(self, samples: Samples, learns: bool) -> tuple[Structs, list[Overdue]]:
        """A READING by [record, number]. Unless it learns, each record is judged as if it came next."""
        readings = np.full(samples.values.shape, _BLANK, READING)
        if not readings.size:
            return readings, []
        arrays = _Arrays(
            self._series.array, self._deadlines.array, self.traits.array, self.peers.array, self._clock.array
        )
        trial, work = np.empty(1, SERIES), np.empty(1, WORK)
        overdue = _read(arrays, samples, self._accept_after, learns, trial, work, readings)
        return readings, [Overdue(*each) for each in overdue]

    def waiting(self) -> Waiting:
        (now, soonest), deadlines = self._clock.array[0].tolist(), self._deadlines.array
        if not (is_awaited := deadlines["phase"] != _UNWATCHED).any():
            return Waiting(now, math.inf, math.inf)
        waits = deadlines["wait"][is_awaited]
        waits = np.where(np.isinf(waits), pauses.FEWEST_STEPS * self._series.array["step"][is_awaited], waits)
        return Waiting(now, soonest, max(waits.min().item(), pauses.SHORTEST) / 4)

    def pass_time(self, now: float, gap: float) -> list[Overdue]:
        """Other streams have reached `now`, after `gap` seconds in which they too had no records."""
        self._clock.array["now"], times = now - gap, np.array([now])
        nothing = np.full((1, self._series.array.shape[1]), np.nan)
        return self.read(Samples(np.array([BLANK]), times, times, nothing, np.zeros(1, np.bool_)), True)[1]

    def relearn(self, history: History) -> None:
        """Begin a series from values that an earlier version kept."""
        slot, number, times, values, is_rate = history
        alone = Series(self._accept_after)
        alone.reserve(1, 1)
        stated, *others = self.traits.array[slot, number].tolist()
        alone.traits.array[0, 0] = counters.GAUGE if is_rate else stated, *others
        rows = len(values)
        samples = Samples(
            np.zeros(rows, np.int64), times, times, values.reshape(-1, 1).copy(), np.zeros(rows, np.bool_)
        )
        alone.read(samples, learns=True)
        series = alone._series.array
        if is_rate:
            series["is_counter"], series["has_fractions"] = True, False
            series["readings"] = series["rises"] = series["falls"] = 0
        self._series.array[slot, number] = series[0, 0]
        self._deadlines.array[slot, number] = alone._deadlines.array[0, 0]

    def state(self) -> State:
        return {
            "series": self._series.state(),
            "deadlines": self._deadlines.state(),
            "peers": self.peers.state(),
            "clock": self._clock.state(),
        }

    def restore(self, state: State, slots: int, numbers: int) -> None:
        self._series.restore(state["series"], slots, numbers)
        self._deadlines.restore(state["deadlines"], slots, numbers)
        self.peers.restore(state["peers"], slots)
        checks.within("peers", self.peers.array["slots"], slots)
        self._clock.restore(state["clock"], 1)


@kernel
def _read(
    arrays: _Arrays,
    samples: Samples,
    accept_after: float,
    learns: bool,
    trial: Structs,
    work: Structs,
    out: Structs,
) -> list[tuple[int, int, int, float, float, bool, bool]]:
    overdue = [(0, 0, 0, 0.0, 0.0, False, False) for _ in range(0)]
    all_series, deadlines, traits, clock = arrays.series, arrays.deadlines, arrays.traits, arrays.clock[0]
    for record in range(len(samples.slots)):
        slot, time, now = samples.slots[record], samples.times[record], samples.now[record]
        lead = time - now if time > now else 0.0  # a leap that the next record may take back
        now = time if lead else now
        jump = now - clock.now
        if learns and not math.isnan(now):
            deadlines[slot, 0].key_heard = now
        for number in range(samples.values.shape[1]):
            value, series = samples.values[record, number], all_series[slot, number]
            if math.isnan(value):
                if math.isnan(now):
                    _count_empty(series, accept_after, learns, out[record, number])
                elif learns and traits[slot, number].may_be_empty:  # such as a quantile with no requests
                    _hear(series, deadlines[slot, number], clock, time, now, jump)
                continue
            is_doubted = out[record, number].is_doubted = (
                series.count > 2 and lead > LONGEST_GAP * series.step
            )
            is_heard = learns and not is_doubted
            is_kept = is_heard and not samples.is_planned[record]
            if is_heard:
                _hear(series, deadlines[slot, number], clock, time, now, jump)
            if not is_kept:
                trial[0] = series
            own = series if is_kept else trial[0]
            if _has_changed_kind(own, traits[slot, number]):
                _begin_anew(all_series[slot, number : number + 1] if is_kept else trial)
            if not own.readings and not math.isnan(time):
                newborn.meet_peers(own, all_series, arrays.peers[slot].slots, number, work[0])
            take(own, traits[slot, number], time, value, accept_after, work[0], out[record, number])
            if is_heard and not is_kept:
                counters.read(series, time, value)
        if learns and not (math.isnan(now) or lead):
            clock.now = now
            if now > clock.soonest:
                _find_overdue(arrays, record, jump, accept_after, overdue)
    return overdue


@kernel
def _accept(one: Structs) -> None:
    series = one[0]
    if series.fault_age:
        if series.age - series.fault_age < HOUR:  # the recent mean still lags the new level
            series.windows[0, channels.RECENT] = series.fault_level
        faults.accept(series, LEAST_CHANGE * abs(series.level) + TINY)
    series.is_filling, series.is_rest_accepted, series.peer_span = False, True, 0


@bare
def _has_changed_kind(series: Struct, traits: Struct) -> bool:
    is_counter = counters.is_counter(series, traits.stated)
    return bool(is_counter != series.is_counter and not (series.fault_age and is_counter))


@kernel
def _begin_anew(one: Structs) -> None:
    """A gauge has turned out to be a counter, or a counter a gauge."""
    series = one[0]
    kept = not series.is_counter, series.readings, series.rises, series.falls, series.reading, series.read_at
    one.view(np.uint8)[:] = 0
    series.is_counter, series.readings, series.rises, series.falls, series.reading, series.read_at = kept


@bare
def _count_empty(series: Struct, accept_after: float, learns: bool, out: Struct) -> None:
    """With no clock, a pause is counted in the key's own records."""
    pause = series.pause[MISSING] + series.step
    overstay, out.step = pause - pauses.patience(series, MISSING), series.step
    if 0 <= overstay < accept_after + series.step:
        out.condition = EMPTY if overstay < accept_after else ACCEPTED
    if learns:
        series.pause[MISSING] = pause


@bare
def _hear(series: Struct, deadline: Struct, clock: Struct, time: float, now: float, jump: float) -> None:
    """A gap that the whole stream shared, or that the season explains, is no pause of the series' own."""
    if math.isnan(now):
        pauses.end(series, MISSING)
        return
    is_own = series.count > 0 and not deadline.is_explained and not jump > deadline.wait / 2
    series.pause[MISSING] = now - deadline.heard if is_own else 0.0
    pauses.end(series, MISSING)
    deadline.heard, deadline.is_explained = np.fmax(now, time), False
    deadline.wait = pauses.patience(series, MISSING)
    deadline.phase, deadline.due = _REPORTING, deadline.heard + deadline.wait
    if math.isinf(deadline.wait):  # too young to be missed, but any incident that it has must still end
        deadline.phase, deadline.due = _OVERDUE, deadline.heard + max(DAY, LONGEST_GAP * series.step)
    clock.soonest = min(clock.soonest, deadline.due)


@kernel
def _find_overdue(
    arrays: _Arrays,
    record: int,
    jump: float,
    accept_after: float,
    found: list[tuple[int, int, int, float, float, bool, bool]],
) -> None:
    clock, deadlines = arrays.clock[0], arrays.deadlines
    clock.soonest = np.inf
    for slot in range(deadlines.shape[0]):
        heard = deadlines[slot, 0].key_heard
        for number in range(deadlines.shape[1]):
            deadline = deadlines[slot, number]
            if deadline.phase and deadline.due < clock.now:
                series = arrays.series[slot, number]
                is_shared = jump > deadline.wait / 2
                if deadline.phase == _REPORTING and (is_shared or season.is_idle(series, clock.now, False)):
                    deadline.due, deadline.is_explained = clock.now + deadline.wait, True
                else:
                    is_silent, is_accepted = (
                        heard < deadline.heard + deadline.wait / 2,
                        deadline.phase == _OVERDUE,
                    )
                    found.append((record, slot, number, deadline.heard, series.step, is_silent, is_accepted))
                    deadline.phase = _UNWATCHED if deadline.phase == _OVERDUE else _OVERDUE
                    deadline.due = clock.now + max(accept_after, deadline.wait)
            if deadline.phase:
                clock.soonest = min(clock.soonest, deadline.due)
