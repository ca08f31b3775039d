"""From what the pipeline reports to metrics: one function for each thing that it does."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamens.evaluation.judgements import judgements, without_repeats
from streamens.features.monitor import SCORES
from streamens.outcome import NO_CLASS, IncidentEvent, Judged, JudgedNumbers, Outcome, Status
from streamens.run.metrics import catalogue
from streamens.run.metrics.store import Labels, Metric, MetricStore

Totals = dict[tuple[Metric, Labels], int]


def record_outcome(store: MetricStore, partition: str, outcome: Outcome) -> None:
    outcome = without_repeats(outcome)
    for stage, seconds in outcome.seconds.items():
        store.observe(catalogue.STAGE, seconds, stage)
    if outcome.judged is not None:
        store.add(catalogue.DRIFTS, len(outcome.drifts), partition)
        store.observe_all(catalogue.LABEL_DELAY, outcome.label_waits)
    if isinstance(outcome.judged, Judged):
        _record_predictions(store, outcome.table)
    for judged, sign in reversed([*judgements(outcome)]):  # what is taken back first, so that none overshoots
        if isinstance(judged, JudgedNumbers):
            _record_errors(store, partition, judged, sign)
        else:
            _record_judged(store, partition, judged, sign)
            _record_reviews(store, judged, sign)
    if "wants_label" in outcome.table.column_names:
        store.add(
            catalogue.LABEL_REQUESTS, sum(chunk.true_count for chunk in outcome.table["wants_label"].chunks)
        )
    if "review" in outcome.table.column_names:
        store.add(catalogue.REVIEWS, sum(chunk.true_count for chunk in outcome.table["review"].chunks))
    if "alert" in outcome.table.column_names:
        _record_verdicts(store, partition, outcome.table)
    for incident in outcome.incidents:
        store.add(catalogue.INCIDENTS_OPENED, incident.event == "opened", incident.kind)
    if "cluster" in outcome.table.column_names:
        for each in pc.value_counts(outcome.table["cluster"]).to_pylist():
            cluster = "warming_up" if each["values"] is None else str(each["values"])
            store.add(catalogue.CLUSTER_RECORDS, each["counts"], partition, cluster)


def _record_predictions(store: MetricStore, results: pa.Table) -> None:
    names, counts = pc.value_counts(results["prediction"]).flatten()
    for name, count in zip(names.to_pylist(), counts.to_pylist(), strict=True):
        if name is not None:
            store.add(catalogue.PREDICTIONS, count, name)


def _record_judged(store: MetricStore, partition: str, judged: Judged, sign: int) -> None:
    truth, predicted = judged.truth, judged.predicted
    store.add(catalogue.JUDGED, sign * len(truth), partition)
    predictions = {"model": predicted, "majority": judged.majority, "no_change": judged.no_change}
    for predictor, prediction in predictions.items():
        store.add(catalogue.CORRECT, sign * int(np.count_nonzero(prediction == truth)), partition, predictor)

    right = predicted == truth
    codes = truth[right], predicted[~right & (predicted != NO_CLASS)], truth[~right]
    by_class = np.array([np.bincount(each, minlength=len(judged.classes)) for each in codes]).T
    for code in np.flatnonzero(by_class.any(axis=1)):
        results = "true_positive", "false_positive", "false_negative"
        for result, count in zip(results, by_class[code].tolist(), strict=True):
            store.add(catalogue.CLASS_RESULTS, sign * count, judged.classes[code], result)


def _record_reviews(store: MetricStore, judged: Judged, sign: int) -> None:
    if (reviewed := judged.reviewed) is not None:
        is_positive = judged.truth == judged.positive
        results = {
            "true_positive": reviewed & is_positive,
            "false_positive": reviewed & ~is_positive,
            "false_negative": ~reviewed & is_positive,
        }
        for result, records in results.items():
            store.add(catalogue.REVIEW_RESULTS, sign * int(np.count_nonzero(records)), result)


def _record_errors(store: MetricStore, partition: str, judged: JudgedNumbers, sign: int) -> None:
    truth, predicted, lower, upper, mean, last_value = judged.answered()
    store.add(catalogue.JUDGED, sign * len(truth), partition)
    for predictor, prediction in {"model": predicted, "mean": mean, "last_value": last_value}.items():
        store.add(
            catalogue.ABSOLUTE_ERROR, sign * float(np.abs(prediction - truth).sum()), partition, predictor
        )
        store.add(
            catalogue.SQUARED_ERROR, sign * float(np.square(prediction - truth).sum()), partition, predictor
        )
    fell = {"below": truth < lower, "inside": (lower <= truth) & (truth <= upper), "above": truth > upper}
    for result, records in fell.items():
        store.add(catalogue.INTERVALS, sign * int(np.count_nonzero(records)), partition, result)


def _record_verdicts(store: MetricStore, partition: str, results: pa.Table) -> None:
    alerts = sum(chunk.true_count for chunk in results["alert"].chunks)
    warming_up = results["anomaly_score"].null_count
    if alerts and warming_up:  # a rule may raise an alert before there is a score
        warming_up -= results["anomaly_score"].filter(results["alert"]).null_count
    verdicts = {"alert": alerts, "warming_up": warming_up, "normal": len(results) - alerts - warming_up}
    for verdict, count in verdicts.items():
        store.add(catalogue.VERDICTS, count, partition, verdict)


def record_condition(store: MetricStore, partition: str, status: Status) -> None:
    store.set(catalogue.MODEL_RECORDS, status.records, partition)
    if status.review_threshold is not None:
        store.set(catalogue.REVIEW_THRESHOLD, status.review_threshold, partition)
    silence = status.silence
    ages = {"learnt": silence.ripe, "judged": silence.mature} if silence else {}
    store.set_all(catalogue.SILENCE_AGE, ages, partition)
    if status.label_outcomes:
        store.set(catalogue.YOUNG_RECORDS, silence.young if silence else 0, partition)
    broken = {SCORES: 0.0} if status.label_outcomes else {}  # so that a sound pipeline has the metric too
    broken |= {each.field: float(each.until is None) for each in status.broken_fields}
    named = {
        catalogue.EXPERT_WEIGHT: status.expert_weights,
        catalogue.MEMBER_WEIGHT: status.member_weights,
        catalogue.BROKEN_FIELD: broken,
        catalogue.VOTER_WEIGHT: {voter.name: voter.weight for voter in status.voters},
        catalogue.VOTER_FIRING: {voter.name: voter.firing_rate for voter in status.voters},
        catalogue.COHESION: {str(each.id): each.cohesion for each in status.clusters if each.cohesion},
    }
    for gauge, values in named.items():
        store.set_all(gauge, values, partition)
    store.replace(catalogue.OPEN_INCIDENTS, _open_incidents(status.incidents), partition)


def _open_incidents(incidents: Sequence[IncidentEvent]) -> Counter[Labels]:
    """Not by key, which may be a person's address."""
    return Counter((each.kind, each.severity) for each in incidents)


def totals(status: Status) -> Totals:
    """The counts that the models keep themselves, and so bring with them from their last worker."""
    named = {
        catalogue.LABELS: status.label_outcomes,
        catalogue.FEEDBACK: status.feedback_outcomes,
        catalogue.OVER_CAP: status.over_cap,
    }
    found: Totals = {(metric, (name,)): each[name] for metric, each in named.items() for name in each}
    found[catalogue.REPEATS, ()] = status.repeats
    for field in status.fields:
        found[catalogue.UNUSABLE_CELLS, (field.name, "missing")] = field.missing
        found[catalogue.UNUSABLE_CELLS, (field.name, "unreadable")] = field.unreadable
    return found
