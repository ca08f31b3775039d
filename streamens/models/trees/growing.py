"""Growing randomised trees, for classes or for a number."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.compiled.kernel import bare, inlined, kernel
from streamens.models.trees.forest import BLOCK, Forest

DRAWS_PER_CANDIDATE = 4  # a draw is wasted on a feature that is constant in the node
MOST_TESTED = 64  # a larger node judges its splits on about this many records, taken from every class
MOST_SUMMED = 128  # and on this many for a number, whose sums are noisier than counts
NO_SPLIT = -1.0  # in place of a purity: every record falls on one side


class TrainingSet(NamedTuple):
    """The records that trees are grown on."""

    columns: NDArray[np.float64]  # [feature, record]
    labels: NDArray[np.int64]  # a number counts as one class
    amounts: NDArray[np.float64]  # the numbers; empty for classes
    is_category: NDArray[np.bool_]
    features: NDArray[np.int64]  # those that may be split on; one listed twice is drawn twice as often

    @classmethod
    def of(
        cls, values: NDArray[np.float64], labels: NDArray[Any], is_category: NDArray[np.bool_]
    ) -> "TrainingSet":
        """Every feature that varies may be split on. Labels are whole class numbers, or floats near 1."""
        columns, varying = transposed(values)
        is_numeric = labels.dtype.kind == "f"
        classes, amounts = (np.zeros(len(labels), np.int64), labels) if is_numeric else (labels, np.empty(0))
        return cls(columns, classes, amounts, is_category, varying)


class Growth(NamedTuple):
    """How a tree is grown."""

    candidates: int  # random splits tried at each node; 1 ignores the labels
    min_split: int  # a node with fewer records is a leaf
    max_depth: int
    smoothing: float  # a node's shares are pulled toward its parent's, as if by this many records


class Leaves(NamedTuple):
    """What one tree found, filled in by `grow`."""

    shares: NDArray[np.float32]  # [leaf, class]; for a number, the mean
    sizes: NDArray[np.float32]  # [leaf]
    gains: NDArray[np.float64]  # [feature]: its splits' gain, in Gini or in squared error, is added

    @classmethod
    def empty(cls, max_leaves: int, classes: int, features: int) -> "Leaves":
        return cls(
            np.zeros((max_leaves, classes), np.float32), np.zeros(max_leaves, np.float32), np.zeros(features)
        )


@kernel
def transposed(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The values as [feature, record], and the features that vary."""
    columns, varies = np.empty((values.shape[1], len(values))), np.zeros(values.shape[1], np.bool_)
    for start in range(0, len(values), BLOCK):
        for feature in range(len(columns)):
            first, differs = values[0, feature], False
            for row in range(start, min(start + BLOCK, len(values))):
                value = columns[feature, np.uint64(row)] = values[np.uint64(row), feature]
                differs |= (value != first) & (not (np.isnan(value) and np.isnan(first)))
            varies[feature] |= differs
    varying, count = np.empty(len(varies), np.int64), 0
    for feature in range(len(varies)):
        varying[count] = feature
        count += varies[feature]
    return columns, varying[:count]


class _Node(NamedTuple):
    """The records of the node being split. They stay in order of class, so each class is one stretch."""

    rows: NDArray[np.uint32]  # of the whole tree
    bounds: NDArray[np.int64]  # where each of the node's stretches begins in `rows`, then where the last ends
    random: NDArray[np.uint64]


