"""One decision tree."""

import numpy as np

from streamens.predict.history import Chunk
from streamens.predict.members.grove import Grove, TreeKind, packed
from streamens.predict.members.kind import Count, Depth
from streamens.state import State
from streamens.trees.exact import Limits


class DecisionTree(TreeKind, frozen=True):
    """Every split is the best over all features."""

    min_leaf: Count = 2
    max_depth: Depth = 30

    def fit(self, chunk: Chunk, random: np.random.Generator) -> State:
        grove = Grove(chunk, random)
        return packed([grove.grow(Limits(len(grove.features), self.min_leaf, self.max_depth))])
