"""Labels that come as events of their own, matched to records by id."""

import math
from collections import Counter, OrderedDict, deque

import numpy as np

from streamens.arrays import Flags
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.events import UNJOINED, Events
from streamens.stream.operations import SELF_CONTAINED


class Matcher:
    """Remembers the ids of the latest `span` records, and of as many labels that found no record.

    If two remembered records share an id, a label goes to the later one.
    """

    def __init__(self, span: int, outcomes: Counter[str]) -> None:
        self._span = span
        self._outcomes = outcomes
        self._recent: deque[str | None] = deque()  # ids by serial
        self._latest: dict[str | None, int] = {}  # the serial of the latest record with each id
        self._unlabelled: set[int] = set()
        self._parked: OrderedDict[str | None, float | None] = OrderedDict()  # None if learnt already

    def match(self, events: Events, ids: list[str | None], is_complete: Flags | None, serial: int) -> Events:
        """The events, with `joined` filled in. `serial` is that of their first record."""
        labels, joined = events.labels.tolist(), events.joined.tolist()
        for event, (name, is_record) in enumerate(zip(ids, events.is_record.tolist(), strict=True)):
            is_labelled = not math.isnan(labels[event])
            if is_record:
                if (early := self._record(name, serial, is_labelled)) is not None:
                    labels[event], joined[event] = early, serial
                serial += 1
            elif is_labelled:
                is_example = is_complete is not None and bool(is_complete[event])
                joined[event] = self._label(name, labels[event], is_example)
        return events._replace(labels=np.array(labels, np.float64), joined=np.array(joined, np.int64))

    def _record(self, name: str | None, serial: int, is_labelled: bool) -> float | None:
        """Note a record. Returns the label that came ahead of it, if one did."""
        self._recent.append(name)
        self._latest[name] = serial
        while len(self._recent) > self._span:
            self._forget(serial - len(self._recent) + 1)

        if name not in self._parked:
            if not is_labelled:
                self._unlabelled.add(serial)
            return None
        early = self._parked.pop(name)
        if is_labelled or early is None:
            return None
        self._outcomes["early"] += 1
        return early

    def _label(self, name: str | None, label: float, is_complete: bool) -> int:
        """The serial of the record to learn this with, or SELF_CONTAINED, or UNJOINED."""
        if name is None:
            self._outcomes.update(["carried"] if is_complete else ["unmatched", "dropped"])
            return SELF_CONTAINED if is_complete else UNJOINED
        serial = self._latest.get(name)
        if serial in self._unlabelled:
            self._unlabelled.remove(serial)
            return serial
        if serial is not None or name in self._parked:
            self._outcomes["repeated"] += 1
            return UNJOINED

        self._parked[name] = None if is_complete else label
        while len(self._parked) > self._span:
            self._outcomes["dropped"] += self._parked.popitem(last=False)[1] is not None
        self._outcomes["carried" if is_complete else "unmatched"] += 1
        return SELF_CONTAINED if is_complete else UNJOINED

    def _forget(self, serial: int) -> None:
        name = self._recent.popleft()
        if self._latest[name] == serial:
            del self._latest[name]
        if serial in self._unlabelled:
            self._unlabelled.remove(serial)
            self._outcomes["expired"] += 1

    def parked_labels(self) -> list[float]:
        return [label for label in self._parked.values() if label is not None]

    def state(self) -> State:
        return {
            "recent": list(self._recent),
            "unanswered": np.array(sorted(self._unlabelled), dtype=np.int64),
            "parked": list(self._parked),
            "parked_answers": list(self._parked.values()),
        }

    def restore(self, state: State, records: int) -> None:
        self._recent = deque(state["recent"])
        self._latest = {name: serial for serial, name in enumerate(self._recent, records - len(self._recent))}
        self._unlabelled = set(checks.indices(state, "unanswered", None, below=records).tolist())
        self._parked = OrderedDict(zip(state["parked"], state["parked_answers"], strict=True))
        while len(self._recent) > self._span:
            self._forget(records - len(self._recent))
