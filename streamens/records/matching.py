"""Answers that come as events of their own, matched to records by id."""

from collections import Counter, OrderedDict, deque

import numpy as np

from streamens.records.lessons import CARRIED
from streamens.state import State


class Matcher:
    """Remembers the ids of the latest `span` records, and of as many answers that found no record.

    If two remembered records share an id, an answer goes to the later one.
    """

    def __init__(self, span: int, outcomes: Counter[str]) -> None:
        self._span = span
        self._outcomes = outcomes
        self._recent: deque[str | None] = deque()  # ids by serial
        self._latest: dict[str | None, int] = {}  # the serial of the latest record with each id
        self._unanswered: set[int] = set()
        self._parked: OrderedDict[str | None, float | None] = OrderedDict()  # None if learnt already

    def record(self, name: str | None, serial: int, answered: bool) -> float | None:
        """Note a record. Returns the answer that came ahead of it, if one did."""
        self._recent.append(name)
        self._latest[name] = serial
        while len(self._recent) > self._span:
            self._forget(serial - len(self._recent) + 1)

        if name not in self._parked:
            if not answered:
                self._unanswered.add(serial)
            return None
        early = self._parked.pop(name)
        if answered or early is None:
            return None
        self._outcomes["early"] += 1
        return early

    def answer(self, name: str | None, answer: float, has_features: bool) -> int | None:
        """The serial of the record to learn this with, CARRIED to learn it as it stands, or None."""
        if name is None:
            self._outcomes["carried"] += 1
            return CARRIED
        serial = self._latest.get(name)
        if serial in self._unanswered:
            self._unanswered.remove(serial)
            return serial
        if serial is not None or name in self._parked:
            self._outcomes["repeated"] += 1
            return None

        self._parked[name] = None if has_features else answer
        while len(self._parked) > self._span:
            self._outcomes["dropped"] += self._parked.popitem(last=False)[1] is not None
        self._outcomes["carried" if has_features else "unmatched"] += 1
        return CARRIED if has_features else None

    def _forget(self, serial: int) -> None:
        name = self._recent.popleft()
        if self._latest[name] == serial:
            del self._latest[name]
        if serial in self._unanswered:
            self._unanswered.remove(serial)
            self._outcomes["expired"] += 1

    def state(self) -> State:
        return {
            "recent": list(self._recent),
            "unanswered": np.array(sorted(self._unanswered), dtype=np.int64),
            "parked": list(self._parked),
            "parked_answers": list(self._parked.values()),
        }

    def restore(self, state: State, records: int) -> None:
        self._recent = deque(state["recent"])
        self._latest = {name: serial for serial, name in enumerate(self._recent, records - len(self._recent))}
        self._unanswered = set(state["unanswered"].tolist())
        self._parked = OrderedDict(zip(state["parked"], state["parked_answers"], strict=True))
        while len(self._recent) > self._span:
            self._forget(records - len(self._recent))
