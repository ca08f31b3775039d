"""From the pipeline's outcomes to the summary of a replay."""

from collections.abc import Sequence

import msgspec
import numpy as np

from streamens.config.schema import Config
from streamens.erasure.traces import ERASED
from streamens.evaluation.anomaly import AnomalyScores
from streamens.evaluation.backtest import assumptions, failure
from streamens.evaluation.incidents import IncidentScores
from streamens.evaluation.judgements import judgements, without_repeats
from streamens.evaluation.money import MoneyScores
from streamens.evaluation.positive import prediction_figures
from streamens.evaluation.prediction import PredictionScores
from streamens.evaluation.regression import RegressionScores
from streamens.evaluation.review import ReviewScores
from streamens.evaluation.summary import (
    Cluster,
    DriftEvent,
    Field,
    Rejected,
    SilenceFigures,
    Summary,
    Voter,
    ratio,
)
from streamens.features.monitor import SCORES, warning_of
from streamens.outcome import JudgedNumbers, Outcome, Status
from streamens.state.state import State

# The summary counts them all, and lists this many of the first.
MOST_DRIFTS_LISTED = 1000
MOST_REJECTIONS_LISTED = 20


def _with_unpredicted(state: State) -> State:
    """Early checkpoints did not count unpredicted records by class, so there they cannot be left out."""
    uncounted = np.zeros(len(state["prediction"]["classes"]), np.int64)
    return state | {"prediction": {"unpredicted": uncounted} | state["prediction"]}


