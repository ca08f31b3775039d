"""One incident, from its first sign to its end."""

import math
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec

from streamens.outcome import Cause, IncidentEvent

WORSE = 4.0  # times the score that was last announced: twice as far out, for a series
CRITICAL = 4.0  # times the threshold
STRAIN_MEMORY = 8  # records
MOST_STRAIN = 3.0  # margins that one record counts for
STILL_OFF = 2 / 3  # twice the strain of usual values


class Sign(NamedTuple):
    """Something wrong with a key."""

    kind: str
    since: float  # its time; NaN if there is none
    records: int  # how many of the key's it has already lasted
    score: float  # NaN for a sign that is no alert
    record: dict[str, Any]
    causes: list[Cause]
    reasons: str


class Incident(msgspec.Struct):
    """It is tracked from the first sign, but is only `is_open` once the settings let it be announced."""

    id: str
    key: str | None
    kind: str
    start: float
    first: int  # places among the key's records: of the first sign,
    latest: int  # of the latest record that keeps it going,
    last: int  # and of the last at which the fault itself showed
    end: float
    peak: Sign
    announced: float = math.nan  # the peak's score at the latest event
    is_open: bool = False
    is_wanted: bool = False  # whether a field has moved in a direction that the user asked for
    # The field that it began with: where it was expected then, and how many margins off it has lately been.
    field: str | None = None
    expected: float = math.nan
    margin: float = math.nan
    strain: float = 0.0  # from where it is expected now
    shift: float = 0.0  # from where it would be expected had nothing happened

    @classmethod
    def begun(cls, key: str | None, age: int, sign: Sign) -> "Incident":
        """The id owes nothing to the record's place in the input, so that replay and the daemon agree."""
        seed = repr((key, sign.kind, sign.since, age, [cause.observed for cause in sign.causes]))
        name = blake2b(seed.encode(), digest_size=8).hexdigest()
        first = age + 1 - sign.records
        incident = cls(f"i{name}", key, sign.kind, sign.since, first, age, age, sign.since, sign)
        for cause in sign.causes[:1]:
            if isinstance(cause.expected, float) and cause.low is not None and cause.high is not None:
                incident.field, incident.expected = cause.field, cause.expected
                incident.margin = (cause.high - cause.low) / 2
        return incident

    def take(self, sign: Sign, age: int, time: float) -> None:
        """A stall says more than an alert, so it names the incident."""
        if sign.kind != "anomaly" and sign.kind != self.kind:
            self.kind, self.peak = sign.kind, sign._replace(score=self.peak.score)
        elif self.kind == "anomaly" and sign.score > (0 if math.isnan(self.peak.score) else self.peak.score):
            self.peak = sign
        self.latest = age
        if sign.kind == self.kind and not self._is_echo(sign):
            self.last, self.end = age, time

    def _is_echo(self, sign: Sign) -> bool:
        """Channels with long windows go on alerting for a while after a value has come back."""
        return _distance(self.peak) > 1 and _distance(sign) < min(_distance(self.peak) / 2, 2)

    def follow(self, value: float, expected: float, is_moving: bool) -> bool:
        """Take the next value of the field that it began with, and say whether the field is still off."""
        if math.isnan(value):
            return False
        expected = self.expected if math.isnan(expected) else expected
        error = self._margins(value - expected)
        self.strain += (error - self.strain) / STRAIN_MEMORY
        unmoved = expected if is_moving else self.expected
        self.shift += (self._margins(value - unmoved) - self.shift) / STRAIN_MEMORY
        return min(self.strain, error) > 1

    def _margins(self, error: float) -> float:
        return min(abs(error) / self.margin, MOST_STRAIN) if self.margin else MOST_STRAIN * bool(error)

    def is_accepted(self, longest_fault: int) -> bool:
        """At its close: whether the fault is still there."""
        has_outlasted = self.last - self.first >= longest_fault
        if self.kind == "anomaly" and _distance(self.peak) > 1:
            return self.shift > STILL_OFF
        return has_outlasted or (self.kind == "anomaly" and self.shift > STILL_OFF)

    def event(
        self, event: str, time: float, threshold: float, resolution: str | None = None
    ) -> IncidentEvent:
        peak = self.peak
        return IncidentEvent(
            id=self.id,
            event=event,
            kind=self.kind,
            key=self.key,
            time=_known(time),
            start=_known(self.start),
            end=_known(self.end) if resolution else None,
            resolution=resolution,
            severity="critical" if peak.score >= CRITICAL * threshold else "warning",
            peak_score=_known(peak.score),
            peak_time=_known(peak.since),
            peak_record=peak.record,
            fields=peak.causes,
            reasons=peak.reasons,
        )


def _distance(sign: Sign) -> float:
    """Of the first cause from its expected value, in margins. 0 if it is no number."""
    for _, observed, expected, low, high, _ in sign.causes[:1]:
        if (
            isinstance(observed, float)
            and isinstance(expected, float)
            and low is not None
            and high is not None
        ):
            return abs(observed - expected) / max((high - low) / 2, 1e-300)
    return 0.0


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value
