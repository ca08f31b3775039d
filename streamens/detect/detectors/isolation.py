"""Isolation trees."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.detect.arrays import Floats, Ints, Singles
from streamens.detect.scaling import Scaled
from streamens.kernel import kernel

TREES = 24
DEPTH = 7
LEAVES = 2**DEPTH  # also the records that a tree is grown on
TRIES = 4  # columns tried at a node in search of one that is not constant there


class Forest(NamedTuple):
    """Complete trees, [tree, node]: the root is node 1, and node n has the children 2n and 2n + 1.

    Every walk takes DEPTH steps, so that many records can walk in step. A branch that ends early has
    infinite thresholds from there on, and keeps left.
    """

    columns: NDArray[np.uint32]
    thresholds: Singles
    lengths: Floats  # [tree, leaf]: the cuts that it would take to isolate a record there


class IsolationTrees:
    """Random cuts set an outlier apart sooner than a usual record (Liu, Ting and Zhou, 2008)."""

    def __init__(self, sample: Scaled, rng: np.random.Generator) -> None:
        shape = TREES, LEAVES
        self._forest = Forest(np.zeros(shape, np.uint32), np.full(shape, np.inf, np.float32), np.zeros(shape))
        members = rng.integers(sample.deviations.shape[1], size=shape)
        bounds = np.zeros((2 * LEAVES, 2), dtype=np.int64)
        _grow(self._forest, sample.deviations, members, rng.random((*shape, 2)), bounds)

    def strangeness(self, records: Scaled) -> Floats:
        count = records.deviations.shape[1]
        total = np.zeros(count)
        _add_lengths(*self._forest, records.deviations, np.empty(count, dtype=np.uint32), total)
        return TREES * DEPTH / (total + TREES)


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
                depth = int(math.log2(node))
                leaf = (node << (DEPTH - depth)) - LEAVES
                forest.lengths[tree, leaf] = depth + _cuts_to_isolate(stop - start)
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
def _add_lengths(
    columns: NDArray[np.uint32],
    thresholds: Singles,
    lengths: Floats,
    records: Singles,
    nodes: NDArray[np.uint32],
    total: Floats,
) -> None:
    # Unsigned indices spare each read a test for a negative one.
    cells, count = records.reshape(-1), np.uint64(len(nodes))
    for tree in range(TREES):
        column, threshold, length = columns[tree], thresholds[tree], lengths[tree]
        for record in range(count):
            nodes[record] = 1
        for _ in range(DEPTH):
            for record in range(count):
                node = nodes[record]
                nodes[record] = 2 * node + (cells[column[node] * count + record] > threshold[node])
        for record in range(count):
            total[record] += length[nodes[record] - np.uint32(LEAVES)]
