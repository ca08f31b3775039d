"""The default model's long-term experts: a sparse linear model, and boosted trees on entity features."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Flags, Floats, Ints, Singles
from streamens.features.entities.stage import without_entities
from streamens.features.entities.table import OF_ENTITY, OF_NUMBER
from streamens.features.focus import LARGEST, follow_mean
from streamens.features.matrix import Schema
from streamens.features.work import Work
from streamens.models.long_term.fitted import FittedTrees, Inputs
from streamens.models.long_term.sample import PrioritySample
from streamens.models.long_term.sparse import NO_PARTS, Parts, SparseLinear, SparseRows
from streamens.models.long_term.stacker import SHORT_TERM, SPARSE, TREES, as_logs, figures_of, terms_of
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
    trace: Trace  # but for the stacker's weights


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
        rows, is_score = work.entities or without_entities(work, schema), operations["kind"] == SCORE
        slots = np.where(operations["serial"] < self._since, NO_SLOT, operations["slot"])
        is_new = is_score | (slots == NO_SLOT)
        labels, focus = np.ascontiguousarray(operations["target"]), schema.focus.of(operations, ~is_score)
        means = follow_mean(self._mean, *focus)
        # A late report of the rarer side takes back the step that its record's silence gave. Any other
        # correction is just learnt: after a batch of wrong labels, taking back each would overshoot.
        is_report = (np.abs(focus[0] - means) > 0.5) & (not schema.is_numeric)
        replaced = np.where(is_report, operations["replaced_target"], np.nan)

        predictions, parts = np.empty((len(labels), TREES, schema.outputs)), NO_PARTS
        if tracer and tracer.output is not None:
            sizes = np.zeros((len(labels), rows.codes.shape[1] + rows.text.shape[1]), np.float32)
            parts = Parts(sizes, np.full(len(labels), tracer.output))
        if schema.outputs:
            offsets = means if schema.is_numeric else np.zeros(len(means))
            examples = SparseRows(rows.codes, rows.text, labels - offsets, replaced, is_new, *self._columns)
            predictions[:, SPARSE] = self._sparse.run(examples, schema.outputs, parts) + offsets[:, None]
            predictions[:, SHORT_TERM] = as_logs(short_term, schema)
        if learns:
            self._predictions.exchange(slots, is_score, predictions)

        serials, is_predicted = operations["serial"], ~is_new
        sparse, short = (figures_of(predictions[:, each], schema) for each in (SPARSE, SHORT_TERM))
        if work.recalled:
            _, sparse, short, serials, _ = work.recalled.at(operations["row"])
            # With two classes a figure is the whole prediction, so the stacker can judge the experts by it.
            is_predicted = np.isfinite(sparse + short) & (schema.outputs == 2)
            for expert, figure in {SHORT_TERM: short, SPARSE: sparse}.items() if is_predicted.any() else ():
                predictions[is_predicted, expert] = figure[is_predicted, None] * schema.focus.classes
        inputs = Inputs(_singles(rows.codes), rows.history, _singles(sparse))
        # A late label judges today's trees, which have not seen it, and not those that scored its record.
        figures = self._trees.predict(inputs) if self._trees else inputs.sparse.astype(np.float64)
        if learns:
            self._remember(operations, serials, inputs, focus[0], means, figures)
        judged_by, short = (
            (np.where(is_predicted, labels, np.nan), replaced),
            np.where(is_predicted, short, np.nan),
        )
        trace = Trace(schema, self._trees, inputs, rows, short, predictions[:, SPARSE], parts, np.empty(0))
        return Opinions(terms_of(predictions, figures, schema), judged_by, is_score, trace)

    def _remember(
        self,
        operations: Operations,
        serials: Ints,
        inputs: Inputs,
        targets: Floats,
        means: Floats,
        figures: Floats,
    ) -> None:
        steps = np.flatnonzero(operations["kind"] == LEARN)
        serials, turns = serials[steps], self._labels + np.arange(len(steps))
        replaces = ~np.isnan(operations["replaced"][steps])
        self._sample.strike(serials[replaces], turns[replaces])
        misses = np.nan_to_num(targets[steps] - (1 + np.tanh(figures[steps] / 2)) / 2)
        self._sample.add(inputs.take(steps), targets[steps], means[steps], misses, serials, turns)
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
    return numbers.clip(-LARGEST, LARGEST).astype(np.float32)
