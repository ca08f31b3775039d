"""Random decision trees (Fan, Wang, Yu and Ma, 2003)."""

import numpy as np

from streamens.methods.members.kind import Depth, TreeCount
from streamens.methods.members.tree_kinds import TreeGrower, TreeKind, packed
from streamens.models.history import Chunk
from streamens.models.trees.blind import grow_blind
from streamens.state.state import State


class RandomTrees(TreeKind, frozen=True):
    """The labels play no part in the splits. They are only counted in the leaves."""

    trees: TreeCount = 30
    max_depth: Depth = 20

    def fit(self, chunk: Chunk, random: np.random.Generator) -> State:
        grower = TreeGrower(chunk, random)
        # Trailing columns with no values must not sway the draws.
        columns = grower.columns[: grower.features[-1] + 1]
        trees = [grower.empty_tree() for _ in range(self.trees)]
        for tree in trees:
            grow_blind(tree, 0, columns, chunk.is_category, self.max_depth, grower.seed())
        return packed([grower.with_leaves(tree, np.ones(len(chunk.labels))) for tree in trees])
