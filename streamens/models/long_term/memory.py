"""Entity history, a sparse linear model and boosted trees, run beside the stack and blended with it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Floats, Ints, grown
from streamens.compiled.kernel import bare
from streamens.features.matrix import Schema
from streamens.features.texts import TEXT_BYTES
from streamens.models.long_term.blend import SPARSE, STACK, TREES, Blend, blend_classes, blend_numbers
from streamens.models.long_term.entities import (
    LARGEST,
    MOST_NUMBERS,
    OF_ENTITY,
    OF_NUMBER,
    EntityHistory,
    Visits,
)
from streamens.models.long_term.fitted import FittedTrees, Inputs
from streamens.models.long_term.sample import PrioritySample
from streamens.models.long_term.sparse import NO_PARTS, Examples, Parts, SparseLinear
from streamens.models.long_term.target import Target
from streamens.models.long_term.trace import Records, Trace, Tracer
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.operations import NO_SLOT, SCORE, Operations
from streamens.stream.pending import Pending, PendingColumn

FIRST_FIT = 256  # labels
GROWTH = 0.25  # the trees are refitted when the labels have grown by this share,
LONGEST_WAIT = 50_000  # or by this many
MEAN_MEMORY = 100_000  # labels


class LongMemory:
    """The history and the trees have one target: the number, or whether the class is the `focus`."""

    def __init__(self, seed: int, pending: Pending, is_numeric: bool, since: int) -> None:
        """It knows the records from the serial `since` on."""
        self.fields: list[int] = []  # the columns that are entities
        self.has_text = False
        self.labels, self.next_fit = 0, FIRST_FIT
        self.history, self.blend = EntityHistory(), Blend.new()
        self._seed, self._is_numeric, self._since = seed, is_numeric, since
        self._sparse, self._sample = SparseLinear(is_numeric), PrioritySample(seed, is_numeric)
        self._trees: FittedTrees | None = None
        self._mean = np.zeros(2)  # of the targets, and how many it rests on
        self._kept = {
            "times": PendingColumn(pending, np.float64),
            "codes": PendingColumn(pending, np.float64, 0, fill=np.nan),
            "text": PendingColumn(pending, np.uint8, 0),
            "history": PendingColumn(pending, np.float32, 0, 0, fill=np.nan),
            "predictions": PendingColumn(pending, np.float64, TREES, 0, fill=np.nan),
        }

    def grow(self, schema: Schema, focus: int) -> None:
        """Call it again after adding a field or text."""
        self._schema, self._target = schema, Target(self._is_numeric, focus)
        self._categories, self._numbers = (
            np.flatnonzero(schema.is_category == each) for each in (True, False)
        )
        self._compared = [int(at) for at in self._numbers if not schema.layout[at].from_time][:MOST_NUMBERS]
        self._kept["codes"].grow(len(self._categories))
        self._kept["text"].grow(TEXT_BYTES * self.has_text)
        self._kept["history"].grow(len(self.fields), OF_ENTITY + OF_NUMBER * len(self._compared))
        self._kept["predictions"].grow(TREES, schema.outputs)

    def run(
        self, operations: Operations, records: Records, out: NDArray[Any], learns: bool, tracer: Tracer | None
    ) -> None:
        """Turns the stack's predictions in `out` into the blend's. It stops short of no refit."""
        is_score, labels = operations["kind"] == SCORE, np.ascontiguousarray(operations["target"])
        slots = np.where(operations["serial"] < self._since, NO_SLOT, operations["slot"])
        is_new = is_score | (slots == NO_SLOT)

        def recalled(name: str, rows: NDArray[Any]) -> NDArray[Any]:
            if learns:
                self._kept[name].exchange(slots, is_score, rows)
            return rows

        values, times = records.values, recalled("times", records.times)
        values[:, self._categories] = recalled("codes", values.take(self._categories, axis=1))
        text = recalled("text", grown(records.text, (len(values), TEXT_BYTES * self.has_text)))
        targets = self._target.of_labels(labels)
        means = np.empty(len(targets))
        _follow_mean(self._mean, targets, means)

        codes, numbers = (values.take(columns, axis=1) for columns in (self.fields, self._compared))
        visits = Visits(codes, numbers, times, targets, means, is_new)
        history, latest = self.history.visit(visits, learns)
        recalled("history", history)
        predictions, parts = np.empty((len(values), TREES, self._schema.outputs)), NO_PARTS
        if self._schema.outputs:
            if tracer and tracer.output is not None:
                sizes = np.zeros((len(values), values.shape[1] + text.shape[1]), np.float32)
                parts = Parts(sizes, np.full(len(values), tracer.output))
            offsets = means if self._is_numeric else np.zeros(len(means))
            examples = Examples(values, text, labels - offsets, is_new, self._categories, self._numbers)
            predictions[:, SPARSE] = self._sparse.run(examples, out.shape[1], parts) + offsets[:, None]
            predictions[:, STACK] = self._target.of_stack(out)
        recalled("predictions", predictions)
        if not self._schema.outputs:
            return

        sparse = self._target.figures(predictions[:, SPARSE]).astype(np.float32)
        if records.recalled:
            names = ([self._schema.layout[at].name for at in each] for each in (self.fields, self._compared))
            records.recalled.fill(history, *names)
            sparse = records.recalled.sparse.clip(-LARGEST, LARGEST).astype(np.float32)
        inputs = Inputs(values.clip(-LARGEST, LARGEST).astype(np.float32), history, sparse)
        # A late label judges today's trees, which have not seen it, and not those that scored its record.
        figures = self._trees.predict(inputs) if self._trees else sparse.astype(np.float64)
        if learns:
            self._remember(inputs, targets, means, figures, np.flatnonzero(~is_score))
        terms = self._target.terms(predictions, figures)
        blended, weights = np.empty(out.shape), np.empty(terms.shape[:2])
        blend = blend_numbers if self._is_numeric else blend_classes
        blend(self.blend, terms, np.where(is_new, np.nan, labels), blended, weights)
        out[is_score] = blended[is_score]
        if tracer:
            model = self._target, self._trees, self.fields, self._compared
            seen = Records(values, text, times)
            tracer.add(Trace(*model, inputs, latest, seen, predictions[:, SPARSE], parts, weights))

    def _remember(self, inputs: Inputs, targets: Floats, means: Floats, figures: Floats, rows: Ints) -> None:
        misses = np.nan_to_num(targets[rows] - (1 + np.tanh(figures[rows] / 2)) / 2)
        serials = self.labels + np.arange(len(rows))
        self._sample.add(inputs.take(rows), targets[rows], means[rows], misses, serials)
        self.labels += len(rows)

    def refit(self) -> None:
        self.next_fit = self.labels + min(max(int(GROWTH * self.labels), FIRST_FIT), LONGEST_WAIT)
        examples, weights = self._sample.weighted()
        if examples.targets.min() < examples.targets.max():
            inputs, seed = Inputs(*examples[:3]), [self._seed, self.labels]
            self._trees = FittedTrees.fit(inputs, examples.targets, weights, self._is_numeric, seed)

    def state(self) -> State:
        return {
            "fields": self.fields,
            "has_text": self.has_text,
            "since": self._since,
            "labels": self.labels,
            "next_fit": self.next_fit,
            "mean": self._mean,
            "trees": self._trees and self._trees.state(),
            "entities": self.history.state(),
            "sparse": self._sparse.state(),
            "sample": self._sample.state(),
            "blend": self.blend.state(),
            "pending": {name: column.stored() for name, column in self._kept.items()},
        }

    def restore(self, state: State, schema: Schema, focus: int) -> None:
        self.fields, self.has_text = [int(column) for column in state["fields"]], bool(state["has_text"])
        if not {*self.fields} <= {*np.flatnonzero(schema.is_category).tolist()}:
            raise ValueError("an entity is no category")
        self.grow(schema, focus)
        self._since, self.labels = checks.count(state, "since"), checks.count(state, "labels")
        self.next_fit, self._mean = (
            checks.count(state, "next_fit"),
            checks.array(state, "mean", np.float64, 2),
        )
        widths = len(schema.layout), *self._kept["history"].values.shape[1:]
        if self.next_fit <= self.labels:
            raise ValueError("its next fit is overdue")
        self._trees = FittedTrees.restored(state["trees"], widths) if state["trees"] else None
        self.history.restore(state["entities"])
        self._sparse.restore(state["sparse"])
        self._sample.restore(state["sample"], widths[0], (widths[1], widths[2]))
        self.blend.restore(state["blend"])
        for name, column in self._kept.items():
            column.restore(state["pending"], name)


@bare
def _follow_mean(mean: Floats, targets: Floats, means: Floats) -> None:
    """Fills in the mean of the targets before each operation."""
    for step in range(len(targets)):
        means[step] = mean[0]
        if not np.isnan(targets[step]):
            mean[1] = min(mean[1] + 1, MEAN_MEMORY)
            mean[0] += (targets[step] - mean[0]) / mean[1]
