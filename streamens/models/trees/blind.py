"""Growing trees without looking at any label."""

import numpy as np
from numpy.typing import NDArray

from streamens.compiled.kernel import kernel
from streamens.models.trees.forest import Forest
from streamens.models.trees.growing import uniform

LARGEST_LEAF = 3  # a node with no more records than this is not split


@kernel
def grow_blind(
    forest: Forest,
    tree: int,
    columns: NDArray[np.float64],
    is_category: NDArray[np.bool_],
    max_depth: int,
    seed: int,
) -> None:
    """Each node draws a feature that varies in it, then a threshold between its least and greatest value.

    A category feature gives each of its values a branch, and so comes once on a path. The branches are a
    chain of binary nodes, which counts as one level.
    """
    max_nodes, rows = forest.child.shape[1], np.arange(columns.shape[1])
    random = np.full(1, seed, dtype=np.uint64)
    start = np.zeros(max_nodes, dtype=np.int64)
    stop = np.full(max_nodes, len(rows), dtype=np.int64)
    depth = np.zeros(max_nodes, dtype=np.int64)
    chained = np.full(max_nodes, -1)  # the category feature that the parent began to split on
    undrawn = np.arange(len(columns))

    node, nodes, leaves = 0, 1, 0
    while node < nodes:
        members = rows[start[node] : stop[node]]
        feature, low, high = chained[node], 0.0, 0.0
        if nodes + 2 <= max_nodes and len(members) > LARGEST_LEAF:
            if feature >= 0:
                low, high = _draw_bounds(columns[feature], members, is_category[feature], random)
            level = depth[node] + (not low < high)
            draw = 0
            while not low < high and level <= max_depth and draw < len(undrawn):
                other = draw + int(uniform(random) * (len(undrawn) - draw))
                undrawn[draw], undrawn[other] = undrawn[other], undrawn[draw]
                feature = undrawn[draw]
                low, high = _draw_bounds(columns[feature], members, is_category[feature], random)
                draw += 1

        if low < high:
            forest.child[tree, node], forest.feature[tree, node] = nodes, feature
            forest.low[tree, node], forest.high[tree, node] = low, high
            middle = start[node]
            for place in range(start[node], stop[node]):
                if not low < columns[feature, rows[place]] <= high:
                    rows[place], rows[middle] = rows[middle], rows[place]
                    middle += 1
            start[nodes], stop[nodes] = start[node], middle
            start[nodes + 1], stop[nodes + 1] = middle, stop[node]
            depth[nodes] = depth[nodes + 1] = level
            chained[nodes] = feature if is_category[feature] else -1
            nodes += 2
        else:
            forest.feature[tree, node] = leaves
            leaves += 1
        node += 1


@kernel
def _draw_bounds(
    column: NDArray[np.float64], rows: NDArray[np.int64], is_category: bool, random: NDArray[np.uint64]
) -> tuple[float, float]:
    """Bounds that some of the records pass and some fail, or else an empty interval."""
    least, most, missing = np.inf, -np.inf, False
    for row in rows:
        if np.isnan(column[row]):
            missing = True
        else:
            least, most = min(least, column[row]), max(most, column[row])
    if least > most or (least == most and not missing):
        return 0.0, 0.0
    if is_category:
        return least - 0.5, least + 0.5
    cut = least + uniform(random) * (most - least)
    return -np.inf, cut if cut < most else least
