"""Nearest neighbours among the latest labelled records."""

from typing import NamedTuple

import numpy as np

from streamens.arrays import Flags, Floats, Ints, Singles
from streamens.compiled.kernel import bare, kernel
from streamens.compiled.simd import WIDTH, aligned_zeros, load, splat, store, where_less
from streamens.features.matrix import Schema
from streamens.models.classifier import exemplars
from streamens.models.runs import NO_LABEL, Run
from streamens.state import checks
from streamens.state.state import State

RECENT = 512  # a multiple of WIDTH
MOST_FEATURES = 12
LEAST_IMPORTANCE = 0.03  # of the most useful feature's; a lesser one costs time and adds only noise
AGEING = 0.001  # a neighbour 1,000 labels old counts as twice as far, in squared distance
LEAST_DISTANCE = 1e-4  # so that age still ranks exact copies
BROAD_DOUBT, SHARP_DOUBT = np.float32(0.5), np.float32(0.1)  # votes that are spread evenly over the classes
EMPTY = -1.0
NAMES = ("neighbours", "nearest")
ROOM = RECENT + exemplars.SIZE
AXES, SIZE, ADDED, START = range(4)  # the entries of `Memory.counts`


class Memory(NamedTuple):
    """The first RECENT records are a ring, and exemplars of rarer classes follow. There is room to spare."""

    points: Singles  # [axis, record], flat
    labels: Singles  # [record], or EMPTY
    arrivals: Singles  # [record]: counted in labels since the last chunk; -inf if empty
    features: Ints  # [axis]
    stretch: Singles  # [axis]: what its standard score is multiplied by
    reach: Singles  # [axis]: the most that it adds to a squared distance
    # The axes and the records in use (a multiple of WIDTH, or none before the first training); the labels
    # since the last chunk; and the ring's place at that time.
    counts: Ints


