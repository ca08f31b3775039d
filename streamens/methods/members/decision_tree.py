"""One decision tree."""

import numpy as np

from streamens.methods.members.kind import Count, Depth
from streamens.methods.members.tree_kinds import TreeGrower, TreeKind, packed
from streamens.models.history import Chunk
from streamens.models.trees.exact import Limits
from streamens.state.state import State


class DecisionTree(TreeKind, frozen=True):
    """Every split is the best over all features."""

    min_leaf: Count = 2
    max_depth: Depth = 30

    def fit(self, chunk: Chunk, random: np.random.Generator) -> State:
        grower = TreeGrower(chunk, random)
        return packed([grower.grow(Limits(len(grower.features), self.min_leaf, self.max_depth))])