@kernel
def grow(
    forest: Forest,
    tree: int,
    sample: TrainingSet,
    rows: NDArray[np.int64],
    growth: Growth,
    seed: int,
    out: Leaves,
) -> int:
    """Grow `tree` on the sample's `rows`, and return how many leaves it has.

    Nodes are split breadth first, so a tree that runs out of leaves is cut evenly.
    """
    max_nodes, classes = forest.child.shape[1], out.shares.shape[1]
    at = _Node(
        _by_class(rows, sample.labels, classes), np.empty(classes + 1, np.int64), np.full(1, seed, np.uint64)
    )
    spare = np.empty_like(at.rows)
    start, stop = np.zeros(max_nodes, np.int64), np.full(max_nodes, len(rows), np.int64)
    depth, parent = np.zeros(max_nodes, np.int64), np.zeros(max_nodes, np.int64)
    shares = np.empty((max_nodes, classes), np.float32)
    shares[0].fill(0)

    node, nodes, leaves = 0, 1, 0
    while node < nodes:
        size, pull = stop[node] - start[node], growth.smoothing if node else 0.0
        for label in range(classes):
            shares[node, label] = shares[parent[node], label] * np.float32(pull / (size + pull))
        stretches = _find_stretches(at, sample.labels, start[node], stop[node])
        for stretch in range(stretches):
            own = at.rows[at.bounds[stretch] : at.bounds[stretch + 1]]
            shares[node, sample.labels[own[0]]] += _total(sample.amounts, own) / (size + pull)

        has_room = nodes + 2 <= max_nodes and depth[node] < growth.max_depth
        feature, low, high, gain = -1, 0.0, 0.0, 0.0
        if (stretches > 1 or len(sample.amounts)) and has_room and size >= growth.min_split:
            feature, low, high, gain = _best_split(sample, at, stretches, growth.candidates)
        forest.low[tree, node], forest.high[tree, node] = low, high
        if feature < 0:
            forest.child[tree, node], forest.feature[tree, node] = 0, leaves
            for label in range(classes):
                out.shares[leaves, label] = shares[node, label]
            out.sizes[leaves] = size
            leaves += 1
        else:
            forest.child[tree, node], forest.feature[tree, node] = nodes, feature
            out.gains[feature] += gain
            middle = _partition(at.rows, spare, start[node], stop[node], sample.columns[feature], low, high)
            start[nodes], stop[nodes] = start[node], middle
            start[nodes + 1], stop[nodes + 1] = middle, stop[node]
            depth[nodes] = depth[nodes + 1] = depth[node] + 1
            parent[nodes] = parent[nodes + 1] = node
            nodes += 2
        node += 1
    return leaves


@kernel
def _by_class(rows: NDArray[np.int64], labels: NDArray[np.int64], classes: int) -> NDArray[np.uint32]:
    ordered, place = np.empty(len(rows), np.uint32), np.zeros(classes + 1, np.int64)
    for row in rows:
        place[labels[row] + 1] += 1
    for label in range(classes):
        place[label + 1] += place[label]
    for row in rows:
        ordered[place[labels[row]]] = row
        place[labels[row]] += 1
    return ordered


@bare
def _find_stretches(node: _Node, labels: NDArray[np.int64], start: int, stop: int) -> int:
    """Fill in the node's bounds by bisection, and return how many classes it has."""
    stretches = 0
    while start < stop:
        node.bounds[stretches], label, end = start, labels[node.rows[start]], stop
        if labels[node.rows[stop - 1]] == label:
            start = stop
        while start < end:
            middle = (start + end) >> 1
            start, end = (middle + 1, end) if labels[node.rows[middle]] == label else (start, middle)
        stretches += 1
    node.bounds[stretches] = stop
    return stretches


@bare
def _total(amounts: NDArray[np.float64], rows: NDArray[np.uint32]) -> float:
    """With no amounts, each record counts as 1."""
    if not len(amounts):
        return float(len(rows))
    total = 0.0
    for row in rows:
        total += amounts[row]
    return total


@bare
def _best_split(
    sample: TrainingSet, node: _Node, stretches: int, candidates: int
) -> tuple[int, float, float, float]:
    """The feature, bounds and gain of the best of some random splits. The feature is -1 for none."""
    best, best_low, best_high, best_purity = -1, 0.0, 0.0, 0.0
    rows, bounds, random = node
    own, tried = rows[bounds[0] : bounds[stretches]], 0
    for _ in range(DRAWS_PER_CANDIDATE * max(candidates, 4) if len(sample.features) else 0):
        feature = sample.features[int(uniform(random) * len(sample.features))]
        column = sample.columns[feature]
        low, high = _draw_bounds(column, own, sample.is_category[feature], random)
        if not low < high:
            continue
        if len(sample.amounts):
            purity = _explained(column, own, sample.amounts, low, high)
        else:
            purity = _purity(column, node, stretches, low, high)
        if purity == NO_SPLIT:
            continue
        if purity > best_purity:
            best, best_low, best_high, best_purity = feature, low, high, purity
        tried += 1
        if tried == candidates:
            break
    before = 0
    for stretch in range(0 if len(sample.amounts) else stretches):
        before += (bounds[stretch + 1] - bounds[stretch]) ** 2
    return best, best_low, best_high, max(best_purity - before / len(own), 0.0)


