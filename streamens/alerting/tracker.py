"""Each key's incident, if it has one, and the events that announce it."""

import math
from collections.abc import Mapping
from copy import copy
from typing import Any

import msgspec
import numpy as np

from streamens.alerting.incident import CRITICAL, WORSE, Incident, Sign
from streamens.alerting.liveness import ALIVE, Absence, Liveness, Stalls
from streamens.alerting.signs import Signs
from streamens.anomaly.keys import BLANK, Key
from streamens.anomaly.scale import threshold
from streamens.anomaly.schedule import QUIET, longest_fault
from streamens.anomaly.stage import Detections
from streamens.arrays import Floats
from streamens.config.duration import seconds
from streamens.config.schema import Config
from streamens.outcome import IncidentEvent
from streamens.state.state import State
from streamens.stream.clock import ClockTimes

CLEARLY = 2.0  # margins, by which a field must turn the wanted way in an incident that began the other way
_AWAY = -1  # in place of a record of the key's, while none comes


class Incidents:
    """A key has at most one at a time. It closes after QUIET of the key's records with no sign of it."""

    def __init__(self, config: Config) -> None:
        self._settings, self._has_keys = config.incidents, config.anomaly.per is not None
        self._threshold = threshold(config.anomaly.alert_rate)
        self._longest_fault = longest_fault(config.anomaly.horizon)
        least = config.incidents.min_duration
        self._least_seconds = seconds(least, "incidents.min_duration") if isinstance(least, str) else None
        self._least_records = 1 if isinstance(least, str) else least
        self._liveness = Liveness(self._longest_fault)
        self._incidents: dict[int, Incident] = {}  # by slot
        self._latest: dict[int, IncidentEvent] = {}  # of those that are open

    def open(self) -> list[IncidentEvent]:
        return [self._latest[slot] for slot in sorted(self._latest)]

    def reserve(self, slots: int, numbers: int) -> None:
        self._liveness.reserve(slots, numbers)

    def score(
        self, found: Detections, clock: ClockTimes, names: list[Key], keys: list[Key] | None
    ) -> list[str | None]:
        """The open incident that each record would belong to if it came next. Changes nothing."""
        times = _times(found, clock)
        signs, ids = Signs(found, times, self._stalls(found, times, learns=False), {}), []
        for row, slot in enumerate(found.records.slots.tolist()):
            key = keys[row] if keys and slot == BLANK else names[slot]
            incident = self._step(copy(self._incidents.get(slot)), key, signs, row, [])
            ids.append(incident.id if incident and incident.is_open else None)
        return ids

    def advance(
        self,
        found: Detections,
        clock: ClockTimes,
        names: list[Key],
        identity: Mapping[str, Any],
        events: list[IncidentEvent],
    ) -> list[str | None]:
        """`score`, for records that follow one another. `identity` has the columns that name a record."""
        slots, times = found.records.slots, _times(found, clock)
        stalls = self._stalls(found, times, learns=True)
        absences = self._liveness.absences(slots, times, clock.elapsed)[::-1]
        signs, incidents = Signs(found, times, stalls, identity), self._incidents
        ids: list[str | None] = [None] * len(slots)
        has_sign = (found.alert | (stalls.kind != ALIVE)).tolist()
        for row, slot in enumerate(slots.tolist()):
            if has_sign[row] or slot in incidents:
                told: list[IncidentEvent] = []
                incident = self._step(incidents.get(slot), names[slot], signs, row, told)
                ids[row] = incident.id if incident and incident.is_open else None
                self._store(slot, incident, told, events)
            while absences and absences[-1].row == row:
                absence, told = absences.pop(), []
                if self._has_keys and (key := names[absence.slot]) is not None:
                    incident = self._miss(
                        incidents.get(absence.slot), key, absence, clock.now.item(row), told
                    )
                    self._store(absence.slot, incident, told, events)
        return ids

    def forget(self, slot: int, now: float, events: list[IncidentEvent]) -> None:
        """Its key has made room for another."""
        self._liveness.clear(slot)
        if incident := self._incidents.get(slot):
            told: list[IncidentEvent] = []
            self._close(incident, now, "accepted", told)
            self._store(slot, None, told, events)

    def _stalls(self, found: Detections, times: Floats, learns: bool) -> Stalls:
        records = found.records
        values = records.features.values.take(found.evidence.watched, axis=1)
        return self._liveness.stalls(records.slots, times, values, learns)

    def _step(
        self, incident: Incident | None, key: Key, signs: Signs, row: int, told: list[IncidentEvent]
    ) -> Incident | None:
        """The key's incident after its next record."""
        age, time, sign = signs.ages[row], signs.time(row), signs.sign(row)
        if incident is None:
            if sign is None:
                return None
            incident = Incident.begun(key, age, sign)
        elif incident.latest == _AWAY:
            incident.first = incident.latest = incident.last = age
            incident.end = time
        is_off = incident.field is not None and incident.follow(*signs.reading(row, incident.field))
        kind = incident.kind
        if sign:
            incident.take(sign, age, time)
            incident.is_wanted |= self._is_wanted(sign, is_first=age == incident.first)
        elif is_off and kind == "anomaly" and age - incident.first < self._longest_fault:
            incident.latest = incident.last = age  # the detectors have got used to it, but it is still there
            incident.end = time
        if age - incident.latest >= QUIET:
            self._close(
                incident, time, "accepted" if incident.is_accepted(self._longest_fault) else "ended", told
            )
            return None
        if incident.is_open or incident.last == age:
            self._announce(incident, time, incident.kind != kind, told)
        return incident

    def _miss(
        self, incident: Incident | None, key: str, absence: Absence, now: float, told: list[IncidentEvent]
    ) -> Incident | None:
        """The key's incident once its next record is overdue."""
        if absence.is_accepted:
            if incident:
                self._close(incident, now, "accepted", told)
            return None
        sign = Sign("absent", absence.since, 1, math.nan, {}, [], "it has stopped reporting")
        incident = incident or Incident.begun(key, 0, sign)
        is_new_kind = incident.kind != sign.kind
        incident.take(sign, _AWAY, now)
        incident.is_wanted = True
        self._announce(incident, now, is_new_kind, told)
        return incident

    def _is_wanted(self, sign: Sign, is_first: bool) -> bool:
        """The end of a fall is a rise, so after the first record it takes a clear move."""
        for field, observed, expected, low, high, _ in sign.causes if sign.kind == "anomaly" else ():
            direction = self._settings.direction.get(field, "both")
            if direction == "both" or not isinstance(observed, float) or not isinstance(expected, float):
                return True
            move = observed - expected if direction == "up" else expected - observed
            if move > (0 if is_first or low is None or high is None else CLEARLY * (high - low) / 2):
                return True
        return sign.kind != "anomaly" or not sign.causes

    def _announce(
        self, incident: Incident, time: float, is_new_kind: bool, told: list[IncidentEvent]
    ) -> None:
        score, before = incident.peak.score, incident.announced
        if not incident.is_open:
            if not (incident.is_wanted and self._has_lasted(incident)) or self._is_muted(incident.key, time):
                return
        elif not (is_new_kind or score >= WORSE * before or score >= CRITICAL * self._threshold > before):
            return
        told.append(incident.event("worse" if incident.is_open else "opened", time, self._threshold))
        incident.is_open, incident.announced = True, self._threshold if math.isnan(score) else score

    def _has_lasted(self, incident: Incident) -> bool:
        if incident.latest == _AWAY:
            return True
        if self._least_seconds is not None:
            return incident.end - incident.start >= self._least_seconds
        return incident.last - incident.first + 1 >= self._least_records

    def _is_muted(self, key: Key, time: float) -> bool:
        return any(mute.covers(key, time) for mute in self._settings.mute)

    def _close(self, incident: Incident, time: float, resolution: str, told: list[IncidentEvent]) -> None:
        if incident.is_open:
            told.append(incident.event("closed", time, self._threshold, resolution))

    def _store(
        self, slot: int, incident: Incident | None, told: list[IncidentEvent], events: list[IncidentEvent]
    ) -> None:
        events += told
        if incident is None:
            self._incidents.pop(slot, None)
            self._latest.pop(slot, None)
        else:
            self._incidents[slot] = incident
            if told:
                self._latest[slot] = told[-1]

    def state(self) -> State:
        return {
            "liveness": self._liveness.state(),
            "incidents": msgspec.to_builtins(sorted(self._incidents.items())),
            "latest": msgspec.to_builtins(sorted(self._latest.items())),
        }

    def restore(self, state: State) -> None:
        self._liveness.restore(state["liveness"])
        self._incidents = dict(msgspec.convert(state["incidents"], list[tuple[int, Incident]]))
        self._latest = dict(msgspec.convert(state["latest"], list[tuple[int, IncidentEvent]]))


def _times(found: Detections, clock: ClockTimes) -> Floats:
    """Each record's own, or the clock's if it has none that can be believed."""
    own = found.records.times
    return np.where(np.isnan(own) | clock.is_stray, clock.now, own)
