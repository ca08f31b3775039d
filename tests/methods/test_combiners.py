"""What makes each combiner that combiner, and how the window turns over."""

import numpy as np
import pytest

from streamens import ChunkEnsembleClassifier, Pipeline
from streamens.config.predict import PredictSettings
from streamens.methods.choice import make_model
from streamens.methods.combiners.registry import COMBINERS
from streamens.methods.members.kind import Kind, normalised
from streamens.methods.window.window import Window
from streamens.models.history import Chunk
from streamens.models.stepwise import Steps
from streamens.stream.pending import Pending
from tests.models.operations import history_of, operations_of

PREDICTED = np.array([[0.5, 0.3, 0.2], [0.4, 0.35, 0.25], [0.05, 0.15, 0.8]])
LABELS = np.arange(100) % 2


class Column(Kind, frozen=True):
    """Reads its probability of class 1 from a column."""

    column: int

    def fit(self, chunk, random):
        return {}

    def load(self, fitted, features, outputs):
        return self

    def predict(self, values, serials):
        return np.c_[1 - values[:, self.column], values[:, self.column]]


def wrong_on(first, last):
    return np.where((first <= np.arange(100)) & (np.arange(100) < last), 1 - LABELS, LABELS)


def reviewed(name, *columns):
    """A combiner and its window, after one chunk on which the members predicted `columns`."""
    window = Window({str(at): Column(at) for at in range(len(columns))}, size=5, seed=0)
    chunk = Chunk(np.array(columns, dtype=float).T.copy(), LABELS, np.zeros(len(columns), bool), 2)
    history, combiner = history_of([chunk], 100), COMBINERS[name]()
    combiner.review(window, window.add(history))
    return combiner, window


def weights(name, *columns):
    combiner, window = reviewed(name, *columns)
    return combiner.weights(window)


def shares(numbers):
    return np.array(numbers) / np.sum(numbers)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("vote", [2, 0, 1]),
        ("average", PREDICTED.mean(axis=0)),
        ("sum", PREDICTED.sum(axis=0)),
        ("product", PREDICTED.prod(axis=0)),
        ("maximum", [0.5, 0.35, 0.8]),
        ("minimum", [0.05, 0.15, 0.2]),
        ("median", [0.4, 0.3, 0.25]),
        ("borda", [4, 3, 2]),
    ],
)
def test_the_fixed_rules(name, expected):
    support = COMBINERS[name]().combine(PREDICTED[:, None], np.full(3, 1 / 3))
    assert np.allclose(normalised(support), shares(expected), atol=2e-3)


@pytest.mark.parametrize("name", ["product", "minimum"])
def test_members_that_veto_every_class_still_leave_the_majority_ahead(name):
    assert COMBINERS[name]().combine(np.eye(2)[[1, 1, 0]][:, None], np.full(3, 1 / 3)).argmax() == 1


@pytest.mark.parametrize(("members", "accuracy"), [(5, 0.837), (101, 1.0)])
def test_independent_voters_beat_each_one_of_them(members, accuracy):
    right = np.random.default_rng(0).random((members, 20_000)) < 0.7
    support = COMBINERS["vote"]().combine(np.eye(2)[right.astype(int)], np.full(members, 1 / members))
    assert support.argmax(axis=1).mean() == pytest.approx(accuracy, abs=0.008 if members == 5 else 0.001)


def test_weighted_is_inverse_to_the_training_error_and_guards_zero():
    assert np.allclose(weights("weighted", wrong_on(0, 10), wrong_on(0, 20), LABELS), shares([10, 5, 200]))


