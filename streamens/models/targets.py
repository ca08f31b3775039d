"""From a class's code to what models learn: its number, and whether it is among those in focus."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamens.arrays import Flags, Ints, Singles
from streamens.compiled.bound import Call, bound
from streamens.compiled.kernel import bare, inlined
from streamens.features.focus import Focus
from streamens.features.matrix import Feature, Schema
from streamens.features.work import Work
from streamens.outcome import NO_CLASS
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.operations import LEARN, Operations
from streamens.stream.parsing.classes import MAX_CLASSES, Classes

RARE, COMMON = 0.03, 0.1  # shares of the labels at which the focus becomes rare, and stops being so
MINOR = (
    0.1  # of the commonest class's labels: a class with fewer joins the focus, and leaves it at twice that
)
FEWEST_TO_FOLLOW = 8  # labels of the minor classes
MOST_FOR_RARITY = 8  # classes. Among more some are always rare, and the long-term experts pay for each
REVIEW_EVERY = 256  # labels

_CLASSES, _LABELS, _IS_RARE, _RESTARTS, _IS_FIXED = range(5)


class Tally(NamedTuple):
    numbers: Ints  # by code
    counts: Ints  # by code
    is_focus: Flags  # by code
    gauges: Ints


def _with_focus(state: State) -> State:
    """`followed` is what the long-term experts had stored, if there were any."""
    codes, followed = state["codes"], state.get("followed", {})
    counts = np.zeros(MAX_CLASSES, np.int64)
    counts[codes] = followed.get("counts", 0)
    focus = followed.get("focus", [])
    return {
        "codes": codes,
        "counts": counts[codes],
        "focus": focus,
        "is_rare": followed.get("is_rare", False),
    }


class ClassTargets:
    """No class is seen before its first label is due. The focus is the positive class, or the rare ones."""

    migrations = (_with_focus,)

    def __init__(self, classes: Classes, positive: str | None) -> None:
        self.codes = np.zeros(MAX_CLASSES, np.int64)  # by number
        self.revision = 0  # it changes with the schema
        self._classes, self._positive = classes, positive
        self._tally = Tally(
            np.full(MAX_CLASSES, NO_CLASS),
            np.zeros(MAX_CLASSES, np.int64),
            np.zeros(MAX_CLASSES, np.bool_),
            np.array([0, 0, 0, 0, positive is not None]),
        )
        self.numbers = self._tally.numbers
        self._has_focus = False

    @property
    def count(self) -> int:
        return int(self._tally.gauges[_CLASSES])

    @property
    def restarts(self) -> int:
        """How often the focus has moved, so that what was learnt of it no longer holds."""
        return int(self._tally.gauges[_RESTARTS])

    def positive_code(self) -> int:
        return NO_CLASS if self._positive is None else self._classes.code_of(self._positive)

    def open(self, code: int) -> int:
        """Let a class be predicted, and give its number."""
        if self.numbers[code] == NO_CLASS:
            self.numbers[code], self.codes[self.count] = self.count, code
            self._tally.gauges[_CLASSES] += 1
            self.revision += 1
            if self._positive is None and self._tally.counts.any():  # so far, it is a rare one
                self._tally.is_focus[code] = not self._tally.is_focus[self._tally.counts.argmax()]
            self._find_focus()
        return int(self.numbers[code])

    def _find_focus(self) -> None:
        code = (
            self.positive_code() if self._positive is not None else self.codes[0] if self.count else NO_CLASS
        )
        if not self._has_focus and code >= 0:
            self._tally.is_focus[code] = self._has_focus = True
            self.revision += 1

    def counts(self) -> Ints:
        """Of the labels learnt, by class number."""
        return self._tally.counts[self.codes[: self.count]]

    def names(self) -> list[str]:
        return [self._classes.names[code] for code in self.codes[: self.count]]

    def schema(self, layout: tuple[Feature, ...]) -> Schema:
        keys, codes, is_focus = self._classes.keys, self.codes[: self.count], self._tally.is_focus.copy()
        names = tuple(self._classes.names[code] for code in np.flatnonzero(is_focus))
        focus = Focus(is_focus, is_focus[codes], names, bool(self._tally.gauges[_IS_RARE]))
        return Schema.of(layout, tuple(keys[code] for code in codes))._replace(focus=focus)

    def runs(self, work: Work, foreign: Ints | None) -> Iterator[Work]:
        """The work with its targets, cut wherever the schema changes.

        `foreign` is [event, field]: other systems' classes, each predicted from its first record on.
        """
        rest: Work | None = work
        if not self._has_focus:
            self._find_focus()
        for event, code in () if foreign is None else self._first_named(work.operations, foreign):
            assert rest
            head, rest = rest.split(int(np.searchsorted(rest.operations["event"], event)))
            yield from self.runs(head, None)
            self.open(code)
        while rest and len(rest.operations):
            count, is_due = _number(self._tally, rest.operations)
            run, rest = rest.split(count)
            if count:
                yield run
            if is_due:
                _review(self._tally, True)
                self.revision += 1
            elif rest:
                self.open(int(rest.operations["label"][0]))

    def knows_every_class(self) -> bool:
        return self._tally.gauges.item(_CLASSES) == len(self._classes.names) and self._has_focus

    def labels_until_review(self) -> int:
        return REVIEW_EVERY - 1 - self._tally.gauges.item(_LABELS) % REVIEW_EVERY

    def bind(self, operations: Operations) -> Call:
        """`runs`, while it knows every class and no review is due."""
        return bound(_number, self._tally, operations)

    def _first_named(self, operations: Operations, foreign: Ints) -> list[tuple[int, int]]:
        events = np.unique(operations["event"])
        codes, places = np.unique(foreign[events], return_index=True)
        found = sorted(zip(places.tolist(), codes.tolist(), strict=True))
        return [
            (events[at // foreign.shape[1]], code)
            for at, code in found
            if code >= 0 and self.numbers[code] < 0
        ]

    def preview(self, work: Work) -> Work:
        return work

    def prior(self, work: Work, outputs: int) -> Singles:
        """What is predicted for want of a model."""
        out = np.empty((len(work.operations), outputs), np.float32)
        out.fill(1 / (outputs or 1))
        return out

    def state(self) -> State:
        codes, tally = self.codes[: self.count], self._tally
        focus = [self._classes.names[code] for code in np.flatnonzero(tally.is_focus)]
        return {
            "codes": codes,
            "counts": self.counts(),
            "focus": focus,
            "is_rare": bool(tally.gauges[_IS_RARE]),
        }

    def restore(self, state: State) -> None:
        """What has been followed stays the focus, even if `predict.positive` has changed."""
        codes, tally = checks.indices(state, "codes", None, below=len(self._classes.names)), self._tally
        focus = [code for code in map(self._classes.code_of, state["focus"]) if code >= 0]
        tally.is_focus[focus], self._has_focus = True, bool(focus)
        for code in codes:
            self.open(code)
        if self.count != len(codes):
            raise ValueError("'codes' holds a class twice")
        tally.counts[codes] = checks.indices(state, "counts", len(codes), below=checks.MOST_COUNTED)
        tally.gauges[[_LABELS, _IS_RARE]] = tally.counts.sum(), bool(state["is_rare"])


@bare
def _number(tally: Tally, operations: Operations) -> tuple[int, bool]:
    """Fill in the targets, up to a new class or a change of focus. Gives their count, and which."""
    for step in range(len(operations)):
        operation = operations[step]
        label, replaced = operation["label"], operation["replaced"]
        operation["target"] = np.nan
        operation["replaced_target"] = np.nan if np.isnan(replaced) else tally.numbers[int(replaced)]
        if operation["kind"] != LEARN:
            continue
        if tally.numbers[int(label)] == NO_CLASS:
            return step, False
        operation["target"] = tally.numbers[int(label)]
        tally.counts[int(label)] += 1
        if not np.isnan(replaced) and tally.counts[int(replaced)]:
            tally.counts[int(replaced)] -= 1
            continue
        tally.gauges[_LABELS] += 1
        if tally.gauges[_LABELS] % REVIEW_EVERY == 0 and _review(tally, False):
            return step + 1, True
    return len(operations), False


@bare
def _review(tally: Tally, changes: bool) -> bool:
    """Whether the focus should move, or has become rare or common. With `changes`, make it so."""
    _, counts, is_focus, gauges = tally
    commonest = minor = moved = followed = 0
    for code in range(MAX_CLASSES):
        commonest = code if counts[code] > counts[commonest] else commonest
    side = is_focus[commonest]
    for code in range(0 if gauges[_IS_FIXED] else MAX_CLASSES):
        is_minor = _is_minor(counts[code], counts[commonest], is_focus[code] != side)
        minor += counts[code] * is_minor
        moved += counts[code] * (is_minor != (is_focus[code] != side))
    moves = moved > 0 and minor >= FEWEST_TO_FOLLOW
    if moves and changes:
        restarts = 4 * moved >= minor  # a few stray labels can change sides with no harm to what is known
        gauges[_RESTARTS] += restarts
        for code in range(MAX_CLASSES):
            is_minor = _is_minor(counts[code], counts[commonest], is_focus[code] != side)
            is_focus[code] = counts[code] > 0 and is_minor != (side and not restarts)
    for code in range(MAX_CLASSES):
        followed += counts[code] * is_focus[code]
    share = min(followed, gauges[_LABELS] - followed) / gauges[_LABELS]
    is_rare = share <= COMMON if gauges[_IS_RARE] else 0 < share < RARE
    is_rare &= bool(gauges[_IS_FIXED]) or gauges[_CLASSES] <= MOST_FOR_RARITY
    has_changed = moves or is_rare != gauges[_IS_RARE]
    if changes:
        gauges[_IS_RARE] = is_rare
    return bool(has_changed)


@inlined
def _is_minor(count: int, commonest: int, was_minor: bool) -> bool:
    return bool(count < commonest * MINOR * (2 if was_minor else 1))
