"""A base for the models that train in Python, and so take a batch one run of operations at a time."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Flags, Floats
from streamens.features.matrix import Schema
from streamens.models.history import History
from streamens.models.model import Model, ModelBatch
from streamens.models.recent import Recent
from streamens.state.components import Component
from streamens.state.state import State
from streamens.stream.operations import SCORE, Operations

LONGEST_RUN = 1024  # records; bounds the memory that a run takes


class Steps(NamedTuple):
    """Operations between which nothing is trained."""

    operations: Operations
    values: Floats

    @property
    def is_score(self) -> Flags:
        return np.asarray(self.operations["kind"] == SCORE)

    def scored(self) -> tuple[Operations, Floats]:
        """The operations that score, and their records."""
        operations = self.operations[self.is_score]
        return operations, self.values[operations["row"]]


class Stepwise(Model):
    """To learn from unlabelled records too, a subclass sets `recent` and has a `refit`."""

    recent: Recent | None = None

    def run(self, steps: Steps, out: NDArray[Any]) -> None:
        """Score and learn. Scoring changes nothing but pending columns, through their `keep`."""
        raise NotImplementedError

    def train(self, history: History) -> None:
        """Called when a chunk is complete, and sooner while the stream is young or labels are scarce."""

    def refit(self, recent: Recent, history: History) -> None:
        """Called at fixed counts of records, whether or not labels came, once a class is known.

        The record that completes the count has just been scored, and its label has not been learnt.
        """

    def state(self) -> State:
        raise NotImplementedError

    def restore(self, state: State) -> None:
        raise NotImplementedError

    def components(self) -> dict[str, Component]:
        return {"method": self, **({"recent": self.recent} if self.recent else {})}

    def grow(self, schema: Schema) -> None:
        super().grow(schema)
        if self.recent:
            self.recent.grow(schema)

    def records_until_refit(self) -> int | None:
        return self.recent.records_until_refit() if self.recent else None

    def score(self, batch: ModelBatch, out: NDArray[Any]) -> None:
        self._score(batch.operations, batch.values, out)

    def _score(self, operations: Operations, values: Floats, out: NDArray[Any]) -> None:
        for start in range(0, len(operations), LONGEST_RUN):
            run = slice(start, start + LONGEST_RUN)
            self.run(Steps(operations[run], values), out[run])

    def advance(self, batch: ModelBatch, out: NDArray[Any]) -> None:
        operations = batch.operations
        records = np.where(operations["kind"] == SCORE, operations["serial"] + 1, -1)  # so far, with this one
        refits = self.recent.refits_at(records) if self.recent else np.zeros(len(records), np.bool_)
        ends = refits | (operations["fresh"] > 0) | (records % LONGEST_RUN == 0)
        ends[-1] = True
        for start, stop in pairwise([0, *(np.flatnonzero(ends) + 1).tolist()]):
            steps, last = Steps(operations[start:stop], batch.values), operations[stop - 1]
            if self.recent:
                self.recent.add(*steps)
            if self.schema.outputs:
                self.run(steps, out[start:stop])
                if last["fresh"]:
                    self.train(batch.history.at(last))
                if self.recent and refits[stop - 1]:
                    self.refit(self.recent, batch.history.at(last))