@pytest.mark.parametrize(
    ("name", "expected"), [("weighted-sum", [0.6, 0.4]), ("weighted-vote", [2 / 3, 1 / 3])]
)
def test_weights_by_log_odds_leave_out_what_is_worse_than_chance(name, expected):
    combiner, window = reviewed(name, wrong_on(0, 10), wrong_on(0, 25), wrong_on(0, 70))
    assert np.allclose(combiner.weights(window), shares([np.log(9), np.log(3), 0]))
    predicted = np.array([[[0.8, 0.2]], [[0.2, 0.8]], [[0.0, 1.0]]])
    assert np.allclose(combiner.combine(predicted, combiner.weights(window)), expected)


def test_awe_weighs_by_squared_error_below_chance():
    assert np.allclose(
        weights("awe", wrong_on(0, 5), wrong_on(0, 15), wrong_on(0, 40)), shares([0.2, 0.1, 0])
    )


def test_stacking_does_not_count_a_copy_twice():
    first, second, copy = weights("stacking", wrong_on(0, 20), wrong_on(50, 70), wrong_on(50, 70))
    assert second == pytest.approx(copy, abs=0.01) and first == pytest.approx(second + copy, abs=0.03)


def test_bayesian_weights_are_the_decayed_likelihoods():
    combiner, window = reviewed("bayesian", LABELS, LABELS)
    values = np.array([[0.9, 0.4], [0.3, 0.6], [1.0, 0.0]])
    steps = Steps(operations_of(np.arange(3), [1, 0, np.nan]), values)
    posterior = shares(np.array([0.91, 0.41]) ** 0.95 * [0.71, 0.41])
    assert np.allclose(normalised(combiner.run(window, steps, 2)[1]), posterior[::-1])


def trained(name, signs, window):
    """The method after one chunk for each sign. A chunk's class is whether `sign * x` is positive."""
    settings = PredictSettings(method=name, members=("decision-tree",), chunk_size=50, window=window)
    method, chunks = make_model(settings, 0, Pending(0)), []
    for seed, sign in enumerate(signs):
        values = np.random.default_rng(seed).normal(size=(50, 1))
        labels = (sign * values[:, 0] > 0).astype(np.int64)
        for part in (slice(0, 20), slice(20, 50)):
            chunks.append(Chunk(values[part], labels[part], np.zeros(1, bool), 2))
            method.train(history_of(chunks, 50))
    return method


@pytest.mark.parametrize(
    ("name", "births"), [("average", [100, 150, 200]), ("awe", [50, 150, 200]), ("single", [200])]
)
def test_provisional_members_are_replaced_and_the_oldest_or_the_worst_leaves(name, births):
    members = trained(name, [1, -1, 1, 1], window=3).state()["window"]["members"]
    assert [member["born"] for member in members] == births


def test_awe_cross_validates_the_new_member():
    random = np.random.default_rng(0)
    method = make_model(PredictSettings(method="awe"), 0, Pending(0))
    chunk = Chunk(random.normal(size=(500, 3)), random.integers(2, size=500), np.zeros(3, bool), 2)
    method.train(history_of([chunk], 500))
    assert method.state()["window"]["members"][0]["merit"] < 0


def test_class_counts_predict_until_there_is_a_member():
    pipeline = Pipeline(label="y", anomaly={"enabled": False}, predict={"method": "vote"})
    table = pipeline.process([{"x": 1.5, "y": label} for label in "abbba"]).table
    assert table["prediction"].to_pylist() == [None, "a", "a", "b", "b"]
    assert table["probability"].to_pylist()[1:] == pytest.approx([1, 1 / 2, 2 / 3, 3 / 4])


def test_adaptive_comes_to_trust_a_member_that_suits_the_stream():
    model = ChunkEnsembleClassifier(members=["naive-bayes"], window=2)
    random = np.random.default_rng(0)
    for label in random.integers(2, size=1200).tolist():
        record = dict(zip("abcdefghijkl", random.normal(0, 1 + 0.6 * label, 12).tolist(), strict=True))
        model.predict_one(record)
        model.learn_one(record, label)
    assert max(model.expert_weights, key=model.expert_weights.get) == "naive-bayes"
