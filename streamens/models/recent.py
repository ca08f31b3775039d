"""The latest records, labelled or not, for the models that learn from both."""

import numpy as np

from streamens.arrays import Flags, Floats, Ints, grown
from streamens.features.matrix import Schema
from streamens.models.history import Chunk
from streamens.outcome import NO_CLASS
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.operations import SCORE, Operations

CHUNKS_KEPT = 2
FEWEST_RECORDS = 32  # the first refit comes at this many, then one at each doubling up to a whole chunk


class Recent:
    """A ring of the latest records scored, each with its label if that has been learnt."""

    def __init__(self, chunk_size: int) -> None:
        self.chunk_size = chunk_size
        self.scored = 0
        self._schema = Schema.of(())
        self._labels = np.full(CHUNKS_KEPT * chunk_size, NO_CLASS)
        self._values = np.empty((len(self._labels), 0))

    def grow(self, schema: Schema) -> None:
        self._schema = schema
        self._values = grown(self._values, (len(self._labels), len(schema.layout)), np.nan)

    def latest(self, count: int | None = None) -> Chunk:
        """Up to `count` records, or all that are kept. A record with no label has NO_CLASS."""
        kept = min(self.scored, len(self._labels))
        places = np.arange(self.scored - min(count or kept, kept), self.scored) % len(self._labels)
        return Chunk(
            self._values[places], self._labels[places], self._schema.is_category, self._schema.outputs
        )

    def refits_at(self, counts: Ints) -> Flags:
        """Whether a refit is due when so many records have been scored."""
        doubling = (counts >= FEWEST_RECORDS) & (counts < self.chunk_size) & (counts & (counts - 1) == 0)
        return np.asarray(doubling | ((counts > 0) & (counts % self.chunk_size == 0)))

    def records_until_refit(self) -> int:
        return int(self.refits_at(self.scored + 1 + np.arange(self.chunk_size)).argmax()) + 1

    def add(self, operations: Operations, values: Floats) -> None:
        """A label whose record has left the ring, or never was in it, is passed over."""
        scored, labelled = operations[operations["kind"] == SCORE], operations[operations["kind"] != SCORE]
        places = scored["serial"] % len(self._labels)
        self._values[places], self._labels[places] = values[scored["row"]], NO_CLASS
        self.scored = int(scored["serial"].max(initial=self.scored - 1)) + 1  # it may have begun mid-stream
        labelled = labelled[labelled["serial"] >= max(0, self.scored - len(self._labels))]
        self._labels[labelled["serial"] % len(self._labels)] = labelled["target"]

    def state(self) -> State:
        return {"scored": self.scored, "values": self._values, "labels": self._labels}

    def restore(self, state: State) -> None:
        self.scored = checks.count(state, "scored")
        self._values = checks.array(state, "values", np.float64, *self._values.shape)
        self._labels = checks.indices(
            state, "labels", len(self._labels), below=self._schema.outputs, least=NO_CLASS
        )
