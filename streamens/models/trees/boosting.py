"""Gradient-boosted trees on binned features (Friedman, 2001; Ke and others, 2017)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Bytes, Floats, Ints, Singles
from streamens.compiled.bound import Call, bound
from streamens.compiled.kernel import bare, kernel
from streamens.state import checks
from streamens.state.state import State

BINS = 64  # the first is for a missing value
TREES = 80
DEPTH = 5
SPLITS = 2**DEPTH - 1
COLUMNS = 0.25  # the share that each tree sees, or the root of their count if that is more,
MOST_COLUMNS = 24  # up to this many, which bounds the time of a fit
STEP = 0.1
RIDGE = 5.0  # added to a leaf's curvature
LARGEST_LEAF = 3.0  # in log odds

Rows = NDArray[np.uint32]


class Boosted(NamedTuple):
    """Full binary trees. Node n leads to 2n + 1, or to 2n + 2 if the value is above its threshold."""

    feature: NDArray[np.int32]  # [tree, node]
    threshold: Singles
    leaves: Floats  # [tree, leaf]; the first tree's include the starting value

    @classmethod
    def fit(
        cls, values: Singles, targets: Floats, weights: Floats, is_numeric: bool, seed: list[int]
    ) -> "Boosted":
        """`values` is [example, feature]. Unless they are numbers, the targets are 0 and 1."""
        edges = _edges(values)
        useful = np.flatnonzero(edges[:, 1] < np.inf)
        bins = _binned(values, edges, useful)
        random = np.random.default_rng(seed)
        count = min(math.ceil(max(COLUMNS * len(useful), math.sqrt(len(useful)))), MOST_COLUMNS)
        feature, cut = np.zeros((TREES, SPLITS), np.int32), np.full((TREES, SPLITS), BINS - 1)
        leaves, mean = np.zeros((TREES, SPLITS + 1)), float(np.average(targets, weights=weights))
        start = mean if is_numeric else math.log((mean + 1e-6) / (1 - mean + 1e-6))
        sums, gradients = np.full(len(targets), start), np.empty((len(targets), 2))
        for tree in range(TREES if count else 0):
            columns = np.sort(random.permutation(len(useful))[:count])
            _differentiate(sums, targets, weights, is_numeric, gradients)
            found = _Tree(feature[tree], cut[tree], leaves[tree])
            _grow(
                bins,
                columns.astype(np.uint64),
                gradients,
                np.inf if is_numeric else LARGEST_LEAF,
                found,
                sums,
            )
            feature[tree] = useful[feature[tree]]
        leaves[0] += start
        return cls(feature, edges[feature, cut], leaves)

    @classmethod
    def restored(cls, state: State, features: int) -> "Boosted":
        feature = checks.indices(state, "feature", None, SPLITS, below=features, dtype=np.int32)
        threshold = checks.array(state, "threshold", np.float32, *feature.shape)
        return cls(feature, threshold, checks.array(state, "leaves", np.float64, len(feature), SPLITS + 1))

    def predict(self, values: Singles) -> Floats:
        """A number, or log odds."""
        self.bind(values, sums := np.empty(len(values)))()
        return sums

    def bind(self, values: Singles, out: Floats) -> Call:
        return bound(_predict, self, values, out)


class _Tree(NamedTuple):
    feature: NDArray[np.int32]
    cut: Ints  # the last bin that goes left
    leaves: Floats


def _edges(values: Singles) -> Singles:
    """[feature, bin]: each bin's highest value. Quantiles, closer at the ends, where rare cases lie."""
    edges = np.full((values.shape[1], BINS), np.inf, np.float32)
    levels = (1 - np.cos(np.linspace(0, np.pi, BINS - 2, endpoint=False))) / 2
    for own, column in zip(edges, np.sort(values.T, axis=1), strict=True):
        present = column[np.isfinite(column)]
        own[0] = -np.inf
        if len(present) and (present[0] < present[-1] or len(present) < len(column)):
            distinct = sorted({*present[(levels * len(present)).astype(np.int64)].tolist()})
            own[1 : 1 + len(distinct)] = distinct
    return edges


@kernel
def _binned(values: Singles, edges: Singles, columns: Ints) -> Bytes:
    bins = np.empty((len(values), len(columns)), np.uint8)
    for row in range(len(values)):
        for place in range(len(columns)):
            value, passed = values[row, columns[place]], 0
            for width in (32, 16, 8, 4, 2, 1):
                passed += width * (value > edges[columns[place], passed + width - 1])
            bins[row, place] = passed
    return bins


