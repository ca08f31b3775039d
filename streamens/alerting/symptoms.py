"""What is wrong with one series, from its first sign to its end."""

import math
from typing import Any, NamedTuple

import msgspec

from streamens.alerting.turnover import UP
from streamens.anomaly.labels import Labelled
from streamens.anomaly.series.pauses import FEWEST_STEPS
from streamens.outcome import Cause

# From the vaguest to the plainest. The plainer names a symptom, and an incident.
KINDS = ("anomaly", "frozen", "limit", "empty", "absent", "unwatched")
MISSING = ("empty", "absent")
QUIET, QUIET_STEPS = 3600.0, 12  # with no sign, which end a symptom
LONGEST_QUIET = 43_200.0
CRITICAL = 4.0  # times the threshold
# A change of this size is critical once it has lasted for so many seconds: 4 times, twice, and a fifth more.
SIZES = ((0.75, 0.0), (0.5, 300.0), (0.16, 3600.0))
PLAIN = 16.0  # times the threshold
LEAST_DEVIATION = 0.1  # of the level, so that a very steady series does not outrank all others
MOST_IMPACT = 1000.0  # of one sign
SLIGHT = 0.2  # a size
FEWEST_PEERS = 3
URGENT = 86_400.0  # seconds until a limit is reached


class Sign(NamedTuple):
    """One sighting of something wrong."""

    kind: str
    since: float  # its time, or when the pause that it shows began
    score: float  # NaN for a sign that is no alert
    record: dict[str, Any]
    causes: list[Cause]
    reasons: str
    detectors: list[str] = []  # noqa: RUF012
    seconds_left: float = math.nan
    age: int = 0  # how many records its key had had

    @property
    def size(self) -> float:
        """The change, as a share of the larger of the observed and the expected value. 1 for no number."""
        for cause in self.causes[:1]:
            if isinstance(cause.observed, float) and isinstance(cause.expected, float):
                larger = max(abs(cause.observed), abs(cause.expected))
                return min(abs(cause.observed - cause.expected) / larger, 1.0) if larger else 0.0
        return 1.0

    @property
    def impact(self) -> float:
        """The change in deviations. Size and lasting tell a cause from an effect better than surprise."""
        if self.kind in MISSING:
            return MOST_IMPACT
        for _, observed, expected, _, high, _ in self.causes[:1]:
            if isinstance(observed, float) and isinstance(expected, float) and high is not None:
                deviation = max((high - expected) / 2.4, LEAST_DEVIATION * abs(expected))
                return min(abs(observed - expected) / deviation, MOST_IMPACT) if deviation else MOST_IMPACT
        return 1.0


class Symptom(msgspec.Struct):
    """Of a series; or of a key's whole records, if it has no `field`."""

    slot: int
    field: str | None
    key: str | None
    step: float  # the seconds between the series' values
    start: float
    last: float  # the time of its latest sign
    peak: Sign
    signs: int = 0
    labels: dict[str, str] = {}
    target: str = ""
    noun: str = "target"  # for what its target is
    metric: str = ""
    peers: int = 0  # how many other keys have its metric
    impact: float = 0.0  # its changes added up, each against the series' level and noise
    incident: str | None = None  # once it has lasted for the minimum duration
    resolution: str | None = None  # once it is over
    is_critical: bool = False
    is_expected: bool = False  # whether it is missing because its target was replaced or retired
    sudden_at: float = -math.inf  # the time of its latest sudden change

    @property
    def kind(self) -> str:
        return self.peak.kind

    @property
    def score(self) -> float:
        return 0.0 if math.isnan(self.peak.score) else self.peak.score

    def label(self, key: Labelled, metric: str, peers: int) -> None:
        self.labels, self.target, self.metric, self.peers = key.labels, key.target, metric, peers
        self.noun = next((name for name, value in key.labels.items() if value == key.target), "target")

    @property
    def is_slight(self) -> bool:
        """Whether it is a small change that enough peers could share."""
        return self.kind == "anomaly" and self.peers >= FEWEST_PEERS and self.peak.size < SLIGHT

    @property
    def is_down(self) -> bool:
        """Whether it is Prometheus's word that a target cannot be scraped."""
        return self.kind == "anomaly" and self.metric == UP and self.peak.size == 1

    def evidence(self, threshold: float) -> float:
        """Its score. A frozen series has none, and counts for more the longer it lasts."""
        overstay = max(self.signs - 1, 0) * self.step if self.kind == "frozen" else 0.0
        patience = max(self.last - self.start - overstay, FEWEST_STEPS * self.step, 1.0)
        return max(self.score, threshold * (1 + overstay / patience) ** 4)

    def is_plain(self, threshold: float) -> bool:
        """Whether it pages whatever the budget."""
        if self.kind == "anomaly":
            is_far_out = self.is_critical and self.score >= PLAIN * threshold and self.signs > 1
            return self.is_down or self.field is None or is_far_out
        return self.kind in ("limit", "absent", "empty", "unwatched") and not self.is_expected

    def take(self, sign: Sign, time: float, threshold: float) -> None:
        score = max(
            (each for each in (sign.score, self.peak.score) if not math.isnan(each)), default=math.nan
        )
        rank, known = KINDS.index(sign.kind), KINDS.index(self.kind)
        if rank > known or (
            rank == known and (sign.kind == "limit" or sign.score == score != self.peak.score)
        ):
            self.peak = sign._replace(score=score)
        self.signs += 1
        self.impact += sign.impact
        if sign.kind == self.kind or self.kind not in MISSING or sign.score > threshold:
            self.last = time
        self.is_critical |= self._is_critical(sign, time - self.start, threshold)

    def _is_critical(self, sign: Sign, lasted: float, threshold: float) -> bool:
        if sign.kind != "anomaly":
            return sign.kind in ("absent", "unwatched") or sign.seconds_left < URGENT
        is_large = any(sign.size >= size and lasted >= seconds for size, seconds in SIZES)
        return is_large and self.peak.score >= CRITICAL * threshold

    def is_quiet(self, time: float) -> bool:
        return time - self.last > max(QUIET, min(QUIET_STEPS * self.step, LONGEST_QUIET), self.step)
