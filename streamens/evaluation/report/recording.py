"""What a replay's report needs beyond its summary, kept in bounded memory."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamens.arrays import grown
from streamens.config.cluster import MOST_CLUSTERS
from streamens.config.schema import Config
from streamens.evaluation.batch import BatchRecords
from streamens.evaluation.judgements import judgements, without_repeats
from streamens.evaluation.money import results_of
from streamens.evaluation.ranking import Ranking
from streamens.evaluation.report.alerts import AlertSample
from streamens.evaluation.report.incidents import IncidentRecording
from streamens.evaluation.report.periods import Periods
from streamens.evaluation.summary import Cluster, Summary
from streamens.evaluation.timeline import Timeline
from streamens.outcome import NO_CLASS, Drift, Insight, Judged, JudgedNumbers, Outcome, Status

PREDICTED, MODEL, MEAN, LAST_VALUE, BOUNDED, COVERED = range(6)  # the series of `Errors.timeline`
LATEST_KEPT = 1000

MOST_SERIES = 512  # of clusters over all partitions; later ones count only towards the whole

JUDGED, RIGHT, MAJORITY, NO_CHANGE = range(4)  # the series of `Recording.guesses`
SCORED, ALERTS, ANOMALIES = range(3)  # and those of `Recording.scores`
CALIBRATION_BINS = 10
# One burst would otherwise fill the list of top alerts. A stretch is 1/64 to 1/32 of the stream.
ALERTS_IN_STRETCH = 3
SPANS_IN_STRETCH = 16
MOST_SAMPLES = 256
MOST_DRIFTS = 1000


class Recording:
    """Watches a replay. Positions count the records scored."""

    def __init__(self, config: Config, status: Callable[[], Status]) -> None:
        self.start: int | None = None  # past 0 if the replay went on from a checkpoint
        self.stop = 0
        self.times = Timeline(np.fmax, np.nan)  # the latest in each span
        self.money = Timeline()  # a series for each result, by the records' time since `periods.origin`
        self.guesses = Timeline()
        self.classes: list[str] = []
        self.confusion = np.zeros((0, 0), dtype=np.int64)  # [truth, prediction]
        self.calibration = np.zeros((2, 3, CALIBRATION_BINS))  # of the prediction, and of the positive class
        self.periods = Periods()
        self.errors = Errors()
        self.drifts: list[Drift] = []
        self.scores = Timeline()
        self.peaks = Timeline(np.fmax, np.nan)
        self.alerts = AlertSample(config)
        self.clusters = ClusterShares()
        self.incidents = IncidentRecording(config)
        self._config = config
        self.samples: list[Status] = []
        self._alerts: list[dict[str, Any]] = []
        self._status = status
        self._sample_every = 1

    def __call__(self, outcome: Outcome) -> None:
        outcome = without_repeats(outcome)
        records = outcome.table.num_rows
        if self.start is None:
            status = self._status()
            self.start = self.stop = status.records - records
            self.incidents.log.note(status.incidents)  # some may have opened before a checkpoint
        before, self.stop = self.stop, self.stop + records
        if self.periods.origin is None:
            times = np.array([before]) if outcome.times is None else outcome.times[~np.isnan(outcome.times)]
            self.periods.origin = float(times[0]) if len(times) else None
        if outcome.times is not None:
            self.times.add(np.arange(before, self.stop), 0, outcome.times)
        for judged, sign in judgements(outcome):
            # A label event stands among the records of its batch, but which it followed is not known here.
            positions = before + np.arange(len(judged.truth)) * records // max(len(judged.truth), 1)
            if isinstance(judged, JudgedNumbers):
                self.errors.add(judged, positions, sign)
            else:
                self._add_judged(judged, positions, sign)
        if records and self._config.incidents.enabled:
            self.incidents.add(outcome)
        if records and self._config.anomaly.enabled and "anomaly_score" in outcome.table.column_names:
            self._add_scores(outcome, np.arange(before, self.stop))
        if records and self._config.clusters.count:
            self.clusters.add(outcome.table, np.arange(before, self.stop))
        for drift in outcome.drifts[: MOST_DRIFTS - len(self.drifts)]:
            # A partition counts only its own records.
            self.drifts.append(drift if drift.record >= before else drift._replace(record=self.stop))
        if not self.samples or self.stop >= self.samples[-1].records + self._sample_every:
            self.samples.append(self._status()._replace(fields=[], incidents=()))
            if len(self.samples) > MOST_SAMPLES:
                self._thin_samples()

    def _add_judged(self, judged: Judged, positions: NDArray[np.int64], sign: int) -> None:
        truth, predicted = judged.truth, judged.predicted
        if self._config.predict.positive is not None:
            self.periods.add(judged, sign)
            self._add_money(judged, sign)
        # With a positive class, the records before the first label are left out, as in the figures.
        counted = (
            truth
            if self._config.predict.positive is None
            else np.where(predicted == NO_CLASS, NO_CLASS, truth)
        )
        for series, guess in enumerate([counted, predicted, judged.majority, judged.no_change]):
            self.guesses.add(positions, series, sign * (guess == truth))
        self.classes = judged.classes
        self.confusion = grown(self.confusion, (len(self.classes),) * 2)
        answered = np.flatnonzero(predicted != NO_CLASS)
        truth, predicted = truth[answered], predicted[answered]
        np.add.at(self.confusion, (truth, predicted), sign)
        for sums, claimed in zip(
            self.calibration, [predicted, np.full_like(truth, judged.positive)], strict=True
        ):
            if (claimed != NO_CLASS).all():
                said = judged.probabilities[answered, claimed]
                bins = (said * CALIBRATION_BINS).astype(np.int64).clip(0, CALIBRATION_BINS - 1)
                sums += [
                    sign * np.bincount(bins, each, CALIBRATION_BINS)
                    for each in (None, said, truth == claimed)
                ]

    def _add_money(self, judged: Judged, sign: int) -> None:
        if judged.actions is None or judged.times is None or (origin := self.periods.origin) is None:
            return
        kept = judged.times >= origin
        places, amounts = (judged.times[kept] - origin).astype(np.int64), judged.actions["amount"][kept]
        for series, chosen in enumerate(results_of(judged).values()):
            self.money.add(places, series, sign * np.nan_to_num(amounts) * chosen[kept])

    def _add_scores(self, outcome: Outcome, positions: NDArray[np.int64]) -> None:
        table, truth = outcome.table, outcome.anomaly_truth
        scores, alerts = table["anomaly_score"].to_numpy(), table["alert"].fill_null(False).to_numpy()
        truth = np.full(len(scores), np.nan) if truth is None else truth
        for series, values in enumerate([~np.isnan(scores), alerts, truth == 1]):
            self.scores.add(positions, series, values)
        self.peaks.add(positions, 0, scores)
        self.peaks.add(positions[alerts], 1, scores[alerts])
        own = ["row", *["id"] * (self._config.id is not None), "anomaly_score", "alert", "reasons"]
        table = table.select(own)  # a kept field may have any name
        table = table.append_column("truth", pa.array(truth)).append_column("position", pa.array(positions))
        if outcome.records is not None:
            self.alerts.add(outcome.records, table)
        alerted = np.flatnonzero(alerts)
        top = alerted[self._highest_nearby(positions[alerted], scores[alerted])]
        if len(top):
            batch = BatchRecords(outcome, self._config)
            for at, alert in zip(top.tolist(), table.take(top).to_pylist(), strict=True):
                self._alerts.append(alert | {"key": batch.keys[at], "time": batch.times.item(at)})
            self._alerts = self.top_alerts()

    def top_alerts(self) -> list[dict[str, Any]]:
        """Output rows, highest first, with their `truth`, `position`, `key` and `time`."""
        positions = np.array([each["position"] for each in self._alerts], dtype=np.int64)
        scores = np.array([each["anomaly_score"] for each in self._alerts], dtype=np.float64)
        return [self._alerts[at] for at in self._highest_nearby(positions, scores)]

    def _highest_nearby(self, positions: NDArray[np.int64], scores: NDArray[np.float64]) -> NDArray[np.intp]:
        """The indices of the highest few in each stretch of the stream, highest first."""
        stretch = positions // (SPANS_IN_STRETCH * self.scores.width)
        order = np.lexsort((-scores, stretch))
        place = np.arange(len(order)) - np.searchsorted(stretch[order], stretch[order])
        kept = order[place < ALERTS_IN_STRETCH]
        return kept[np.argsort(-scores[kept], kind="stable")]

    def _thin_samples(self) -> None:
        self._sample_every = 2 * (self.stop - self.samples[0].records) // MOST_SAMPLES
        self.samples = list({each.records // self._sample_every: each for each in self.samples}.values())


class Replayed(NamedTuple):
    """All that the sections of a replay's report draw on."""

    sources: list[str]
    config: Config
    summary: Summary
    recording: Recording
    ranking: Ranking  # of the anomaly scores, against the truth
    insight: Insight | None

    @property
    def extent(self) -> tuple[int, int]:
        return self.recording.start or 0, self.recording.stop


