"""Each kernel of the default method against plain numpy that says the same."""

from copy import deepcopy

import numpy as np
import pytest
from scipy.special import softmax

from streamens.models.classifier import linear, neighbours, stacker, trees
from streamens.models.classifier.exemplars import MOST_PER_CLASS, Examples, Exemplars, renew
from streamens.models.classifier.pairs import FAST, SLOW
from streamens.models.history import Chunk
from streamens.models.runs import run_of
from streamens.models.scaling import ABSURD, LIMIT, Scaler, scale, update_moments
from streamens.models.trees.forest import Forest, find_leaves
from streamens.stream.pending import Pending
from tests.models.operations import schema_of, score_then_learn

COUNT = 60
IS_CATEGORY = np.array([False, True, False])
few_and_many_classes = pytest.mark.parametrize("classes", [2, 11])


def chunk_of(count, classes, seed=0):
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=count)
    values = np.c_[
        labels + random.normal(size=count), random.integers(3, size=count), random.normal(size=count)
    ]
    return Chunk(values, labels, IS_CATEGORY, classes)


def shaped(part, chunk):
    part.grow(schema_of(chunk))
    return part


def scaled_by(chunk, values):
    moments = shaped(Scaler(), chunk).arrays
    update_moments(moments, chunk.values, ABSURD)
    return scale(moments, IS_CATEGORY, values, np.arange(len(values)))


def planted(chunk):
    live, known = shaped(trees.LiveTrees(window=2), chunk), Examples(chunk.values, chunk.labels)
    trees.plant(live.arrays, known, IS_CATEGORY, chunk.classes, len(chunk.labels), np.array([1, 2]))
    return live


def predictions_of(expert, chunk, *arguments):
    """Of each record, just before its label is learnt."""
    predictions = np.zeros((len(chunk.labels), len(expert.NAMES), chunk.classes), dtype=np.float32)
    expert.predict_and_learn(*arguments, run_of(score_then_learn(chunk.labels)), predictions, 0)
    return predictions


def test_standard_scores():
    chunk = chunk_of(500, 2)
    values = np.vstack([chunk.values, [1e9, np.nan, np.nan]])
    expected = np.nan_to_num((values - chunk.values.mean(axis=0)) / chunk.values.std(axis=0)).clip(
        -LIMIT, LIMIT
    )
    expected[:, 1] = np.nan_to_num(values[:, 1], nan=-1)
    np.testing.assert_allclose(scaled_by(chunk, values), expected, atol=1e-5)


@few_and_many_classes
def test_live_leaves(classes):
    live = planted(chunk_of(200, classes))
    chunk, state = chunk_of(COUNT, classes, seed=1), live.state()
    each = np.arange(state["grown"])
    leaves = find_leaves(Forest(**state["forest"]), chunk.values, np.arange(COUNT))[:, each]
    shares, sizes = (state["shares"][..., :classes].astype(float), state["sizes"].copy())
    errors, expected = np.zeros(len(each)), []
    for leaf, label in zip(leaves, chunk.labels, strict=True):
        found = shares[each, leaf]
        weights = (1 + trees.SHARPNESS * (errors - errors.min())) ** -4
        expected.append([*found.mean(axis=0), *np.average(found, axis=0, weights=weights)])
        errors += trees.ERROR_RATE * ((1 - found[:, 0, label]) ** 2 - errors)
        sizes[each, leaf] = np.minimum(sizes[each, leaf] + 1, trees.SLOW_HORIZON)
        rates = np.c_[1 / sizes[each, leaf], np.full(len(each), trees.FAST_RATE)]
        shares[each, leaf] += rates[..., None] * (np.eye(classes)[label] - found)
    np.testing.assert_allclose(predictions_of(trees, chunk, live.arrays, chunk.values), expected, atol=1e-4)


