"""Nearest neighbours among the latest labelled records."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.kernel import bare, kernel
from streamens.lanes import LANES, aligned_zeros, load, splat, store, where_less
from streamens.predict.adaptive.exemplars import topped_up
from streamens.predict.adaptive.expert import Run, Training
from streamens.predict.adaptive.scaling import Scaler
from streamens.predict.adaptive.trees import LiveTrees
from streamens.predict.method import SCORE
from streamens.state import State

RECENT = 512  # a multiple of LANES
MOST_FEATURES = 12
LEAST_IMPORTANCE = 0.03  # of the most useful feature's; a lesser one costs time and adds only noise
AGEING = 0.001  # a neighbour 1,000 labels old counts as twice as far, in squared distance
LEAST_DISTANCE = 1e-4  # so that age still ranks exact copies
BROAD_DOUBT, SHARP_DOUBT = np.float32(0.5), np.float32(0.1)  # votes that are spread evenly over the classes
EMPTY = -1.0


class Memory(NamedTuple):
    """A multiple of LANES records. The first RECENT are a ring; exemplars of rarer classes follow."""

    points: NDArray[np.float32]  # [axis, record]
    labels: NDArray[np.float32]  # [record], or EMPTY
    arrivals: NDArray[np.float32]  # [record]: counted in labels since the last chunk; -inf if empty
    added: NDArray[np.int64]  # two entries: labels since the last chunk, and the ring's place at that time
    features: NDArray[np.int64]  # [axis]
    stretch: NDArray[np.float32]  # [axis]: what its standard score is multiplied by
    reach: NDArray[np.float32]  # [axis]: the most that it adds to a squared distance


class Neighbours:
    """Each of 16 interleaved parts of the memory offers its nearest record.

    That is a bagged nearest-neighbour rule, and needs no sorting. Distance is measured on the features
    that the trees find most useful, and grows with a neighbour's age.
    """

    names: tuple[str, ...] = ("neighbours", "nearest")

    def __init__(self, scaler: Scaler, trees: LiveTrees) -> None:
        self._scaler = scaler
        self._trees = trees
        self._memory: Memory | None = None

    def run(self, run: Run, opinions: NDArray[np.float32], first: int) -> None:
        if self._memory is not None:
            _run(self._memory, run.scaled, run.row, run.steps.label, opinions, first)

    def train(self, training: Training) -> None:
        """Choose the axes anew, and lay the memory out along them."""
        if training.is_routine:
            return
        importance = self._trees.importance
        features = np.argsort(-importance, kind="stable")[:MOST_FEATURES]
        features = features[importance[features] >= LEAST_IMPORTANCE * importance.max(initial=0)]
        weight = np.sqrt(importance[features] / (importance.max(initial=0) or 1))
        recent = training.history.latest(RECENT)
        is_category = recent.is_category[features]
        stretch = np.where(is_category, 1, np.sqrt(weight)).astype(np.float32)
        reach = np.where(is_category, weight, np.inf).astype(np.float32)

        known = topped_up(recent, training.exemplars)
        blocks = -(-(RECENT + len(known.labels) - len(recent.labels)) // LANES)
        self._memory = Memory(
            points=aligned_zeros(len(features) * blocks * LANES).reshape(len(features), blocks * LANES),
            labels=np.full(blocks * LANES, EMPTY, dtype=np.float32),
            arrivals=np.full(blocks * LANES, -np.inf, dtype=np.float32),
            added=np.array([0, len(recent.labels)]),
            features=features,
            stretch=stretch,
            reach=reach,
        )
        scaled = self._scaler.scale(known.values, np.arange(len(known.labels)), known.is_category)
        _fill(self._memory, scaled, known.labels)

    def state(self) -> State:
        return self._memory._asdict() if self._memory else {}

    def restore(self, state: State) -> None:
        self._memory = Memory(**state) if state else None


@kernel
def _fill(memory: Memory, scaled: NDArray[np.float32], labels: NDArray[np.int64]) -> None:
    """The records are exemplars, which count as old as the ring, and then the ring's own, oldest first."""
    points, known, arrivals, added, features, stretch, _ = memory
    exemplars = len(labels) - added[1]
    for row in range(len(labels)):
        place = RECENT + row if row < exemplars else row - exemplars
        for axis in range(len(features)):
            points[axis, place] = scaled[row, features[axis]] * stretch[axis]
        known[place], arrivals[place] = labels[row], max(row - exemplars, 0) - added[1]


