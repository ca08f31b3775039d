"""Keys that stop reporting, and numbers that go empty or freeze. Each is judged by its own usual pauses."""

import math
from typing import NamedTuple

import numpy as np

from streamens.arrays import Floats, Ints, Structs
from streamens.compiled.kernel import kernel
from streamens.keyed import Keyed, Struct, struct
from streamens.state.state import State

FEWEST_SEEN = 64  # reports, values or changes, before a lack of them means anything
SHORTEST_PAUSE = 8  # usual steps, or records
LONGER = 3.0  # times the second longest pause so far; the longest may have been a fault
STEP_MEMORY = 64

ALIVE, EMPTY, FROZEN = range(3)
_UNWATCHED, _REPORTING, _ABSENT = range(3)

CLOCK = struct(now="f8", soonest="f8")  # the stream's clock at the latest record; no deadline is earlier
REPORTS = struct(count="i8", time="f8", step="f8", longest=("f8", 2), phase="i1", deadline="f8")
# A pause is a run of records with no value, or with no new value.
PAUSES = struct(count="i8", run="i8", since="f8", longest=("f8", 2), last="f8")


class Stalls(NamedTuple):
    """By record."""

    kind: Ints  # ALIVE, EMPTY or FROZEN
    number: Ints  # which one has stalled
    run: Ints  # for how many records
    since: Floats


class Absence(NamedTuple):
    row: int  # the record that showed it
    slot: int
    since: float
    is_accepted: bool  # whether it has now gone on for so long that the key is taken to be retired


class Liveness:
    def __init__(self, longest_fault: int) -> None:
        self._longest_fault = longest_fault
        self._clock, self._reports, self._pauses = Keyed(CLOCK), Keyed(REPORTS), Keyed(PAUSES, 0, 2)

    def reserve(self, slots: int, numbers: int) -> None:
        self._reports.reserve(slots)
        self._pauses.reserve(slots, numbers)

    def clear(self, slot: int) -> None:
        self._reports.clear(slot)
        self._pauses.clear(slot)

    def stalls(self, slots: Ints, times: Floats, values: Floats, learns: bool) -> Stalls:
        kind, number, run = np.zeros((3, len(slots)), np.int64)
        stalls = Stalls(kind, number, run, np.full(len(slots), np.nan))
        _find_stalls(self._pauses.array, self._longest_fault, slots, times, values, learns, stalls)
        return stalls

    def absences(self, slots: Ints, times: Floats, now: Floats) -> list[Absence]:
        """`now` is the stream's elapsed time at each record."""
        found = _find_absences(self._clock.array, self._reports.array, self._longest_fault, slots, times, now)
        return [Absence(*each) for each in found]

    def state(self) -> State:
        return {
            "clock": self._clock.state(),
            "reports": self._reports.state(),
            "pauses": self._pauses.state(),
        }

    def restore(self, state: State) -> None:
        slots, numbers, _ = state["pauses"]["run"].shape
        self._clock.restore(state["clock"], 1)
        self._reports.restore(state["reports"], slots)
        self._pauses.restore(state["pauses"], slots, numbers)


@kernel
def _find_stalls(
    pauses: Structs, longest_fault: int, slots: Ints, times: Floats, values: Floats, learns: bool, out: Stalls
) -> None:
    for record in range(len(values)):
        for number in range(values.shape[1]):
            value = values[record, number]
            for kind in (EMPTY, FROZEN):
                pause = pauses[slots[record], number, kind - EMPTY]
                if kind == FROZEN and math.isnan(value):
                    continue
                goes_on = math.isnan(value) if kind == EMPTY else pause.count > 0 and value == pause.last
                run, since = pause.run + 1, pause.since if pause.run else times[record]
                patience = max(SHORTEST_PAUSE, LONGER * pause.longest[1])
                if goes_on and pause.count >= FEWEST_SEEN and patience <= run < patience + longest_fault:
                    out.kind[record], out.number[record] = kind, number
                    out.run[record], out.since[record] = run, since
                if learns and goes_on:
                    pause.run, pause.since = run, since
                elif learns:
                    _keep_longest(pause, float(pause.run))
                    pause.count, pause.run, pause.last = pause.count + 1, 0, value


@kernel
def _find_absences(
    clocks: Structs, reports: Structs, longest_fault: int, slots: Ints, times: Floats, now: Floats
) -> list[tuple[int, int, float, bool]]:
    clock = clocks[0]
    found = [(0, 0, 0.0, False) for _ in range(0)]
    for record in range(len(slots)):
        if math.isnan(now[record]):
            continue
        before, own = clock.now, reports[slots[record]]
        clock.now = now[record]
        _report(own, times[record], clock.now)
        clock.soonest = min(clock.soonest, own.deadline) if own.phase else clock.soonest
        if clock.now <= clock.soonest:
            continue
        clock.soonest = np.inf
        for slot in range(len(reports)):
            key = reports[slot]
            if key.phase and slot != slots[record] and clock.now - before > _patience(key) / 2:
                key.deadline += clock.now - before  # the whole stream paused, which is no fault of this key
            if key.phase and key.deadline < clock.now:
                found.append((record, slot, key.time, key.phase == _ABSENT))
                key.phase = _UNWATCHED if key.phase == _ABSENT else _ABSENT
                key.deadline = clock.now + longest_fault * key.step
            clock.soonest = min(clock.soonest, key.deadline) if key.phase else clock.soonest
    return found


@kernel
def _report(key: Struct, time: float, now: float) -> None:
    if key.count and time > key.time:
        gap = time - key.time
        usual = min(gap, _patience(key)) if key.step else gap
        key.step += (usual - key.step) / min(key.count, STEP_MEMORY)
        _keep_longest(key, gap)
    key.count += not key.count or time > key.time
    key.time = time
    key.phase = _REPORTING if key.count >= FEWEST_SEEN else _UNWATCHED
    key.deadline = now + _patience(key)


@kernel
def _patience(key: Struct) -> float:
    return float(max(SHORTEST_PAUSE * key.step, LONGER * key.longest[1]))


@kernel
def _keep_longest(pauses: Struct, length: float) -> None:
    pauses.longest[1] = max(pauses.longest[1], min(pauses.longest[0], length))
    pauses.longest[0] = max(pauses.longest[0], length)
