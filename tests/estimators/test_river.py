"""The estimators, as river's users meet them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from river import checks, datasets, evaluate, metrics, preprocessing
from streamens.estimators.shortcut import FloatsFirstEncoder

from streamens import ChunkEnsembleClassifier, ConfigError, ConsensusDetector, Pipeline
from streamens.config.schema import Config
from streamens.schema.encoder import Encoder


def runs_of_labels(records=1500):
    """Labels come in long runs, and the features say little of them."""
    random = np.random.default_rng(0)
    labels = np.cumsum(random.random(records) < 0.05) % 2
    values = random.normal(0.3 * labels[:, None], size=(records, 3))
    return [
        (dict(zip("abc", row, strict=True)), int(y)) for row, y in zip(values.tolist(), labels, strict=True)
    ]


@pytest.mark.parametrize("kind", [ChunkEnsembleClassifier, ConsensusDetector])
def test_rivers_own_checks(kind, monkeypatch):
    monkeypatch.setattr(datasets, "CreditCard", datasets.Shuttle)
    model = kind()
    for check in checks.yield_checks(model):
        check(model.clone())


@pytest.mark.parametrize("method", ["adaptive", "awe"])
def test_instant_validation_predicts_as_the_pipeline_does(method):
    stream, model = runs_of_labels(700), ChunkEnsembleClassifier(method=method)
    pipeline = Pipeline(label="y", anomaly={"enabled": False}, predict={"method": method})
    expected = pipeline.process([x | {"y": y} for x, y in stream]).table["probability"].to_pylist()
    for (x, y), probability in zip(stream, expected, strict=True):
        model.predict_one(x)
        assert max(model.predict_proba_one(x).values(), default=None) == pytest.approx(probability, abs=1e-6)
        model.learn_one(x, y)


@pytest.mark.parametrize("scaled", [False, True])
def test_the_last_label_is_trusted_only_when_labels_are_prompt(scaled):
    trust = {}
    for delay in (None, 200):
        model = ChunkEnsembleClassifier()
        whole = preprocessing.StandardScaler() | model if scaled else model
        evaluate.progressive_val_score(runs_of_labels(), whole, metrics.Accuracy(), delay=delay)
        trust[delay] = model.expert_weights["last label"]
    assert trust[None] > 0.4 and trust[200] < 0.15


def test_predictions_that_get_no_label_change_nothing():
    asked, left_alone = ChunkEnsembleClassifier(), ChunkEnsembleClassifier()
    for x, y in runs_of_labels(200):
        asked.predict_one({"a": 1e6, "b": "text", "unheard of": 1})
        asked.learn_one(x, y)
        left_alone.learn_one(x, y)
    assert asked.predict_proba_one(x) == left_alone.predict_proba_one(x)


def test_labels_come_back_as_they_were_given():
    labels, model = [1, "1", (2, 3)], ChunkEnsembleClassifier()
    frame = pd.DataFrame({"colour": ["red", "green", "blue"] * 30}, index=range(10, 100))
    assert model.predict_many(frame).tolist() == [None] * 90
    model.learn_many(frame, pd.Series(labels * 30))
    model.learn_one({"colour": "red"}, None)
    model = pickle.loads(pickle.dumps(model))
    assert model.predict_one({"colour": "blue"}) == (2, 3)
    assert model.predict_many(frame).tolist() == labels * 30
    assert list(model.predict_proba_many(frame).columns) == labels


@pytest.mark.parametrize("value", [float("nan"), float("inf"), 1e300, 2, "2.5", None])
def test_the_shortcut_for_floats_encodes_as_the_encoder_does(value):
    quick, plain = FloatsFirstEncoder(Config()), Encoder(Config())
    for record in ({"a": 0.5, "b": 1.5}, {"b": 2.5, "a": 3.5}, {"a": value, "b": 1.5}, {"a": 0.5, "c": 1.5}):
        assert np.array_equal(quick.peek_one(record), plain.peek_one(record), equal_nan=True)
        assert np.array_equal(quick.encode_one(record)[0], plain.encode_one(record)[0], equal_nan=True)


def test_a_wrong_setting_is_refused_at_once():
    with pytest.raises(ConfigError, match="Did you mean 'vote'"):
        ChunkEnsembleClassifier(method="votes")


def test_the_detector_scores_as_the_pipeline_does_and_says_zero_until_ready():
    records, detector = [x for x, _ in runs_of_labels(400)], ConsensusDetector()
    for record, score in zip(
        records, Pipeline().process(records).table["anomaly_score"].to_pylist(), strict=True
    ):
        assert detector.ready == (score is not None)
        assert detector.score_one(record) == pytest.approx(score or 0.0)
        detector.learn_one(record)

    at_once = ConsensusDetector()
    at_once.learn_many(pd.DataFrame(records))
    assert at_once.score_many(pd.DataFrame(records[:20])).tolist() == [
        detector.score_one(x) for x in records[:20]
    ]
