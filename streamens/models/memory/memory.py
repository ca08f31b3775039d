"""Entity history, a sparse linear model and boosted trees, run beside the stack and blended with it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Bytes, Floats, Ints, Singles, grown
from streamens.kernel import bare
from streamens.models.memory.blend import (
    BIAS,
    SPARSE,
    STACK,
    TERMS,
    TREES,
    Blend,
    blend_classes,
    blend_numbers,
)
from streamens.models.memory.entities import (
    LARGEST,
    MOST_NUMBERS,
    OF_ENTITY,
    OF_NUMBER,
    EntityHistory,
    Visits,
)
from streamens.models.memory.sample import PrioritySample
from streamens.models.memory.sparse import Examples, SparseLinear
from streamens.schema.features import Schema
from streamens.schema.texts import TEXT_BYTES
from streamens.snapshot import checks
from streamens.snapshot.state import State
from streamens.stream.operations import NO_SLOT, SCORE, Operations
from streamens.stream.pending import Pending, PendingColumn
from streamens.trees.boosting import Boosted

FIRST_FIT = 256  # labels
GROWTH = 0.25  # the trees are refitted when the labels have grown by this share,
LONGEST_WAIT = 50_000  # or by this many
MEAN_MEMORY = 100_000  # labels
LEAST_LOG = -12.0  # no expert has a veto


class Records(NamedTuple):
    """By operation. For a label they matter only if its record left nothing here."""

    values: Floats  # with each category's own code, however many there are
    text: Bytes
    times: Floats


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
        self._trees: Boosted | None = None
        self._widths = [0, 0, 0]  # of the features that the trees were fitted on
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
        self._schema, self._focus = schema, focus
        self._categories, self._numbers = (
            np.flatnonzero(schema.is_category == each) for each in (True, False)
        )
        self._compared = [at for at in self._numbers if not schema.layout[at].from_time][:MOST_NUMBERS]
        self._kept["codes"].grow(len(self._categories))
        self._kept["text"].grow(TEXT_BYTES * self.has_text)
        self._kept["history"].grow(len(self.fields), OF_ENTITY + OF_NUMBER * len(self._compared))
        self._kept["predictions"].grow(TREES, schema.outputs)

    def run(self, operations: Operations, records: Records, out: NDArray[Any], learns: bool) -> None:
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
        targets = labels.clip(-LARGEST, LARGEST) if self._is_numeric else self._indicators(labels)
        means = np.empty(len(targets))
        _follow_mean(self._mean, targets, means)

        codes, numbers = (values.take(columns, axis=1) for columns in (self.fields, self._compared))
        visits = Visits(codes, numbers, times, targets, means, is_new)
        history = recalled("history", self.history.visit(visits, learns))
        predictions = np.empty((len(values), TREES, self._schema.outputs))
        if self._schema.outputs:
            offsets = means if self._is_numeric else np.zeros(len(means))
            examples = Examples(values, text, labels - offsets, is_new, self._categories, self._numbers)
            predictions[:, SPARSE] = self._sparse.run(examples, self._schema.outputs) + offsets[:, None]
            predictions[:, STACK] = (
                out if self._is_numeric else np.log(np.maximum(out, 1e-30), dtype=np.float64)
            )
        recalled("predictions", predictions)
        if not self._schema.outputs:
            return

        sparse = self._figures(predictions[:, SPARSE]).astype(np.float32)
        features = values.clip(-LARGEST, LARGEST).astype(np.float32), history, sparse
        # A late label judges today's trees, which have not seen it, and not those that scored its record.
        figures = self._trees.predict(self._matrix(*features)) if self._trees else sparse.astype(np.float64)
        if learns:
            self._remember(features, targets, means, figures, np.flatnonzero(~is_score))
        predictions = self._terms(predictions, figures)
        blended = np.empty(out.shape)
        blend = blend_numbers if self._is_numeric else blend_classes
        blend(self.blend, predictions, np.where(is_new, np.nan, labels), blended)
        out[is_score] = blended[is_score]

    def _indicators(self, labels: Floats) -> Floats:
        return np.where(np.isnan(labels), np.nan, labels == self._focus)

    def _terms(self, predictions: Floats, figures: Floats) -> Floats:
        """The blend's, from the stack's and the sparse model's predictions and the trees' figures."""
        terms = np.zeros((len(predictions), TERMS, predictions.shape[2]))
        terms[:, :TREES], terms[:, TREES] = predictions, predictions[:, STACK]
        if self._is_numeric:
            terms[:, TREES, 0] = figures
            return terms
        if self._has_focus:
            # The trees set the odds of the focus, and leave the other classes as the stack has them.
            terms[:, TREES, self._focus] += np.nan_to_num(
                figures - self._figures(predictions[:, STACK]), posinf=0, neginf=0
            )
            terms[:, BIAS, self._focus] = 1
        logs = terms[:, :BIAS]
        logs[:] = np.maximum(logs - np.fmax.reduce(logs, axis=2, keepdims=True), LEAST_LOG)
        return terms

    @property
    def _has_focus(self) -> bool:
        return self._schema.outputs > max(self._focus, 1) and self._focus >= 0

    def _figures(self, predictions: Floats) -> Floats:
        """One expert's predictions of the target: the number, or the log odds of the focus."""
        if self._is_numeric:
            return predictions[:, 0]
        if not self._has_focus:
            return np.full(len(predictions), np.nan)
        others = np.delete(predictions, self._focus, axis=1)
        others[np.isnan(others)] = -np.inf
        return np.asarray(predictions[:, self._focus] - np.logaddexp.reduce(others, axis=1))

    def _matrix(self, values: Singles, history: Singles, sparse: Singles) -> Singles:
        columns, fields, features = self._widths
        flat = history[:, :fields, :features].reshape(len(values), fields * features)
        return np.column_stack([sparse, values[:, :columns], flat])

    def _remember(
        self, features: tuple[Singles, ...], targets: Floats, means: Floats, figures: Floats, rows: Ints
    ) -> None:
        misses = np.nan_to_num(targets[rows] - (1 + np.tanh(figures[rows] / 2)) / 2)
        kept = tuple(each[rows] for each in features)
        self._sample.add(kept, targets[rows], means[rows], misses, self.labels + np.arange(len(rows)))
        self.labels += len(rows)

    def refit(self) -> None:
        self.next_fit = self.labels + min(max(int(GROWTH * self.labels), FIRST_FIT), LONGEST_WAIT)
        examples, weights = self._sample.weighted()
        if examples.targets.min() < examples.targets.max():
            self._widths = [examples.values.shape[1], *examples.history.shape[1:]]
            matrix, seed = self._matrix(*examples[:3]), [self._seed, self.labels]
            self._trees = Boosted.fit(matrix, examples.targets, weights, self._is_numeric, seed)

    def state(self) -> State:
        return {
            "fields": self.fields,
            "has_text": self.has_text,
            "since": self._since,
            "labels": self.labels,
            "next_fit": self.next_fit,
            "mean": self._mean,
            "widths": self._widths,
            "trees": self._trees and self._trees._asdict(),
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
        self._widths = columns, fields, features = [int(width) for width in state["widths"]]
        if self.next_fit <= self.labels or not all(
            0 <= a <= b for a, b in zip(self._widths, widths, strict=True)
        ):
            raise ValueError("its trees do not fit the stream")
        self._trees = (
            Boosted.restored(state["trees"], 1 + columns + fields * features) if state["trees"] else None
        )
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