@few_and_many_classes
def test_linear_models(classes):
    chunk = chunk_of(COUNT, classes, seed=1)
    scaled = scaled_by(chunk_of(200, classes), chunk.values)
    inputs = np.c_[np.ones(COUNT), scaled[:, [0, 2]], np.eye(3)[chunk.values[:, 1].astype(int)]]
    predictions = predictions_of(linear, chunk, shaped(linear.Linear(), chunk).arrays, scaled, IS_CATEGORY)
    for pace, half in enumerate([SLOW, FAST]):
        weights, squares = np.zeros((6, classes)), np.zeros(6)
        for row, (x, label) in enumerate(zip(inputs, chunk.labels, strict=True)):
            shares = softmax(x @ weights)
            np.testing.assert_allclose(predictions[row, pace], shares, atol=0.02)  # its exponential is rough
            shares[label] -= 1
            squares = np.where(x != 0, squares * linear.MEMORY[half] + (shares[label] * x) ** 2, squares)
            weights -= linear.STEP[half] * np.outer(x / np.sqrt(squares + 1), shares)


def test_the_sharp_neighbour_vote_follows_the_nearest_record():
    known, memory = chunk_of(200, 11), neighbours.Neighbours().arrays
    neighbours.choose_axes(memory, planted(known).arrays.importance, IS_CATEGORY)
    neighbours.fill(memory, scaled_by(known, known.values), known.labels, 200)
    again = known._replace(values=np.vstack([known.values[:30]] * 2), labels=(known.labels[:60] + 1) % 11)
    predictions = predictions_of(neighbours, again, memory, scaled_by(known, again.values))
    np.testing.assert_allclose(predictions.sum(axis=2), 1, rtol=1e-5)
    np.testing.assert_array_equal(predictions[:30, 1].argmax(axis=1), known.labels[:30])
    np.testing.assert_array_equal(
        predictions[30:, 1].argmax(axis=1), again.labels[:30]
    )  # the newer copy wins


@few_and_many_classes
def test_stacking(classes):
    chunk = chunk_of(COUNT, classes, seed=1)
    operations = score_then_learn(chunk.labels)
    predictions = np.random.default_rng(0).dirichlet(np.ones(classes), size=(COUNT, 3)).astype(np.float32)
    weights, squares, (noise, seen), expected = np.full(3, 0.5), np.zeros(3), stacker.FIRST_NOISE, []
    arrays = shaped(stacker.Stacker(list("abc"), True, Pending(0)), chunk).arrays
    arrays = arrays._replace(weights=weights.copy(), most=np.ones(3))
    for logs, label in zip(np.log(predictions + stacker.FLOOR), chunk.labels, strict=True):
        shares = softmax(weights @ logs)
        expected.append((1 - noise) * shares + noise / classes)
        trust = (1 - noise) * shares[label] / expected[-1][label]
        noise += (1 - trust - noise) / (seen := seen + 1)
        gradient = trust * (logs @ shares - logs[:, label])
        squares = squares * stacker.MEMORY + gradient**2
        weights = (weights - stacker.STEP * gradient / np.sqrt(squares + 1)).clip(0, 1)
    out = np.zeros((len(operations), classes), np.float32)
    stacker.predict_and_learn(arrays, operations, run_of(operations), predictions, out)
    np.testing.assert_allclose(out[::2], expected, atol=1e-4)


@few_and_many_classes
def test_restored_leaves_are_ready_for_a_class_that_is_yet_to_come(classes):
    chunk, later = chunk_of(200, classes), chunk_of(COUNT, classes + 1, seed=1)
    live, restored = planted(chunk), shaped(trees.LiveTrees(window=2), chunk)
    restored.restore(deepcopy(live.state()))
    np.testing.assert_array_equal(
        *(predictions_of(trees, later, shaped(each, later).arrays, later.values) for each in (live, restored))
    )


def test_exemplars_outlast_a_burst_and_are_renewed():
    random, first = np.random.default_rng(0), chunk_of(1000, 2)
    memory = shaped(Exemplars(), first)
    renew(memory.arrays, first.values, first.labels.astype(float), 2, random.random(1000))
    before = deepcopy(memory.examples())
    for _ in range(5):
        renew(memory.arrays, first.values + 100, np.zeros(1000), 2, random.random(1000))
    exemplars = memory.examples()
    assert np.bincount(exemplars.labels).tolist() == [MOST_PER_CLASS] * 2
    np.testing.assert_array_equal(exemplars.values[exemplars.labels == 1], before.values[before.labels == 1])
    assert exemplars.values[exemplars.labels == 0].min() > 90
