"""Rules taken from the paths of boosted trees."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamens.arrays import Flags, Floats, Ints
from streamens.compiled.kernel import kernel
from streamens.methods.members.tree_kinds import TreeGrower
from streamens.models.history import Chunk
from streamens.models.trees.exact import Limits
from streamens.models.trees.forest import Forest
from streamens.state import checks
from streamens.state.state import State

LEARNING_RATE = 0.3  # with 0, the trees are alike and a regression errs a tenth more
SAMPLE_SHARE = 0.5  # of the records, for each tree

Split = tuple[int, float, float, bool]


class Conjunctions(NamedTuple):
    """Arrays of [rule, term]. A term holds if `low < value <= high` has the answer `passes`."""

    lengths: Ints  # by rule: how many of its terms are in use
    feature: Ints
    low: Floats
    high: Floats
    passes: Flags

    @classmethod
    def of(cls, paths: list[list[Split]]) -> "Conjunctions":
        terms = np.zeros((4, len(paths), max(map(len, paths), default=0)))
        for rule, path in enumerate(paths):
            terms[:, rule, : len(path)] = np.transpose(path)
        lengths = np.array([len(path) for path in paths], np.int64)
        return cls(lengths, terms[0].astype(np.int64), terms[1], terms[2], terms[3] > 0)

    @classmethod
    def restored(cls, state: State, features: int) -> "Conjunctions":
        feature = checks.indices(state, "feature", None, None, below=features)
        return cls(
            checks.indices(state, "lengths", len(feature), below=feature.shape[1] + 1),
            feature,
            checks.array(state, "low", np.float64, *feature.shape),
            checks.array(state, "high", np.float64, *feature.shape),
            checks.array(state, "passes", np.bool_, *feature.shape),
        )

    def at(self, rules: Ints | Flags) -> "Conjunctions":
        return Conjunctions._make(array[rules] for array in self)

    def paths(self) -> list[list[Split]]:
        return [[*zip(*terms, strict=True)][:length] for length, *terms in zip(*self, strict=True)]

    def hold(self, values: Floats) -> Flags:
        """As [record, rule]."""
        return _hold(self, values)


def tree_rules(chunk: Chunk, trees: int, max_depth: int, random: np.random.Generator) -> Conjunctions:
    """The path to every node of trees that each learn what the earlier ones missed.

    Of rules that hold for the same records, only the shortest is kept.
    """
    targets = chunk.labels[None] if chunk.is_numeric else np.eye(chunk.classes)[:, chunk.labels]
    residuals = targets - targets.mean(axis=1, keepdims=True)
    grower, rows = TreeGrower(chunk, random), np.arange(len(chunk.labels))
    paths: list[list[Split]] = []
    for _ in range(trees):
        worst = residuals[np.square(residuals).sum(axis=1).argmax()]
        sample = random.permutation(rows) < SAMPLE_SHARE * len(rows)
        limits = Limits(len(grower.features), 1, max_depth)
        tree = grower.learning(worst).grow(limits, sample.astype(np.float64))
        worst -= LEARNING_RATE * tree.predict(chunk.values, rows)[:, 0]
        paths += _paths(tree.forest, 0, [])
    rules = Conjunctions.of(sorted(paths, key=len))
    _, firsts = np.unique(np.packbits(rules.hold(chunk.values), axis=0), axis=1, return_index=True)
    return rules.at(np.sort(firsts))


def _paths(tree: Forest, node: int, above: list[Split]) -> Iterator[list[Split]]:
    if child := int(tree.child[0, node]):
        for passes in (False, True):
            path = [*above, (tree.feature[0, node], tree.low[0, node], tree.high[0, node], passes)]
            yield path
            yield from _paths(tree, child + passes, path)


@kernel
def _hold(rules: Conjunctions, values: Floats) -> Flags:
    lengths, feature, low, high, passes = rules
    held = np.ones((len(values), len(lengths)), np.bool_)
    for row in range(len(values)):
        for rule in range(len(lengths)):
            for term in range(lengths[rule]):
                value = values[row, feature[rule, term]]
                is_inside = (low[rule, term] < value) & (value <= high[rule, term])
                held[row, rule] &= is_inside == passes[rule, term]
    return held
