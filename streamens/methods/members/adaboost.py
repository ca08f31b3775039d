"""AdaBoost (Freund and Schapire, 1997), and SAMME for more than two classes (Zhu and others, 2009)."""

from math import log

import numpy as np

from streamens.methods.members.kind import Depth, TreeCount
from streamens.methods.members.tree_kinds import TreeGrower, TreeKind, packed
from streamens.models.history import Chunk
from streamens.models.trees.exact import Limits
from streamens.state.state import State

LEAST_ERROR = 1e-10  # gives a flawless tree a weight that is decisive but finite


class AdaBoost(TreeKind, frozen=True):
    """Shallow trees, each grown with more weight on the records that the last one got wrong."""

    trees: TreeCount = 20
    max_depth: Depth = 3

    @property
    def regresses(self) -> bool:
        return False

    def fit(self, chunk: Chunk, random: np.random.Generator) -> State:
        grower = TreeGrower(chunk, random)
        limits = Limits(len(grower.features), 1, self.max_depth)
        rows, weights = np.arange(len(chunk.labels)), np.ones(len(chunk.labels))
        voters = []
        for _ in range(self.trees):
            tree = grower.grow(limits, weights)
            wrong = tree.predict(chunk.values, rows).argmax(axis=1) != chunk.labels
            error = float(weights[wrong].sum() / weights.sum())
            odds = (1 - error) / max(error, LEAST_ERROR) * (chunk.classes - 1)
            if odds <= 1:
                # No better than chance, so start over. Even weights would only repeat the first tree.
                weights = grower.bootstrap()
                continue
            vote_weight = log(odds) / 2 if chunk.classes == 2 else log(odds)
            voters.append(
                tree._replace(shares=vote_weight * np.eye(chunk.classes)[tree.shares.argmax(axis=2)])
            )
            if error == 0:
                break
            weights = np.where(wrong, weights * odds, weights)
            weights /= weights.mean()
        return packed(voters or [grower.grow(limits)])
