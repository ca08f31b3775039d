"""A window of randomised trees whose leaves go on learning."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.kernel import bare, kernel
from streamens.lanes import LANES, load, splat, store
from streamens.predict.adaptive.exemplars import topped_up
from streamens.predict.adaptive.expert import Run, Training
from streamens.predict.adaptive.pairs import FAST, SLOW, lane, paired, widened, width
from streamens.predict.history import Chunk
from streamens.predict.method import SCORE
from streamens.records.arrays import grown
from streamens.state import State
from streamens.trees.forest import Forest, find_leaves
from streamens.trees.growing import Growth, Leaves, Sample, grow

# Each chunk adds a tree grown on it alone, which is right soon after a drift, and one grown on several chunks
# and on every class's exemplars, which is finer and remembers more. Two of each cost a third more time, and
# gain under a tenth of a point.
YOUNG_TREES, LONG_TREES = 1, 1
LONG_CHUNKS = 4
GROWTH = Growth(candidates=10, min_split=4, max_depth=24, smoothing=1.0)
MAX_LEAVES = 256
NOTHING_TO_LEARN = 1e-3  # if most trees' squared error is below this, a chunk of one class grows none
IMPORTANCE_DECAY = 0.9  # for each chunk

SLOW_HORIZON = np.float32(200)  # labels that a slow leaf averages over
FAST_RATE = 0.4  # how far one label pulls a fast leaf
ERROR_RATE = np.float32(0.02)  # a tree's error is averaged over about 50 labels
SHARPNESS = np.float32(20)  # a tree whose squared error is 0.05 above the best gets a sixteenth of its weight
LEAST_SHARE = np.float32(1e-6)  # shares decay to this, since arithmetic on denormal numbers is very slow


class Live(NamedTuple):
    """What labels change in trees that are already grown."""

    shares: NDArray[np.float32]  # [tree, leaf, class in pairs]
    sizes: NDArray[np.float32]  # [tree, leaf]: how many labels the slow shares stand for
    errors: NDArray[np.float32]  # [tree]


class LiveTrees:
    """Splits are frozen, but every label moves the leaves that it lands in, at a slow and a fast rate."""

    names: tuple[str, ...] = ("slow leaves", "fast leaves", "best slow leaves", "best fast leaves")

    def __init__(self, window: int) -> None:
        trees = window * (YOUNG_TREES + LONG_TREES)
        self.importance = np.zeros(0)  # by feature: its recent share of the Gini gain
        self._grown = 0
        self._forest = self._standing = Forest.empty(trees, MAX_LEAVES)  # all places, and those filled
        shapes = (trees, MAX_LEAVES, 0), (trees, MAX_LEAVES), (trees,)
        self._live = Live(*(np.zeros(shape, dtype=np.float32) for shape in shapes))

    def run(self, run: Run, opinions: NDArray[np.float32], first: int) -> None:
        if self._grown:
            self._widen(run.steps.classes)
            leaves = find_leaves(self._standing, run.steps.values, run.slots)
            _run(self._live, leaves, run.row, run.steps.label, opinions, first)

    def is_routine(self, fresh: Chunk) -> bool:
        errors = self._live.errors[: self._grown]
        is_known = 2 * np.count_nonzero(errors < NOTHING_TO_LEARN) > len(errors)
        return bool(is_known and (fresh.labels == fresh.labels[0]).all())

    def train(self, training: Training) -> None:
        if training.is_routine:
            return
        history = training.history
        recent = history.latest(LONG_CHUNKS * history.chunk_size)
        known = topped_up(recent, training.exemplars)
        sample = Sample.of(known.values, known.labels, known.is_category)
        found = Leaves.empty(MAX_LEAVES, known.classes, len(known.is_category))
        every = np.arange(len(known.labels))
        young = every[-min(history.chunk_size, len(recent.labels)) :]
        if not (known.labels[young] != known.labels[-1]).any():
            young = every  # trees that knew one class alone would crowd out those that know the rest

        self._widen(known.classes)
        for rows in [young] * YOUNG_TREES + [every] * LONG_TREES:
            places, seed = len(self._live.errors), int(training.random.integers(2**62))
            count = grow(self._forest, self._grown % places, sample, rows, GROWTH, seed, found)
            _plant(self._live, self._grown % places, min(self._grown, places), found, count)
            self._grown += 1
        self._standing = self._forest.first(self._grown)
        gains = found.gains / (found.gains.sum() or 1)
        self.importance = IMPORTANCE_DECAY * grown(self.importance, gains.shape) + gains

    def _widen(self, classes: int) -> None:
        shares = self._live.shares
        if shares.shape[2] < width(classes):
            self._live = self._live._replace(shares=widened(shares, *shares.shape[:2], width(classes)))

    def chunk_weights(self) -> NDArray[np.float64]:
        """Each chunk's share of the weight that goes by recent error, newest first."""
        errors = self._live.errors[: self._grown]
        weights = np.zeros_like(errors)
        _weigh(errors, weights)
        newest_first = np.roll(weights.astype(np.float64), -self._grown)[::-1]
        by_chunk = newest_first.reshape(-1, YOUNG_TREES + LONG_TREES).sum(axis=1)
        return np.asarray(by_chunk / by_chunk.sum())

    def state(self) -> State:
        return {
            "grown": self._grown,
            "importance": self.importance,
            "forest": self._forest._asdict(),
            "live": self._live._asdict(),
        }

    def restore(self, state: State) -> None:
        self._grown, self.importance = state["grown"], state["importance"]
        self._forest, self._live = Forest(**state["forest"]), Live(**state["live"])
        self._standing = self._forest.first(self._grown)


