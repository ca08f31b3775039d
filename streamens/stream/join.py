"""The join of labels, or of anomaly feedback, to the records that they are about."""

from collections import Counter
from copy import deepcopy

import numpy as np

from streamens.arrays import Flags, Floats
from streamens.config.labels import LabelSettings
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.events import UNJOINED, Events
from streamens.stream.holdback import Holdback
from streamens.stream.intake import Admitted
from streamens.stream.matching import Matcher
from streamens.stream.operations import Operations
from streamens.stream.sampling import uniforms

OUTCOMES = ("learnt", "withheld", "early", "carried", "repeated", "unmatched", "dropped", "expired")
UNMATCHED_TO_WARN = 10  # fewer may just be a little ahead of their records


class Join:
    """Decides when each label is learnt, and counts what became of the rest."""

    def __init__(self, settings: LabelSettings, by_id: bool, seed: int = 0, fraction: float = 1.0) -> None:
        self.records = 0  # that have been planned
        self.outcomes = Counter(dict.fromkeys(OUTCOMES, 0))
        self._seed, self._fraction = seed, fraction
        self._holdback = Holdback(settings.delay, settings.max_waiting)
        self._matcher = Matcher(settings.max_waiting, self.outcomes) if by_id else None
        self.span = max(self._holdback.span, settings.max_waiting if by_id else 0)

    def match(self, admitted: Admitted, labels: Floats, is_complete: Flags | None = None) -> Events:
        """Find each label's record by id. The events must all be planned before the next are matched."""
        seconds = np.where(admitted.is_record, admitted.clock.elapsed, np.nan)
        events = Events(admitted.is_record, seconds, labels, np.empty(len(labels), np.int64))
        events.joined.fill(UNJOINED)
        if self._matcher:
            events = self._matcher.match(events, admitted.ids, is_complete, self.records)
        if self._fraction < 1:
            serials = self.records + np.cumsum(events.is_record) - 1
            events = self.withhold(events, uniforms(serials, self._seed) >= self._fraction)
        return events

    def withhold(self, events: Events, unwanted: Flags) -> Events:
        """The events, less the labels that came inside the `unwanted` records."""
        withheld = unwanted & has_own_label(events)
        self.outcomes["withheld"] += int(np.count_nonzero(withheld))
        return events._replace(labels=np.where(withheld, np.nan, events.labels))

    def plan(self, events: Events, records: int) -> Operations:
        """Score each of the events' `records`, and learn each label when it is due."""
        operations, expired = self._holdback.plan(events)
        self.records += records
        self.outcomes["learnt"] += len(operations) - records
        self.outcomes["expired"] += expired
        return operations

    def preview(self, events: Events) -> Operations:
        """What `plan` will give. Changes nothing."""
        return deepcopy(self._holdback).plan(events)[0]

    def tick(self, events: Events) -> Events | None:
        """An event that only releases the labels which are due by the time of the first record."""
        if not (self._holdback.by_time and events.is_record[0]):
            return None
        seconds = np.fmax(events.seconds[:1], -np.inf)
        return Events(np.zeros(1, np.bool_), seconds, np.full(1, np.nan), np.full(1, UNJOINED))

    def events_before_label(self, events: Events) -> int:
        """How many of the events are scored before a label is learnt, the records' own labels aside."""
        joined = np.flatnonzero(events.joined != UNJOINED)
        return int((joined + 1).min(initial=self._holdback.events_before_release(events)))

    @property
    def time(self) -> float:
        return self._holdback.time

    def warnings(self) -> list[str]:
        if self.outcomes["unmatched"] - self.outcomes["early"] < UNMATCHED_TO_WARN:
            return []
        return [
            "Some labels found no record with their id, and bring too few fields to be learnt without one. "
            "They are counted as unmatched. Check the ids, and that labels.max_waiting is large enough."
        ]

    def waiting_labels(self) -> Floats:
        parked = self._matcher.parked_labels() if self._matcher else []
        return np.array([*self._holdback.held()["label"], *parked], dtype=np.float64)

    def state(self) -> State:
        return {
            "records": self.records,
            "outcomes": dict(self.outcomes),
            "holdback": self._holdback.state(),
            "matcher": self._matcher.state() if self._matcher else None,
        }

    def restore(self, state: State) -> None:
        self.records = checks.count(state, "records")
        self.outcomes.update({name: checks.count(state["outcomes"], name) for name in OUTCOMES})
        self._holdback.restore(state["holdback"], self.records)
        if self._matcher and state["matcher"]:
            self._matcher.restore(state["matcher"], self.records)
        if np.isnan(self.waiting_labels()).any():  # it would be taken for a record to score
            raise ValueError("a waiting label is not a number")

    def skip(self, records: int) -> None:
        """Begin in a stream that has had so many records."""
        self.restore(self.state() | {"records": records})


def has_own_label(events: Events) -> Flags:
    return np.asarray(events.is_record & (events.joined == UNJOINED) & ~np.isnan(events.labels))