class Evaluation:
    """Running figures, in bounded memory and the same however the stream is cut into batches."""

    migrations = (
        lambda state: state | {"incidents": None},
        lambda state: state | {"review": None},
        _with_unpredicted,
        lambda state: state | {"money": None},
    )

    def __init__(self, config: Config) -> None:
        self._config = config
        self.records = 0
        self.rejected = 0
        self._label_requests = 0
        self.prediction = PredictionScores(config.predict.positive)
        self.regression = RegressionScores()
        self.anomaly = AnomalyScores(has_truth=config.anomaly.truth is not None)
        self.incidents = IncidentScores(config)
        self.review = ReviewScores(config)
        self.money = MoneyScores(config)
        self._drifts: list[DriftEvent] = []
        self._rejections: list[Rejected] = []
        self._has_erased = False  # in the latest batch

    def add(self, outcome: Outcome) -> None:
        outcome = without_repeats(outcome)
        table = outcome.table
        self.records += table.num_rows
        self._has_erased = bool(outcome.erasures)
        for judged, sign in judgements(outcome):
            if isinstance(judged, JudgedNumbers):
                self.regression.add(judged, sign)
            else:
                self.prediction.add(judged, sign)
        if self._config.predict.review_rate is not None:
            self.review.add(outcome)
        if self._config.acts:
            self.money.add(outcome)
        if self._config.labels.ask_rate is not None:
            self._label_requests += sum(chunk.true_count for chunk in table["wants_label"].chunks)
        if self._config.anomaly.enabled and table.num_rows:
            alerts = table["alert"].fill_null(False).to_numpy()
            self.anomaly.add(table["anomaly_score"].to_numpy(), alerts, outcome.anomaly_truth)
        if self._config.incidents.enabled:
            self.incidents.add(outcome)
        for erasure in outcome.erasures:
            self.incidents.erase(erasure)
        self._drifts += [
            DriftEvent(int(drift.record), float(drift.error_before), float(drift.error_after), drift.moved)
            for drift in outcome.drifts
        ]
        self._drifts.sort(key=lambda drift: drift.record)
        del self._drifts[MOST_DRIFTS_LISTED:]

    def reject(self, rejections: Sequence[Rejected]) -> None:
        self.rejected += len(rejections)
        self._rejections += rejections[: MOST_REJECTIONS_LISTED - len(self._rejections)]
        if self._has_erased:  # a cause may quote a cell, and whose that was is not known
            self._rejections = [Rejected(each.row, each.place, ERASED) for each in self._rejections]

    def summary(self, status: Status, seconds: float, complete: bool = True) -> Summary:
        config = self._config
        task = None if config.label is None else config.predict.task
        over_cap = status.over_cap | {"truth_keys": self.incidents.paging.over_cap}
        summary = Summary(
            complete=complete,
            records=self.records,
            rejected=self.rejected,
            seconds=seconds,
            records_per_second=ratio(self.records, seconds),
            prediction=prediction_figures(self.prediction) if task == "classification" else None,
            regression=self.regression.figures() if task == "regression" else None,
            anomaly=self.anomaly.figures() if config.anomaly.enabled else None,
            clusters=[Cluster(*each) for each in status.clusters] if config.clusters.count else None,
            drifts=status.drifts,
            drift_events=list(self._drifts),
            expert_weights=status.expert_weights,
            voters=[Voter(*voter) for voter in sorted(status.voters, key=lambda voter: -voter.weight)],
            roles=config.roles,
            fields=[Field(*field) for field in status.fields],
            label_requests=None if config.labels.ask_rate is None else self._label_requests,
            label_outcomes=status.label_outcomes,
            feedback_outcomes=status.feedback_outcomes,
            over_cap={table: count for table, count in over_cap.items() if count},
            warnings=list(status.warnings),
            rejections=list(self._rejections),
            incidents=self.incidents.figures(status) if config.incidents.enabled else None,
            review=self.review.figures(status, self.prediction) if config.predict.review_rate else None,
            money=self.money.figures() if config.acts else None,
        )
        summary.broken_fields = {
            each.field: warning_of(each) for each in status.broken_fields if each.field != SCORES
        }
        summary.repeats, summary.silence = status.repeats, status.silence and SilenceFigures(*status.silence)
        if self.records:
            summary.assumptions = [*assumptions(config, summary, status.silence)]
            summary.failure = failure(config, summary, self.prediction.classes, self.prediction.has_positive)
            summary.warnings += _doubts(summary)
        return summary

    def state(self) -> State:
        return {
            "records": self.records,
            "rejected": self.rejected,
            "label_requests": self._label_requests,
            "prediction": self.prediction.state(),
            "regression": self.regression.state(),
            "anomaly": self.anomaly.state(),
            "incidents": self.incidents.state(),
            "review": self.review.state(),
            "money": self.money.state(),
            "drifts": msgspec.to_builtins(self._drifts),
            "rejections": msgspec.to_builtins(self._rejections),
        }

    def restore(self, state: State) -> None:
        self.records, self.rejected = state["records"], state["rejected"]
        self._label_requests = state["label_requests"]
        self.prediction.restore(state["prediction"])
        self.regression.restore(state["regression"])
        self.anomaly.restore(state["anomaly"])
        if state["incidents"]:
            self.incidents.restore(state["incidents"])
        if state["review"]:
            self.review.restore(state["review"])
        if state["money"]:
            self.money.restore(state["money"])
        self._drifts = msgspec.convert(state["drifts"], list[DriftEvent])
        self._rejections = msgspec.convert(state["rejections"], list[Rejected])


def _doubts(summary: Summary) -> list[str]:
    """Why a figure that the user asked for is missing."""
    prediction, anomaly, doubts = summary.prediction, summary.anomaly, []
    if (figures := prediction or summary.regression) and not (summary.failure or figures.judged):
        cause = "was old enough" if summary.silence else f"had a label in {summary.roles['label']!r}"
        doubts.append(f"No record {cause}, so no prediction was judged.")
    if anomaly and not anomaly.scored:
        doubts.append("No record has an anomaly score: the detectors were still warming up.")
    elif anomaly and anomaly.anomalies == 0:
        doubts.append(f"No scored record has a 1 in {summary.roles['anomaly.truth']!r}, the anomaly truth.")
    if summary.clusters is not None and not any(each.records for each in summary.clusters):
        doubts.append("No record has a cluster: the stream ended during the warm-up.")
    return doubts
