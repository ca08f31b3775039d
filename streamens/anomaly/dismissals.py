"""A pattern that a person has dismissed counts as usual from then on, until it comes back clearly worse."""

from collections.abc import Collection

import msgspec

from streamens.anomaly.keys import Key
from streamens.anomaly.scale import AT_REFERENCE
from streamens.outcome import Cause
from streamens.state.state import State

QUIET = 30  # records of a key with no alert, which end a run of alerts
MOST_WAITING = 10_000  # the latest runs of alerts, which feedback may be about
MOST_DISMISSED = 10_000
MOST_SERIALS = 1000  # of one run's alerts
SLACK = 0.25  # of a pattern's range of values, on each side


class _Extent(msgspec.Struct):
    """What one field did in a run of alerts."""

    score: float = 0.0
    low: float | None = None  # of a number's values, observed and expected
    high: float | None = None
    categories: list[str] = []

    def add(self, cause: Cause, score: float) -> None:
        self.score = max(self.score, score)
        if isinstance(cause.observed, str):
            self.categories = list(dict.fromkeys([*self.categories, cause.observed]))[:MOST_SERIALS]
        else:
            values = (self.low, self.high, cause.observed, cause.low, cause.high)
            known = [value for value in values if isinstance(value, float)]
            self.low, self.high = min(known), max(known)

    def covers(self, cause: Cause) -> bool:
        if not isinstance(cause.observed, float) or self.low is None or self.high is None:
            return cause.observed in self.categories
        slack = SLACK * (self.high - self.low)
        return self.low - slack <= cause.observed <= self.high + slack


class _Pattern(msgspec.Struct):
    """A run of one key's alerts."""

    key: Key
    age: int  # the key's records before the latest alert
    serials: list[int] = []
    fields: dict[str, _Extent] = {}
    is_dismissed: bool = False


class Dismissals:
    def __init__(self) -> None:
        self._patterns: list[_Pattern] = []
        self._index()

    def lowered(self, key: Key, cause: Cause, score: float) -> float:
        """The score of a record whose first cause this is. A repeat gets the score of a usual peak."""
        extents = [pattern.fields.get(cause.field) for pattern in self._dismissed.get(key, ())]
        peak = max((extent.score for extent in extents if extent and extent.covers(cause)), default=0)
        return score * AT_REFERENCE / peak if peak > AT_REFERENCE else score

    def alerted(self, key: Key, age: int, serial: int, cause: Cause, score: float) -> None:
        pattern = self._latest.get(key)
        if pattern is None or not 0 <= age - pattern.age <= QUIET:
            if len(self._patterns) >= 2 * (MOST_WAITING + MOST_DISMISSED):
                self._forget()
            pattern = self._latest[key] = _Pattern(key, age)
            self._patterns.append(pattern)
        pattern.age = age
        pattern.fields.setdefault(cause.field, _Extent()).add(cause, score)
        if len(pattern.serials) < MOST_SERIALS:
            pattern.serials.append(serial)
            self._by_serial[serial] = pattern

    @property
    def has_any(self) -> bool:
        return any(self._dismissed.values())

    def dismiss(self, key: Key, cause: Cause, score: float) -> None:
        """A pattern that a person has named, and not by one of its records."""
        pattern = _Pattern(key, -QUIET - 1, is_dismissed=True)
        pattern.fields.setdefault(cause.field, _Extent()).add(cause, score)
        self._patterns.append(pattern)
        if len(self._patterns) >= 2 * (MOST_WAITING + MOST_DISMISSED):
            self._forget()
        else:
            self._latest[key] = pattern
            self._dismissed.setdefault(key, []).append(pattern)

    def judge(self, serial: int, is_real: bool) -> None:
        """Feedback on any alert of a run speaks for the whole run."""
        if (pattern := self._by_serial.get(serial)) and pattern.is_dismissed == is_real:
            pattern.is_dismissed = not is_real
            others = [each for each in self._dismissed.get(pattern.key, ()) if each is not pattern]
            self._dismissed[pattern.key] = others if is_real else [*others, pattern]

    def erase(self, keys: Collection[Key], values: Collection[tuple[str, str]]) -> None:
        """Forget these keys' patterns, and these categories, each with its field."""
        self._patterns = [pattern for pattern in self._patterns if pattern.key not in keys]
        for pattern in self._patterns:
            for field, extent in pattern.fields.items():
                extent.categories = [each for each in extent.categories if (field, each) not in values]
        self._index()

    def _forget(self) -> None:
        older = [pattern for pattern in self._patterns[:-MOST_WAITING] if pattern.is_dismissed]
        self._patterns = older[-MOST_DISMISSED:] + self._patterns[-MOST_WAITING:]
        self._index()

    def _index(self) -> None:
        self._latest = {pattern.key: pattern for pattern in self._patterns}
        self._by_serial = {serial: pattern for pattern in self._patterns for serial in pattern.serials}
        self._dismissed: dict[Key, list[_Pattern]] = {}
        for pattern in self._patterns:
            if pattern.is_dismissed:
                self._dismissed.setdefault(pattern.key, []).append(pattern)

    def state(self) -> State:
        return {"patterns": msgspec.json.encode(self._patterns).decode()}

    def restore(self, state: State) -> None:
        self._patterns = msgspec.json.decode(state["patterns"], type=list[_Pattern])
        self._index()
