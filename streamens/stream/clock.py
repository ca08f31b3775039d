"""The stream's clock: the latest time of its records, unless the records that follow show that to be wrong.

Windows, label delays and incidents all go by it. docs/time.md has the rules.
"""

import math
from typing import NamedTuple

import numpy as np

from streamens.arrays import Flags, Floats, Ints, Structs
from streamens.compiled.kernel import bare, inlined
from streamens.keyed import Keyed, Struct, struct
from streamens.state.state import State

STEPS = 16  # a usual step is the median of so many, between successive records with different times
TOLERANCE = 16.0  # usual steps, by which a time may be off the clock without being doubted
LEAST_TOLERANCE = 60.0  # seconds: the producers of a fast stream are often this far apart
LONGEST_PAUSE = 4 * 86_400.0  # up to a long weekend, a leap may well be a pause
FAR = 30 * 86_400.0  # a record that is further behind has a wrong time, and is not merely late
RUN_AHEAD = 4  # doubted records in a row that move the clock on
RUN_BEHIND = 16  # and back, which takes more because late records come in bursts
FALLS_TO_A_RISE = 4  # more, and the input is newest first; a shuffled one has as many of each
FALLS_TO_TELL_SHUFFLED = 200

# The records that last moved the clock and that began the run of doubted ones; and the first of three kinds.
LEADER, DOUBTED, FIRST, STRAY, WENT_BACK = range(5)
SIGHTING = struct(seen="i1", row="i8", time="f8")

CLOCK = struct(
    now="f8",
    elapsed="f8",
    rewound="f8",  # how far it has gone back, less how far it has since returned
    previous="f8",  # the last record's time
    steps=("f8", STEPS),
    rises="i8",
    falls="i8",
    run="i8",  # of doubted records on one side of the clock
)


class ClockTimes(NamedTuple):
    """The clock after each event. NaN until a record has had a time."""

    elapsed: Floats  # never goes back, so ages are measured by this. It equals `now` until `now` goes back
    now: Floats
    lag: Floats  # how far the event's own time is behind `now`; NaN if it has none
    # How far the latest record has leapt past `now`, if that may be a pause. A record counts as having come
    # then, but nothing may fall due by it, since the next record can take it back.
    lead: Floats
    is_stray: Flags  # whether its own time is too far off to be believed

    def at(self, events: Flags | slice) -> "ClockTimes":
        return ClockTimes._make(each[events] for each in self)


class Clock:
    def __init__(self) -> None:
        self._clock, self._sightings = Keyed(CLOCK), Keyed(SIGHTING, WENT_BACK + 1)
        self._trial = np.zeros(1, CLOCK), np.zeros(WENT_BACK + 1, SIGHTING)  # room for `transform`

    def observe(self, times: Floats, rows: Ints) -> ClockTimes:
        """`times` is NaN for an event that must not move the clock."""
        out = _blank(len(times))
        _observe(self._clock.array, self._sightings.array[0], times, rows, out)
        return out

    def transform(self, times: Floats) -> ClockTimes:
        """What each would give if it came next. Changes nothing."""
        out, clock, sightings = _blank(len(times)), self._clock.array, self._sightings.array[0]
        _transform(clock, sightings, *self._trial, times, out)
        return out

    def start(self, time: float) -> None:
        """For a checkpoint from before there was one clock: `time` is the latest that it knows of."""
        if math.isfinite(time) and not self._sightings.array[0, FIRST].seen:
            self.observe(np.array([time]), np.zeros(1, np.int64))
            self._sightings.array[0, LEADER].seen = 0  # its row is not known

    def warnings(self) -> list[str]:
        """Their words do not change as the stream goes on, so that the daemon logs each once."""
        clock, (_, _, first, stray, went_back) = self._clock.array[0], self._sightings.array[0]
        if _runs_backwards(clock):
            return [
                f"The input is sorted newest first, from {_named(first)}. The clock follows it backwards, "
                "so earlier records are predicted from later ones. Sort it by time."
            ]
        covered = clock.elapsed - first.time
        if (
            clock.falls >= FALLS_TO_TELL_SHUFFLED
            and LEAST_TOLERANCE < np.median(clock.steps) > covered / STEPS
        ):
            return [
                "The input is not in time order. Labels delayed by time may never be learnt, "
                "and windows of time are wrong. Sort it by time."
            ]
        warnings = []
        if stray.seen:
            warnings.append(
                f"The time of {_named(stray)} is far from those around it. The clock ignores such times."
            )
        if went_back.seen:
            warnings.append(
                f"The records after {_named(went_back)} have earlier times, so the clock went back to them."
            )
        return warnings

    def state(self) -> State:
        return {"clock": self._clock.state(), "sightings": self._sightings.state()}

    def restore(self, state: State) -> None:
        self._clock.restore(state["clock"], 1)
        self._sightings.restore(state["sightings"], 1)


