"""One decision tree."""

import numpy as np

from streamens.models.catalogue.members.grove import Grove, TreeKind, packed
from streamens.models.catalogue.members.kind import Count, Depth
from streamens.snapshot.state import State
from streamens.stream.history import Chunk
from streamens.trees.exact import Limits


class DecisionTree(TreeKind, frozen=True):
    """Every split is the best over all features."""

    min_leaf: Count = 2
    max_depth: Depth = 30

    def fit(self, chunk: Chunk, random: np.random.Generator) -> State:
        grove = Grove(chunk, random)
        return packed([grove.grow(Limits(len(grove.features), self.min_leaf, self.max_depth))])
