"""A lasting memory of every class."""

from typing import NamedTuple

import numpy as np

from streamens.arrays import Floats, Ints, copy_row, grown
from streamens.compiled.kernel import kernel
from streamens.features.matrix import Schema
from streamens.state import checks
from streamens.state.state import State

SIZE = 1536
MOST_PER_CLASS = 48
RENEWAL = 4  # a chunk replaces at most one in this many of a class's exemplars


class Examples(NamedTuple):
    """Oldest first."""

    values: Floats
    labels: Ints


class Held(NamedTuple):
    """Room for the exemplars, and how much of it is used."""

    values: Floats
    labels: Ints
    used: Ints  # one entry


class Exemplars:
    """Classes share the room evenly, so that a burst of one cannot wipe out what is known of the rest."""

    def __init__(self) -> None:
        self.arrays = Held(np.empty((0, 0)), np.empty(0, np.int64), np.zeros(1, np.int64))
        self._classes = 0

    def grow(self, schema: Schema) -> None:
        (values, labels, used), self._classes = self.arrays, schema.outputs
        room = min(SIZE, MOST_PER_CLASS * schema.outputs)
        self.arrays = Held(grown(values, (room, len(schema.layout)), np.nan), grown(labels, (room,)), used)

    def examples(self) -> Examples:
        values, labels, (used,) = self.arrays
        return Examples(values[:used], labels[:used])

    def state(self) -> State:
        return self.examples()._asdict()

    def restore(self, state: State) -> None:
        values, labels, used = self.arrays
        stored = checks.indices(state, "labels", None, below=self._classes)
        labels[: len(stored)], used[0] = stored, len(stored)
        values[: len(stored)] = checks.array(state, "values", np.float64, len(stored), values.shape[1])


@kernel
def renew(held: Held, values: Floats, targets: Floats, classes: int, draws: Floats) -> None:
    """Draw in some of these fresh examples. Each class drops its oldest to make room."""
    quota = min(MOST_PER_CLASS, SIZE // classes)
    has, offered, wanted = (
        np.zeros(classes, np.int64),
        np.zeros(classes, np.int64),
        np.zeros(classes, np.int64),
    )
    for row in range(held.used[0]):
        has[held.labels[row]] += 1
    for target in targets:
        offered[int(target)] += 1
    for label in range(classes):
        wanted[label] = min(offered[label], max(quota - has[label], quota // RENEWAL, 1))
        has[label] += wanted[label]

    used = 0
    for row in range(held.used[0]):
        label = held.labels[row]
        if has[label] > quota:
            has[label] -= 1
        else:
            copy_row(held.values, row, held.values, used)
            held.labels[used] = label
            used += 1
    for row in range(len(targets)):
        label = int(targets[row])
        if draws[row] * offered[label] < wanted[label]:  # selection sampling: exactly so many
            copy_row(values, row, held.values, used)
            held.labels[used] = label
            used += 1
            wanted[label] -= 1
        offered[label] -= 1
    held.used[0] = used


@kernel
def topped_up(held: Held, values: Floats, targets: Floats, classes: int) -> Examples:
    """These examples, after the exemplars of the classes that they are short of."""
    shortfall, most = np.zeros(classes, np.int64), held.used[0] + len(targets)
    for row in range(held.used[0]):
        shortfall[held.labels[row]] += 1
    for target in targets:
        shortfall[int(target)] -= 2
    known, count = Examples(np.empty((most, values.shape[1])), np.empty(most, np.int64)), 0
    for row in range(held.used[0]):
        if shortfall[held.labels[row]] > 0:
            copy_row(held.values, row, known.values, count)
            known.labels[count] = held.labels[row]
            count += 1
    for row in range(len(targets)):
        copy_row(values, row, known.values, count)
        known.labels[count] = targets[row]
        count += 1
    return Examples(known.values[:count], known.labels[:count])