@bare
def _differentiate(sums: Floats, targets: Floats, weights: Floats, is_numeric: bool, out: Floats) -> None:
    for row in range(len(sums)):
        predicted = sums[row] if is_numeric else 1 / (1 + math.exp(-sums[row]))
        out[row, 0] = weights[row] * (targets[row] - predicted)
        out[row, 1] = weights[row] * (1 if is_numeric else predicted * (1 - predicted))


@kernel
def _grow(
    bins: Bytes, columns: NDArray[np.uint64], gradients: Floats, largest: float, tree: _Tree, sums: Floats
) -> None:
    """Of two sister nodes the smaller is counted, and the other is what remains."""
    rows, histograms = len(bins), np.zeros((SPLITS, len(columns), BINS, 2))
    flat = histograms.reshape(SPLITS, -1)
    order, spare = np.arange(rows).astype(np.uint32), np.empty(rows, np.uint32)
    spans = np.zeros((2 * SPLITS + 1, 2), np.int64)  # each node's rows in `order`
    spans[0, 1] = rows
    _count(bins, columns, gradients, order, flat[0])
    for node in range(SPLITS):
        place, tree.cut[node] = _best_split(histograms[node])
        tree.feature[node], (start, stop) = columns[place], spans[node]
        middle = start + _partition(bins[:, columns[place]], tree.cut[node], order[start:stop], spare)
        left, right = 2 * node + 1, 2 * node + 2
        spans[left, 0], spans[left, 1], spans[right, 0], spans[right, 1] = start, middle, middle, stop
        if right < SPLITS:
            smaller, larger = (left, right) if middle - start < stop - middle else (right, left)
            _count(bins, columns, gradients, order[spans[smaller, 0] : spans[smaller, 1]], flat[smaller])
            for cell in range(flat.shape[1]):
                flat[larger, cell] = flat[node, cell] - flat[smaller, cell]

    for leaf in range(SPLITS + 1):
        own, gradient, curvature = order[spans[SPLITS + leaf, 0] : spans[SPLITS + leaf, 1]], 0.0, RIDGE
        for row in own:
            gradient += gradients[row, 0]
            curvature += gradients[row, 1]
        tree.leaves[leaf] = min(max(STEP * gradient / curvature, -largest), largest)
        for row in own:
            sums[row] += tree.leaves[leaf]


@bare
def _count(
    bins: Bytes, columns: NDArray[np.uint64], gradients: Floats, rows: Rows, histogram: Floats
) -> None:
    for row in rows:
        gradient, curvature = gradients[row, 0], gradients[row, 1]
        for place in range(len(columns)):
            cell = np.uint64(2 * (place * BINS + bins[row, columns[place]]))
            histogram[cell] += gradient
            histogram[cell + np.uint64(1)] += curvature


@bare
def _partition(column: Bytes, cut: int, rows: Rows, spare: Rows) -> int:
    """Puts first the rows that go left, with no branch to mispredict, and gives their count."""
    left = right = 0
    for place in range(len(rows)):
        row = rows[place]
        rows[np.uint64(left)] = spare[np.uint64(right)] = row
        goes_right = column[row] > cut
        left, right = left + 1 - goes_right, right + goes_right
    for place in range(right):
        rows[left + place] = spare[place]
    return left


@bare
def _best_split(histogram: Floats) -> tuple[int, int]:
    """The column and the cut. With no gain, everything goes left."""
    gradient = curvature = 0.0
    for place in range(BINS):
        gradient += histogram[0, place, 0]
        curvature += histogram[0, place, 1]
    best, most = (0, BINS - 1), gradient**2 / (curvature + RIDGE)
    for column in range(len(histogram)):
        left = weight = 0.0
        for cut in range(BINS - 1):
            left += histogram[column, cut, 0]
            weight += histogram[column, cut, 1]
            gain = left**2 / (weight + RIDGE) + (gradient - left) ** 2 / (curvature - weight + RIDGE)
            if gain > most * (1 + 1e-9):
                best, most = (column, cut), gain
    return best


@kernel
def _predict(model: Boosted, values: Singles, sums: Floats) -> None:
    nodes = np.empty(len(model.leaves), np.uint64)
    for row in range(len(values)):
        nodes[:], sums[row] = 0, 0
        for _ in range(DEPTH):  # the trees are walked in step, so that their loads overlap
            for tree in range(len(nodes)):
                node = nodes[tree]
                is_above = values[row, np.uint64(model.feature[tree, node])] > model.threshold[tree, node]
                nodes[tree] = node + node + np.uint64(1 + is_above)
        for tree in range(len(nodes)):
            sums[row] += model.leaves[tree, nodes[tree] - np.uint64(SPLITS)]
