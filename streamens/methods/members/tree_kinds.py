"""What the tree kinds share: growing trees on one chunk, and adding up their leaves."""

from copy import copy
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Floats, Ints
from streamens.compiled.kernel import kernel
from streamens.features.design import varying
from streamens.methods.members.kind import Fitted, Kind, normalised
from streamens.models.history import Chunk
from streamens.models.trees.exact import Limits, Sorted, grow_exact
from streamens.models.trees.forest import Forest, find_leaves
from streamens.state import checks
from streamens.state.state import State

MAX_LEAVES = 1024  # bounds a member's size, however large the chunk


class Trees(NamedTuple):
    """Trees whose leaves add up to class probabilities, or average to a number."""

    forest: Forest
    shares: Floats  # [tree, leaf, class]
    is_numeric: bool = False

    @classmethod
    def restored(cls, state: State, features: int, outputs: int) -> "Trees":
        shares = checks.array(state, "shares", np.float64, None, None, outputs)
        forest = Forest.restored(state["forest"], features, *shares.shape[:2])
        return cls(forest, shares, bool(state.get("is_numeric")))

    def predict(self, values: Floats, serials: Ints) -> Floats:
        sums = _add_leaves(self.shares, find_leaves(self.forest, values, np.arange(len(values))))
        return sums / len(self.shares) if self.is_numeric else normalised(sums)


class TreeKind(Kind, frozen=True):
    """A kind whose `fit` returns `packed` trees."""

    @property
    def regresses(self) -> bool:
        return True

    def load(self, fitted: State, features: int, outputs: int) -> Fitted:
        return Trees.restored(fitted, features, outputs)


class TreeGrower:
    """The trees of one member, while they are grown."""

    def __init__(self, chunk: Chunk, random: np.random.Generator) -> None:
        self.features = varying(chunk.values)
        self.columns = np.ascontiguousarray(chunk.values.T)
        self._chunk = chunk
        self._random = random
        ones = np.ones(len(chunk.labels))
        self._classes = np.zeros(len(ones), dtype=np.int64) if chunk.is_numeric else chunk.labels
        self._amounts = chunk.labels if chunk.is_numeric else ones
        self._order = np.argsort(self.columns, axis=1, kind="stable")

    def learning(self, numbers: Floats) -> "TreeGrower":
        """For trees that learn these numbers in place of the labels. The records are not sorted again."""
        grower = copy(self)
        grower._chunk = self._chunk._replace(labels=numbers, classes=0)
        grower._classes, grower._amounts = np.zeros(len(numbers), dtype=np.int64), numbers
        return grower

    def bootstrap(self) -> Floats:
        """How often each record is drawn, in as many draws as there are records."""
        records = len(self._chunk.labels)
        return np.bincount(self._random.integers(records, size=records), minlength=records).astype(np.float64)

    def seed(self) -> int:
        return int(self._random.integers(2**62))

    def empty_tree(self) -> Forest:
        """Room for one tree."""
        return Forest.empty(1, min(MAX_LEAVES, len(self._chunk.labels)))

    def grow(self, limits: Limits, weights: Floats | None = None, features: Ints | None = None) -> Trees:
        """The best tree. By default it sees every record once, and every feature."""
        weights = np.ones(len(self._chunk.labels)) if weights is None else weights
        features = self.features if features is None else features
        order = self._order[features]
        order = order[weights[order] > 0].reshape(len(features), -1)
        sample = Sorted(
            self.columns, self._chunk.is_category, self._classes, self._amounts, weights, features, order
        )
        tree = self.empty_tree()
        grow_exact(tree, 0, sample, limits, self.seed())
        return self.with_leaves(tree, weights)

    def with_leaves(self, tree: Forest, weights: Floats) -> Trees:
        """A grown tree, with the class frequencies, or the mean, of the records that reach each leaf."""
        labels, classes = self._chunk.labels, self._chunk.classes
        leaves = find_leaves(tree, self._chunk.values, np.arange(len(labels)))[:, 0].astype(np.int64)
        if self._chunk.is_numeric:
            sizes, sums = np.bincount(leaves, weights), np.bincount(leaves, weights * labels)
            return Trees(tree, (sums / np.where(sizes > 0, sizes, 1))[None, :, None], is_numeric=True)
        counts = np.bincount(leaves * classes + labels, weights, (leaves.max() + 1) * classes)
        return Trees(tree, normalised(counts.reshape(-1, classes).astype(np.float64))[None])


def packed(trees: list[Trees]) -> State:
    """Single trees as one forest, in arrays no larger than the largest needs."""
    leaves = max(tree.shares.shape[1] for tree in trees)
    shares = np.zeros((len(trees), leaves, trees[0].shares.shape[2]))
    for place, tree in enumerate(trees):
        shares[place, : tree.shares.shape[1]] = tree.shares[0]
    forest = {
        name: np.concatenate([getattr(tree.forest, name)[:, : 2 * leaves - 1] for tree in trees])
        for name in Forest._fields
    }
    return {"forest": forest, "shares": shares, "is_numeric": trees[0].is_numeric}


@kernel
def _add_leaves(shares: Floats, leaves: NDArray[np.uint32]) -> Floats:
    sums = np.zeros((len(leaves), shares.shape[2]))
    for row in range(len(leaves)):
        for tree in range(len(shares)):
            for label in range(shares.shape[2]):
                sums[row, label] += shares[tree, leaves[row, tree], label]
    return sums