@kernel
def _run(
    memory: Memory,
    scaled: NDArray[np.float32],
    rows: NDArray[np.int64],
    labels: NDArray[np.int64],
    opinions: NDArray[np.float32],
    first: int,
) -> None:
    points, known, arrivals, added, features, stretch, reach = memory
    point = np.empty(len(features), dtype=np.float32)
    # Floods repeat one record, so the distances from the latest one are kept up to date.
    latest, distances = np.full(len(features), np.nan, dtype=np.float32), aligned_zeros(len(known))
    found, is_measured = np.empty((2, LANES), dtype=np.float32), False
    for step in range(len(rows)):
        is_repeat = is_measured
        for axis in range(len(features)):
            point[axis] = scaled[rows[step], features[axis]] * stretch[axis]
            is_repeat &= point[axis] == latest[axis]
        if labels[step] != SCORE:
            place = (added[0] + added[1]) % RECENT
            for axis in range(len(features)):
                points[axis, place] = point[axis]
            known[place], arrivals[place] = labels[step], added[0]
            added[0] += 1
            distances[place], is_measured = LEAST_DISTANCE, is_repeat
            continue
        if not is_repeat:
            _measure(points, reach, point, distances)
            point, latest, is_measured = latest, point, True

        nearest, voted = splat(np.inf), splat(EMPTY)
        for block in range(len(known) // LANES):
            at = block * LANES
            age = splat(added[0] if at < RECENT else 0) - load(arrivals, at)  # exemplars do not age
            distance = load(distances, at) * (splat(1) + splat(AGEING) * age)
            voted = where_less(distance, nearest, load(known, at), voted)
            nearest = where_less(distance, nearest, distance, nearest)
        store(found, 0, nearest)
        store(found, LANES, voted)
        _vote(found, opinions[rows[step], first], opinions[rows[step], first + 1])


@bare
def _measure(
    points: NDArray[np.float32],
    reach: NDArray[np.float32],
    point: NDArray[np.float32],
    distances: NDArray[np.float32],
) -> None:
    distances.fill(LEAST_DISTANCE)
    for axis in range(len(point)):
        here, most = splat(point[axis]), splat(reach[axis])
        for block in range(len(distances) // LANES):
            gap = load(points, axis * len(distances) + block * LANES) - here
            square = where_less(gap * gap, most, gap * gap, most)
            store(distances, block * LANES, load(distances, block * LANES) + square)


@bare
def _vote(found: NDArray[np.float32], broad: NDArray[np.float32], sharp: NDArray[np.float32]) -> None:
    """`found` has each part's least distance, then that neighbour's label."""
    least = found[0, 0]
    for part in range(LANES):
        least = min(least, found[0, part])
    broad_total, sharp_total = BROAD_DOUBT, SHARP_DOUBT
    broad.fill(BROAD_DOUBT / len(broad))
    sharp.fill(SHARP_DOUBT / len(sharp))
    for part in range(LANES):
        if found[1, part] != EMPTY:
            closeness = least / found[0, part]
            broad[int(found[1, part])] += np.sqrt(closeness)
            sharp[int(found[1, part])] += closeness * closeness * closeness
            broad_total += np.sqrt(closeness)
            sharp_total += closeness * closeness * closeness
    for label in range(len(broad)):
        broad[label] /= broad_total
        sharp[label] /= sharp_total
