"""The default model's long-term experts: a sparse linear model, and boosted trees on entity features."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Flags, Floats, Ints, Singles
from streamens.compiled.bound import Call, bound, call_all
from streamens.compiled.kernel import bare
from streamens.features.entities.stage import without_entities
from streamens.features.entities.table import OF_ENTITY, OF_NUMBER
from streamens.features.focus import clipped, focus_of, follow_mean
from streamens.features.matrix import Schema
from streamens.features.work import EntityRows, Work
from streamens.models.long_term.fitted import FittedTrees, Inputs
from streamens.models.long_term.sample import PrioritySample
from streamens.models.long_term.sparse import NO_PARTS, Parts, SparseLinear, SparseRows
from streamens.models.long_term.stacker import (
    LEAST_SHARE,
    SHORT_TERM,
    SPARSE,
    TERMS,
    TREES,
    figures_of,
    fill_figures,
    fill_terms,
    terms_of,
)
from streamens.models.long_term.trace import Trace, Tracer
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.operations import LEARN, NO_SLOT, SCORE, Operations
from streamens.stream.pending import Pending, PendingColumn

FIRST_FIT = 256  # labels
GROWTH = 0.1  # the trees are refitted when the labels have grown by this share,
LONGEST_WAIT = 50_000  # or by this many
LONGEST_RUN = 8192  # operations; bounds the memory that a run takes


class Opinions(NamedTuple):
    """By operation: what the three experts say of its record."""

    terms: Floats  # [operation, term, output], as the stacker takes them
    labels: tuple[Floats, Floats]  # the targets that they are to be judged by, and those that these replace
    is_score: Flags
    trace: Trace | None  # for a tracer; it lacks the stacker's weights


class _Lessons(NamedTuple):
    """By operation."""

    slots: Ints
    is_score: Flags
    is_new: Flags  # whether its record has no prediction that was kept
    labels: Floats
    targets: Floats  # for the sparse model, which learns a number less its mean
    replaced: Floats  # the class whose step is to be taken back, or NaN
    focus: Floats
    means: Floats  # of the focus, before it

    @classmethod
    def empty(cls, steps: int) -> "_Lessons":
        flags = np.empty(steps, np.bool_), np.empty(steps, np.bool_)
        return cls(np.empty(steps, np.int64), *flags, *np.empty((5, steps)))


class LongTermExperts:
    """The sparse model learns every class. The trees have one target, the schema's focus."""

    def __init__(self, seed: int, pending: Pending, schema: Schema, since: int) -> None:
        """It knows the records from the serial `since` on."""
        self._seed, self._since = seed, since
        self._labels, self._next_fit = 0, FIRST_FIT
        self._sparse, self._sample = SparseLinear(schema.is_numeric), PrioritySample(seed, schema.is_numeric)
        self._trees: FittedTrees | None = None
        self._mean = np.zeros(2)  # of the focus, and how many labels it rests on
        self._predictions = PendingColumn(pending, "long term", np.float64, TREES, 0, fill=np.nan)
        self.grow(schema)

    def grow(self, schema: Schema) -> None:
        self._schema = schema
        self._columns = np.flatnonzero(schema.is_category), np.flatnonzero(~schema.is_category)
        self._predictions.grow(TREES, schema.outputs)

    def runs(self, operations: Operations) -> Iterator[slice]:
        """Stretches during which the trees stay the same. They are refitted in between."""
        start = 0
        while start < len(operations):
            labels = np.cumsum(operations["kind"][start : start + LONGEST_RUN] == LEARN)
            count = min(int(np.searchsorted(labels, self._next_fit - self._labels)) + 1, len(labels))
            yield slice(start, start := start + count)
            if self._labels == self._next_fit:
                self._refit()

    def opinions(self, work: Work, short_term: NDArray[Any], tracer: Tracer | None, learns: bool) -> Opinions:
        """Each expert predicts the records, and learns the labels, of one run."""
        schema, operations = self._schema, work.operations
        rows, parts = work.entities or without_entities(work, schema), NO_PARTS
        if tracer and tracer.output is not None:
            sizes = np.zeros((len(operations), rows.codes.shape[1] + rows.text.shape[1]), np.float32)
            parts = Parts(sizes, np.full(len(operations), tracer.output))
        lessons, predictions, calls = self._bind_first_two(operations, rows, short_term, parts)
        call_all(calls)
        slots, is_score, is_new, labels, _, replaced, focus, means = lessons
        if learns:
            self._predictions.exchange(slots, is_score, predictions)

        serials, is_unpredicted, sparse = (
            operations["serial"],
            is_new,
            figures_of(predictions, SPARSE, schema),
        )
        if work.recalled:
            _, sparse, short, serials, _ = work.recalled.at(operations["row"])
            # With two classes a figure is the whole prediction, so the stacker can judge the experts by it.
            is_predicted = np.isfinite(sparse + short) & (schema.outputs == 2)
            for expert, figure in {SHORT_TERM: short, SPARSE: sparse}.items() if is_predicted.any() else ():
                predictions[is_predicted, expert] = figure[is_predicted, None] * schema.focus.classes
            is_unpredicted = ~is_predicted
        inputs = Inputs(_singles(rows.codes), rows.history, _singles(sparse))
        # A late label judges today's trees, which have not seen it, and not those that scored its record.
        figures = self._trees.predict(inputs) if self._trees else inputs.sparse.astype(np.float64)
        if learns:
            self._remember(work, serials, inputs, focus, means, figures)
        trace = None
        if tracer:
            short = np.where(is_unpredicted, np.nan, figures_of(predictions, SHORT_TERM, schema))
            trace = Trace(
                schema, self._trees, inputs, rows, short, predictions[:, SPARSE], parts, np.empty(0)
            )
        labels[is_unpredicted] = np.nan
        return Opinions(terms_of(predictions, figures, schema), (labels, replaced), is_score, trace)

    def bind_score(self, work: Work, short_term: NDArray[Any]) -> tuple[Floats, list[Call]]:
        """Room for the terms of records that are only scored, and the calls that fill it."""
        schema, is_focus, count = self._schema, self._schema.focus.classes, len(work.operations)
        rows = work.entities or without_entities(work, schema)._replace(codes=work.values)
        _, predictions, calls = self._bind_first_two(work.operations, rows, short_term, NO_PARTS)
        figures, terms = np.empty(count), np.zeros((count, TERMS, schema.outputs))
        inputs = Inputs(np.empty(rows.codes.shape, np.float32), rows.history, np.empty(count, np.float32))
        return terms, [
            *calls,
            bound(fill_figures, predictions, SPARSE, is_focus, figures),
            bound(_clip, figures, inputs.sparse),
            bound(_clip, rows.codes.ravel(), inputs.values.ravel()),
            *(
                self._trees.bind(inputs, figures)
                if self._trees
                else [partial(np.copyto, figures, inputs.sparse)]
            ),
            bound(fill_terms, predictions, figures, is_focus, terms),
        ]

    def _bind_first_two(
        self, operations: Operations, rows: EntityRows, short_term: NDArray[Any], parts: Parts
    ) -> tuple[_Lessons, Floats, list[Call]]:
        """The predictions are the short term's and the sparse model's, as [operation, expert, output]."""
        schema, lessons = self._schema, _Lessons.empty(len(operations))
        predictions = np.empty((len(operations), TREES, schema.outputs))
        calls = [bound(_read_lessons, operations, self._since, schema.focus.codes, self._mean, lessons)]
        if schema.outputs:
            sparse, known = np.zeros(short_term.shape), (lessons.targets, lessons.replaced, lessons.is_new)
            calls += [
                self._sparse.bind(SparseRows(rows.codes, rows.text, *known, *self._columns), parts, sparse),
                bound(_side_by_side, short_term, sparse, lessons.means, schema.is_numeric, predictions),
            ]
        return lessons, predictions, calls

    def _remember(
        self,
        work: Work,
        serials: Ints,
        inputs: Inputs,
        targets: Floats,
        means: Floats,
        figures: Floats,
    ) -> None:
        operations = work.operations
        if not len(steps := (operations["kind"] == LEARN).nonzero()[0]):
            return
        serials, turns = serials[steps], self._labels + np.arange(len(steps))
        replaces = ~np.isnan(operations["replaced"][steps])
        self._sample.strike(serials[replaces], turns[replaces])
        misses = targets[steps] - (1 + np.tanh(figures[steps] / 2)) / 2
        misses[np.isnan(misses)] = 0
        weights = 1.0 if work.weights is None else work.weights[steps]
        self._sample.add(inputs.take(steps), targets[steps], means[steps], misses, serials, turns, weights)
        self._labels += len(steps)

    def forget(self, serials: Ints) -> None:
        self._sample.strike(serials, np.full(len(serials), self._labels))

    def _refit(self) -> None:
        self._next_fit = self._labels + min(max(int(GROWTH * self._labels), FIRST_FIT), LONGEST_WAIT)
        examples, weights = self._sample.weighted()
        if len(weights) and examples.targets.min() < examples.targets.max():
            inputs, seed = Inputs(*examples[:3]), [self._seed, self._labels]
            self._trees = FittedTrees.fit(inputs, examples.targets, weights, self._schema.is_numeric, seed)

    def state(self) -> State:
        return {
            "since": self._since,
            "labels": self._labels,
            "next_fit": self._next_fit,
            "mean": self._mean,
            "trees": self._trees and self._trees.state(),
            "sparse": self._sparse.state(),
            "sample": self._sample.state(),
            "pending": self._predictions.stored(),
        }

    def restore(self, state: State) -> None:
        schema = self._schema
        self._since, self._labels, self._next_fit = (
            checks.count(state, key) for key in ("since", "labels", "next_fit")
        )
        if self._next_fit <= self._labels:
            raise ValueError("its next fit is overdue")
        self._mean = checks.array(state, "mean", np.float64, 2)
        history = len(schema.entities), OF_ENTITY + OF_NUMBER * len(schema.compared)
        self._trees = (
            FittedTrees.restored(state["trees"], (len(schema.layout), *history)) if state["trees"] else None
        )
        self._sparse.restore(state["sparse"])
        self._sample.restore(state["sample"], len(schema.layout), history)
        self._predictions.restore(state, "pending")


