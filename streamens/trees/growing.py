"""Growing randomised classification trees."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.kernel import inlined, kernel
from streamens.trees.forest import BLOCK, Forest

DRAWS_PER_CANDIDATE = 4  # a draw is wasted on a feature that is constant in the node


class Sample(NamedTuple):
    """The records that trees are grown on."""

    columns: NDArray[np.float64]  # [feature, record]
    labels: NDArray[np.int64]
    is_category: NDArray[np.bool_]
    features: NDArray[np.int64]  # those that may be split on; one listed twice is drawn twice as often

    @classmethod
    def of(
        cls, values: NDArray[np.float64], labels: NDArray[np.int64], is_category: NDArray[np.bool_]
    ) -> "Sample":
        """A sample in which every feature that varies may be split on."""
        columns, varies = np.empty(values.shape[::-1]), np.zeros(values.shape[1], dtype=np.bool_)
        _transpose(values, columns, varies)
        return cls(columns, labels, is_category, np.flatnonzero(varies))


class Growth(NamedTuple):
    """How a tree is grown."""

    candidates: int  # random splits tried at each node; 1 ignores the labels
    min_split: int  # a node with fewer records is a leaf
    max_depth: int
    smoothing: float  # a node's class shares are pulled toward its parent's, as if by this many records


class Leaves(NamedTuple):
    """What one tree found, filled in by `grow`."""

    shares: NDArray[np.float32]  # [leaf, class]
    sizes: NDArray[np.float32]  # [leaf]
    gains: NDArray[np.float64]  # [feature]: the Gini gain of its splits is added

    @classmethod
    def empty(cls, max_leaves: int, classes: int, features: int) -> "Leaves":
        return cls(
            np.zeros((max_leaves, classes), np.float32), np.zeros(max_leaves, np.float32), np.zeros(features)
        )


@kernel
def _transpose(values: NDArray[np.float64], columns: NDArray[np.float64], varies: NDArray[np.bool_]) -> None:
    for start in range(0, len(values), BLOCK):
        for feature in range(len(columns)):
            first, differs = values[0, feature], False
            for row in range(start, min(start + BLOCK, len(values))):
                value = columns[feature, np.uint64(row)] = values[np.uint64(row), feature]
                differs |= (value != first) & (not (np.isnan(value) and np.isnan(first)))
            varies[feature] |= differs


@kernel
def grow(
    forest: Forest, tree: int, sample: Sample, rows: NDArray[np.int64], growth: Growth, seed: int, out: Leaves
) -> int:
    """Grow `tree` on the sample's `rows`, which are reordered, and return how many leaves it has.

    Nodes are split breadth first, so a tree that runs out of leaves is cut evenly.
    """
    max_nodes, classes = forest.child.shape[1], out.shares.shape[1]
    random = np.full(1, seed, dtype=np.uint64)
    start = np.zeros(max_nodes, dtype=np.int64)
    stop = np.full(max_nodes, len(rows), dtype=np.int64)
    depth = np.zeros(max_nodes, dtype=np.int64)
    parent = np.zeros(max_nodes, dtype=np.int64)
    shares = np.empty((max_nodes, classes), dtype=np.float64)
    tallies = np.empty((2, classes), dtype=np.int64)
    counts = tallies[0]

    node, nodes, leaves = 0, 1, 0
    while node < nodes:
        members = rows[start[node] : stop[node]]
        counts.fill(0)
        for row in members:
            counts[sample.labels[row]] += 1
        pull = growth.smoothing if node else 0.0
        for label in range(classes):
            inherited = pull * shares[parent[node], label] if node else 0.0
            shares[node, label] = (counts[label] + inherited) / (len(members) + pull)

        mixed = counts[sample.labels[members[0]]] < len(members)
        has_room = nodes + 2 <= max_nodes and depth[node] < growth.max_depth
        feature, low, high, gain = -1, 0.0, 0.0, 0.0
        if mixed and has_room and len(members) >= growth.min_split:
            feature, low, high, gain = _best_split(sample, members, tallies, growth.candidates, random)

        forest.low[tree, node], forest.high[tree, node] = low, high
        if feature < 0:
            forest.child[tree, node], forest.feature[tree, node] = 0, leaves
            for label in range(classes):
                out.shares[leaves, label] = shares[node, label]
            out.sizes[leaves] = len(members)
            leaves += 1
        else:
            forest.child[tree, node], forest.feature[tree, node] = nodes, feature
            out.gains[feature] += gain
            middle = start[node] + _partition(members, sample.columns[feature], low, high)
            start[nodes], stop[nodes] = start[node], middle
            start[nodes + 1], stop[nodes + 1] = middle, stop[node]
            depth[nodes] = depth[nodes + 1] = depth[node] + 1
            parent[nodes] = parent[nodes + 1] = node
            nodes += 2
        node += 1
    return leaves


@kernel
def _best_split(
    sample: Sample,
    rows: NDArray[np.int64],
    tallies: NDArray[np.int64],
    candidates: int,
    random: NDArray[np.uint64],
) -> tuple[int, float, float, float]:
    """The feature, bounds and Gini gain of the best of some random splits. The feature is -1 for none."""
    counts, passed = tallies[0], tallies[1]  # of each class: the node's records, and room to count in
    best, best_low, best_high, best_purity = -1, 0.0, 0.0, 0.0
    if len(sample.features) == 0:
        return best, best_low, best_high, best_purity
    tried = 0
    for _ in range(DRAWS_PER_CANDIDATE * max(candidates, 4)):
        feature = sample.features[int(uniform(random) * len(sample.features))]
        column = sample.columns[feature]
        low, high = _draw_bounds(column, rows, sample.is_category[feature], random)
        if not low < high:
            continue
        passed.fill(0)
        size = 0
        for row in rows:
            passes = (low < column[np.uint64(row)]) & (column[np.uint64(row)] <= high)
            passed[np.uint64(sample.labels[np.uint64(row)])] += passes
            size += passes
        if size == 0 or size == len(rows):
            continue
        inside = outside = 0
        for label in range(len(counts)):
            inside += passed[label] ** 2
            outside += (counts[label] - passed[label]) ** 2
        purity = inside / size + outside / (len(rows) - size)
        if purity > best_purity:
            best, best_low, best_high, best_purity = feature, low, high, purity
        tried += 1
        if tried == candidates:
            break
    before = 0
    for count in counts:
        before += count**2
    return best, best_low, best_high, best_purity - before / len(rows)


@inlined
def _draw_bounds(
    column: NDArray[np.float64], rows: NDArray[np.int64], is_category: bool, random: NDArray[np.uint64]
) -> tuple[float, float]:
    """One record's category, or a cut between two records' values: scale and outliers then do not matter."""
    first = column[rows[int(uniform(random) * len(rows))]]
    if np.isnan(first):
        return -np.inf, np.inf  # present against missing
    if is_category:
        return first - 0.5, first + 0.5
    offset = int(uniform(random) * len(rows))
    for step in range(len(rows)):
        place = offset + step
        second = column[rows[place - len(rows) if place >= len(rows) else place]]
        if second < first or second > first:
            cut = first + uniform(random) * (second - first)
            return (cut, np.inf) if uniform(random) < 0.5 else (-np.inf, cut)
    return 0.0, 0.0


@inlined
def _partition(rows: NDArray[np.int64], column: NDArray[np.float64], low: float, high: float) -> int:
    """Move the rows that fail the test to the front, and count them."""
    failed = 0
    for place in range(len(rows)):
        row = rows[place]
        rows[place], rows[failed] = rows[failed], row
        failed += 1 - ((low < column[row]) & (column[row] <= high))
    return failed


@inlined
def uniform(random: NDArray[np.uint64]) -> float:
    """The next number in [0, 1) from a SplitMix64 generator, whose whole state is `random[0]`."""
    random[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = random[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64(bits >> np.uint64(11))) / 2.0**53
