"""Isolation trees."""

import math
from typing import NamedTuple

import numpy as np

from streamens.anomaly.arrays import Floats, Ints, Singles, as_vectors
from streamens.anomaly.records.scaling import Scaled
from streamens.compiled.kernel import kernel
from streamens.compiled.simd import WIDTH, aligned_zeros, load, splat, store, where_less

TREES = 24
DEPTH = 7
LEAVES = 2**DEPTH  # also the records that a tree is grown on
TRIES = 4  # columns tried at a node in search of one that is not constant there


class Forest(NamedTuple):
    """By [tree, node]: the root is node 1, and node n has the children 2n and 2n + 1."""

    columns: Ints  # -1 for a node that is not cut
    thresholds: Singles
    lengths: Singles  # at a leaf, the cuts that it would take to isolate a record there


class IsolationTrees:
    """Random cuts set an outlier apart sooner than a usual record (Liu, Ting and Zhou, 2008).

    These trees are so small that making every cut on many records at once is several times quicker than
    walking each record down, as `streamens.models.trees` does.
    """

    def __init__(self, sample: Scaled, rng: np.random.Generator) -> None:
        shape = TREES, 2 * LEAVES
        self._forest = Forest(np.full(shape, -1), np.zeros(shape, np.float32), np.zeros(shape, np.float32))
        members = rng.integers(sample.deviations.shape[1], size=(TREES, LEAVES))
        bounds = np.zeros((2 * LEAVES, 2), dtype=np.int64)
        _grow(self._forest, sample.deviations, members, rng.random((TREES, LEAVES, 2)), bounds)

    def score(self, records: Scaled) -> Floats:
        groups = as_vectors(records.deviations)
        total = np.zeros(len(groups) * WIDTH, dtype=np.float32)
        _add_lengths(
            self._forest, groups, np.empty(LEAVES, np.int64), aligned_zeros(2 * LEAVES * WIDTH), total
        )
        return TREES * DEPTH / (total[: records.deviations.shape[1]].astype(np.float64) + TREES)


@kernel
def _grow(forest: Forest, sample: Singles, members: Ints, draws: Floats, bounds: Ints) -> None:
    """`bounds[node]` is the run of the tree's `members` that reach a node, or empty below a leaf."""
    for tree in range(TREES):
        rows = members[tree]
        bounds[1, 0], bounds[1, 1] = 0, LEAVES
        for node in range(1, 2 * LEAVES):
            start, stop = bounds[node, 0], bounds[node, 1]
            middle = start
            if node < LEAVES and stop - start > 1:
                column = int(draws[tree, node, 0] * len(sample))
                for _ in range(TRIES):
                    least = most = sample[column, rows[start]]
                    for index in range(start + 1, stop):
                        least = min(least, sample[column, rows[index]])
                        most = max(most, sample[column, rows[index]])
                    if least < most:
                        forest.columns[tree, node] = column
                        forest.thresholds[tree, node] = least + (most - least) * draws[tree, node, 1]
                        for index in range(start, stop):
                            row = rows[index]
                            rows[index], rows[middle] = rows[middle], row
                            middle += sample[column, row] <= forest.thresholds[tree, node]
                        break
                    column = (column + 1) % len(sample)
            if middle == start < stop:
                forest.lengths[tree, node] = int(math.log2(node)) + _cuts_to_isolate(stop - start)
                stop = start
            if node < LEAVES:
                bounds[2 * node, 0], bounds[2 * node, 1] = start, middle
                bounds[2 * node + 1, 0], bounds[2 * node + 1, 1] = middle, stop


@kernel
def _cuts_to_isolate(count: int) -> float:
    """The mean depth of a leaf in a random tree over this many records."""
    if count <= 2:
        return count - 1.0
    return 2 * (math.log(count - 1) + np.euler_gamma) - 2 * (count - 1) / count


@kernel
def _add_lengths(forest: Forest, groups: Singles, cuts: Ints, reached: Singles, total: Singles) -> None:
    """From the leaves up, `reached` takes for each node the length that each lane would get from there."""
    width = groups.shape[1]
    for tree in range(TREES):
        columns, thresholds, count = forest.columns[tree], forest.thresholds[tree], 0
        for node in range(2 * LEAVES - 1, 0, -1):
            if columns[node] >= 0:
                cuts[count] = node
                count += 1
            elif node == 1 or columns[node // 2] >= 0:
                store(reached, node * WIDTH, splat(forest.lengths[tree, node]))
        for group in range(len(groups)):
            for cut in range(count):
                node = cuts[cut]
                values = load(groups, (group * width + columns[node]) * WIDTH)
                left, right = load(reached, 2 * node * WIDTH), load(reached, (2 * node + 1) * WIDTH)
                store(reached, node * WIDTH, where_less(splat(thresholds[node]), values, right, left))
            store(total, group * WIDTH, load(total, group * WIDTH) + load(reached, WIDTH))
