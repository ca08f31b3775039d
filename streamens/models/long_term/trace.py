"""How the default model came to each prediction: to share that, or to score again without a field."""

from collections.abc import Iterator
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Flags, Floats, Ints, grown
from streamens.features.entities.table import OF_ENTITY, OF_NUMBER, RECENT_DEVIATIONS
from streamens.features.matrix import Schema
from streamens.features.work import EntityRows
from streamens.models.long_term.fitted import FittedTrees, Inputs
from streamens.models.long_term.sparse import Parts
from streamens.models.long_term.stacker import SHORT_TERM, SPARSE, TREES, as_logs, figures_of, terms_of


class Probes(NamedTuple):
    """Records with some of their fields replaced. Every array has one entry a probe."""

    steps: Ints  # the record's operation
    replaced: Flags  # [probe, column], and one more column for the text
    rows: Ints  # which of the typical rows stands in


class Trace(NamedTuple):
    """Of a run of operations, during which the trees stay the same."""

    schema: Schema
    trees: FittedTrees | None
    inputs: Inputs
    rows: EntityRows
    short_term: Floats  # its figure when the record was scored, or NaN
    sparse: Floats  # [operation, output]
    parts: Parts
    weights: Floats  # [operation, term]: the stacker's

    def stacked(self, probes: Probes, short_term: NDArray[Any]) -> Floats:
        """From the short term's predictions for the probes: numbers, or unnormalised log probabilities."""
        predictions = np.stack([as_logs(short_term, self.schema), self._sparse_without(probes)], axis=1)
        figures = figures_of(predictions, SPARSE, self.schema)
        if self.trees:
            figures = self.trees.predict(self._inputs(probes, self.trees.typical, figures))
        terms, weights = terms_of(predictions, figures, self.schema), self.weights[probes.steps, :, None]
        if self.schema.is_numeric:
            offsets = sum(
                weights[:, each] * (terms[:, each] - terms[:, SHORT_TERM]) for each in (SPARSE, TREES)
            )
            return np.asarray(terms[:, SHORT_TERM] + offsets)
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
        owners.T[:] = self.schema.entities
        for place, column in enumerate(self.schema.compared):
            first = OF_ENTITY + OF_NUMBER * place
            owners[:, first : first + RECENT_DEVIATIONS] = column
        return owners


class Tracer:
    """Collects the traces of some work."""

    def __init__(self, output: int | None) -> None:
        self.output = output  # the one to explain, if any; NO_CLASS is the likeliest
        self._traces: list[tuple[Ints, Trace]] = []  # each with the steps that it covers
        self._steps: Ints | None = None

    def over(self, steps: Ints) -> "Tracer":
        """The same, for a model that is given only these of the operations."""
        view = copy(self)
        view._steps = steps
        return view

    def add(self, start: int, stop: int, trace: Trace) -> None:
        self._traces.append(
            (np.arange(start, stop) if self._steps is None else self._steps[start:stop], trace)
        )

    def covering(self, steps: Ints) -> Iterator[tuple[slice, Ints, Trace | None]]:
        """Stretches of these rising steps, each with their places in its trace, if there is one."""
        if not self._traces and len(steps):
            yield slice(0, len(steps)), steps, None
        for covered, trace in self._traces if len(steps) else ():
            first, last = np.searchsorted(steps, [covered[0], covered[-1] + 1]).tolist()
            if first < last:
                yield slice(first, last), np.searchsorted(covered, steps[first:last]), trace