@inlined
def _purity(column: NDArray[np.float64], node: _Node, stretches: int, low: float, high: float) -> float:
    """Over both sides: the sum of each class's squared count, divided by the side's size."""
    rows, bounds, _ = node
    stride = 1 + (bounds[stretches] - bounds[0]) // MOST_TESTED
    passed, failed, passed_squares, failed_squares = 0.0, 0.0, 0.0, 0.0
    for stretch in range(stretches):
        own = rows[bounds[stretch] : bounds[stretch + 1]]
        inside = len(own) * _share_passing(column, own, stride, low, high)
        passed += inside
        failed += len(own) - inside
        passed_squares += inside * inside
        failed_squares += (len(own) - inside) * (len(own) - inside)
    return passed_squares / passed + failed_squares / failed if passed and failed else NO_SPLIT


@bare
def _explained(
    column: NDArray[np.float64],
    rows: NDArray[np.uint32],
    amounts: NDArray[np.float64],
    low: float,
    high: float,
) -> float:
    """How much squared error a split removes."""
    place, stride = 0, 1 + len(rows) // MOST_SUMMED
    tested, passed, total, inside = 0, 0, 0.0, 0.0
    while place < len(rows):
        row = rows[np.uint64(place)]
        passes = (low < column[row]) & (column[row] <= high)
        tested += 1
        passed += passes
        total += amounts[row]
        inside += passes * amounts[row]
        place += stride
    if passed == 0 or passed == tested:
        return NO_SPLIT
    gap = inside / passed - (total - inside) / (tested - passed)
    return gap * gap * passed * (tested - passed) * len(rows) / (tested * tested)


@bare
def _share_passing(
    column: NDArray[np.float64], rows: NDArray[np.uint32], stride: int, low: float, high: float
) -> float:
    place, tested, passed = 0, 0, 0
    while place < len(rows):
        value = column[rows[np.uint64(place)]]
        passed += (low < value) & (value <= high)
        tested += 1
        place += stride
    return passed / tested


@bare
def _draw_bounds(
    column: NDArray[np.float64], rows: NDArray[np.uint32], is_category: bool, random: NDArray[np.uint64]
) -> tuple[float, float]:
    """One record's category, or a cut between two records' values: scale and outliers then do not matter."""
    first = column[rows[int(uniform(random) * len(rows))]]
    if np.isnan(first):
        return -np.inf, np.inf  # present against missing
    if is_category:
        return first - 0.5, first + 0.5
    offset = int(uniform(random) * len(rows))
    for step in range(0, len(rows), 1 + len(rows) // MOST_TESTED):
        place = offset + step
        second = column[rows[place - len(rows) if place >= len(rows) else place]]
        if second < first or second > first:
            cut = first + uniform(random) * (second - first)
            return (cut, np.inf) if offset & 1 else (-np.inf, cut)
    return 0.0, 0.0


@bare
def _partition(
    rows: NDArray[np.uint32],
    spare: NDArray[np.uint32],
    start: int,
    stop: int,
    column: NDArray[np.float64],
    low: float,
    high: float,
) -> int:
    """Move the rows that fail the test to the front, keeping their order. Returns where the others begin."""
    failed, passed = np.uint64(start), np.uint64(0)
    for place in range(start, stop):
        row = rows[failed] = spare[passed] = rows[np.uint64(place)]
        passes = np.uint64((low < column[row]) & (column[row] <= high))
        failed += np.uint64(1) - passes
        passed += passes
    for moved in range(passed):
        rows[failed + np.uint64(moved)] = spare[np.uint64(moved)]
    return np.int64(failed)  # type: ignore[return-value]


@inlined
def uniform(random: NDArray[np.uint64]) -> float:
    """The next number in [0, 1) from a SplitMix64 generator, whose whole state is `random[0]`."""
    random[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = random[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64(bits >> np.uint64(11))) / 2.0**53