_SLOW_ONLY = paired(1, 0)
_FAST_ONLY = paired(0, FAST_RATE)


@kernel
def _plant(live: Live, tree: int, others: int, found: Leaves, count: int) -> None:
    """A new tree's leaves start from what it found, and its error from the least of the `others`."""
    shares, sizes, errors = live
    for leaf in range(count):
        for block in range(0, shares.shape[2], LANES):
            store(shares, (tree * shares.shape[1] + leaf) * shares.shape[2] + block, splat(LEAST_SHARE))
        for label in range(found.shares.shape[1]):
            shares[tree, leaf, lane(label) + SLOW] += found.shares[leaf, label]
            shares[tree, leaf, lane(label) + FAST] += found.shares[leaf, label]
        sizes[tree, leaf] = found.sizes[leaf] + GROWTH.smoothing
    least = errors[0]
    for other in range(others):
        least = min(least, errors[other])
    errors[tree] = least


@kernel
def _run(
    live: Live,
    leaves: NDArray[np.uint32],
    rows: NDArray[np.int64],
    labels: NDArray[np.int64],
    opinions: NDArray[np.float32],
    first: int,
) -> None:
    shares, sizes, errors = live
    trees, (_, max_leaves, span) = leaves.shape[1], shares.shape
    errors = errors[:trees]
    weights = np.empty(trees, dtype=np.float32)
    sums = np.empty((2, span), dtype=np.float32)
    target = np.full(span, LEAST_SHARE, dtype=np.float32)
    total, weighed = 0.0, False
    for step in range(len(rows)):
        row, label = rows[step], labels[step]
        if label == SCORE:
            if not weighed:
                total, weighed = _weigh(errors, weights), True
            for block in range(0, span, LANES):
                plain = weighted = splat(0)
                for tree in range(trees):
                    leaf = load(shares, (tree * max_leaves + leaves[row, tree]) * span + block)
                    plain += leaf
                    weighted += leaf * splat(weights[tree])
                store(sums, block, plain * splat(1 / trees))
                store(sums, span + block, weighted * splat(1 / total))
            for kind in range(2):
                for label in range(opinions.shape[2]):
                    opinions[row, first + 2 * kind, label] = sums[kind, lane(label) + SLOW]
                    opinions[row, first + 2 * kind + 1, label] = sums[kind, lane(label) + FAST]
        else:
            weighed = False
            at = np.uint64(lane(label))
            target[at] = target[at + FAST] = 1
            for tree in range(trees):
                number = leaves[row, tree]
                miss = np.float32(1) - shares[tree, number, at]
                errors[tree] += ERROR_RATE * (miss * miss + LEAST_SHARE - errors[tree])
                size = sizes[tree, number] = min(sizes[tree, number] + np.float32(1), SLOW_HORIZON)
                rate = load(_SLOW_ONLY, 0) * splat(np.float32(1) / size) + load(_FAST_ONLY, 0)
                start = (tree * max_leaves + number) * span
                for block in range(0, span, LANES):
                    leaf = load(shares, start + block)
                    store(shares, start + block, leaf + rate * (load(target, block) - leaf))
            target[at] = target[at + FAST] = LEAST_SHARE


@bare
def _weigh(errors: NDArray[np.float32], weights: NDArray[np.float32]) -> float:
    """Fill in the trees' weights, and return their sum."""
    best = np.float32(1)
    for error in errors:
        best = min(best, error)
    for tree in range(len(errors)):
        closeness = np.float32(1) / (np.float32(1) + SHARPNESS * (errors[tree] - best))
        weights[tree] = closeness * closeness * closeness * closeness
    total = 0.0
    for weight in weights:
        total += weight
    return total
