"""The latest labelled records, and when to train on them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.records.arrays import grown, put_rows
from streamens.records.lessons import Answers
from streamens.state import State

CHUNKS_KEPT = 4
FEWEST_KEPT = 2000
FEWEST_LABELS = 16  # worth training on: first at this many, then at each doubling up to a whole chunk
STALE_CHUNKS = 2  # with scarce labels, train again once this many chunks' worth of records has gone by


class Chunk(NamedTuple):
    """Labelled records, oldest first."""

    values: NDArray[np.float64]
    labels: Answers
    is_category: NDArray[np.bool_]
    classes: int  # how many the stream has had; the chunk may hold fewer. 0 if the labels are numbers

    @property
    def is_numeric(self) -> bool:
        return bool(self.labels.dtype.kind == "f")

    @property
    def outputs(self) -> int:
        """How many figures a model gives for each record."""
        return max(self.classes, 1)


class History:
    """A ring of labelled records, cut into chunks by their count."""

    def __init__(self, chunk_size: int) -> None:
        self.chunk_size = chunk_size
        self.learnt = 0
        self._trained_at_label = 0
        self._trained_at_record = 0
        self._classes = 0
        self._is_category = np.empty(0, dtype=np.bool_)
        self._labels: Answers = np.zeros(max(CHUNKS_KEPT * chunk_size, FEWEST_KEPT), dtype=np.int64)
        self._values = np.empty((len(self._labels), 0))

    @property
    def fresh(self) -> int:
        """How many labels have come since the last training."""
        return self.learnt - self._trained_at_label

    @property
    def chunk_is_complete(self) -> bool:
        return self.learnt % self.chunk_size == 0

    def chunk(self) -> Chunk:
        """The chunk that the latest label belongs to, so far."""
        return self.latest(self.learnt % self.chunk_size or self.chunk_size)

    def latest(self, count: int, skip: int = 0) -> Chunk:
        """Up to `count` records, leaving out the newest `skip`."""
        stop = self.learnt - skip
        size = max(0, stop - max(0, stop - count, self.learnt - len(self._labels)))
        end = stop % len(self._labels)
        stretches = [slice(end - size, end)] if size <= end else [slice(end - size, None), slice(end)]
        values = np.concatenate([self._values[part] for part in stretches])
        labels = np.concatenate([self._labels[part] for part in stretches])
        return Chunk(values, labels, self._is_category, self._classes)

    def add(self, chunk: Chunk) -> None:
        self._is_category, self._classes = chunk.is_category, chunk.classes
        self._values = grown(self._values, (len(self._labels), len(chunk.is_category)), np.nan)
        places = np.arange(self.learnt, self.learnt + len(chunk.labels)) % len(self._labels)
        put_rows(self._values, places, chunk.values)
        self._labels = self._labels.astype(chunk.labels.dtype, copy=False)
        self._labels[places] = chunk.labels
        self.learnt += len(chunk.labels)

    def labels_until_training(self, scored: NDArray[np.int64]) -> int:
        """How many more labels come before the next training, if they come when `scored` records have."""
        due = self.chunk_size - self.learnt % self.chunk_size
        if self.learnt < self.chunk_size:
            due = min(due, max(FEWEST_LABELS, 2 * self._trained_at_label) - self.learnt)
        stale = np.searchsorted(scored, self._trained_at_record + STALE_CHUNKS * self.chunk_size)
        return min(due, max(int(stale) + 1, FEWEST_LABELS - self.fresh))

    def mark_trained(self, scored: int) -> None:
        self._trained_at_label, self._trained_at_record = self.learnt, scored

    def state(self) -> State:
        return {
            "learnt": self.learnt,
            "trained_at": [self._trained_at_label, self._trained_at_record],
            **self.latest(len(self._labels))._asdict(),
        }

    def restore(self, state: State) -> None:
        self.learnt = state["learnt"] - len(state["labels"])
        self.add(Chunk(*(state[name] for name in Chunk._fields)))
        self._trained_at_label, self._trained_at_record = state["trained_at"]
