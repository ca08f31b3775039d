"""A window of randomised regression trees whose leaves go on learning."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Floats, Ints, standardised
from streamens.compiled.kernel import kernel
from streamens.features.matrix import Schema
from streamens.models.trees.forest import Forest, find_leaves
from streamens.models.trees.growing import Growth, Leaves, TrainingSet, grow
from streamens.state import checks
from streamens.state.state import State

TREES_PER_CHUNK = 2  # as for classes: one grown on the chunk alone, and one on several
GROWTH = Growth(candidates=24, min_split=8, max_depth=24, smoothing=1.0)
MAX_LEAVES = 256

SLOW, JOINT = range(2)
SLOW_HORIZON = 100.0  # labels that a slow leaf averages over
JOINT_RATE = 0.5  # how much of the whole forest's error one label takes away


class Live(NamedTuple):
    """What labels change in trees that are already grown."""

    means: Floats  # [tree, leaf, slow or joint]
    sizes: NDArray[np.float32]  # [tree, leaf]: how many labels the slow mean stands for


class LiveForest:
    """Splits are frozen, but every label moves the leaves that it lands in.

    A slow leaf follows its own labels. A joint leaf follows the error of the whole forest, so that trees
    make up for each other, and undo the pull of an average toward the middle.
    """

    def __init__(self, window: int) -> None:
        trees = window * TREES_PER_CHUNK
        self._grown = 0
        self._forest = Forest.empty(trees, MAX_LEAVES)
        self._live = Live(np.zeros((trees, MAX_LEAVES, 2)), np.zeros((trees, MAX_LEAVES), dtype=np.float32))
        self._features = 0

    def grow(self, schema: Schema) -> None:
        self._features = len(schema.layout)

    def run(self, values: Floats, rows: Ints, records: Ints, targets: Floats) -> Floats:
        """What the forest predicts before each step, as [slow or joint, step]. With no tree yet, 0."""
        if not self._grown:
            return np.zeros((2, len(records)))
        return _run(self._live, find_leaves(self._forest.first(self._grown), values, rows), records, targets)

    def train(
        self, sample: TrainingSet, targets: Floats, chunk_size: int, random: np.random.Generator
    ) -> None:
        """`targets` take the place of the sample's own."""
        scores, mean, deviation = standardised(targets)
        sample, every = sample._replace(amounts=scores), np.arange(len(targets))
        found = Leaves.empty(MAX_LEAVES, 1, len(sample.is_category))
        for rows in every[-chunk_size:], every:
            tree = self._grown % len(self._live.sizes)
            count = grow(self._forest, tree, sample, rows, GROWTH, int(random.integers(2**62)), found)
            self._live.means[tree, :count] = mean + deviation * found.shares[:count].astype(np.float64)
            self._live.sizes[tree, :count] = found.sizes[:count] + GROWTH.smoothing
            self._grown += 1

    def state(self) -> State:
        return {"grown": self._grown, "forest": self._forest._asdict(), "live": self._live._asdict()}

    def restore(self, state: State) -> None:
        self._grown = checks.count(state, "grown")
        self._forest = Forest.restored(state["forest"], self._features, *self._live.sizes.shape)
        checks.fill(self._live, state["live"])


@kernel
def _run(live: Live, leaves: NDArray[np.uint32], rows: Ints, targets: Floats) -> Floats:
    means, sizes = live
    predictions, trees = np.empty((2, len(rows))), leaves.shape[1]
    for step in range(len(rows)):
        row, target = rows[step], targets[step]
        slow = joint = 0.0
        for tree in range(trees):
            slow += means[tree, leaves[row, tree], SLOW]
            joint += means[tree, leaves[row, tree], JOINT]
        predictions[SLOW, step], predictions[JOINT, step] = slow / trees, joint / trees
        if not np.isnan(target):
            correction = JOINT_RATE * (target - joint / trees)
            for tree in range(trees):
                leaf = leaves[row, tree]
                size = sizes[tree, leaf] = min(sizes[tree, leaf] + 1, SLOW_HORIZON)
                means[tree, leaf, SLOW] += (target - means[tree, leaf, SLOW]) / size
                means[tree, leaf, JOINT] += correction
    return predictions
