"""The default regressor, on streams whose noise is known."""

import numpy as np
import pyarrow as pa
import pytest

from streamens.features.matrix import Feature, Schema
from streamens.models.regressor import additive, blend, forest
from streamens.models.trees.forest import find_leaves
from streamens.models.trees.growing import TrainingSet
from tests.models.operations import score_then_learn
from tests.models.regression.streams import NOISE_MAE, friedman, mae, regress, walk, with_labels


@pytest.mark.parametrize("delay", [0, 500])
def test_it_comes_near_the_noise_and_again_after_a_drift(delay):
    assert mae(friedman(5000), delay=delay) < 1.5 * NOISE_MAE
    assert mae(friedman(8000, swap_at=3000), delay=delay) < 1.6 * NOISE_MAE


def test_it_learns_the_change_from_the_last_label_unless_told_not_to():
    assert mae(walk(3000)) < 1.15 * NOISE_MAE
    assert mae(walk(3000), last_label=False) > 2 * NOISE_MAE


@pytest.mark.parametrize(("factor", "offset"), [(1e-12, 0), (-1e30, 0), (1, 1e9)])
def test_the_unit_of_the_label_does_not_matter(factor, offset):
    table = friedman(2500)
    moved = with_labels(table, table["y"].to_numpy() * factor + offset)
    assert mae(moved) / abs(factor) == pytest.approx(mae(table), rel=0.05)


def test_one_absurd_label_is_soon_forgotten():
    table = friedman(2500)
    labels = table["y"].to_numpy().copy()
    labels[1990] = 1e15
    assert mae(with_labels(table, labels), last=500) < 1.15 * mae(table, last=500)


def test_a_true_jump_is_followed_within_thirty_labels():
    table = friedman(1600)
    labels = table["y"].to_numpy() + 1e4 * (np.arange(1600) >= 1500)
    assert mae(with_labels(table, labels), last=70) < 100


@pytest.mark.parametrize("method", ["adaptive", "weighted", "ncl"])
def test_a_constant_label_is_predicted_exactly(method):
    predicted, lower, upper = regress(with_labels(friedman(1100), np.full(1100, -2.5)), method=method)
    np.testing.assert_allclose([predicted[50:], lower[50:], upper[50:]], -2.5, rtol=1e-15)


def test_a_stream_with_no_features_is_still_predicted():
    assert mae(pa.table({"y": np.arange(700.0)}), last=100) < 0.5


def test_the_curves_are_a_diagonal_kalman_filter():
    random, codes = np.random.default_rng(0), np.arange(40) % 3
    targets = codes + random.normal(size=40)
    curves = additive.Additive()
    curves.grow(Schema.of_number((Feature("code", []),)))
    predicted = curves.run(codes[:, None].astype(np.float32), np.arange(40), targets)
    weights, variances = np.zeros(4), np.full(4, additive.FIRST_VARIANCE)
    drift = np.array([additive.BIAS_DRIFT[0], *[additive.DRIFT[0]] * 3])
    for step, inputs in enumerate(np.c_[np.ones(40), np.eye(3)[codes]]):
        assert predicted[additive.SLOW, step] == pytest.approx(weights @ inputs)
        gain = variances * inputs / (1 + variances @ inputs)
        weights += gain * (targets[step] - weights @ inputs)
        variances = variances * (1 - gain) + drift * inputs


def test_a_label_moves_slow_leaves_by_their_size_and_joint_leaves_by_the_forests_error():
    random = np.random.default_rng(0)
    values, targets = random.random((200, 2)), random.normal(size=200)
    trees = forest.LiveForest(window=1)
    trees.train(TrainingSet.of(values, targets, np.zeros(2, bool)), targets, 100, random)
    state, one = trees.state(), np.zeros(1, np.int64)
    reached = np.arange(2), find_leaves(forest.Forest(**state["forest"]), values, one)[0]
    (slow, joint), sizes = state["live"]["means"][reached].T, state["live"]["sizes"][reached]

    before, after = trees.run(values, one, np.zeros(2, np.int64), np.array([9.0, np.nan])).T
    np.testing.assert_allclose(before, [slow.mean(), joint.mean()])
    moved = (slow + (9 - slow) / (sizes + 1)).mean(), joint.mean() + forest.JOINT_RATE * (9 - joint.mean())
    np.testing.assert_allclose(after, moved)


def test_the_blend_weighs_independent_experts_by_their_precision():
    random, count = np.random.default_rng(0), 3000
    predictions = (random.normal(size=(4, count)) * [[1], [2], [30], [0.1]]).repeat(2, axis=1)
    operations = score_then_learn(np.zeros(count))
    weights = blend.Blend.even(np.array([True, True, True, False]))
    blend.blend_run(weights, operations, predictions, np.zeros((count, 4)), np.zeros((2 * count, 1)))
    np.testing.assert_allclose(weights.weights, [0.8, 0.2, 0, 0], atol=0.06)
    assert (weights.weights.sum(), weights.weights[3]) == (pytest.approx(1), 0)
