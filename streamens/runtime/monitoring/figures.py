"""From what the pipeline reports to metrics: one function for each thing that it does."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamens.outcome import NO_CLASS, Judged, JudgedNumbers, Outcome, Status
from streamens.runtime.monitoring import catalogue
from streamens.runtime.monitoring.ledger import Labels, Ledger, Metric

Totals = dict[tuple[Metric, Labels], int]


def record_outcome(ledger: Ledger, partition: str, outcome: Outcome) -> None:
    for stage, seconds in outcome.seconds.items():
        ledger.observe(catalogue.STAGE, seconds, stage)
    if outcome.judged is not None:
        ledger.add(catalogue.DRIFTS, len(outcome.drifts), partition)
        ledger.observe_all(catalogue.LABEL_DELAY, outcome.label_waits)
    if isinstance(outcome.judged, JudgedNumbers):
        _record_errors(ledger, partition, outcome.judged)
    elif outcome.judged is not None:
        _record_predictions(ledger, outcome.table)
        _record_judged(ledger, partition, outcome.judged)
    if "wants_label" in outcome.table.column_names:
        ledger.add(
            catalogue.LABEL_REQUESTS, sum(chunk.true_count for chunk in outcome.table["wants_label"].chunks)
        )
    if "alert" in outcome.table.column_names:
        _record_verdicts(ledger, partition, outcome.table)
    if "cluster" in outcome.table.column_names:
        for each in pc.value_counts(outcome.table["cluster"]).to_pylist():
            cluster = "warming_up" if each["values"] is None else str(each["values"])
            ledger.add(catalogue.CLUSTER_RECORDS, each["counts"], partition, cluster)


def _record_predictions(ledger: Ledger, results: pa.Table) -> None:
    names, counts = pc.value_counts(results["prediction"]).flatten()
    for name, count in zip(names.to_pylist(), counts.to_pylist(), strict=True):
        if name is not None:
            ledger.add(catalogue.PREDICTIONS, count, name)


def _record_judged(ledger: Ledger, partition: str, judged: Judged) -> None:
    truth, predicted = judged.truth, judged.predicted
    ledger.add(catalogue.JUDGED, len(truth), partition)
    guesses = {"model": predicted, "majority": judged.majority, "no_change": judged.no_change}
    for predictor, guess in guesses.items():
        ledger.add(catalogue.CORRECT, int(np.count_nonzero(guess == truth)), partition, predictor)

    right = predicted == truth
    codes = truth[right], predicted[~right & (predicted != NO_CLASS)], truth[~right]
    by_class = np.array([np.bincount(each, minlength=len(judged.classes)) for each in codes]).T
    for code in np.flatnonzero(by_class.any(axis=1)):
        results = "true_positive", "false_positive", "false_negative"
        for result, count in zip(results, by_class[code].tolist(), strict=True):
            ledger.add(catalogue.CLASS_RESULTS, count, judged.classes[code], result)


def _record_errors(ledger: Ledger, partition: str, judged: JudgedNumbers) -> None:
    truth, predicted, lower, upper, mean, last_value = judged.answered()
    ledger.add(catalogue.JUDGED, len(truth), partition)
    for predictor, guess in {"model": predicted, "mean": mean, "last_value": last_value}.items():
        ledger.add(catalogue.ABSOLUTE_ERROR, float(np.abs(guess - truth).sum()), partition, predictor)
        ledger.add(catalogue.SQUARED_ERROR, float(np.square(guess - truth).sum()), partition, predictor)
    fell = {"below": truth < lower, "inside": (lower <= truth) & (truth <= upper), "above": truth > upper}
    for result, records in fell.items():
        ledger.add(catalogue.INTERVALS, int(np.count_nonzero(records)), partition, result)


def _record_verdicts(ledger: Ledger, partition: str, results: pa.Table) -> None:
    alerts = sum(chunk.true_count for chunk in results["alert"].chunks)
    warming_up = results["anomaly_score"].null_count
    if alerts and warming_up:  # a rule may raise an alert before there is a score
        warming_up -= results["anomaly_score"].filter(results["alert"]).null_count
    verdicts = {"alert": alerts, "warming_up": warming_up, "normal": len(results) - alerts - warming_up}
    for verdict, count in verdicts.items():
        ledger.add(catalogue.VERDICTS, count, partition, verdict)


def record_condition(ledger: Ledger, partition: str, status: Status) -> None:
    ledger.set(catalogue.MODEL_RECORDS, status.records, partition)
    named = {
        catalogue.EXPERT_WEIGHT: status.expert_weights,
        catalogue.MEMBER_WEIGHT: status.member_weights,
        catalogue.VOTER_WEIGHT: {voter.name: voter.weight for voter in status.voters},
        catalogue.VOTER_FIRING: {voter.name: voter.firing_rate for voter in status.voters},
        catalogue.COHESION: {str(each.id): each.cohesion for each in status.clusters if each.cohesion},
    }
    for gauge, values in named.items():
        ledger.set_all(gauge, values, partition)


def totals(status: Status) -> Totals:
    """The counts that the models keep themselves, and so bring with them from their last worker."""
    named = {
        catalogue.LABELS: status.label_outcomes,
        catalogue.FEEDBACK: status.feedback_outcomes,
        catalogue.OVER_CAP: status.over_cap,
    }
    found: Totals = {(metric, (name,)): each[name] for metric, each in named.items() for name in each}
    for field in status.fields:
        found[catalogue.UNUSABLE_CELLS, (field.name, "missing")] = field.missing
        found[catalogue.UNUSABLE_CELLS, (field.name, "unreadable")] = field.unreadable
    return found
