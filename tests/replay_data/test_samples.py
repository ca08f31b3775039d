import pytest

from replay_data.generate import streams
from tests.cli.running import SAMPLES, summary_of


def replayed(name):
    summary = summary_of(SAMPLES / name, "--config", (SAMPLES / name).with_suffix(".toml"))
    assert (summary["rejected"], summary["warnings"]) == (0, [])
    return summary


def test_the_files_are_what_the_generator_makes():
    stale = [name for name, text in streams().items() if (SAMPLES / name).read_text() != text]
    assert not stale


@pytest.mark.parametrize("name", ["payments.csv", "deliveries.jsonl"])
def test_the_classifier_beats_both_baselines(name):
    figures = replayed(name)["prediction"]
    assert figures["accuracy"] > max(figures["majority_accuracy"], figures["no_change_accuracy"])
    assert figures["positive"]["average_precision"] > 0.5


def test_the_orders_fraud_is_found_with_no_features_made_by_hand():
    figures = replayed("orders.csv")["prediction"]["positive"]
    assert figures["records"] < 300 and figures["average_precision"] > 0.4


def test_each_hosts_incident_pages_at_once():
    figures = replayed("host_metrics.csv")["incidents"]
    assert (figures["true_incidents"], figures["found"], figures["median_seconds_to_detect"]) == (5, 5, 0)
    assert (figures["opened"], figures["false_pages"]) == (3, 0)  # the database's fault is one page


@pytest.mark.parametrize("name", ["host_metrics.csv", "logins.csv"])
def test_the_incidents_are_found(name):
    figures = replayed(name)["anomaly"]
    assert figures["recall"] > 0.6 and figures["precision"] > 0.5 and figures["average_precision"] > 0.7
