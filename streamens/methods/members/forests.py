"""Decision trees that differ by the records or the features that each one sees."""

from math import ceil, sqrt
from typing import Annotated

import numpy as np
from msgspec import Meta

from streamens.methods.members.kind import Count, Depth, TreeCount
from streamens.methods.members.tree_kinds import TreeGrower, TreeKind, packed
from streamens.models.history import Chunk
from streamens.models.trees.exact import Limits
from streamens.state.state import State


class ForestKind(TreeKind, frozen=True):
    """The parameters that every forest of decision trees has."""

    trees: TreeCount = 10
    min_leaf: Count = 1
    max_depth: Depth = 30

    def limits(self, candidates: int) -> Limits:
        return Limits(candidates, self.min_leaf, self.max_depth)


class Bagging(ForestKind, frozen=True):
    """Each tree sees a bootstrap sample of the records."""

    def fit(self, chunk: Chunk, random: np.random.Generator) -> State:
        grower = TreeGrower(chunk, random)
        limits = self.limits(len(grower.features))
        return packed([grower.grow(limits, grower.bootstrap()) for _ in range(self.trees)])


class FeatureSubsets(ForestKind, frozen=True):
    """Each tree sees a random `share` of the features (Ho, 1998)."""

    share: Annotated[float, Meta(gt=0, le=1)] = 0.5

    def fit(self, chunk: Chunk, random: np.random.Generator) -> State:
        grower = TreeGrower(chunk, random)
        size = ceil(self.share * len(grower.features))
        subsets = [random.choice(grower.features, size, replace=False) for _ in range(self.trees)]
        return packed([grower.grow(self.limits(size), features=subset) for subset in subsets])


class RandomForest(ForestKind, frozen=True):
    """Bagging, where each node chooses among a few random features (Breiman, 2001)."""

    candidates: Count | None = None  # by default, the square root of the number of features

    def fit(self, chunk: Chunk, random: np.random.Generator) -> State:
        grower = TreeGrower(chunk, random)
        limits = self.limits(self.candidates or ceil(sqrt(len(grower.features))))
        return packed([grower.grow(limits, grower.bootstrap()) for _ in range(self.trees)])
