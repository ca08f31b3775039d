"""Symptoms that began together, and the events that announce them."""

import math
from hashlib import blake2b

import msgspec

from streamens.alerting.symptoms import KINDS, Symptom
from streamens.outcome import IncidentEvent

WORSE = 4.0  # times the score that was last announced: twice as far out, for a series
WORST = 200.0  # times the threshold, beyond which a higher score is no news
TOGETHER, TOGETHER_STEPS = 1800.0, 3  # from an incident's start, within which a symptom of its key joins it
MOST_FIELDS = 3


class Incident(msgspec.Struct):
    """It is tracked from the first sign, but is only open once the settings let it be announced."""

    id: str
    key: str | None
    has_time: bool
    start: float
    members: list[tuple[int, str | None]] = []  # the slot and the field of each symptom
    latest: IncidentEvent | None = None  # once it is open

    @classmethod
    def begun(cls, key: str | None, symptom: Symptom, has_time: bool) -> "Incident":
        """The id owes nothing to the record's place in the input, so that replay and the daemon agree.

        Nor may it change between versions: an upgraded daemon reads again the records since its snapshot.
        """
        observed = [cause.observed for cause in symptom.peak.causes]
        seed = repr((key, symptom.kind, symptom.start, symptom.peak.age, observed))
        return cls(f"i{blake2b(seed.encode(), digest_size=8).hexdigest()}", key, has_time, symptom.start)

    def began_with(self, symptom: Symptom) -> bool:
        return abs(symptom.start - self.start) <= max(TOGETHER, TOGETHER_STEPS * symptom.step)

    def is_worse(self, symptoms: list[Symptom], threshold: float) -> bool:
        """Than at its latest event."""
        assert self.latest
        kind = max((each.kind for each in symptoms), key=KINDS.index)
        is_critical = any(each.is_critical for each in symptoms)
        before = self.latest.peak_score or threshold
        return (
            KINDS.index(kind) > KINDS.index(self.latest.kind)
            or (is_critical and self.latest.severity != "critical")
            or any(min(each.peak.score, WORST * threshold) >= WORSE * before for each in symptoms)
        )

    def event(self, event: str, symptoms: list[Symptom], time: float) -> IncidentEvent:
        ranked = sorted(symptoms, key=lambda each: (-KINDS.index(each.kind), -_score(each)))
        peak, is_closed = ranked[0].peak, event == "closed"
        causes = {cause.field: cause for each in reversed(ranked) for cause in reversed(each.peak.causes)}
        order = dict.fromkeys(cause.field for each in ranked for cause in each.peak.causes)
        reasons = dict.fromkeys(each.peak.reasons for each in ranked)
        is_accepted = any(each.resolution == "accepted" for each in symptoms)
        return IncidentEvent(
            id=self.id,
            event=event,
            kind=peak.kind,
            key=self.key,
            time=self._shown(time),
            start=self._shown(self.start),
            end=self._shown(max(each.last for each in symptoms)) if is_closed else None,
            resolution=("accepted" if is_accepted else "ended") if is_closed else None,
            severity="critical" if any(each.is_critical for each in symptoms) else "warning",
            peak_score=max(map(_score, symptoms)) or None,
            peak_time=self._shown(peak.since),
            peak_record=peak.record,
            fields=[causes[field] for field in order][:MOST_FIELDS],
            reasons="; ".join([*reasons][:MOST_FIELDS]),
            detectors=[*dict.fromkeys(name for each in ranked for name in each.peak.detectors)],
        )

    def _shown(self, time: float) -> float | None:
        return time if self.has_time and not math.isnan(time) else None


def _score(symptom: Symptom) -> float:
    return 0.0 if math.isnan(symptom.peak.score) else symptom.peak.score
