"""The latest records, labelled or not, for the methods that learn from both."""

from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from streamens.outcome import NO_CLASS
from streamens.predict.history import Chunk, History
from streamens.records.arrays import grown
from streamens.records.features import Feature, Features
from streamens.state import State

CHUNKS_KEPT = 2
FEWEST_RECORDS = 32  # the first refit comes at this many, then one at each doubling up to a whole chunk


class Recent:
    """A ring of the latest records scored, each with its label if that has been learnt."""

    def __init__(self, chunk_size: int) -> None:
        self.chunk_size = chunk_size
        self.scored = 0
        self.layout: tuple[Feature, ...] = ()  # not stored: a record comes before any refit
        self._labels = np.full(CHUNKS_KEPT * chunk_size, NO_CLASS)
        self._values = np.empty((len(self._labels), 0))
        self._classes = 0

    def latest(self, count: int | None = None) -> Chunk:
        """Up to `count` records, or all that are kept. A record with no label has NO_CLASS."""
        kept = min(self.scored, len(self._labels))
        places = np.arange(self.scored - min(count or kept, kept), self.scored) % len(self._labels)
        values = self._values[places]
        return Chunk(values, self._labels[places], Features(values, self.layout).is_category, self._classes)

    def records_until_refit(self) -> int:
        due = self.chunk_size - self.scored % self.chunk_size
        if self.scored < self.chunk_size:
            due = min(due, max(FEWEST_RECORDS, 1 << self.scored.bit_length()) - self.scored)
        return due

    def add(self, features: Features) -> None:
        if len(features.values):
            self.layout = features.layout
            self._values = grown(self._values, (len(self._labels), len(self.layout)), np.nan)
            places = np.arange(self.scored, self.scored + len(features.values)) % len(self._labels)
            self._values[places], self._labels[places] = features.values, NO_CLASS
            self.scored += len(places)

    def label(self, serials: NDArray[np.int64], labels: NDArray[np.int64], classes: int) -> None:
        """A label whose record has left the ring, or never was in it, is passed over."""
        kept = serials >= max(0, self.scored - len(self._labels))
        self._labels[serials[kept] % len(self._labels)] = labels[kept]
        self._classes = classes

    def state(self) -> State:
        return {"scored": self.scored, "values": self._values, "labels": self._labels}

    def restore(self, state: State) -> None:
        self.scored, self._values, self._labels = state["scored"], state["values"], state["labels"]


@runtime_checkable
class Refitting(Protocol):
    """A method that learns from unlabelled records too. The stage keeps a `Recent` only for such a method."""

    def refit(self, recent: Recent, history: History) -> None:
        """Called at fixed counts of records, whether or not labels came, once a class is known.

        The record that completes the count has just been scored, and its label has not been learnt.
        """