def _singles(numbers: Floats) -> Singles:
    singles = np.empty(numbers.shape, np.float32)
    _clip(numbers.ravel(), singles.ravel())
    return singles


@bare
def _clip(numbers: Floats, out: Singles) -> None:
    for place in range(len(numbers)):
        out[place] = clipped(numbers[place])


@bare
def _side_by_side(
    short_term: NDArray[Any], sparse: Floats, means: Floats, is_numeric: bool, out: Floats
) -> None:
    for step in range(len(out)):
        for output in range(out.shape[2]):
            own = np.float64(short_term[step, output])
            out[step, SHORT_TERM, output] = own if is_numeric else np.log(np.maximum(own, LEAST_SHARE))
            out[step, SPARSE, output] = sparse[step, output] + (means[step] if is_numeric else 0.0)


@bare
def _read_lessons(operations: Operations, since: int, focus: Flags, mean: Floats, out: _Lessons) -> None:
    for step in range(len(operations)):
        operation = operations[step]
        out.slots[step] = NO_SLOT if operation["serial"] < since else operation["slot"]
        out.is_score[step] = operation["kind"] == SCORE
        out.is_new[step] = out.is_score[step] or out.slots[step] == NO_SLOT
        target, replaced = (np.nan, np.nan) if out.is_score[step] else focus_of(focus, operation)
        out.labels[step], out.focus[step] = operation["target"], target
        out.means[step] = follow_mean(mean, target, replaced)
        out.targets[step] = operation["target"] - (0.0 if len(focus) else out.means[step])
        # A late report of the rarer side takes back the step that its record's silence gave. Any other
        # correction is just learnt: after a batch of wrong labels, taking back each would overshoot.
        is_report = len(focus) > 0 and abs(target - out.means[step]) > 0.5
        out.replaced[step] = operation["replaced_target"] if is_report else np.nan