def _named(sighting: Struct) -> str:
    moment = str(np.datetime64(int(sighting.time), "s")).replace("T", " ")
    return f"row {sighting.row} ({moment} UTC)"


def _blank(events: int) -> ClockTimes:
    empty = np.empty
    return ClockTimes(empty(events), empty(events), empty(events), empty(events), empty(events, np.bool_))


@bare
def _observe(clocks: Structs, sightings: Structs, times: Floats, rows: Ints, out: ClockTimes) -> None:
    for event in range(len(times)):
        _take(clocks[0], sightings, times[event], rows[event], out, event)


@bare
def _transform(
    clocks: Structs, sightings: Structs, trial: Structs, noted: Structs, times: Floats, out: ClockTimes
) -> None:
    for event in range(len(times)):
        trial[0], noted[FIRST], noted[DOUBTED] = clocks[0], sightings[FIRST], sightings[DOUBTED]
        _take(trial[0], noted, times[event], event, out, event)


@bare
def _take(clock: Struct, sightings: Structs, time: float, row: int, out: ClockTimes, event: int) -> None:
    out.is_stray[event] = not math.isnan(time) and _tick(clock, sightings, time, row)
    is_set = sightings[FIRST].seen
    out.elapsed[event] = clock.elapsed if is_set else np.nan
    out.now[event] = clock.now if is_set else np.nan
    out.lag[event] = clock.now - time
    leap = clock.previous - clock.now
    out.lead[event] = leap if clock.run and 0 < leap <= _reach(clock) else 0.0


@inlined
def _tick(clock: Struct, sightings: Structs, time: float, row: int) -> bool:
    """Take a record's time, and say whether it is a stray."""
    if not sightings[FIRST].seen:
        clock.now = clock.elapsed = clock.previous = time
        _note(sightings[FIRST], row, time)
        _note(sightings[LEADER], row, time)
    gap, doubted = time - clock.now, sightings[DOUBTED]
    is_doubted = _is_unusual(clock, abs(gap))
    if clock.run and not (is_doubted and (gap > 0) == (doubted.time > clock.now)):
        if doubted.time > max(clock.now, time) or doubted.time < clock.now - FAR:
            _note_first(sightings[STRAY], doubted)
        clock.run = 0
    _note_step(clock, sightings, time)
    if is_doubted:
        if not clock.run:
            _note(doubted, row, time)
        clock.run += 1
        if clock.run < (RUN_AHEAD if gap > 0 else RUN_BEHIND):
            return bool(gap > _reach(clock) or gap < -FAR)
        clock.run = 0
        if gap < 0:
            _note_first(sightings[WENT_BACK], sightings[LEADER] if sightings[LEADER].seen else doubted)
        # No time passes as it goes back, nor as it returns: two sources far apart may be taking turns.
        if gap < 0 or gap > clock.rewound / 2:
            clock.rewound = max(clock.rewound - gap, 0.0)
    is_followed_back = gap < 0 and not is_doubted and _runs_backwards(clock)
    if is_followed_back:
        clock.rewound = clock.elapsed - gap - time  # so that the step back counts as time passing
    if gap > 0 or is_doubted or is_followed_back:
        clock.now, clock.elapsed = time, max(clock.elapsed, time + clock.rewound)
        _note(sightings[LEADER], row, time)
    return False


@inlined
def _reach(clock: Struct) -> float:
    """Once it has had to go back, a leap of about that size is more likely to be wrong again than a pause."""
    return float(min(LONGEST_PAUSE, clock.rewound / 2) if clock.rewound else LONGEST_PAUSE)


@inlined
def _runs_backwards(clock: Struct) -> bool:
    return bool(clock.falls >= STEPS and clock.falls > FALLS_TO_A_RISE * clock.rises)


@inlined
def _note_step(clock: Struct, sightings: Structs, time: float) -> None:
    if time == clock.previous:
        return
    count = clock.rises + clock.falls
    # A first time in the far past could not be judged when it came.
    is_far = count == STEPS and min(clock.steps[0], time - sightings[FIRST].time) > FAR
    if is_far and _is_unusual(clock, clock.steps[0]):
        _note_first(sightings[STRAY], sightings[FIRST])
    clock.steps[count % STEPS] = abs(time - clock.previous)
    clock.rises += time > clock.previous
    clock.falls += time < clock.previous
    clock.previous = time


@inlined
def _is_unusual(clock: Struct, distance: float) -> bool:
    """Whether it is past the tolerance for at least half of the latest steps, which needs no sorting."""
    known, passed = min(clock.rises + clock.falls, STEPS), 0
    for place in range(known if distance > LEAST_TOLERANCE else 0):
        passed += distance > TOLERANCE * clock.steps[place]
    return passed > 0 and 2 * passed >= known


@inlined
def _note(sighting: Struct, row: int, time: float) -> None:
    sighting.seen, sighting.row, sighting.time = 1, row, time


@inlined
def _note_first(sighting: Struct, other: Struct) -> None:
    if not sighting.seen:
        _note(sighting, other.row, other.time)
