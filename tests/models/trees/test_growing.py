"""The tree kernels against plain Python."""

import numpy as np
import pytest

from streamens.models.trees.forest import Forest, find_leaves
from streamens.models.trees.growing import Growth, Leaves, TrainingSet, grow

IS_CATEGORY = np.array([False, False, True, False])


def data(seed, count=700):
    random = np.random.default_rng(seed)
    values = np.c_[random.normal(size=(count, 2)), random.integers(5, size=count), np.ones(count)]
    labels = (values[:, 0] > 0) + (values[:, 2] == 3).astype(np.int64)
    values[random.random(count) < 0.2, 1] = np.nan
    return values, labels


def grown_tree(values, labels, seed, max_leaves=256, smoothing=0.0):
    forest, found = Forest.empty(1, max_leaves), Leaves.empty(max_leaves, 3, values.shape[1])
    sample = TrainingSet.of(values, labels, IS_CATEGORY)
    count = grow(forest, 0, sample, np.arange(len(labels)), Growth(8, 2, 30, smoothing), seed, found)
    return forest, found, count, find_leaves(forest, values, np.arange(len(values)))[:, 0]


def walk(forest, record):
    child, feature, low, high = (array[0] for array in forest)
    node = 0
    while child[node]:
        node = child[node] + (low[node] < record[feature[node]] <= high[node])
    return feature[node]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("max_leaves", [1, 5, 256])
def test_leaves_hold_the_class_shares_of_the_records_that_reach_them(seed, max_leaves):
    values, labels = data(seed)
    forest, found, count, leaves = grown_tree(values, labels, seed, max_leaves)
    assert leaves.tolist() == [walk(forest, record) for record in values]
    counts = np.zeros((count, 3))
    np.add.at(counts, (leaves, labels), 1)
    np.testing.assert_array_equal(found.sizes[:count], counts.sum(axis=1))
    np.testing.assert_allclose(found.shares[:count], counts / counts.sum(axis=1, keepdims=True), rtol=1e-6)


def test_a_full_tree_fits_its_records_with_the_features_that_matter():
    values, labels = data(0)
    _, found, _, leaves = grown_tree(values, labels, 0)
    assert (found.shares[leaves].argmax(axis=1) == labels).mean() > 0.99
    assert found.gains[[0, 2]].sum() > 0.9 * found.gains.sum()


def test_the_scale_of_a_feature_does_not_matter():
    values, labels = data(1)
    rescaled = values * [2.0**40, 2.0**-40, 1, 1]
    np.testing.assert_array_equal(grown_tree(values, labels, 1)[3], grown_tree(rescaled, labels, 1)[3])


def test_being_missing_can_be_split_on():
    values = np.ones((100, 4))
    values[::2, 0] = np.nan
    labels = np.arange(100) % 2
    _, found, _, leaves = grown_tree(values, labels, 0)
    np.testing.assert_array_equal(found.shares[leaves].argmax(axis=1), labels)


def test_smoothing_leaves_no_class_impossible():
    _, found, count, _ = grown_tree(*data(2), 2, smoothing=1.0)
    assert (found.shares[:count] > 0).all()
    np.testing.assert_allclose(found.shares[:count].sum(axis=1), 1, rtol=1e-5)
