"""An incident's whole life: pending, open, worse and closed."""

import math
from collections.abc import Callable, Mapping
from copy import copy, deepcopy
from typing import Any

import msgspec

from streamens.alerting.incident import Incident
from streamens.alerting.migration import from_version_1
from streamens.alerting.signs import Observation, Signs
from streamens.alerting.symptoms import MISSING, QUIET, Sign, Symptom
from streamens.anomaly.keys import BLANK, Key
from streamens.anomaly.scale import threshold
from streamens.anomaly.stage import Detections
from streamens.config.duration import seconds
from streamens.config.schema import Config
from streamens.outcome import IncidentEvent
from streamens.state.state import State

REFUSED = "there is no room for more keys, so new ones are not watched: raise anomaly.max_keys"


class Incidents:
    migrations = (from_version_1,)

    def __init__(self, config: Config, names: list[Key], metric: Callable[[int, int], str]) -> None:
        """`names` are the keys by slot, which the caller keeps up to date."""
        self._settings, self._names, self._metric = config.incidents, names, metric
        self._threshold = threshold(config.anomaly.alert_rate)
        least = config.incidents.min_duration
        self._least_seconds = seconds(least, "incidents.min_duration") if isinstance(least, str) else 0.0
        self._least_signs = 1 if isinstance(least, str) else least
        self._symptoms: dict[int, dict[str | None, Symptom]] = {}  # by slot and field
        self._incidents: dict[str, Incident] = {}  # by id, oldest first
        self._events: list[IncidentEvent] = []

    def open(self) -> list[IncidentEvent]:
        return [each.latest for each in self._incidents.values() if each.latest]

    def score(self, found: Detections, keys: list[Key] | None) -> list[str | None]:
        """The open incident that each record would belong to if it came next. Changes nothing."""
        signs, ids = Signs(found, self._settings, self._threshold, self._metric, {}), []
        for row, slot in enumerate(found.records.slots.tolist()):
            trial = self
            if signs.has_sign[row] or slot in self._symptoms:
                trial = copy(self)
                trial._symptoms, trial._incidents, trial._events = deepcopy(
                    (self._symptoms, self._incidents, [])
                )
                if keys and slot == BLANK and not found.is_refused[row]:
                    slot, trial._names = len(self._names), [*self._names, keys[row]]
                trial._take_record(signs, row, slot)
            ids.append(None if slot == BLANK else trial._incident_of(slot))
        return ids

    def advance(
        self, found: Detections, identity: Mapping[str, Any], events: list[IncidentEvent]
    ) -> list[str | None]:
        """`score`, for records that follow one another. `identity` has the columns that name a record."""
        signs, self._events = Signs(found, self._settings, self._threshold, self._metric, identity), events
        slots, symptoms, overdue = found.records.slots.tolist(), self._symptoms, found.evidence.overdue[::-1]
        ids: list[str | None] = [None] * len(slots)
        for row, (slot, has_sign) in enumerate(zip(slots, signs.has_sign, strict=True)):
            if slot == BLANK or BLANK in symptoms:
                self._take_refusal(signs, row, slot == BLANK)
            if (has_sign or slot in symptoms) and slot != BLANK:
                self._take_record(signs, row, slot)
                ids[row] = self._incident_of(slot)
            while overdue and overdue[-1].row == row:
                late, time = overdue.pop(), found.records.now.item(row)
                is_absent = late.is_key_silent and self._names[late.slot] is not None
                seen = [signs.missing(late, is_absent)]
                seen += [Observation(None, late.step, None, True)] * late.is_accepted
                self._take(late.slot, seen, time, signs.has_time.item(row))
        self._events = []
        return ids

    def forget(self, slot: int, time: float, events: list[IncidentEvent]) -> None:
        """Its key has made room for another."""
        self._events = events
        self._take(
            slot, [Observation(field, 0, None, True) for field in self._symptoms.get(slot, ())], time, True
        )
        self._events = []

    def _take_record(self, signs: Signs, row: int, slot: int) -> None:
        seen = list(signs.observations(row, self._symptoms.get(slot, {})))
        self._take(slot, seen, signs.times.item(row), signs.has_time.item(row))

    def _take_refusal(self, signs: Signs, row: int, is_refused: bool) -> None:
        time = signs.times.item(row)
        sign = Sign("unwatched", time, math.nan, {}, [], REFUSED) if is_refused else None
        self._take(BLANK, [Observation(None, 0.0, sign)], time, signs.has_time.item(row))

    def _take(self, slot: int, seen: list[Observation], time: float, has_time: bool) -> None:
        """All that one record, or one silence, shows of a key."""
        touched: dict[str, bool] = {}  # by incident: whether it has a new fault on top
        for observation in seen:
            if symptom := self._follow(slot, observation, time):
                is_renewed = observation.is_sudden and time - max(symptom.sudden_at, symptom.start) > QUIET
                symptom.sudden_at = time if observation.is_sudden else symptom.sudden_at
                symptom.incident = symptom.incident or self._place(symptom, has_time)
                touched[symptom.incident] = touched.get(symptom.incident, False) or bool(
                    is_renewed and observation.sign
                )
        for name, is_renewed in touched.items():
            self._review(self._incidents[name], time, is_renewed)

    def _follow(self, slot: int, seen: Observation, time: float) -> Symptom | None:
        """The series' symptom, if it has one that has lasted for the minimum duration."""
        symptom, sign = self._symptoms.get(slot, {}).get(seen.field), None if seen.is_accepted else seen.sign
        if symptom is None:
            if sign is None:
                return None
            symptom = Symptom(slot, seen.field, seen.step, sign.since, time, sign, signs=0)
            self._symptoms.setdefault(slot, {})[seen.field] = symptom
        if sign:
            symptom.signs += 1
            symptom.take(sign, time, self._threshold)
        elif not symptom.incident:  # as with `for` in Prometheus, the wait begins anew
            self._drop(slot, seen.field)
            return None
        elif symptom.kind in MISSING and symptom.signs and not seen.is_accepted:
            symptom.last, symptom.signs = time, 0  # it has just come back
        elif not symptom.resolution and (seen.is_accepted or symptom.is_quiet(time)):
            symptom.resolution = "accepted" if seen.is_accepted else "ended"
        has_lasted = symptom.signs >= self._least_signs and time - symptom.start >= self._least_seconds
        return symptom if symptom.incident or has_lasted or symptom.kind in (*MISSING, "unwatched") else None

    def _place(self, symptom: Symptom, has_time: bool) -> str:
        """In the incident of its key that it began with, or in a new one."""
        others = (
            self._incidents[each.incident] for each in self._symptoms[symptom.slot].values() if each.incident
        )
        incident = next((each for each in others if each.began_with(symptom)), None)
        if incident is None:
            incident = Incident.begun(self._names[symptom.slot], symptom, has_time)
            self._incidents[incident.id] = incident
        incident.members.append((symptom.slot, symptom.field))
        return incident.id

    def _review(self, incident: Incident, time: float, is_renewed: bool) -> None:
        symptoms = [self._symptoms[slot][field] for slot, field in incident.members]
        if all(each.resolution for each in symptoms):
            if incident.latest:
                self._events.append(incident.event("closed", symptoms, time))
            del self._incidents[incident.id]
            for slot, field in incident.members:
                self._drop(slot, field)
        elif incident.latest is None:
            is_wrong = any(each.last == time and each.signs for each in symptoms)
            if is_wrong and not any(mute.covers(incident.key, time) for mute in self._settings.mute):
                self._announce(incident, "opened", symptoms, time)
        elif is_renewed or incident.is_worse(symptoms, self._threshold):
            self._announce(incident, "worse", symptoms, time)

    def _announce(self, incident: Incident, event: str, symptoms: list[Symptom], time: float) -> None:
        incident.latest = incident.event(event, symptoms, time)
        self._events.append(incident.latest)

    def _drop(self, slot: int, field: str | None) -> None:
        del self._symptoms[slot][field]
        if not self._symptoms[slot]:
            del self._symptoms[slot]

    def _incident_of(self, slot: int) -> str | None:
        """The newest that is open, of those in which the key has a symptom."""
        names = (each.incident for each in self._symptoms.get(slot, {}).values() if each.incident)
        opened = [incident for name in names if (incident := self._incidents[name]).latest]
        return max(opened, key=lambda each: each.start).id if opened else None

    def state(self) -> State:
        symptoms = [each for own in self._symptoms.values() for each in own.values()]
        return {
            "symptoms": msgspec.to_builtins(symptoms),
            "incidents": msgspec.to_builtins(list(self._incidents.values())),
        }

    def restore(self, state: State) -> None:
        self._incidents = {each.id: each for each in msgspec.convert(state["incidents"], list[Incident])}
        for symptom in msgspec.convert(state["symptoms"], list[Symptom]):
            self._symptoms.setdefault(symptom.slot, {})[symptom.field] = symptom
        members = {(*member, each.id) for each in self._incidents.values() for member in each.members}
        placed = (each for own in self._symptoms.values() for each in own.values() if each.incident)
        if members != {(each.slot, each.field, each.incident) for each in placed}:
            raise ValueError("its incidents and their symptoms do not match")
