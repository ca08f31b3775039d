"""A window of randomised trees whose leaves go on learning."""

from typing import NamedTuple

import numpy as np

from streamens.arrays import Flags, Floats, Ints, Singles, grown
from streamens.compiled.kernel import bare, kernel
from streamens.compiled.simd import WIDTH, load, splat, store
from streamens.features.matrix import Schema
from streamens.models.classifier.exemplars import Examples
from streamens.models.classifier.pairs import FAST, SLOW, pack, paired, place_of, unpacked, widened, width
from streamens.models.runs import NO_LABEL, Run
from streamens.models.trees.forest import Forest, find_leaves
from streamens.models.trees.growing import Growth, Leaves, TrainingSet, grow, transposed
from streamens.state import checks
from streamens.state.state import State

# Each chunk adds a tree grown on it alone, which is right soon after a drift, and one grown on several chunks
# and on every class's exemplars, which is finer and remembers more. Two of each cost a third more time, and
# gain under a tenth of a point.
TREES_PER_CHUNK = 2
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
NAMES = ("slow leaves", "fast leaves", "best slow leaves", "best fast leaves")

_SLOW_ONLY = paired(1, 0)
_FAST_ONLY = paired(0, FAST_RATE)


class TreeRing(NamedTuple):
    """A ring of trees, and what labels change in them once they are grown."""

    forest: Forest
    shares: Singles  # [tree, leaf, class in pairs]
    sizes: Singles  # [tree, leaf]: how many labels the slow shares stand for
    errors: Singles  # [tree]
    importance: Floats  # by feature: its recent share of the Gini gain
    grown: Ints  # one entry: how many trees there have ever been
    known: Ints  # [tree]: how many classes there were when it was grown


def _without_simd_layout(state: State) -> State:
    columns = state["classes"] + 1
    shares = grown(state["shares"], (*state["sizes"].shape, max(width(columns), state["shares"].shape[2])))
    return state | {"shares": unpacked(shares, columns)}