class Neighbours:
    """Each of 16 interleaved parts of the memory offers its nearest record.

    That is a bagged nearest-neighbour rule, and needs no sorting. Distance is measured on the features
    that the trees find most useful, and grows with a neighbour's age.
    """

    def __init__(self) -> None:
        by_record = (aligned_zeros(size) for size in (MOST_FEATURES * ROOM, ROOM, ROOM))
        points, labels, arrivals = by_record
        features, (stretch, reach) = (
            np.zeros(MOST_FEATURES, np.int64),
            np.zeros((2, MOST_FEATURES), np.float32),
        )
        self.arrays = Memory(points, labels, arrivals, features, stretch, reach, np.zeros(4, np.int64))
        self._schema = Schema.of(())

    def grow(self, schema: Schema) -> None:
        self._schema = schema

    def state(self) -> State:
        points, labels, arrivals, features, stretch, reach, counts = self.arrays
        axes, size = counts[AXES], counts[SIZE]
        if not size:
            return {}
        used = max(RECENT, np.flatnonzero(labels[:size] != EMPTY).max(initial=0) + 1)
        by_record = {"labels": labels[:used], "arrivals": arrivals[:used]}
        by_axis = {"features": features[:axes], "stretch": stretch[:axes], "reach": reach[:axes]}
        points = points[: axes * size].reshape(axes, size)[:, :used]
        return {"points": points, "added": counts[ADDED:], **by_record, **by_axis}

    def restore(self, state: State) -> None:
        points, labels, arrivals, features, stretch, reach, counts = self.arrays
        counts[:] = 0
        if not state:
            return
        axes, used = checks.array(state, "points", np.float32, None, None).shape
        if axes > MOST_FEATURES or not RECENT <= used <= ROOM:
            raise ValueError(f"'points' has the shape {(axes, used)}")
        size = -(-used // WIDTH) * WIDTH
        counts[:] = axes, size, *checks.indices(state, "added", 2, below=checks.MOST_COUNTED)
        points[:], labels[:], arrivals[:] = 0, EMPTY, -np.inf
        points[: axes * size].reshape(axes, size)[:, :used] = state["points"]
        classes = self._schema.outputs
        labels[:used] = checks.indices(
            state, "labels", used, below=classes, least=int(EMPTY), dtype=np.float32
        )
        arrivals[:used] = checks.array(state, "arrivals", np.float32, used)
        features[:axes] = checks.indices(state, "features", axes, below=len(self._schema.layout))
        stretch[:axes] = checks.array(state, "stretch", np.float32, axes)
        reach[:axes] = checks.array(state, "reach", np.float32, axes)


@bare
def choose_axes(memory: Memory, importance: Floats, is_category: Flags) -> None:
    """The most important features, in order. Of two that are equal, the earlier comes first."""
    axes, ceiling, last = 0, np.inf, -1
    while axes < min(MOST_FEATURES, len(importance)):
        best = -1
        for feature in range(len(importance)):
            is_left = importance[feature] < ceiling or (importance[feature] == ceiling and feature > last)
            if is_left and (best < 0 or importance[feature] > importance[best]):
                best = feature
        memory.features[axes], ceiling, last = best, importance[best], best
        top = importance[memory.features[0]]
        if ceiling < LEAST_IMPORTANCE * top:
            break
        weight = np.sqrt(ceiling / top) if top else 0.0
        memory.stretch[axes] = 1.0 if is_category[best] else np.sqrt(weight)
        memory.reach[axes] = weight if is_category[best] else np.inf
        axes += 1
    memory.counts[AXES] = axes


@bare
def fill(memory: Memory, scaled: Singles, labels: Ints, recent: int) -> None:
    """The records are exemplars, which count as old as the ring, and then its `recent`, oldest first."""
    points, known, arrivals, features, stretch, _, counts = memory
    older = len(labels) - recent
    size = -(-(RECENT + older) // WIDTH) * WIDTH
    counts[SIZE], counts[ADDED], counts[START] = size, 0, recent
    points[: counts[AXES] * size].fill(0)
    known[:size].fill(EMPTY)
    arrivals[:size].fill(-np.inf)
    for row in range(len(labels)):
        place = RECENT + row if row < older else row - older
        for axis in range(counts[AXES]):
            points[axis * size + place] = scaled[row, features[axis]] * stretch[axis]
        known[place], arrivals[place] = labels[row], max(row - older, 0) - recent


@kernel
def predict_and_learn(memory: Memory, scaled: Singles, run: Run, predictions: Singles, first: int) -> None:
    points, known, arrivals, features, stretch, reach, counts = memory
    (_, rows, labels), features, known = run, features[: counts[AXES]], known[: counts[SIZE]]
    if not len(known):
        return
    point = np.empty(len(features), dtype=np.float32)
    # Floods repeat one record, so the distances from the latest one are kept up to date.
    latest, distances = np.full(len(features), np.nan, dtype=np.float32), aligned_zeros(len(known))
    found, is_measured = np.empty((2, WIDTH), dtype=np.float32), False
    for step in range(len(rows)):
        is_repeat = is_measured
        for axis in range(len(features)):
            point[axis] = scaled[rows[step], features[axis]] * stretch[axis]
            is_repeat &= point[axis] == latest[axis]
        if labels[step] != NO_LABEL:
            place = (counts[ADDED] + counts[START]) % RECENT
            for axis in range(len(features)):
                points[axis * len(known) + place] = point[axis]
            known[place], arrivals[place] = labels[step], counts[ADDED]
            counts[ADDED] += 1
            distances[place], is_measured = LEAST_DISTANCE, is_repeat
            continue
        if not is_repeat:
            _measure(points, reach, point, distances)
            point, latest, is_measured = latest, point, True

        nearest, voted = splat(np.inf), splat(EMPTY)
        for block in range(len(known) // WIDTH):
            at = block * WIDTH
            age = splat(counts[ADDED] if at < RECENT else 0) - load(arrivals, at)  # exemplars do not age
            distance = load(distances, at) * (splat(1) + splat(AGEING) * age)
            voted = where_less(distance, nearest, load(known, at), voted)
            nearest = where_less(distance, nearest, distance, nearest)
        store(found, 0, nearest)
        store(found, WIDTH, voted)
        _vote(found, predictions[rows[step], first], predictions[rows[step], first + 1])


@bare
def _measure(
    points: Singles,
    reach: Singles,
    point: Singles,
    distances: Singles,
) -> None:
    distances.fill(LEAST_DISTANCE)
    for axis in range(len(point)):
        here, most = splat(point[axis]), splat(reach[axis])
        for block in range(len(distances) // WIDTH):
            gap = load(points, axis * len(distances) + block * WIDTH) - here
            square = where_less(gap * gap, most, gap * gap, most)
            store(distances, block * WIDTH, load(distances, block * WIDTH) + square)


@bare
def _vote(found: Singles, broad: Singles, sharp: Singles) -> None:
    """`found` has each part's least distance, then that neighbour's label."""
    least = found[0, 0]
    for part in range(WIDTH):
        least = min(least, found[0, part])
    broad_total, sharp_total = BROAD_DOUBT, SHARP_DOUBT
    broad.fill(BROAD_DOUBT / len(broad))
    sharp.fill(SHARP_DOUBT / len(sharp))
    for part in range(WIDTH):
        if found[1, part] != EMPTY:
            closeness = least / found[0, part]
            broad[int(found[1, part])] += np.sqrt(closeness)
            sharp[int(found[1, part])] += closeness * closeness * closeness
            broad_total += np.sqrt(closeness)
            sharp_total += closeness * closeness * closeness
    for label in range(len(broad)):
        broad[label] /= broad_total
        sharp[label] /= sharp_total
