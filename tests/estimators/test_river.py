"""The estimators, as river's users meet them."""

import copy
import doctest
import pickle
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from river import checks, datasets, evaluate, metrics, preprocessing

from streamens import (
    ChunkEnsembleClassifier,
    ChunkEnsembleRegressor,
    ConfigError,
    ConsensusDetector,
    InputError,
    Pipeline,
)
from streamens.estimators import learner
from tests.contract.streams import awkward_records, with_numbers

# A frame from dicts, a series from a list, and the types that results must have.
LIBRARIES = {
    "pandas": (pd.DataFrame, pd.Series, pd.DataFrame, pd.Series),
    "polars": (pl.from_dicts, pl.Series, pl.DataFrame, pl.Series),
    "arrow": (pa.Table.from_pylist, pa.array, pa.Table, pa.ChunkedArray),
    "arrow batch": (
        pa.RecordBatch.from_pylist,
        lambda cells: pa.chunked_array([cells]),
        pa.Table,
        pa.ChunkedArray,
    ),
}
every_library = pytest.mark.parametrize("library", LIBRARIES)


def runs_of_labels(records=1500):
    """Labels come in long runs, and the features say little of them."""
    random = np.random.default_rng(0)
    labels = np.cumsum(random.random(records) < 0.05) % 2
    values = random.normal(0.3 * labels[:, None], size=(records, 3))
    return [
        (dict(zip("abc", row, strict=True)), int(y)) for row, y in zip(values.tolist(), labels, strict=True)
    ]


def mixed(records):
    """Numbers, gaps, categories that come late, and some missing labels."""
    return [
        ({name: each[name] for name in ("x", "y", "colour", "flag")}, each.get("label")) for each in records
    ]


def as_list(series):
    return series.to_pylist() if isinstance(series, pa.ChunkedArray) else series.to_list()


@pytest.mark.parametrize("kind", [ChunkEnsembleClassifier, ChunkEnsembleRegressor, ConsensusDetector])
def test_the_docstring_examples_run(kind):
    failed, attempted = doctest.testmod(sys.modules[kind.__module__])
    assert attempted and not failed


@pytest.mark.parametrize("kind", [ChunkEnsembleClassifier, ChunkEnsembleRegressor, ConsensusDetector])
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


def test_a_scaler_in_front_costs_nothing_when_labels_are_late():
    plain, scaled = (
        evaluate.progressive_val_score(runs_of_labels(), each, metrics.Accuracy(), delay=5).get()
        for each in (ChunkEnsembleClassifier(), preprocessing.StandardScaler() | ChunkEnsembleClassifier())
    )
    assert scaled > plain - 0.02 > 0.7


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
def test_an_odd_value_or_order_of_fields_is_read_as_the_pipeline_reads_it(value):
    stream = runs_of_labels(60)
    odd = [{"c": 2.5, "b": 0.5, "a": 3.5}, {"a": value, "b": 1.5, "c": 0.0}, {"a": 0.5, "c": 1.5}]
    stream[30:33] = [(x, 1) for x in odd]
    model, pipeline = ChunkEnsembleClassifier(), Pipeline(label="y", anomaly={"enabled": False})
    expected = pipeline.process([x | {"y": y} for x, y in stream]).table["probability"].to_pylist()
    for (x, y), probability in zip(stream, expected, strict=True):
        assert max(model.predict_proba_one(x).values(), default=None) == pytest.approx(probability, abs=1e-6)
        model.learn_one(x, y)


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


def test_labels_that_were_already_on_their_way_do_not_pass_for_prompt_ones():
    stream, model = runs_of_labels(), ChunkEnsembleClassifier()
    for (x, _), earlier in zip(stream[100:], stream, strict=False):
        model.predict_one(x)
        model.learn_one(*earlier)
    assert model.expert_weights["last label"] < 0.15


def test_behind_a_scaler_labels_are_prompt_again_once_they_have_caught_up():
    stream, model = runs_of_labels(), ChunkEnsembleClassifier()
    whole = preprocessing.StandardScaler() | model
    for part in stream[:5], stream[5:20]:
        for x, _ in part:
            whole.predict_one(x)
        for x, y in part:
            whole.learn_one(x, y)
    evaluate.progressive_val_score(stream[20:], whole, metrics.Accuracy())
    assert model.expert_weights["last label"] > 0.4


def test_a_label_is_learnt_though_its_prediction_is_too_old_to_join(monkeypatch):
    monkeypatch.setattr(learner, "MOST_WAITING", 10)
    stream, asked, left_alone = runs_of_labels(200), ChunkEnsembleClassifier(), ChunkEnsembleClassifier()
    for (x, _), earlier in zip(stream[20:], stream, strict=False):
        asked.predict_many(pd.DataFrame([x, {"a": 1e6}]))
        asked.learn_one(*earlier)
        left_alone.learn_one(*earlier)
    assert asked.predict_proba_one(x) == left_alone.predict_proba_one(x)


