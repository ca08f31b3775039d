"""What the default classifier promises, on generated streams."""

import numpy as np
import pyarrow as pa
import pytest

from streamens import Pipeline
from streamens.config.loading import load_config
from streamens.engine import Engine


def replay(values, labels, delay=0, fraction=1.0, **predict):
    settings = {
        "labels": {"delay": delay, "fraction": fraction},
        "predict": predict,
        "anomaly": {"enabled": False},
    }
    engine = Engine(load_config(None, {"label": "y", **settings}))
    table = pa.table({f"x{n}": column for n, column in enumerate(values.T)} | {"y": labels})
    return engine.step(table, np.arange(len(labels))), engine


def right(outcome):
    return outcome.judged.predicted == outcome.judged.truth


def gaussian(count, features=4, seed=0):
    return np.random.default_rng(seed).normal(size=(count, features))


def runs_of_labels(count, length=20):
    return np.repeat(np.random.default_rng(1).integers(2, size=count // length), length)


@pytest.mark.parametrize("rows", [0, 1, 2, 499, 500, 501])
@pytest.mark.parametrize("classes", [1, 2])
def test_streams_around_the_chunk_size(rows, classes):
    values = gaussian(rows)
    outcome, _ = replay(values, (values[:, 0] > 0) % classes)
    assert outcome.table["prediction"].is_valid().to_pylist() == [row > 0 for row in range(rows)]
    assert rows < 100 or right(outcome)[100:].mean() > 0.95


def test_it_recovers_from_abrupt_drift_within_a_chunk_and_says_so_once():
    values = gaussian(8000)
    labels = values[:, 0] * values[:, 1] > 0
    labels[4100:] ^= True
    outcome, engine = replay(values, labels)
    assert right(outcome)[3000:4100].mean() > 0.95
    assert right(outcome)[4400:4500].mean() > 0.85
    [drift] = outcome.drifts
    assert 4100 < drift.record < 4130
    assert drift.error_before < 0.1 < drift.error_after
    assert drift.moved == []
    assert engine.status().drifts == 1


def test_a_drift_names_the_feature_that_moved():
    values = gaussian(5000)
    values[3000:, 2] += 10
    labels = values[:, 0] > 0
    labels[3080:] ^= True
    assert replay(values, labels)[0].drifts[0].moved == ["x2"]


def test_probabilities_are_calibrated_and_a_steady_stream_has_no_drift():
    values = gaussian(30_000)
    labels = np.random.default_rng(2).random(len(values)) < 1 / (1 + np.exp(-2 * values[:, 0] * values[:, 1]))
    outcome, _ = replay(values, labels)
    claimed = outcome.table["probability"].to_numpy()[2000:]
    excess_by_band = np.bincount((claimed * 10).astype(int), claimed - right(outcome)[2000:])
    assert np.abs(excess_by_band).sum() / len(claimed) < 0.02  # the expected calibration error
    assert outcome.drifts == []


def test_the_last_label_is_trusted_only_while_labels_are_prompt():
    values, labels = gaussian(10_000), runs_of_labels(10_000)
    prompt, engine = replay(values, labels)
    assert right(prompt).mean() > 0.96
    assert engine.status().expert_weights["last label"] > 0.5
    late, engine = replay(values, labels, delay=200)
    assert engine.status().expert_weights["last label"] < 0.1
    assert late.table["probability"].to_numpy()[5000:].mean() < 0.6


def test_the_last_label_can_be_turned_off():
    _, engine = replay(gaussian(4000), runs_of_labels(4000), last_label=False)
    assert engine.status().expert_weights["last label"] == 0


def test_a_long_burst_of_one_class_does_not_erase_the_others():
    labels = np.r_[np.arange(2000) % 3, np.zeros(12_000, dtype=int), np.arange(900) % 3]
    outcome, _ = replay(gaussian(len(labels)) + 4 * np.eye(4)[labels], labels, delay=1000)
    assert right(outcome)[-900:].mean() > 0.9


def test_balanced_weights_trade_accuracy_for_recall_of_the_rare_class():
    labels = np.random.default_rng(3).random(20_000) < 0.01
    values = gaussian(len(labels)) + labels[:, None]
    plain, balanced = (
        right(replay(values, labels, class_weight=weight)[0]) for weight in ("none", "balanced")
    )
    assert balanced[labels].mean() > 0.65 > 0.3 > plain[labels].mean()
    assert plain.mean() > balanced.mean() > 0.75


def test_the_threshold_sets_the_decision():
    values = gaussian(3000)
    labels = np.where(values[:, 0] + gaussian(3000, 1, seed=4)[:, 0] > 1, "fraud", "fine")
    table = replay(values, labels, positive="fraud", threshold=0.2)[0].table[100:]
    np.testing.assert_array_equal(table["prediction"].to_numpy() == "fraud", table["score"].to_numpy() >= 0.2)


def test_a_positive_class_that_never_comes_is_warned_of():
    _, engine = replay(gaussian(50), ["fraud", "fine"] * 25, positive="Fraud")
    assert "Did you mean 'fraud'?" in engine.status().warnings[-1]


def test_scarce_labels_refresh_the_trees_long_before_a_chunk_is_full():
    values = gaussian(20_000, features=2)
    labels = values[:, 0] * values[:, 1] > 0
    outcome, engine = replay(values, labels, fraction=0.02)
    assert engine.status().label_outcomes["learnt"] < 500
    assert right(outcome)[-5000:].mean() > 0.9


def test_the_baselines_wait_for_labels_too():
    judged = replay(gaussian(6), list("abbcca"), delay=1)[0].judged
    assert judged.no_change.tolist() == [-1, -1, 0, 1, 1, 2]
    assert judged.majority.tolist() == [-1, -1, 0, 0, 1, 1]


def test_insight_finds_the_feature_that_matters():
    values = gaussian(3000)
    insight = replay(values, values[:, 2] > 0)[1].insight()
    assert insight.importance["x2"] > 0.8
    assert insight.guesses.shape == (len(insight.truth), len(insight.members))
    assert (insight.guesses == insight.truth[:, None]).mean() > 0.9


def test_the_first_scores_for_a_rare_class_are_low_while_most_labels_are_still_to_come():
    random = np.random.default_rng(0)
    table = pa.table({f"x{at}": random.normal(size=12_000) for at in range(4)})
    table = table.append_column("label", pa.array(random.random(12_000) < 0.005))
    settings = {"labels": {"delay": 6000}, "predict": {"positive": "true"}, "anomaly": {"enabled": False}}
    scores = Pipeline(label="label", **settings).process(table).table["score"].to_numpy()
    assert scores[7000:].mean() < 0.012
