"""Each kernel of the default method against plain numpy that says the same."""

import numpy as np
import pytest
from scipy.special import softmax
from streamens.models.classifier.expert import Run, Training
from streamens.models.classifier.scaling import LIMIT, Scaler

from streamens.models.classifier import linear, neighbours, stacker, trees
from streamens.models.classifier.exemplars import MOST_PER_CLASS, renewed
from streamens.models.classifier.pairs import FAST, SLOW, lane
from streamens.models.model import SCORE, Steps
from streamens.stream.history import Chunk, History
from streamens.trees.forest import Forest, find_leaves

COUNT = 60
IS_CATEGORY = np.array([False, True, False])
few_and_many_classes = pytest.mark.parametrize("classes", [2, 11])


def lanes_of(classes):
    return np.array([lane(label) for label in range(classes)]) + np.array([[SLOW], [FAST]])


def chunk_of(count, classes, seed=0):
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=count)
    values = np.c_[
        labels + random.normal(size=count), random.integers(3, size=count), random.normal(size=count)
    ]
    return Chunk(values, labels, IS_CATEGORY, classes)


def trained(classes):
    chunk, history, scaler, live = chunk_of(200, classes), History(200), Scaler(), trees.LiveTrees(window=2)
    history.add(chunk)
    scaler.learn(chunk)
    random = np.random.default_rng(0)
    training = Training(history, renewed(chunk_of(0, classes), chunk, random), random, False)
    live.train(training)
    return training, scaler, live


def score_then_learn(chunk, scaler):
    slots = np.arange(len(chunk.labels))
    label = np.c_[np.full(len(slots), SCORE), chunk.labels].ravel()
    probabilities = np.zeros((len(slots), chunk.classes), dtype=np.float32)
    steps = Steps(slots.repeat(2), label, np.zeros_like(label), chunk.values, probabilities, IS_CATEGORY)
    return Run(steps, slots, steps.slot, scaler.scale(chunk.values, slots, IS_CATEGORY))


def opinions_of(expert, run):
    opinions = np.zeros((len(run.slots), len(expert.names), run.steps.classes), dtype=np.float32)
    expert.run(run, opinions, 0)
    return opinions


def test_standard_scores():
    chunk, scaler = chunk_of(500, 2), Scaler()
    scaler.learn(chunk)
    values = np.vstack([chunk.values, [1e9, np.nan, np.nan]])
    expected = np.nan_to_num((values - chunk.values.mean(axis=0)) / chunk.values.std(axis=0)).clip(
        -LIMIT, LIMIT
    )
    expected[:, 1] = np.nan_to_num(values[:, 1], nan=-1)
    np.testing.assert_allclose(scaler.scale(values, np.arange(501), IS_CATEGORY), expected, atol=1e-5)


@few_and_many_classes
def test_live_leaves(classes):
    _, scaler, live = trained(classes)
    chunk, state = chunk_of(COUNT, classes, seed=1), live.state()
    each = np.arange(state["grown"])
    leaves = find_leaves(Forest(**state["forest"]), chunk.values, np.arange(COUNT))[:, each]
    shares, sizes = (
        state["live"]["shares"][..., lanes_of(classes)].astype(float),
        state["live"]["sizes"].copy(),
    )
    errors, expected = np.zeros(len(each)), []
    for leaf, label in zip(leaves, chunk.labels, strict=True):
        found = shares[each, leaf]
        weights = (1 + trees.SHARPNESS * (errors - errors.min())) ** -4
        expected.append([*found.mean(axis=0), *np.average(found, axis=0, weights=weights)])
        errors += trees.ERROR_RATE * ((1 - found[:, 0, label]) ** 2 - errors)
        sizes[each, leaf] = np.minimum(sizes[each, leaf] + 1, trees.SLOW_HORIZON)
        rates = np.c_[1 / sizes[each, leaf], np.full(len(each), trees.FAST_RATE)]
        shares[each, leaf] += rates[..., None] * (np.eye(classes)[label] - found)
    np.testing.assert_allclose(opinions_of(live, score_then_learn(chunk, scaler)), expected, atol=1e-4)


