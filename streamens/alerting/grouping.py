"""From symptoms to incidents: which belong together, which page, and when they worsen and close."""

import math
from collections import Counter
from typing import NamedTuple

import msgspec

from streamens.alerting import ranking
from streamens.alerting.budget import Budget, strength
from streamens.alerting.incident import Incident, has_one_cause
from streamens.alerting.symptoms import FEWEST_PEERS, Symptom
from streamens.config.incidents import IncidentSettings
from streamens.outcome import IncidentEvent
from streamens.state.state import State

MOST_METRICS = 12  # of a target that add to its strength, so that one with hundreds is not always strong
NEAR, NEAR_STEPS = 600.0, 3  # for which a notable score counts
FEW = 8  # symptoms; a larger incident is reviewed once in a step, and not at each of their values
# A slight change does not count if its peers make it too, as at a deploy.
PEERS_SHARE, MOST_PEERS = 0.1, 100  # that must
ROLLOUT = 43_200.0  # seconds within which they must; a slight change can take hours to show
PEERS_WAIT = 2  # signs, by which they have had time to show it


class Told(NamedTuple):
    events: list[IncidentEvent]  # of pages
    notices: list[IncidentEvent]  # the closing of each finding that did not page


class Grouping:
    def __init__(self, settings: IncidentSettings, threshold: float) -> None:
        self._settings, self._threshold = settings, threshold
        self.budget = Budget(settings.false_pages, threshold)
        self.series = 1  # how many there are, which the caller keeps up to date
        self.row = 0  # of the input, likewise
        self.incidents: dict[str, Incident] = {}  # by id, oldest first
        self._by_target: dict[str, list[Incident]] = {}
        self._near: dict[str, dict[str, tuple[float, float]]] = {}  # by target and metric: a score, and when
        self._slight: dict[str, dict[str, float]] = {}  # by metric and target: when it last moved slightly

    def note_near(self, target: str, metric: str, score: float, time: float) -> None:
        """A series that is notable, but does not alert."""
        near = self._near.setdefault(target, {})
        near.pop(metric, None)
        near[metric] = score, time
        if len(near) > MOST_METRICS:
            del near[next(iter(near))]

    def keep(self, targets: set[str]) -> None:
        self._near = {target: near for target, near in self._near.items() if target in targets}

    def place(self, symptom: Symptom, has_time: bool) -> None:
        """In the incident that its target began at about the same time, or in a new one."""
        known = self._by_target.setdefault(symptom.target, [])
        incident = next((each for each in known if each.began_with(symptom)), None)
        if incident is None:
            incident = Incident.begun(symptom, has_time)
            self.incidents[incident.id] = incident
            known.append(incident)
        incident.add(symptom)
        if symptom.is_slight:
            moved = self._slight.setdefault(symptom.metric, {})
            moved.pop(symptom.target, None)
            moved[symptom.target] = symptom.start
            if len(moved) > MOST_PEERS:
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
                told.events.append(incident.announce("worse", time, self.row))

    def _consider(self, finding: Incident, time: float, told: Told) -> None:
        """Whether it should page."""
        showing = [each for each in finding.symptoms if each.last == time and each.signs]
        if not showing:
            return
        is_plain = any(each.is_plain(self._threshold) for each in showing)
        together = sum(ranking.by_family(self._strengths(finding, time))[:MOST_METRICS])
        finding.strength = math.inf if is_plain else max(finding.strength, together)
        is_weak = finding.strength < self.budget.bar(time, self.series) or all(
            map(self._is_discounted, showing)
        )
        if is_weak or all(self._is_muted(each, time) for each in showing):
            return
        opening, apart = finding.opening(time), self._settings.apart
        for incident in reversed(self.incidents.values()):
            if incident.latest and has_one_cause(incident.opening(incident.paged), opening, apart):
                self._merge(finding, incident)
                self.review(incident, time, False, told)
                return
        finding.paged = finding.reviewed = time
        told.events.append(finding.announce("opened", time, self.row))

    def _strengths(self, finding: Incident, time: float) -> list[tuple[str, float]]:
        """By metric: of its symptoms, and of its target's series that are near their threshold too."""
        counted = [each for each in finding.symptoms if not self._is_discounted(each)]
        if not counted:
            return []
        reach = max(NEAR, NEAR_STEPS * counted[0].step)
        near = self._near.get(counted[0].target, {}).items()
        scores = [(metric, score) for metric, (score, at) in near if abs(time - at) <= reach]
        scores += [(each.metric, each.evidence(self._threshold)) for each in counted]
        return [(metric, strength(score)) for metric, score in scores]

    def _is_discounted(self, symptom: Symptom) -> bool:
        """A target that was replaced, or a slight change that its peers have made too or yet may."""
        if not symptom.is_slight:
            return symptom.is_expected
        starts = self._slight.get(symptom.metric, {}).values()
        peers = sum(abs(start - symptom.start) <= ROLLOUT for start in starts) - 1
        return symptom.signs <= PEERS_WAIT or peers >= min(
            max(FEWEST_PEERS, PEERS_SHARE * symptom.peers), MOST_PEERS - 1
        )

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
            (told.events if incident.latest else told.notices).append(
                incident.event("closed", time, self.row)
            )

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
            "near": [
                [target, [[metric, *each] for metric, each in near.items()]]
                for target, near in self._near.items()
            ],
            "budget": self.budget.state(),
        }

    def restore(self, state: State) -> None:
        self.incidents = {each.id: each for each in msgspec.convert(state["incidents"], list[Incident])}
        self._by_target = {target: [self.incidents[name] for name in own] for target, own in state["order"]}
        self._slight = {metric: dict(moved) for metric, moved in state["slight"]}
        self._near = {
            target: {each[0]: (each[1], each[2]) for each in near} for target, near in state["near"]
        }
        self.budget.restore(state["budget"])
        for incident in self.incidents.values():
            if any(incident not in self._by_target[each.target] for each in incident.symptoms):
                raise ValueError("an incident is not listed under its targets")
