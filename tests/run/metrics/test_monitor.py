from collections import Counter

import numpy as np
import pytest

from streamens.config.loading import load_config
from streamens.engine import Engine
from streamens.evaluation.prediction import PredictionScores
from streamens.outcome import Status
from streamens.run.metrics import monitor as monitor_module
from streamens.run.metrics.monitor import Monitor
from streamens.run.metrics.observer import Restored, Step
from streamens_connectors.messages import table_from_dicts
from tests.broker.stream import payments
from tests.run.metrics.scraping import Scrape

COLD = Restored(0.0, 0, 0, 0)


class Worker:
    """An engine on partition 0, reported as the daemon would."""

    def __init__(self, engine=None, **settings):
        self.engine = engine or Engine(load_config(None, settings))
        self.monitor, self.outcomes, self.surveys = Monitor(self.engine.config), [], 0
        self.monitor.owned(0, self.status, COLD)

    def status(self) -> Status:
        self.surveys += 1
        return self.engine.status()

    def feed(self, records):
        outcome = self.engine.step(table_from_dicts(records), np.arange(len(records)))
        self.outcomes.append(outcome)
        step = Step([outcome], len(outcome.table), 0, 0, 0, 0, np.full(len(outcome.table), 0.02), {})
        self.monitor.committed({0: step}, 0.01)
        self.monitor.heartbeat()

    def scrape(self):
        return Scrape(self.monitor.collect())

    def column(self, name):
        return [cell for outcome in self.outcomes for cell in outcome.table[name].to_pylist()]


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(monitor_module, "monotonic", lambda: now[0])
    return now


def classifier(**settings):
    return Worker(label="fraud", anomaly={"enabled": False}, **settings)


def test_prediction_counts_agree_with_the_summary():
    worker, records, scores = classifier(labels={"delay": 20}), payments(1500), PredictionScores()
    for start in range(0, 1500, 300):
        worker.feed(records[start : start + 300])
        scores.add(worker.outcomes[-1].judged)

    scrape, figures = worker.scrape(), scores.figures()
    assert scrape.total("judged_total") == scrape.total("records_total", outcome="scored") == 1500
    assert {name: count / 1500 for name, count in scrape.by("predictor", "correct_total").items()} == {
        "model": figures.accuracy,
        "majority": figures.majority_accuracy,
        "no_change": figures.no_change_accuracy,
    }
    for each in figures.classes:
        results = scrape.by("result", "class_results_total", **{"class": each.name})
        hits = results["true_positive"]
        assert hits / (hits + results["false_positive"]) == each.precision
        assert hits / (hits + results["false_negative"]) == each.recall
    assert scrape.by("class", "predictions_total") == Counter(filter(None, worker.column("prediction")))
    delays = scrape.by("le", "label_delay_records_bucket")
    assert (delays["10.0"], delays["30.0"]) == (0, 1480)
    assert scrape.total("anomaly_verdicts_total") is scrape.total("alert_budget_ratio") is None


def test_each_record_has_one_verdict_even_if_a_rule_alerts_during_warm_up():
    worker = Worker(rules={"large": {"when": "x0 > 1.5", "always_alert": True}})
    worker.feed(payments(1000))

    verdicts = Counter(
        "alert" if alert else "warming_up" if score is None else "normal"
        for alert, score in zip(worker.column("alert"), worker.column("anomaly_score"), strict=True)
    )
    scrape = worker.scrape()
    assert any(worker.column("alert")[:100])
    assert scrape.by("verdict", "anomaly_verdicts_total") == verdicts
    assert scrape.by("voter", "voter_weight") == {each.name: each.weight for each in worker.status().voters}
    assert scrape.total("judged_total") is None


def test_counts_that_came_with_a_model_are_not_counted_again():
    first = classifier()
    first.feed(payments(400))
    second = Worker(first.engine)
    assert second.scrape().total("labels_total", outcome="learnt") == 0

    second.feed([record | {"x1": None} for record in payments(100, seed=1)])
    scrape = second.scrape()
    assert scrape.total("labels_total", outcome="learnt") == 100
    assert scrape.total("unusable_cells_total", field="x1", cause="missing") == 100
    assert scrape.total("model_records") == 500


def test_models_are_surveyed_once_a_second_if_they_changed_and_never_by_a_scrape(clock):
    worker = classifier()
    for _ in range(3):
        worker.feed(payments(50))
    assert (worker.scrape().total("model_records"), worker.surveys) == (50, 2)

    for _ in range(3):
        clock[0] += 1
        worker.monitor.heartbeat()
    assert (worker.scrape().total("model_records"), worker.surveys) == (150, 3)


def test_a_costly_survey_is_made_less_often(clock):
    worker = classifier()

    def slow_status():
        clock[0] += 0.1
        return worker.status()

    worker.monitor.owned(0, slow_status, COLD)
    worker.surveys = 0
    for _ in range(15):
        clock[0] += 1
        worker.feed(payments(5))
    assert worker.surveys == 2


def test_a_revoked_partition_leaves_no_series_and_its_models_are_not_read_again(clock):
    worker = classifier()
    worker.feed(payments(100))
    worker.feed(payments(100))
    worker.monitor.lag(0, 5, 0)
    worker.monitor.snapshot(0, 1000, 1e9)
    surveys = worker.surveys

    worker.monitor.revoked(0)
    clock[0] += 5
    worker.monitor.heartbeat()
    scrape = worker.scrape()
    assert not [each for family in scrape.families for each in family.samples if "partition" in each.labels]
    assert (scrape.total("records_total"), worker.surveys) == (200, surveys)


def test_a_restore_is_counted_apart_from_scoring():
    worker = classifier()
    worker.monitor.restoring(0)
    assert worker.scrape().by("partition", "partition_ready") == {"0": 0}

    worker.monitor.owned(0, worker.status, Restored(2.0, replayed=70, missing=3, skipped=9))
    scrape = worker.scrape()
    assert scrape.by("partition", "partition_ready") == {"0": 1}
    assert scrape.by("outcome", "restore_messages_total") == {"replayed": 70, "missing": 3}
    assert scrape.by("outcome", "records_total") == {"scored": 0, "rejected": 0, "tombstone": 0, "lost": 9}


def test_open_incidents_are_counted_and_their_keys_not_shown(clock):
    rule = {"overload": {"when": "load > 100", "always_alert": True}}
    worker = Worker(anomaly={"per": "host"}, incidents={"enabled": True}, rules=rule)
    assert worker.scrape().by("kind", "incidents_opened_total")["absent"] == 0
    hosts = [f"h{number}" for number in range(103)]
    worker.feed([{"host": host, "load": 500} for host in hosts])
    assert worker.scrape().total("open_incidents", partition="0", kind="anomaly", severity="warning") == 103

    clock[0] += 10
    worker.feed([{"host": host, "load": 1} for host in hosts * 60] + [{"host": "new\nhost", "load": 500}])
    assert worker.scrape().total("open_incidents") == 1
    assert worker.scrape().total("open_incidents", key="h0") is None
    assert worker.scrape().total("incidents_opened_total") == 104
    worker.monitor.revoked(0)
    assert worker.scrape().total("open_incidents") is None


def test_there_are_no_incident_metrics_without_incidents():
    worker = Worker(label="fraud")
    worker.feed(payments(300))
    assert not [family.name for family in worker.scrape().families if "incident" in family.name]