class ClusterShares:
    def __init__(self) -> None:
        self.timeline = Timeline()  # series 0 is the records that had any cluster
        self._series: dict[int, int] = {}

    def add(self, results: pa.Table, positions: NDArray[np.int64]) -> None:
        placed = results["cluster"].is_valid().to_numpy()
        keys = results["cluster"].drop_null().to_numpy()
        if "partition" in results.column_names:
            keys = keys + MOST_CLUSTERS * results["partition"].to_numpy()[placed]
        distinct, places = np.unique(keys, return_inverse=True)
        for key in distinct.tolist():
            if len(self._series) < MOST_SERIES:
                self._series.setdefault(key, len(self._series) + 1)
        series = np.array([self._series.get(key, 0) for key in distinct.tolist()], dtype=np.int64)[places]
        self.timeline.add(positions, 0, placed)
        self.timeline.add(positions[placed], series, series > 0)

    def series_of(self, cluster: Cluster) -> int | None:
        return self._series.get(cluster.id + MOST_CLUSTERS * (cluster.partition or 0))


class Errors:
    """Counts and absolute errors along the stream, and the latest records whole."""

    def __init__(self) -> None:
        self.timeline = Timeline()
        self.latest = JudgedNumbers(*np.empty((len(JudgedNumbers._fields), 0)))

    def add(self, judged: JudgedNumbers, positions: NDArray[np.int64], sign: int) -> None:
        positions = positions[~np.isnan(judged.predicted)]
        truth, predicted, lower, upper, mean, last_value = answered = judged.answered()
        errors = (np.abs(guess - truth) for guess in (predicted, mean, last_value))
        covered = (lower <= truth) & (truth <= upper)
        for series, values in enumerate([np.ones(len(truth)), *errors, ~np.isnan(lower), covered]):
            self.timeline.add(positions, series, sign * values)
        if sign > 0:
            self.latest = JudgedNumbers(*np.hstack([self.latest, answered])[:, -LATEST_KEPT:].copy())
