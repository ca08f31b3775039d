"""From symptoms to incidents: which belong together, which page, and when they worsen and close."""

import math
from collections import Counter
from typing import NamedTuple

import msgspec

from streamens.alerting import ranking
from streamens.alerting.budget import Budget
from streamens.alerting.incident import ON_A_TARGET, Incident
from streamens.alerting.symptoms import Symptom
from streamens.alerting.turnover import FEWEST_PEERS
from streamens.config.incidents import IncidentSettings
from streamens.outcome import IncidentEvent
from streamens.state.state import State

FEW = 8  # symptoms; a larger incident is reviewed once in a step, and not at each of their values
SLIGHT = 0.2  # a change of a smaller size does not count if its peers make it too, as at a deploy
PEERS_WAIT = 2  # signs, by which they have had time to show it


class Told(NamedTuple):
    events: list[IncidentEvent]  # of pages
    notices: list[IncidentEvent]  # the closing of each finding that did not page


class Grouping:
    def __init__(self, settings: IncidentSettings, threshold: float) -> None:
        self._settings, self._threshold = settings, threshold
        self.budget = Budget(settings.false_pages, threshold)
        self.incidents: dict[str, Incident] = {}  # by id, oldest first
        self._by_target: dict[str, list[Incident]] = {}
        self._slight: dict[str, dict[str, float]] = {}  # by metric and target: when it last moved slightly

    def place(self, symptom: Symptom, has_time: bool) -> None:
        """In the incident that its target began at about the same time, or in a new one."""
        known = self._by_target.setdefault(symptom.target, [])
        incident = next((each for each in known if each.began_with(symptom)), None)
        if incident is None:
            incident = Incident.begun(symptom, has_time)
            self.incidents[incident.id] = incident
            known.append(incident)
        incident.add(symptom)
        if symptom.has_peers and symptom.peak.size < SLIGHT:
            moved = self._slight.setdefault(symptom.metric, {})
            moved.pop(symptom.target, None)
            moved[symptom.target] = symptom.start
            if len(moved) > 4 * FEWEST_PEERS:
                del moved[next(iter(moved))]

    def review(self, incident: Incident, time: float, is_renewed: bool, told: Told) -> None:
        """After any of its symptoms has been seen."""
        if not incident.lasting:
            self._close(incident, time, told)
        elif incident.latest is None:
            self._consider(incident, time, told)
        elif (
            is_renewed
            or len(incident.symptoms) <= FEW
            or abs(time - incident.reviewed) >= incident.symptoms[0].step / 2
        ):
            incident.reviewed = time
            if is_renewed or incident.is_worse(self._threshold):
                told.events.append(incident.announce("worse", time))

    def _consider(self, finding: Incident, time: float, told: Told) -> None:
        """Whether it should page."""
        showing = [each for each in finding.symptoms if each.last == time and each.signs]
        if not showing:
            return
        is_plain = any(each.is_plain(self._threshold) for each in showing)
        strength = ranking.together(finding.symptoms, self._strength, ranking.SHARES)
        finding.strength = math.inf if is_plain else max(finding.strength, strength)
        if finding.strength < self.budget.bar(time) or all(self._is_muted(each, time) for each in showing):
            return
        apart = self._settings.apart
        for incident in reversed(self.incidents.values()):
            if incident.latest and incident.paged_with(finding, time, apart):
                self._merge(finding, incident)
                self.review(incident, time, False, told)
                return
        finding.paged = finding.reviewed = time
        told.events.append(finding.announce("opened", time))

    def _strength(self, symptom: Symptom) -> float:
        if symptom.is_expected:
            return 0.0
        if symptom.kind != "anomaly" or symptom.field is None:
            return max(symptom.score, self._threshold)
        if symptom.has_peers and symptom.peak.size < SLIGHT:
            starts = self._slight.get(symptom.metric, {}).values()
            peers = sum(abs(start - symptom.start) <= ON_A_TARGET for start in starts) - 1
            if symptom.signs <= PEERS_WAIT or peers >= FEWEST_PEERS:
                return 0.0
        return symptom.score

    def _is_muted(self, symptom: Symptom, time: float) -> bool:
        return any(mute.covers(symptom.key, time) for mute in self._settings.mute)

    def _merge(self, finding: Incident, incident: Incident) -> None:
        self._remove(finding)
        for symptom in finding.symptoms:
            incident.add(symptom)
        if incident not in (known := self._by_target.setdefault(finding.symptoms[0].target, [])):
            known.append(incident)

    def _close(self, incident: Incident, time: float, told: Told) -> None:
        self._remove(incident)
        if incident.has_time and 0 < incident.strength < math.inf:
            self.budget.note(incident.strength, time)
        if incident.latest or incident.strength:
            (told.events if incident.latest else told.notices).append(incident.event("closed", time))

    def _remove(self, incident: Incident) -> None:
        del self.incidents[incident.id]
        for target in Counter(each.target for each in incident.symptoms):
            self._by_target[target].remove(incident)
            if not self._by_target[target]:
                del self._by_target[target]

    def state(self) -> State:
        return {
            "incidents": msgspec.to_builtins(list(self.incidents.values())),
            "order": [[target, [each.id for each in own]] for target, own in self._by_target.items()],
            "slight": [[metric, [*map(list, moved.items())]] for metric, moved in self._slight.items()],
            "budget": self.budget.state(),
        }

    def restore(self, state: State) -> None:
        self.incidents = {each.id: each for each in msgspec.convert(state["incidents"], list[Incident])}
        self._by_target = {target: [self.incidents[name] for name in own] for target, own in state["order"]}
        self._slight = {metric: dict(moved) for metric, moved in state["slight"]}
        self.budget.restore(state["budget"])
        for incident in self.incidents.values():
            if any(incident not in self._by_target[each.target] for each in incident.symptoms):
                raise ValueError("an incident is not listed under its targets")