@few_and_many_classes
def test_linear_models(classes):
    chunk = chunk_of(COUNT, classes, seed=1)
    run = score_then_learn(chunk, trained(classes)[1])
    inputs = np.c_[np.ones(COUNT), run.scaled[:, [0, 2]], np.eye(3)[chunk.values[:, 1].astype(int)]]
    opinions = opinions_of(linear.Linear(), run)
    for pace, half in enumerate([SLOW, FAST]):
        weights, squares = np.zeros((6, classes)), np.zeros(6)
        for row, (x, label) in enumerate(zip(inputs, chunk.labels, strict=True)):
            shares = softmax(x @ weights)
            np.testing.assert_allclose(opinions[row, pace], shares, atol=0.02)  # its exponential is rough
            shares[label] -= 1
            squares = np.where(x != 0, squares * linear.MEMORY[half] + (shares[label] * x) ** 2, squares)
            weights -= linear.STEP[half] * np.outer(x / np.sqrt(squares + 1), shares)


def test_the_sharp_neighbour_vote_follows_the_nearest_record():
    training, scaler, live = trained(11)
    expert = neighbours.Neighbours(scaler, live)
    expert.train(training)
    known = training.history.latest(200)
    again = known._replace(values=np.vstack([known.values[:30]] * 2), labels=(known.labels[:60] + 1) % 11)
    opinions = opinions_of(expert, score_then_learn(again, scaler))
    np.testing.assert_allclose(opinions.sum(axis=2), 1, rtol=1e-5)
    np.testing.assert_array_equal(opinions[:30, 1].argmax(axis=1), known.labels[:30])
    np.testing.assert_array_equal(opinions[30:, 1].argmax(axis=1), again.labels[:30])  # the newer copy wins


@few_and_many_classes
def test_stacking(classes):
    chunk = chunk_of(COUNT, classes, seed=1)
    run = score_then_learn(chunk, Scaler())
    opinions = np.random.default_rng(0).dirichlet(np.ones(classes), size=(COUNT, 3)).astype(np.float32)
    weights, squares, (noise, seen), expected = np.full(3, 0.5), np.zeros(3), stacker.FIRST_NOISE, []
    stack = stacker.Stack(weights.copy(), squares.copy(), np.zeros(3), np.ones(3), np.array([noise, seen]))
    for logs, label in zip(np.log(opinions + stacker.FLOOR), chunk.labels, strict=True):
        shares = softmax(weights @ logs)
        expected.append((1 - noise) * shares + noise / classes)
        trust = (1 - noise) * shares[label] / expected[-1][label]
        noise += (1 - trust - noise) / (seen := seen + 1)
        gradient = trust * (logs @ shares - logs[:, label])
        squares = squares * stacker.MEMORY + gradient**2
        weights = (weights - stacker.STEP * gradient / np.sqrt(squares + 1)).clip(0, 1)
    said = stacker.Said(np.zeros_like(opinions), np.zeros(COUNT, dtype=np.int16))
    stacker.stack_run(stack, said, run.steps, run.row, opinions)
    np.testing.assert_allclose(run.steps.probabilities, expected, atol=1e-4)


def test_exemplars_outlast_a_burst_and_are_renewed():
    random, first = np.random.default_rng(0), chunk_of(1000, 2)
    exemplars = before = renewed(chunk_of(0, 2), first, random)
    for _ in range(5):
        exemplars = renewed(
            exemplars, first._replace(values=first.values + 100, labels=0 * first.labels), random
        )
    assert np.bincount(exemplars.labels).tolist() == [MOST_PER_CLASS] * 2
    np.testing.assert_array_equal(exemplars.values[exemplars.labels == 1], before.values[before.labels == 1])
    assert exemplars.values[exemplars.labels == 0].min() > 90
