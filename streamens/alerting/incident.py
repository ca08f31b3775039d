"""Symptoms that began together, and the events that announce them."""

import math
from collections.abc import Collection, Mapping, Sequence
from hashlib import blake2b

import msgspec

from streamens.alerting import ranking
from streamens.alerting.summary import headline, summary
from streamens.alerting.symptoms import KINDS, MISSING, Symptom
from streamens.outcome import IncidentEvent, Member, Opening, Rank, Standing

WORSE = 4.0  # times the score that was last announced: twice as far out, for a series
WORST = 200.0  # times the threshold, beyond which a higher score is no news
WIDER = 2.0  # times the targets that were last announced
OVERTAKES = 1.2  # times the weight of the announced cause, at which another takes its place
ON_A_TARGET, ON_A_TARGET_STEPS = 1800.0, 3  # from its start, within which a target's symptom joins it
ACROSS, ACROSS_STEPS = 600.0, 2  # from its page, within which another target's finding joins it
MOST_FIELDS = 3
MOST_SERIES = 20


def has_one_cause(page: Opening, other: Opening, apart: tuple[str, ...]) -> bool:
    """Whether `other` should join the page. Labels in `apart` keep them apart."""
    if page.time is None or other.time is None:
        return False
    is_near = abs(other.time - page.time) <= max(ACROSS, ACROSS_STEPS * other.step)
    return is_near and all(page.labels.get(name) == other.labels.get(name) for name in apart)


def shared_labels(sets: Sequence[Mapping[str, str]]) -> dict[str, str]:
    return {name: value for name, value in sets[0].items() if all(each.get(name) == value for each in sets)}


def resolution_of(resolutions: Collection[str | None]) -> str:
    return next((each for each in ("dismissed", "accepted") if each in resolutions), "ended")


class Incident(msgspec.Struct, eq=False):
    """It begins as a finding on one target. It is open once it has paged, and others can then join it."""

    id: str
    key: str | None
    has_time: bool
    start: float
    symptoms: list[Symptom] = []
    lasting: int = 0  # of those, how many are not over
    strength: float = 0.0  # the highest that it has had on its first target
    reviewed: float = -math.inf
    paged: float = math.nan
    latest: IncidentEvent | None = None  # once it is open,
    cause: str = ""  # with the target that came first in that event,
    targets: int = 0  # and how many it had

    @classmethod
    def begun(cls, symptom: Symptom, has_time: bool) -> "Incident":
        """The id owes nothing to the record's place in the input, so that replay and the daemon agree.

        Nor may it change between versions: an upgraded daemon reads again the records since its snapshot.
        """
        observed = [cause.observed for cause in symptom.peak.causes]
        seed = repr((symptom.key, symptom.kind, symptom.start, symptom.peak.age, observed))
        return cls(
            f"i{blake2b(seed.encode(), digest_size=8).hexdigest()}", symptom.key, has_time, symptom.start
        )

    def add(self, symptom: Symptom) -> None:
        symptom.incident = self.id
        self.symptoms.append(symptom)
        self.lasting += not symptom.resolution

    def began_with(self, symptom: Symptom) -> bool:
        """Effects can take a while to show, but a target that falls silent is news of its own."""
        reach = ACROSS if symptom.kind in MISSING or symptom.is_down else ON_A_TARGET
        return abs(symptom.start - self.start) <= max(reach, ON_A_TARGET_STEPS * symptom.step)

    def opening(self, time: float) -> Opening:
        first = self.symptoms[0]
        return Opening(None if first.kind == "unwatched" else self._shown(time), first.step, first.labels)

    def is_worse(self, threshold: float) -> bool:
        """Than at its latest event."""
        assert self.latest
        symptoms, before = self.symptoms, self.latest.peak_score or threshold
        weights = ranking.causes(symptoms)
        return (
            max(KINDS.index(each.kind) for each in symptoms) > KINDS.index(self.latest.kind)
            or (self.latest.severity != "critical" and any(each.is_critical for each in symptoms))
            or min(max(each.score for each in symptoms), WORST * threshold) >= WORSE * before
            or len(weights) >= WIDER * self.targets
            or max(weights.values()) > OVERTAKES * weights[self.cause]
        )

    def announce(self, event: str, time: float, row: int) -> IncidentEvent:
        self.latest = self.event(event, time, row)
        weights = ranking.causes(self.symptoms)
        self.cause, self.targets = max(weights, key=weights.__getitem__), len(weights)
        return self.latest

    def event(self, event: str, time: float, row: int) -> IncidentEvent:
        ranked = ranking.ranked(self.symptoms)
        first, is_closed = ranked[0], event == "closed"
        own = [each.peak for each in ranked if each.key == first.key]
        causes = {cause.field: cause for peak in own for cause in peak.causes if peak.causes}
        reasons = [*dict.fromkeys(peak.reasons for peak in own)][:MOST_FIELDS]
        weights, opening = ranking.causes(ranked), self.opening(self.paged)
        ranks = [Rank(each.target, each.metric, weights[each.target]) for each in ranked[:MOST_SERIES]]
        return IncidentEvent(
            id=self.id,
            event=event,
            kind=max((each.kind for each in ranked), key=KINDS.index),
            key=self.key,
            time=self._shown(time),
            start=self._shown(min(each.start for each in ranked)),
            end=self._shown(max(each.last for each in ranked)) if is_closed else None,
            resolution=resolution_of({each.resolution for each in ranked}) if is_closed else None,
            severity="critical" if any(each.is_critical for each in ranked) else "warning",
            peak_score=max(each.score for each in ranked) or None,
            peak_time=self._shown(first.peak.since),
            peak_record=first.peak.record,
            fields=[*causes.values()][:MOST_FIELDS],
            reasons="; ".join(dict.fromkeys(part for each in reasons for part in each.split("; "))),
            detectors=[*dict.fromkeys(name for each in ranked for name in each.peak.detectors)],
            labels=shared_labels([each.labels for each in ranked]),
            summary=summary(ranked, self.has_time),
            series=[*map(self._member, ranked[:MOST_SERIES])],
            series_total=len(ranked),
            strength=self.strength,
            standing=Standing(row, opening, headline(ranked, self.has_time), first.noun, len(weights), ranks),
        )

    def _member(self, symptom: Symptom) -> Member:
        peak = symptom.peak
        band = peak.causes[0][1:5] if peak.causes else (None,) * 4
        where = symptom.labels, symptom.key, symptom.field, peak.kind
        return Member(*where, *band, self._shown(symptom.start), symptom.score or None, peak.reasons)

    def _shown(self, time: float) -> float | None:
        return time if self.has_time and not math.isnan(time) else None
