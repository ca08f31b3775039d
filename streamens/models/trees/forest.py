"""Trees as flat arrays, and the walk from root to leaf."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.compiled.kernel import kernel
from streamens.state import checks
from streamens.state.state import State

BLOCK = 256  # records walked in step: their rows stay in cache while every tree reads them


class Forest(NamedTuple):
    """Arrays of [tree, node]. Node 0 is the root, and a tree of zeros is a single leaf.

    Every split asks `low < value <= high`, which covers a threshold and a single category alike.
    A missing value fails the test, so the choice of the open end decides which side it takes.
    """

    child: NDArray[np.uint32]  # where records that fail go; those that pass go to the next node; 0 at a leaf
    feature: NDArray[np.uint32]  # at a leaf, the leaf's number within its tree
    low: NDArray[np.float64]
    high: NDArray[np.float64]

    @classmethod
    def empty(cls, trees: int, max_leaves: int) -> "Forest":
        shape = (trees, 2 * max_leaves - 1)
        return cls(np.zeros(shape, np.uint32), np.zeros(shape, np.uint32), np.zeros(shape), np.zeros(shape))

    @classmethod
    def restored(cls, state: State, features: int, trees: int, leaves: int) -> "Forest":
        """Refuses a forest in which a walk could leave the arrays, or never end."""
        child = checks.indices(
            state, "child", trees, 2 * leaves - 1, below=max(2 * leaves - 2, 1), dtype=np.uint32
        )
        feature = checks.array(state, "feature", np.uint32, *child.shape)
        is_split = child != 0
        if (is_split & (child <= np.arange(child.shape[1]))).any():
            raise ValueError("a tree has a loop")
        checks.within("feature", feature[is_split], below=features)
        checks.within("feature", feature[~is_split], below=leaves)
        return cls(
            child, feature, *(checks.array(state, key, np.float64, *child.shape) for key in ("low", "high"))
        )

    def first(self, trees: int) -> "Forest":
        return Forest(self.child[:trees], self.feature[:trees], self.low[:trees], self.high[:trees])


@kernel
def find_leaves(forest: Forest, values: NDArray[np.float64], rows: NDArray[np.int64]) -> NDArray[np.uint32]:
    """The number of the leaf that each of `values[rows]` reaches, as [row, tree].

    A block of records descends one level at a time, without branches. The processor then overlaps
    their memory reads, where a walk of one record would wait on each and mispredict half its turns.
    """
    leaves = np.empty((len(rows), len(forest.child)), dtype=np.uint32)
    node = np.empty(BLOCK, dtype=np.uint32)
    walking = np.empty(BLOCK, dtype=np.uint32)
    starts = np.empty(BLOCK, dtype=np.uint64)
    cells = values.reshape(-1)
    for first in range(0, len(rows), BLOCK):
        count = min(BLOCK, len(rows) - first)
        for record in range(count):
            starts[record] = rows[first + record] * values.shape[1]
        for tree in range(len(forest.child)):
            child, feature, low, high = (
                forest.child[tree],
                forest.feature[tree],
                forest.low[tree],
                forest.high[tree],
            )
            for record in range(count):
                node[record] = 0
                walking[record] = record
            left = count if child[0] else 0
            while left:
                still = np.uint64(0)
                for place in range(left):
                    walker = walking[place]
                    at = node[walker]
                    value = cells[starts[walker] + feature[at]]
                    at = child[at] + np.uint32((low[at] < value) & (value <= high[at]))
                    node[walker] = at
                    walking[still] = walker
                    still += np.uint64(child[at] != 0)
                left = int(still)
            for record in range(count):
                leaves[first + record, tree] = feature[node[record]]
    return leaves
