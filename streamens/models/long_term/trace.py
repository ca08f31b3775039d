"""What the long memory knew as it scored each record: to share it, or to score it again without a field."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Bytes, Flags, Floats, Ints, grown
from streamens.models.long_term.blend import SPARSE, STACK, TREES
from streamens.models.long_term.entities import OF_ENTITY, OF_NUMBER, RECENT_DEVIATIONS
from streamens.models.long_term.fitted import FittedTrees, Inputs
from streamens.models.long_term.recalled import Recalled
from streamens.models.long_term.sparse import Parts
from streamens.models.long_term.target import Target


class Records(NamedTuple):
    """By operation. For a label they matter only if its record left nothing in the long memory."""

    values: Floats  # with each category's own code, however many there are
    text: Bytes
    times: Floats
    recalled: Recalled | None = None  # for shared examples


class Probes(NamedTuple):
    """Records with some of their fields replaced. Every array has one entry a probe."""

    steps: Ints  # the record's operation
    replaced: Flags  # [probe, column], and one more column for the text
    rows: Ints  # which of the typical rows stands in


class Trace(NamedTuple):
    """Of a run of operations, during which the trees stay the same."""

    target: Target
    trees: FittedTrees | None
    entities: list[int]  # columns
    compared: list[int]  # the columns of the numbers that are compared with each entity's past
    inputs: Inputs
    latest: Bytes  # [operation, entity field]: a bit for each of its latest labels
    records: Records
    sparse: Floats  # [operation, output]
    parts: Parts
    weights: Floats  # [operation, term]: the blend's

    def blended(self, probes: Probes, stack: NDArray[Any]) -> Floats:
        """Given the stack's predictions for the probes: numbers, or log probabilities but for a constant."""
        predictions = np.stack([self.target.of_stack(stack), self._sparse_without(probes)], axis=1)
        figures = self.target.figures(predictions[:, SPARSE])
        if self.trees:
            figures = self.trees.predict(self._inputs(probes, self.trees.typical, figures))
        terms, weights = self.target.terms(predictions, figures), self.weights[probes.steps, :, None]
        if self.target.is_numeric:
            offsets = sum(weights[:, each] * (terms[:, each] - terms[:, STACK]) for each in (SPARSE, TREES))
            return np.asarray(terms[:, STACK] + offsets)
        return np.asarray((weights * terms).sum(axis=1))

    def _sparse_without(self, probes: Probes) -> Floats:
        """An unknown term weighs nothing, so nothing need stand in."""
        columns, (steps, places) = self.inputs.values.shape[1], np.unique(probes.steps, return_inverse=True)
        sizes = self.parts.sizes[steps]
        parts = np.column_stack([sizes[:, :columns], sizes[:, columns:].sum(axis=1)])[places]
        sparse = self.sparse[probes.steps]
        sparse[np.arange(len(sparse)), self.parts.outputs[probes.steps]] -= (parts * probes.replaced).sum(1)
        return sparse

    def _inputs(self, probes: Probes, typical: Inputs, sparse: Floats) -> Inputs:
        own, (values, history, _) = self.inputs.take(probes.steps), typical
        values = grown(values, (len(values), own.values.shape[1]), np.nan)[probes.rows]
        history = grown(history, (len(history), *own.history.shape[1:]), np.nan)[probes.rows]
        return Inputs(
            np.where(probes.replaced[:, :-1], values, own.values),
            np.where(probes.replaced[:, self._owners()], history, own.history),
            sparse.astype(np.float32),
        )

    def _owners(self) -> Ints:
        """The column behind each feature of the history. How a number compares is put down to the number."""
        owners = np.empty(self.inputs.history.shape[1:], np.int64)
        owners.T[:] = self.entities
        for place, column in enumerate(self.compared):
            first = OF_ENTITY + OF_NUMBER * place
            owners[:, first : first + RECENT_DEVIATIONS] = column
        return owners


class Tracer:
    """Collects the traces of a batch of operations."""

    def __init__(self, output: int | None) -> None:
        self.output = output  # the one to explain, if any; NO_CLASS is the likeliest
        self.traces: dict[int, Trace | None] = {0: None}  # by first operation; None where no memory ran
        self._start = 0

    def add(self, trace: Trace) -> None:
        self.traces[self._start] = trace

    def end_run(self, stop: int) -> None:
        self._start, self.traces[stop] = stop, None
