"""Growing trees by trying every split."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.compiled.kernel import kernel
from streamens.models.trees.forest import Forest
from streamens.models.trees.growing import uniform


class Sorted(NamedTuple):
    """Weighted records, ranked by each feature that the tree may split on.

    A record adds its amount to its class: 1, or the number to predict, which counts as one class. The purity
    of a side is its squared sums over its weight, so the same search lessens Gini impurity or squared error.
    """

    columns: NDArray[np.float64]  # [feature, record]
    is_category: NDArray[np.bool_]
    labels: NDArray[np.int64]
    amounts: NDArray[np.float64]
    weights: NDArray[np.float64]
    features: NDArray[np.int64]  # at least one
    order: NDArray[np.int64]  # [place in `features`, rank]: records of some weight, missing values last


class Limits(NamedTuple):
    """How far a tree is grown."""

    candidates: int  # how many features, of those that can divide it, each node draws
    min_leaf: int
    max_depth: int


@kernel
def grow_exact(forest: Forest, tree: int, sample: Sorted, limits: Limits, seed: int) -> None:
    """Split each node, breadth first, until it is pure. `sample.order` is rearranged."""
    order, max_nodes = sample.order, forest.child.shape[1]
    random = np.full(1, seed, dtype=np.uint64)
    start = np.zeros(max_nodes, dtype=np.int64)
    stop = np.full(max_nodes, order.shape[1], dtype=np.int64)
    depth = np.zeros(max_nodes, dtype=np.int64)
    counts = np.empty(sample.labels.max() + 1)
    passes = np.empty(len(sample.labels), dtype=np.bool_)
    undrawn = np.arange(len(order))

    node, nodes, leaves = 0, 1, 0
    while node < nodes:
        rows = order[0, start[node] : stop[node]]
        counts.fill(0)
        mixed, total = False, 0.0
        for row in rows:
            counts[sample.labels[row]] += sample.weights[row] * sample.amounts[row]
            total += sample.weights[row]
            mixed |= sample.labels[row] != sample.labels[rows[0]]
            mixed |= sample.amounts[row] != sample.amounts[rows[0]]

        feature, best, tried = -1, (0.0, 0.0, 0.0), 0
        if mixed and nodes + 2 <= max_nodes and depth[node] < limits.max_depth:
            for draw in range(len(undrawn)):
                other = draw + int(uniform(random) * (len(undrawn) - draw))
                undrawn[draw], undrawn[other] = undrawn[other], undrawn[draw]
                ranked, drawn = order[undrawn[draw], start[node] : stop[node]], sample.features[undrawn[draw]]
                split = _best_bounds(sample, drawn, ranked, counts, total, limits.min_leaf)
                if split[0] > best[0]:
                    feature, best = drawn, split
                tried += split[0] > 0
                if tried == limits.candidates:
                    break

        if feature < 0:
            forest.feature[tree, node] = leaves
            leaves += 1
        else:
            _, low, high = best
            forest.child[tree, node], forest.feature[tree, node] = nodes, feature
            forest.low[tree, node], forest.high[tree, node] = low, high
            for row in rows:
                passes[row] = low < sample.columns[feature, row] <= high
            middle = _partition(order, start[node], stop[node], passes)
            start[nodes], stop[nodes] = start[node], middle
            start[nodes + 1], stop[nodes + 1] = middle, stop[node]
            depth[nodes] = depth[nodes + 1] = depth[node] + 1
            nodes += 2
        node += 1


@kernel
def _best_bounds(
    sample: Sorted,
    feature: int,
    ranked: NDArray[np.int64],
    counts: NDArray[np.float64],
    total: float,
    min_leaf: int,
) -> tuple[float, float, float]:
    """The purity, low and high of the feature's best split. The purity is 0 if it has none.

    The records that pass are one category, or those up to a cut. Missing values always fail, so where
    there are some, a second sweep comes from the top and leaves them on the other side.
    """
    column, is_category = sample.columns[feature], sample.is_category[feature]
    present = len(ranked)
    while present and np.isnan(column[ranked[present - 1]]):
        present -= 1
    squares = 0.0
    for count in counts:
        squares += count * count

    best = (0.0, 0.0, 0.0)
    passed = np.empty_like(counts)
    for downward in range(1 if is_category or present == len(ranked) else 2):
        size, weight, inside, outside = 0, 0.0, 0.0, 0.0
        for rank in range(present):
            if size == 0:
                passed.fill(0)
                weight, inside, outside = 0.0, 0.0, squares
            place = present - 1 - rank if downward else rank
            row = ranked[place]
            label, moved = sample.labels[row], sample.weights[row] * sample.amounts[row]
            inside += moved * (2 * passed[label] + moved)
            outside -= moved * (2 * (counts[label] - passed[label]) - moved)
            passed[label] += moved
            weight += sample.weights[row]
            size += 1

            value = column[row]
            following = column[ranked[place + 1 - 2 * downward]] if rank + 1 < present else np.inf
            if following == value:
                continue
            if min_leaf <= size <= len(ranked) - min_leaf and weight < total:
                purity = inside / weight + outside / (total - weight)
                if purity > best[0]:
                    lower, upper = min(value, following), max(value, following)
                    cut = (lower + upper) / 2
                    cut = lower if cut == upper < np.inf else cut  # neighbouring floats have no midpoint
                    if is_category:
                        best = (purity, value - 0.5, value + 0.5)
                    elif downward and cut < np.inf:
                        best = (purity, cut, np.inf)
                    else:
                        best = (purity, -np.inf, cut)
            if is_category:
                size = 0
    return best


@kernel
def _partition(order: NDArray[np.int64], start: int, stop: int, passes: NDArray[np.bool_]) -> int:
    """In each ranking, move the records that fail to the front, in order. Returns where the rest begin."""
    held = np.empty(stop - start, dtype=np.int64)
    middle = start
    for ranking in range(len(order)):
        middle, count = start, 0
        for place in range(start, stop):
            row = order[ranking, place]
            order[ranking, middle] = held[count] = row
            count += passes[row]
            middle += 1 - passes[row]
        for place in range(count):
            order[ranking, middle + place] = held[place]
    return middle
