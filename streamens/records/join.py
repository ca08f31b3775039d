"""The join of answers (labels, or anomaly feedback) to the records that they are about."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.config.labels import LabelSettings
from streamens.records.events import Events
from streamens.records.holdback import Holdback, drawn
from streamens.records.lessons import CARRIED, Answers, Lessons, is_given
from streamens.records.matching import Matcher
from streamens.state import State

OUTCOMES = ("learnt", "withheld", "early", "carried", "repeated", "unmatched", "dropped", "expired")


class Schedule(NamedTuple):
    """A batch's lessons, and the events that brought each about."""

    lessons: Lessons
    event: NDArray[np.int64]  # an index into the batch; never decreases
    by_id: NDArray[np.bool_]  # whether the answer was an event of its own

    @property
    def joined(self) -> NDArray[np.bool_]:
        """For each lesson, whether it is an event that found its record."""
        return self.by_id & (self.lessons.serial != CARRIED)  # type: ignore[no-any-return]

    @property
    def carried_events(self) -> NDArray[np.int64]:
        """The events whose own features are learnt from."""
        return self.event[self.lessons.serial == CARRIED]  # type: ignore[no-any-return]

    def without(self, serials: NDArray[np.int64]) -> "Schedule":
        """Less the answers that came inside these records."""
        kept = self.by_id | ~np.isin(self.lessons.serial, serials)
        return Schedule(
            Lessons(*(column[kept] for column in self.lessons)), self.event[kept], self.by_id[kept]
        )


class Join:
    """Decides when each answer is learnt, and counts what became of the rest."""

    def __init__(self, settings: LabelSettings, by_id: bool, seed: int, fraction: float = 1.0) -> None:
        self._seed = seed
        self._fraction = fraction
        self.records = 0
        self._outcomes: Counter[str] = Counter()
        self._just_expired = np.empty(0, dtype=np.int64)
        self._holdback = Holdback(settings.delay, settings.max_waiting)
        self._matcher = Matcher(settings.max_waiting, self._outcomes) if by_id else None
        self.span = max(self._holdback.span, settings.max_waiting if by_id else 0)

    def schedule(self, events: Events, answers: Answers, carries: NDArray[np.bool_]) -> Schedule:
        """For each event: its answer, if any, and whether that can be learnt without a record."""
        records = np.flatnonzero(events.is_record)
        releaser, serial, answer = self._release(answers[records], events.record_seconds)
        event = records[releaser]
        after = releaser + (not self._holdback.by_time)
        by_id = np.zeros(len(event), dtype=np.bool_)

        if self._matcher is not None:
            matched, told = self._match(self._matcher, events, answers, carries)
            event, serial = np.hstack([[event, serial], matched])
            answer = np.concatenate([answer, told])
            after = np.concatenate([after, np.cumsum(events.is_record)[matched[0]]])
            order = np.argsort(event, kind="stable")
            event, serial, answer, after = event[order], serial[order], answer[order], after[order]
            by_id = order >= len(by_id)

        self.records += len(records)
        self._outcomes["learnt"] += len(event)
        return Schedule(Lessons(after, serial, answer), event, by_id)

    def withhold(self, schedule: Schedule, serials: NDArray[np.int64]) -> Schedule:
        """Take back the answers that came inside these records of the batch just scheduled."""
        rest = schedule.without(serials)
        self._holdback.discard(serials)
        self._outcomes["withheld"] += len(serials)
        self._outcomes["learnt"] -= len(schedule.event) - len(rest.event)
        self._outcomes["expired"] -= int(np.isin(self._just_expired, serials).sum())
        return rest

    def _release(
        self, answers: Answers, seconds: NDArray[np.float64] | None
    ) -> tuple[NDArray[np.int64], NDArray[np.int64], Answers]:
        given = is_given(answers)
        if self._fraction < 1:
            serials = np.arange(self.records, self.records + len(answers))
            withheld = given & ~drawn(serials, self._seed, self._fraction)
            self._outcomes["withheld"] += int(withheld.sum())
            given &= ~withheld
        releaser, serial, answer, expired = self._holdback.advance(self.records, answers, given, seconds)
        self._just_expired = expired
        self._outcomes["expired"] += len(expired)
        return releaser, serial, answer

    def _match(
        self, matcher: Matcher, events: Events, answers: Answers, carries: NDArray[np.bool_]
    ) -> tuple[NDArray[np.int64], Answers]:
        """For the lessons found by id: two rows, of events and serials; and the answers."""
        found, told = [], []
        serial = self.records
        flags = (each.tolist() for each in (events.is_record, is_given(answers), carries))
        rows = zip(events.ids, answers.tolist(), *flags, strict=True)
        for index, (name, answer, is_record, given, has_features) in enumerate(rows):
            if is_record:
                if (early := matcher.record(name, serial, given)) is not None:
                    found.append((index, serial))
                    told.append(early)
                serial += 1
            elif given and (about := matcher.answer(name, answer, has_features)) is not None:
                found.append((index, about))
                told.append(answer)
        return np.array(found, dtype=np.int64).reshape(-1, 2).T, np.array(told, dtype=answers.dtype)

    def outcomes(self) -> dict[str, int]:
        return {name: self._outcomes[name] for name in OUTCOMES}

    def state(self) -> State:
        return {
            "records": self.records,
            "outcomes": self.outcomes(),
            "holdback": self._holdback.state(),
            "matcher": self._matcher.state() if self._matcher else None,
        }

    def restore(self, state: State) -> None:
        self.records = state["records"]
        self._outcomes.update(state["outcomes"])
        self._holdback.restore(state["holdback"])
        if self._matcher and state["matcher"]:
            self._matcher.restore(state["matcher"], self.records)