@pytest.mark.parametrize("method", ["adaptive", "average"])
def test_the_regressor_predicts_as_the_pipeline_does_and_says_zero_until_it_can(method):
    stream = [(x, x["a"] + 3 * y) for x, y in runs_of_labels(600)]
    model, predict = ChunkEnsembleRegressor(method=method), {"task": "regression", "method": method}
    pipeline = Pipeline(label="y", anomaly={"enabled": False}, predict=predict)
    expected = pipeline.process([x | {"y": y} for x, y in stream]).table["prediction"].to_pylist()
    assert expected[0] is None
    for (x, y), prediction in zip(stream, expected, strict=True):
        assert model.predict_one(x) == (prediction or 0.0)
        model.learn_one(x, y)


def test_the_regressor_skips_a_missing_label_and_refuses_a_word():
    model = ChunkEnsembleRegressor()
    for label in None, float("nan"), 4, None:
        model.learn_one({"a": 1}, label)
    with pytest.raises(InputError, match="must be a number or None, not 'many'"):
        model.learn_one({"a": 1}, "many")
    assert model.predict_one({"a": 1}) == 4


@pytest.mark.parametrize("method", ["adaptive", "average"])
@pytest.mark.parametrize("kind", [ChunkEnsembleClassifier, ChunkEnsembleRegressor])
def test_a_copy_goes_on_as_the_original_does_with_labels_still_to_come(kind, method):
    stream, original = runs_of_labels(400), kind(method=method, chunk_size=100)

    def play(model, rows):
        for row in rows:
            yield getattr(model, "predict_proba_one", model.predict_one)(stream[row][0])
            model.learn_one(*stream[row - 10])

    list(play(original, range(10, 150)))
    copies = pickle.loads(pickle.dumps(original)), copy.deepcopy(original)
    expected = list(play(original, range(150, 400)))
    assert [list(play(each, range(150, 400))) for each in copies] == [expected] * 2


@every_library
def test_the_classifier_takes_and_gives_frames(library):
    frame_of, series_of, frame_type, series_type = LIBRARIES[library]
    records, labels = map(list, zip(*mixed(awkward_records(500)), strict=True))
    frame, at_once, singly = frame_of(records), ChunkEnsembleClassifier(), ChunkEnsembleClassifier()
    assert as_list(at_once.clone().predict_many(frame)) == [None] * 500
    at_once.learn_many(frame, series_of(labels))
    for record, label in zip(records, labels, strict=True):
        singly.learn_one(record, label)
    predicted, shares = at_once.predict_many(frame), at_once.predict_proba_many(frame)
    assert isinstance(predicted, series_type) and isinstance(shares, frame_type)
    assert as_list(predicted) == [*map(singly.predict_one, records)]
    for label in "up", "down", "sideways":
        assert as_list(shares[label]) == pytest.approx([singly.predict_proba_one(x)[label] for x in records])
    assert len(at_once.predict_many(frame[:0])) == len(at_once.predict_proba_many(frame[:0])) == 0
    with pytest.raises(InputError, match="500 records but 3 labels"):
        at_once.learn_many(frame, series_of(labels[:3]))


@every_library
def test_the_regressor_takes_and_gives_frames(library):
    frame_of, series_of, _, series_type = LIBRARIES[library]
    records, labels = map(list, zip(*mixed(with_numbers(awkward_records(320))), strict=True))
    frame, at_once, singly = frame_of(records), ChunkEnsembleRegressor(), ChunkEnsembleRegressor()
    assert as_list(at_once.clone().predict_many(frame)) == [0.0] * 320
    at_once.learn_many(frame, series_of(labels))
    for record, label in zip(records, labels, strict=True):
        singly.learn_one(record, label)
    predicted = at_once.predict_many(frame)
    assert isinstance(predicted, series_type)
    assert as_list(predicted) == [*map(singly.predict_one, records)]


@every_library
def test_the_detector_takes_and_gives_frames(library):
    frame_of, _, _, series_type = LIBRARIES[library]
    records = [x for x, _ in mixed(awkward_records(400))]
    at_once, singly = ConsensusDetector(), ConsensusDetector()
    at_once.learn_many(frame_of(records))
    for record in records:
        singly.learn_one(record)
    scores = at_once.score_many(frame_of(records[:30]))
    assert isinstance(scores, series_type) and max(as_list(scores)) > 0
    assert as_list(scores) == [*map(singly.score_one, records[:30])]


def test_a_pandas_result_keeps_the_index_and_columns_need_not_be_named_by_text():
    frame = pd.DataFrame([[n % 2, 0.5] for n in range(40)], index=range(100, 60, -1))
    classifier, regressor = ChunkEnsembleClassifier(), ChunkEnsembleRegressor()
    for model in classifier, regressor:
        model.learn_many(frame, frame[0])
    calls = classifier.predict_many, classifier.predict_proba_many, regressor.predict_many
    for call in *calls, ConsensusDetector().score_many:
        assert call(frame).index.equals(frame.index)
    assert [classifier.predict_one({0: n, 1: 0.5}) for n in (0, 1)] == [0, 1]


def test_labels_that_are_alike_as_text_cannot_name_the_columns_of_polars():
    model = ChunkEnsembleClassifier()
    for label in 1, "1":
        model.learn_one({"a": 1}, label)
    with pytest.raises(InputError, match="do not all differ as text"):
        model.predict_proba_many(pl.DataFrame({"a": [1]}))
