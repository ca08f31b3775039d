"""Follows each series that shows a sign: its symptom is pending, then part of an incident, and then over."""

import math
from collections.abc import Mapping
from copy import copy, deepcopy
from typing import Any

import msgspec

from streamens.alerting.grouping import Grouping, Told
from streamens.alerting.migration import from_version_1
from streamens.alerting.signs import Observation, Signs, missing
from streamens.alerting.symptoms import MISSING, QUIET, Sign, Symptom
from streamens.alerting.turnover import Turnover
from streamens.anomaly.evidence import Detectors
from streamens.anomaly.keys import BLANK, Key
from streamens.anomaly.labels import Labelled, labelled, metric_of
from streamens.anomaly.scale import threshold
from streamens.anomaly.series.detector import Overdue, Waiting
from streamens.anomaly.stage import Detections
from streamens.config.duration import seconds
from streamens.config.schema import Config
from streamens.outcome import IncidentEvent
from streamens.state.state import State

REFUSED = "there is no room for more keys, so new ones are not watched: raise anomaly.max_keys"


class Incidents:
    migrations = (from_version_1,)

    def __init__(self, config: Config, detectors: Detectors) -> None:
        self._config, self._detectors = config, detectors
        self._threshold = threshold(config.anomaly.alert_rate)
        least = config.incidents.min_duration
        self._least_seconds = seconds(least, "incidents.min_duration") if isinstance(least, str) else 0.0
        self._least_signs = 1 if isinstance(least, str) else least
        self._symptoms: dict[int, dict[str | None, Symptom]] = {}  # that are not over, by slot and field
        self._grouping, self._turnover = Grouping(config.incidents, self._threshold), Turnover()
        self._new_key: Key = None  # of the record that is being scored, if it has no slot

    def open(self) -> list[IncidentEvent]:
        return [each.latest for each in self._grouping.incidents.values() if each.latest]

    def divide(self, partitions: int) -> bool:
        """Take a partition's share of the budget. Returns whether that share has changed."""
        budget = self._grouping.budget
        before, budget.partitions = budget.partitions, partitions
        return before != partitions

    def score(self, found: Detections, keys: list[Key] | None) -> list[str | None]:
        """The open incident that each record would belong to if it came next. Changes nothing."""
        signs, ids = self._signs(found, {}), []
        for row, slot in enumerate(found.records.slots.tolist()):
            trial = self
            if signs.has_sign[row] or slot in self._symptoms:
                trial = copy(self)
                trial._symptoms, trial._grouping = deepcopy((self._symptoms, self._grouping))
                if keys and slot == BLANK and not found.is_refused[row]:
                    slot, trial._new_key = -1, keys[row]
                trial._take_near(signs, row, slot)
                trial._take_record(signs, row, slot, Told([], []))
            ids.append(None if slot == BLANK else trial._incident_of(slot))
        return ids

    def advance(self, found: Detections, identity: Mapping[str, Any], told: Told) -> list[str | None]:
        """`score`, for records that follow one another. `identity` has the columns that name a record."""
        signs, symptoms = self._signs(found, identity), self._symptoms
        slots, is_new = found.records.slots.tolist(), (found.records.ages == 0).tolist()
        overdue: dict[int, list[Overdue]] = {}
        for late in found.evidence.overdue:
            overdue.setdefault(late.row, []).append(late)
        ids: list[str | None] = [None] * len(slots)
        for row, (slot, has_sign, self._grouping.row) in enumerate(
            zip(slots, signs.has_sign, identity["row"].tolist(), strict=True)
        ):
            if slot == BLANK or BLANK in symptoms:
                self._take_refusal(signs, row, slot == BLANK, told)
            if is_new[row] and slot != BLANK:
                self._turnover.meet(self._detectors.keys[slot], signs.times.item(row))
            if signs.is_near[row]:
                self._take_near(signs, row, slot)
            if (has_sign or slot in symptoms) and slot != BLANK:
                self._take_record(signs, row, slot, told)
                ids[row] = self._incident_of(slot)
            if row in overdue:
                self._take_overdue(overdue[row], found.records.now.item(row), told)
        return ids

    def waiting(self) -> Waiting:
        return self._detectors.series.waiting()

    def pass_time(self, time: float, gap: float, row: int) -> Told:
        """No record has come, but other partitions have reached `time`, after `gap` seconds with none."""
        told, self._grouping.row = Told([], []), row
        self._take_overdue(self._detectors.series.pass_time(time, gap), time, told)
        return told

    def forget(self, slots: list[int], time: float, told: Told) -> None:
        """Their keys have made room for others."""
        gone = [
            (slot, Observation(field, 0, None, True))
            for slot in slots
            for field in self._symptoms.get(slot, ())
        ]
        self._take(gone, time, True, told)
        self._turnover.keep(self._detectors.keys)
        self._grouping.keep({key.target for key in self._detectors.keys})

    def end(self, name: str, resolution: str, told: Told) -> list[Symptom]:
        """Close an open incident on a person's word. Gives its symptoms; none if it is not open."""
        incident = self._grouping.incidents.get(name)
        if incident is None or incident.latest is None:
            return []
        for symptom in incident.symptoms:
            if not symptom.resolution:
                self._resolve(symptom, resolution)
        self._grouping.review(
            incident, max(incident.reviewed, *(each.last for each in incident.symptoms)), False, told
        )
        return incident.symptoms

    def _signs(self, found: Detections, identity: Mapping[str, Any]) -> Signs:
        return Signs(found, self._config.incidents, self._threshold, self._detectors.metric, identity)

    def _take_near(self, signs: Signs, row: int, slot: int) -> None:
        key = self._key(slot)[1]
        for field, score in signs.near(row):
            self._grouping.note_near(key.target, metric_of(key, field), score, signs.times.item(row))

    def _take_record(self, signs: Signs, row: int, slot: int, told: Told) -> None:
        seen = [(slot, each) for each in signs.observations(row, self._symptoms.get(slot, {}))]
        self._take(seen, signs.times.item(row), signs.has_time.item(row), told)

    def _take_refusal(self, signs: Signs, row: int, is_refused: bool, told: Told) -> None:
        time = signs.times.item(row)
        sign = Sign("unwatched", time, math.nan, {}, [], REFUSED) if is_refused else None
        self._take([(BLANK, Observation(None, 0.0, sign))], time, signs.has_time.item(row), told)

    def _take_overdue(self, overdue: list[Overdue], time: float, told: Told) -> None:
        seen = []
        for late in overdue:
            is_absent = late.is_key_silent and self._detectors.names[late.slot] is not None
            seen.append((late.slot, missing(late, self._detectors.field(late.number), is_absent)))
            seen += [(late.slot, Observation(None, late.step, None, True))] * late.is_accepted
        self._take(seen, time, True, told)

    def _take(self, seen: list[tuple[int, Observation]], time: float, has_time: bool, told: Told) -> None:
        """All that one record shows, of its own key or of those that are overdue."""
        self._grouping.series = max(self._turnover.keys, 1) * len(self._detectors.watched)
        touched: list[tuple[Symptom, bool]] = []
        for slot, observation in seen:
            if symptom := self._follow(slot, observation, time):
                is_renewed = observation.is_sudden and time - max(symptom.sudden_at, symptom.start) > QUIET
                symptom.sudden_at = time if observation.is_sudden else symptom.sudden_at
                if not symptom.incident:
                    self._grouping.budget.begin(self._turnover.first_time(time))
                    self._grouping.place(symptom, has_time)
                touched.append((symptom, bool(is_renewed and observation.sign)))
        renewed = {symptom.incident for symptom, is_renewed in touched if is_renewed}
        for name in dict.fromkeys(symptom.incident for symptom, _ in touched):
            self._grouping.review(self._grouping.incidents[name or ""], time, name in renewed, told)

    def _follow(self, slot: int, seen: Observation, time: float) -> Symptom | None:
        """The series' symptom, if it has one that has lasted for the minimum duration."""
        symptom, sign = self._symptoms.get(slot, {}).get(seen.field), None if seen.is_accepted else seen.sign
        if symptom is None:
            if sign is None:
                return None
            symptom = self._begin(slot, seen, sign, time)
        if sign:
            symptom.take(sign, time, self._threshold)
            symptom.is_expected = sign.kind in MISSING and self._turnover.is_expected(
                self._key(slot)[1], sign.since, seen.step, sign.kind == "absent"
            )
        elif not symptom.incident:  # as with `for` in Prometheus, the wait begins anew
            self._drop(symptom)
            return None
        elif symptom.kind in MISSING and symptom.signs and not seen.is_accepted:
            symptom.last, symptom.signs = time, 0  # it has just come back
        elif seen.is_accepted or symptom.is_quiet(time):
            self._resolve(symptom, "accepted" if seen.is_accepted and not symptom.is_expected else "ended")
        has_lasted = symptom.signs >= self._least_signs and time - symptom.start >= self._least_seconds
        return symptom if symptom.incident or has_lasted or symptom.kind in (*MISSING, "unwatched") else None

    def _key(self, slot: int) -> tuple[Key, Labelled]:
        if slot < 0:
            return self._new_key, labelled(self._new_key, self._config)
        return self._detectors.names[slot], self._detectors.keys[slot]

    def _begin(self, slot: int, seen: Observation, sign: Sign, time: float) -> Symptom:
        name, key = self._key(slot)
        symptom = Symptom(slot, seen.field, name, seen.step, sign.since, time, sign)
        symptom.label(key, metric_of(key, seen.field or "records"), self._turnover.peers(key))
        self._symptoms.setdefault(slot, {})[seen.field] = symptom
        return symptom

    def _resolve(self, symptom: Symptom, resolution: str) -> None:
        symptom.resolution = resolution
        self._grouping.incidents[symptom.incident or ""].lasting -= 1
        self._drop(symptom)

    def _drop(self, symptom: Symptom) -> None:
        del self._symptoms[symptom.slot][symptom.field]
        if not self._symptoms[symptom.slot]:
            del self._symptoms[symptom.slot]

    def _incident_of(self, slot: int) -> str | None:
        """The newest that is open, of those in which the key has a symptom."""
        names = (each.incident for each in self._symptoms.get(slot, {}).values() if each.incident)
        opened = [incident for name in names if (incident := self._grouping.incidents[name]).latest]
        return max(opened, key=lambda each: (each.paged, each.id)).id if opened else None

    def state(self) -> State:
        pending = [each for own in self._symptoms.values() for each in own.values() if not each.incident]
        return {
            "pending": msgspec.to_builtins(sorted(pending, key=lambda each: (each.slot, each.field or ""))),
            "grouping": self._grouping.state(),
            "turnover": self._turnover.state(),
        }

    def restore(self, state: State) -> None:
        self._grouping.restore(state["grouping"])
        self._turnover.restore(state["turnover"], self._detectors.keys)
        placed = [each for incident in self._grouping.incidents.values() for each in incident.symptoms]
        for symptom in (*placed, *msgspec.convert(state["pending"], list[Symptom])):
            if not symptom.resolution:
                self._symptoms.setdefault(symptom.slot, {})[symptom.field] = symptom
