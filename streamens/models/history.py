"""The latest labelled examples, and when to train on them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Flags, Floats, Ints, copy_row, grown
from streamens.compiled.bound import Call, bound
from streamens.compiled.kernel import bare
from streamens.features.matrix import Schema
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.operations import LEARN, Operations, learning

CHUNKS_KEPT = 4
FEWEST_KEPT = 2000
FEWEST_LABELS = 16  # worth training on: first at this many, then at each doubling up to a whole chunk
STALE_CHUNKS = 2  # with scarce labels, train again once this many chunks' worth of records has gone by


class Chunk(NamedTuple):
    """Labelled records, oldest first."""

    values: Floats
    labels: NDArray[Any]  # classes as whole numbers, or numbers as floats
    is_category: Flags
    classes: int  # how many the stream has had; the chunk may hold fewer. 0 if the labels are numbers

    @property
    def is_numeric(self) -> bool:
        return bool(self.labels.dtype.kind == "f")

    @property
    def outputs(self) -> int:
        """How many figures a model gives for each record."""
        return max(self.classes, 1)


class History(NamedTuple):
    """The examples up to some moment, cut into chunks by their count."""

    values: Floats
    targets: Floats
    learnt: int  # how many there have ever been
    fresh: int  # how many have come since the last training, if one is due now
    chunk_size: int
    schema: Schema

    @property
    def chunk_is_complete(self) -> bool:
        return self.learnt % self.chunk_size == 0

    def chunk(self) -> Chunk:
        """The chunk that the latest label belongs to, so far."""
        return self.latest(self.learnt % self.chunk_size or self.chunk_size)

    def latest(self, count: int, skip: int = 0) -> Chunk:
        """A copy of up to `count` examples, leaving out the newest `skip`."""
        stop = max(len(self.targets) - skip, 0)
        rows, classes = slice(max(stop - count, 0), stop), len(self.schema.classes)
        labels = self.targets[rows].astype(np.int64 if classes else np.float64)
        return Chunk(self.values[rows].copy(), labels, self.schema.is_category, classes)


class HistoryBuffer:
    """Holds a whole batch's examples after the earlier ones, so that any moment's history is a slice.

    `by_labels_alone` is for a caller whose predictions must not bring a training forward.
    """

    def __init__(self, chunk_size: int, by_labels_alone: bool = False) -> None:
        self.chunk_size = chunk_size
        self.learnt = 0
        self.first = 0  # how many examples came before row 0
        self.values, self.targets = np.empty((0, 0)), np.empty(0)
        self._kept = max(CHUNKS_KEPT * chunk_size, FEWEST_KEPT)
        self._stale_after = checks.MOST_COUNTED if by_labels_alone else STALE_CHUNKS * chunk_size
        self._trained_at = np.zeros(2, np.int64)  # counted in labels, and in records
        self._schema = Schema.of(())

    def grow(self, schema: Schema) -> None:
        self._schema = schema
        self.values = grown(self.values, (len(self.targets), len(schema.layout)), np.nan)

    def append(self, operations: Operations, values: Floats) -> None:
        """Take the examples of the operations that learn, and mark those that end a chunk."""
        labels = int(np.count_nonzero(operations["kind"] == LEARN))
        if labels > self.room:
            self._rebuild(self.now(), room=labels + self._kept)
        self.bind(operations, values)()

    def bind(self, operations: Operations, values: Floats) -> Call:
        """`append`, while there is room."""
        schedule, learnt = (self.chunk_size, self._stale_after, self._trained_at), np.array([self.learnt])
        take = bound(_append, self.values, self.targets, self.first, learnt, *schedule, operations, values)

        def append() -> None:
            learnt[0] = self.learnt
            self.learnt = take()

        return append

    @property
    def room(self) -> int:
        return len(self.targets) - (self.learnt - self.first)

    def at(self, operation: np.void) -> History:
        """As it stood just after this operation of the latest batch."""
        return self._until(int(operation["learnt"]), int(operation["fresh"]))

    def now(self) -> History:
        return self._until(self.learnt, 0)

    def relearning(self) -> Operations:
        """Operations that teach a new model the history, whose rows are `values`."""
        learnt = np.arange(self.learnt - len(self.now().targets), self.learnt) + 1
        operations = learning(self.now().targets, 0)
        operations["learnt"], operations["row"] = learnt, learnt - 1 - self.first
        ends = np.flatnonzero((learnt % self.chunk_size == 0) | (learnt == self._trained_at[0]))
        operations["fresh"][ends] = np.diff(ends, prepend=-1)
        return operations

    def _until(self, learnt: int, fresh: int) -> History:
        rows = slice(max(learnt - self.first - self._kept, 0), learnt - self.first)
        return History(self.values[rows], self.targets[rows], learnt, fresh, self.chunk_size, self._schema)

    def _rebuild(self, history: History, room: int) -> None:
        count, width = history.values.shape
        self.values, self.targets = np.empty((count + room, width)), np.empty(count + room)
        self.values[:count], self.targets[:count] = history.values, history.targets
        self.learnt, self.first = history.learnt, history.learnt - count

    def state(self) -> State:
        now = self.now()
        return {
            "learnt": now.learnt,
            "trained_at": self._trained_at,
            "values": now.values,
            "targets": now.targets,
        }

    def restore(self, state: State) -> None:
        learnt, classes = checks.count(state, "learnt"), len(self._schema.classes)
        values = checks.array(state, "values", np.float64, min(learnt, self._kept), len(self._schema.layout))
        checks.features("values", values)
        targets = checks.array(state, "targets", np.float64, len(values))
        if not self._schema.is_numeric:
            checks.within("targets", targets, below=classes)
        self._trained_at = checks.array(state, "trained_at", np.int64, 2)
        checks.within("trained_at", learnt - self._trained_at[:1], below=min(learnt, self.chunk_size) + 1)
        self._rebuild(History(values, targets, learnt, 0, self.chunk_size, self._schema), room=0)


@bare
def _append(
    examples: Floats,
    targets: Floats,
    first: int,
    learnt_before: Ints,
    chunk_size: int,
    stale_after: int,
    trained_at: Ints,
    operations: Operations,
    values: Floats,
) -> int:
    learnt: int = learnt_before[0]
    for operation in operations:
        operation["fresh"] = 0
        if operation["kind"] == LEARN:
            copy_row(values, operation["row"], examples, learnt - first)
            targets[learnt - first] = operation["target"]
            learnt += 1
            fresh = learnt - trained_at[0]
            has_doubled = learnt < chunk_size and learnt == max(FEWEST_LABELS, 2 * trained_at[0])
            is_stale = fresh >= FEWEST_LABELS and operation["scored"] >= trained_at[1] + stale_after
            if learnt % chunk_size == 0 or has_doubled or is_stale:
                operation["fresh"] = fresh
                trained_at[0], trained_at[1] = learnt, operation["scored"]
        operation["learnt"] = learnt
    return learnt