class LiveTrees:
    """Splits are frozen, but every label moves the leaves that it lands in, at a slow and a fast rate."""

    migrations = (
        _without_simd_layout,
        lambda state: state | {"known": np.full(len(state["errors"]), state["shares"].shape[-1] - 1)},
    )

    def __init__(self, window: int) -> None:
        trees = window * TREES_PER_CHUNK
        shapes = (trees, MAX_LEAVES, 0), (trees, MAX_LEAVES), (trees,)
        shares, sizes, errors = (np.zeros(shape, dtype=np.float32) for shape in shapes)
        forest = Forest.empty(trees, MAX_LEAVES)
        self.arrays = TreeRing(
            forest, shares, sizes, errors, np.zeros(0), np.zeros(1, np.int64), np.zeros(trees, np.int64)
        )
        self._classes = 0

    def grow(self, schema: Schema) -> None:
        trees, self._classes = self.arrays, schema.outputs
        self.arrays = trees._replace(
            shares=widened(trees.shares, *trees.sizes.shape, width(schema.outputs)),
            importance=grown(trees.importance, schema.is_category.shape),
        )

    def frozen(self) -> tuple[Forest, Floats]:
        """The trees so far, and their slow leaves as [tree, leaf, class]."""
        count = int(self.arrays.grown[0])
        slow = unpacked(self.arrays.shares[:count], self._classes)[:, :, 0]
        return self.arrays.forest.first(count), slow.astype(np.float64, order="C")

    def chunk_weights(self) -> Floats:
        """Each chunk's share of the weight that goes by recent error, newest first."""
        count = int(self.arrays.grown[0])
        errors = self.arrays.errors[:count]
        weights = np.zeros_like(errors)
        _weigh(errors, weights)
        newest_first = np.roll(weights.astype(np.float64), -count)[::-1]
        by_chunk = newest_first.reshape(-1, TREES_PER_CHUNK).sum(axis=1)
        return np.asarray(by_chunk / by_chunk.sum())

    def state(self) -> State:
        """The last column of `shares` is what a class that is yet to come would start from."""
        trees, columns = self.arrays, self._classes + 1
        shares = unpacked(widened(trees.shares, *trees.sizes.shape, width(columns)), columns)
        return trees._asdict() | {
            "forest": trees.forest._asdict(),
            "shares": shares,
            "grown": int(trees.grown[0]),
        }

    def restore(self, state: State) -> None:
        trees, shape = self.arrays, self.arrays.sizes.shape
        checks.fill(trees.forest, Forest.restored(state["forest"], len(trees.importance), *shape)._asdict())
        shares = checks.array(state, "shares", np.float32, *shape, 2, self._classes + 1)
        columns = np.arange(trees.shares.shape[2] // 2).clip(max=self._classes)
        pack(shares[..., columns], trees.shares)
        checks.fill(trees, state, "sizes", "errors", "importance", "known")
        checks.within("known", trees.known, below=self._classes + 1)
        checks.within("importance", trees.importance, below=np.inf)
        trees.grown[0] = checks.count(state, "grown")


@bare
def is_routine(trees: TreeRing, fresh: Floats) -> bool:
    """Whether the fresh labels are of one class, which the trees get right already."""
    standing, right = min(trees.grown[0], len(trees.errors)), 0
    for tree in range(standing):
        right += trees.errors[tree] < NOTHING_TO_LEARN
    return _is_one_class(fresh) and 2 * right > standing


@bare
def is_taught_alone(trees: TreeRing, fresh: Floats) -> bool:
    """Whether they are of one class that is newer than some tree, which gives it another class's leaves."""
    is_new = False
    for tree in range(min(trees.grown[0], len(trees.errors))):
        is_new |= trees.known[tree] <= fresh[0]
    return is_new and _is_one_class(fresh)


@bare
def _is_one_class(labels: Floats) -> bool:
    others = 0
    for label in labels:
        others += label != labels[0]
    return others == 0


@kernel
def plant(
    trees: TreeRing, known: Examples, is_category: Flags, classes: int, young: int, seeds: Ints
) -> None:
    """Grow a tree on the last `young` examples, and one on them all."""
    columns, varying = transposed(known.values)
    examples, size = TrainingSet(columns, known.labels, np.empty(0), is_category, varying), len(known.labels)
    shares, sizes = np.empty((MAX_LEAVES, classes), np.float32), np.empty(MAX_LEAVES, np.float32)
    found = Leaves(shares, sizes, np.zeros(len(is_category)))
    first = 0  # of the young tree's. One that knew one class alone would crowd out those that know the rest
    for row in range(size - young, size):
        if known.labels[row] != known.labels[-1]:
            first = size - young

    for seed in seeds:
        tree = trees.grown[0] % len(trees.errors)
        leaves = grow(trees.forest, tree, examples, np.arange(first, size), GROWTH, seed, found)
        _start(trees, tree, found, leaves)
        trees.known[tree] = classes
        trees.grown[0] += 1
        first = 0

    total = 0.0
    for gain in found.gains:
        total += gain
    for feature in range(len(found.gains)):
        share = found.gains[feature] / total if total else 0.0
        trees.importance[feature] = IMPORTANCE_DECAY * trees.importance[feature] + share


@bare
def _start(trees: TreeRing, tree: int, found: Leaves, leaves: int) -> None:
    """A new tree's leaves start from what it found, and its error from the least of the others'."""
    shares, errors = trees.shares, trees.errors
    for leaf in range(leaves):
        for block in range(0, shares.shape[2], WIDTH):
            store(shares, (tree * shares.shape[1] + leaf) * shares.shape[2] + block, splat(LEAST_SHARE))
        for label in range(found.shares.shape[1]):
            shares[tree, leaf, place_of(label) + SLOW] += found.shares[leaf, label]
            shares[tree, leaf, place_of(label) + FAST] += found.shares[leaf, label]
        trees.sizes[tree, leaf] = found.sizes[leaf] + GROWTH.smoothing
    least = errors[0]
    for other in range(min(trees.grown[0], len(errors))):
        least = min(least, errors[other])
    errors[tree] = least


@kernel
def predict_and_learn(live: TreeRing, values: Floats, run: Run, predictions: Singles, first: int) -> None:
    trees = min(live.grown[0], len(live.errors))
    if not trees:
        return
    child, feature, low, high = live.forest
    leaves = find_leaves(Forest(child[:trees], feature[:trees], low[:trees], high[:trees]), values, run.rows)
    (_, rows, labels), shares, sizes, errors = run, live.shares, live.sizes, live.errors[:trees]
    _, max_leaves, span = shares.shape
    weights = np.empty(trees, dtype=np.float32)
    sums = np.empty((2, span), dtype=np.float32)
    target = np.full(span, LEAST_SHARE, dtype=np.float32)
    total, weighed = 0.0, False
    for step in range(len(rows)):
        row, label = rows[step], labels[step]
        if label == NO_LABEL:
            if not weighed:
                total, weighed = _weigh(errors, weights), True
            for block in range(0, span, WIDTH):
                plain = weighted = splat(0)
                for tree in range(trees):
                    leaf = load(shares, (tree * max_leaves + leaves[row, tree]) * span + block)
                    plain += leaf
                    weighted += leaf * splat(weights[tree])
                store(sums, block, plain * splat(1 / trees))
                store(sums, span + block, weighted * splat(1 / total))
            for kind in range(2):
                for label in range(predictions.shape[2]):
                    predictions[row, first + 2 * kind, label] = sums[kind, place_of(label) + SLOW]
                    predictions[row, first + 2 * kind + 1, label] = sums[kind, place_of(label) + FAST]
        else:
            weighed = False
            at = np.uint64(place_of(label))
            target[at] = target[at + FAST] = 1
            for tree in range(trees):
                number = leaves[row, tree]
                miss = np.float32(1) - shares[tree, number, at]
                errors[tree] += ERROR_RATE * (miss * miss + LEAST_SHARE - errors[tree])
                size = sizes[tree, number] = min(sizes[tree, number] + np.float32(1), SLOW_HORIZON)
                rate = load(_SLOW_ONLY, 0) * splat(np.float32(1) / size) + load(_FAST_ONLY, 0)
                start = (tree * max_leaves + number) * span
                for block in range(0, span, WIDTH):
                    leaf = load(shares, start + block)
                    store(shares, start + block, leaf + rate * (load(target, block) - leaf))
            target[at] = target[at + FAST] = LEAST_SHARE


@bare
def _weigh(errors: Singles, weights: Singles) -> float:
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
