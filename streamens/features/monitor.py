"""Broken input: a field that is suddenly missing, or whose values are suddenly of another size or kind.

Each field's values fall into bins. A value is *odd* if its bin has lately been far fuller than in the past,
and a field is broken while odd values keep coming: a CUSUM test (Page, 1954).
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from streamens.arrays import Bytes, Flags, Floats, Ints, Singles, Structs, grown
from streamens.compiled.bound import Call, bound
from streamens.compiled.kernel import bare, inlined
from streamens.features.entities.stage import WIDE
from streamens.features.matrix import Feature
from streamens.features.work import Work
from streamens.keyed import Struct, struct
from streamens.outcome import BrokenField
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.operations import SCORE, Operations

SCORES, TEXT = "(scores)", "(free text)"  # watched like fields, before the layout's columns
BINS, MISSING = 64, 0
SMALLEST, DOUBLINGS = -8, 31  # a number's bin is its sign and its exponent, so drift alone is seldom odd
SCORE_BOUNDS = (0.05, 0.5)
FEWEST, MEMORY = 1000, 1e6  # records before a field is judged, and after which its past counts half
LATELY = 32  # records
FULLER, LEAST_SHARE = 8, 0.02
USUAL_ODD, ENOUGH_ODD = 0.2, 20  # the share of odd values that is let pass, and how many more break a field
ACCEPTING = 0.1  # the weight with which a broken field's values join the past
# A field that changes bin under half as often as it would if shuffled comes in runs, like the weather. Its
# recent values are then no fair sample, so it can only go missing.
RUNS = 0.5
NEIGHBOURS = 4  # records. One that shares a rare category with these is part of a burst, and is not counted
MOST_WARNINGS = 5

UNWATCHED, PRESENCE, NUMBER, CATEGORY = range(4)
WATCH = struct(
    past=("f8", BINS),
    lately=("f8", BINS),  # weighted by `weight`, which grows so that nothing need decay
    past_total="f8",
    lately_total="f8",
    moves="f8",  # how many of the past values were in another bin than the one before
    shuffled_moves="f8",  # and how many would have been by chance
    last_bin="i8",
    weight="f8",
    excess="f8",
    is_broken="?",
    is_missing="?",
    since="i8",  # the latest fault's first record, counted from 1; 0 if there has been none
    until="i8",
    neighbours=("f8", NEIGHBOURS),
)


class Watched(NamedTuple):
    operations: Operations
    values: Floats  # by row, with each category's own code
    text: Bytes
    scores: Singles  # by operation; empty if no class is the positive one


_NO_TEXT, NO_SCORES = np.empty((0, 0), np.uint8), np.empty(0, np.float32)


class InputMonitor:
    """A change that lasts becomes the past, but not while the scores are out of the ordinary too."""

    def __init__(self, unwatched: Collection[str]) -> None:
        self._unwatched, self._watches = unwatched, np.zeros(2, WATCH)
        self._records = np.zeros(1, np.int64)
        self._layout: tuple[Feature, ...] = ()
        self._names, self._kinds = [SCORES, TEXT], np.array([NUMBER, PRESENCE])

    def follow(self, layout: tuple[Feature, ...]) -> None:
        if layout is self._layout:
            return
        self._layout, self._watches = layout, grown(self._watches, (2 + len(layout),))
        self._names = [SCORES, TEXT, *(each.field for each in layout)]
        self._kinds = np.array([NUMBER, PRESENCE, *map(self._kind_of, layout)])

    def _kind_of(self, feature: Feature) -> int:
        if feature.is_retired or feature.field in self._unwatched:
            return UNWATCHED
        if feature.from_time:  # the hour comes in runs
            return PRESENCE if feature.name.endswith(".hour") else UNWATCHED
        return NUMBER if feature.categories is None else CATEGORY

    def score(self, work: Work) -> Work:
        """As `advance` would mark each record if it came next."""
        if not np.count_nonzero(is_broken := self._watches["is_broken"]):
            return work
        return self._marked(work, np.tile(is_broken & (self._kinds != UNWATCHED), (len(work.operations), 1)))

    def advance(self, work: Work, scores: Singles) -> Work:
        """Take the records in, and mark those that came while a field was broken."""
        is_broken, watch = self.bind(work, scores)
        watch()
        return self._marked(work, is_broken) if np.count_nonzero(is_broken) else work

    def bind(self, work: Work, scores: Singles) -> tuple[Flags, Call]:
        values, _, codes, text = work.given
        watched = Watched(
            work.operations, values if codes is None else codes, _NO_TEXT if text is None else text, scores
        )
        is_broken = np.zeros((len(work.operations), len(self._kinds)), np.bool_)
        return is_broken, bound(_watch, self._watches, self._kinds, self._records, watched, is_broken)

    def _marked(self, work: Work, is_broken: Flags) -> Work:
        """Odd scores alone mark nothing, since a wave of fraud gives those too."""
        columns = (1 + np.flatnonzero(is_broken[:, 1:].any(axis=0))).tolist()
        return work._replace(broken={self._names[column]: is_broken[:, column] for column in columns})

    def faults(self) -> list[BrokenField]:
        """The latest of each field that has had one."""
        return [
            BrokenField(
                name, bool(watch.is_missing), int(watch.since), None if watch.is_broken else int(watch.until)
            )
            for name, kind, watch in zip(self._names, self._kinds, self._watches, strict=False)
            if watch.since and kind != UNWATCHED
        ]

    def state(self) -> State:
        return {
            "records": self._records,
            "watches": {name: self._watches[name] for name in WATCH.names or ()},
        }

    def restore(self, state: State) -> None:
        """It must follow the layout first."""
        self._records = checks.array(state, "records", np.int64, 1)
        for name in WATCH.names or ():
            target = self._watches[name]
            target[...] = checks.array(state["watches"], name, target.dtype, *target.shape)


def warnings_of(faults: list[BrokenField]) -> list[str]:
    """Those that are still broken come first."""
    ordered = sorted(faults, key=lambda fault: fault.until is not None)
    warnings, others = [*map(warning_of, ordered[:MOST_WARNINGS])], ordered[MOST_WARNINGS:]
    return warnings + [f"So did {', '.join(repr(each.field) for each in others)}."] * bool(others)


def warning_of(fault: BrokenField) -> str:
    if fault.field == SCORES:
        what = "The scores were" if fault.until else "The scores are"
        what += " far higher or lower than before"
    else:
        what = f"The field {fault.field!r} {'looked' if fault.until else 'looks'} broken: "
        what += "it is often missing" if fault.is_missing else "its values are unlike the earlier ones"
    span = f"from record {fault.since:,}" + (f" to {fault.until:,}." if fault.until else " on.")
    advice = " Mend its source, or list it in fields.ignore." * (fault.field != SCORES and not fault.until)
    return f"{what}, {span}{advice}"


@bare
def _watch(watches: Structs, kinds: Ints, records: Ints, watched: Watched, is_broken: Flags) -> None:
    for step in range(len(watched.operations)):
        if watched.operations[step]["kind"] != SCORE:
            continue
        row = watched.operations[step]["row"]
        records[0] += 1
        repeats = repeated = 0
        is_any_broken = False
        for column in range(len(kinds)):
            is_broken[step, column] = watches[column].is_broken and kinds[column] != UNWATCHED
            is_any_broken |= column > 0 and is_broken[step, column]
            if kinds[column] == CATEGORY and _repeats(
                watches[column], watched.values[row, column - 2], records[0]
            ):
                repeats, repeated = repeats + 1, column
        learns = not (is_any_broken and watches[0].is_broken)
        for column in range(len(kinds)):
            if kinds[column] == UNWATCHED or repeats > (column == repeated):
                continue
            if column >= 2:
                place = _bin(watched.values[row, column - 2], kinds[column])
            elif column == 1:
                place = int(len(watched.text) > 0 and watched.text[row, 0] > 0)
            elif len(watched.scores):
                place = (
                    1 + (watched.scores[step] >= SCORE_BOUNDS[0]) + (watched.scores[step] >= SCORE_BOUNDS[1])
                )
            else:
                continue
            if place != MISSING or watches[column].lately_total:  # a field begins with its first value
                _count(watches[column], place, learns, records[0])


@inlined
def _repeats(watch: Struct, code: float, record: int) -> bool:
    """Common categories come early, and so have low codes."""
    repeats = False
    for earlier in range(NEIGHBOURS):
        repeats |= code >= WIDE and watch.neighbours[earlier] == code
    watch.neighbours[record % NEIGHBOURS] = code
    return repeats


@inlined
def _bin(value: float, kind: int) -> int:
    if math.isnan(value):
        return MISSING
    if kind == CATEGORY:
        return 1 + int(value) % (BINS - 1)
    if kind == PRESENCE or value == 0:
        return 1
    exponent = (int(np.float64(value).view(np.int64)) >> 52 & 0x7FF) - 1023
    return 2 + min(max(exponent - SMALLEST, 0), DOUBLINGS - 1) + DOUBLINGS * (value < 0)


@inlined
def _count(watch: Struct, place: int, learns: bool, record: int) -> None:
    if watch.past_total >= FEWEST:
        lately, past = watch.lately[place] / watch.lately_total, watch.past[place] / watch.past_total
        if place == MISSING:  # by the odds, since a field that was often missing can still go altogether
            lately = min(lately, 1 - LEAST_SHARE)
            is_odd = (lately - LEAST_SHARE) * (1 - past) > FULLER * past * (1 - lately)
        else:
            is_odd = lately - LEAST_SHARE > FULLER * past and watch.moves > RUNS * watch.shuffled_moves
        watch.excess = min(max(watch.excess + is_odd - USUAL_ODD, 0), ENOUGH_ODD)
        if watch.excess == ENOUGH_ODD and not watch.is_broken:
            watch.is_broken, watch.is_missing, watch.since = True, place == MISSING, record
        elif watch.excess == 0 and watch.is_broken:
            watch.is_broken, watch.until = False, record
    watch.weight = max(watch.weight, 1.0) * (1 + 1 / LATELY)
    watch.lately[place] += watch.weight
    watch.lately_total += watch.weight
    share = learns * (ACCEPTING if watch.is_broken else 1.0)
    watch.shuffled_moves += share * (1 - watch.past[place] / max(watch.past_total, 1.0))
    watch.past[place] += share
    watch.past_total += share
    watch.moves, watch.last_bin = watch.moves + share * (place != watch.last_bin), place
    if watch.weight > 1e100 or watch.past_total >= MEMORY:
        fading = 0.5 if watch.past_total >= MEMORY else 1.0
        for each in range(BINS):
            watch.lately[each] /= watch.weight
            watch.past[each] *= fading
        watch.lately_total, watch.past_total = watch.lately_total / watch.weight, watch.past_total * fading
        watch.weight, watch.moves, watch.shuffled_moves = (
            1.0,
            watch.moves * fading,
            watch.shuffled_moves * fading,
        )
