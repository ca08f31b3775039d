"""Predicting a class."""

import numpy as np

from streamens.arrays import Flags, Floats, Ints, Singles
from streamens.compiled.kernel import bare
from streamens.config.predict import PredictSettings
from streamens.decisions.decision import CODE, POSITIVE_SCORE, PREDICTED, PROBABILITY, TRUTH, Decider, decide
from streamens.decisions.label_checks import LabelChecks
from streamens.decisions.task import Predictions
from streamens.errors import suggest
from streamens.features.matrix import Feature, Features, Schema
from streamens.models.history import History
from streamens.outcome import NO_CLASS, Judged
from streamens.output import Coded, Fields
from streamens.state import checks
from streamens.state.components import Component
from streamens.state.state import State
from streamens.stream.operations import LEARN, Operations
from streamens.stream.parsing.classes import MAX_CLASSES, Classes
from streamens.stream.pending import Pending, PendingColumn


class Numbering:
    """Models number classes as they learn them, so that none is seen before its first label is due."""

    def __init__(self, classes: Classes) -> None:
        self.count = 0
        self.codes = np.zeros(MAX_CLASSES, np.int64)  # by number
        self.numbers = np.full(MAX_CLASSES, NO_CLASS)  # by code
        self._classes = classes

    def open(self, code: int) -> int:
        """Let a class be predicted, and give its number."""
        if self.numbers[code] == NO_CLASS:
            self.numbers[code], self.codes[self.count] = self.count, code
            self.count += 1
        return int(self.numbers[code])

    def names(self) -> list[str]:
        return [self._classes.names[code] for code in self.codes[: self.count]]

    def schema(self, layout: tuple[Feature, ...], count: int) -> Schema:
        keys = self._classes.keys
        return Schema.of(layout, tuple(keys[code] for code in self.codes[:count]))

    def state(self) -> State:
        return {"codes": self.codes[: self.count]}

    def restore(self, state: State) -> None:
        for code in checks.indices(state, "codes", None, below=len(self._classes.names)):
            self.open(code)
        if self.count != len(state["codes"]):
            raise ValueError("'codes' holds a class twice")


class Classification:
    least_growth = 0.0

    def __init__(self, settings: PredictSettings, classes: Classes, pending: Pending) -> None:
        self.numbering = Numbering(classes)
        self.counts = np.zeros(MAX_CLASSES, np.int64)  # of the labels learnt, by class number
        self._latest = np.zeros(1, np.int64)
        self._settings, self._classes = settings, classes
        self._probabilities = PendingColumn(pending, np.float32, 0)
        self._decisions = PendingColumn(pending, np.int16, 4, fill=NO_CLASS)
        self._checks = LabelChecks()

    @property
    def outputs(self) -> int:
        return self.numbering.count

    def schema(self, layout: tuple[Feature, ...], outputs: int) -> Schema:
        return self.numbering.schema(layout, outputs)

    def grow(self, schema: Schema) -> None:
        settings, self._schema = self._settings, schema
        self._probabilities.grow(schema.outputs)
        code = self.positive_code()
        positive = NO_CLASS if code == NO_CLASS else int(self.numbering.numbers[code])
        self._decider = Decider(
            counts=self.counts,
            latest=self._latest,
            codes=self.numbering.codes,
            probabilities=self._probabilities.values,
            decisions=self._decisions.values,
            is_balanced=settings.class_weight == "balanced",
            positive=positive if positive < schema.outputs else NO_CLASS,
            threshold=np.nan if settings.threshold is None else float(settings.threshold),
        )

    def positive_code(self) -> int:
        return NO_CLASS if self._settings.positive is None else self._classes.code_of(self._settings.positive)

    def prepare(self, operations: Operations) -> None:
        numbering = self.numbering
        numbering.count = _number(numbering.numbers, numbering.codes, numbering.count, operations)

    def prior(self, operations: Operations) -> Singles:
        out = np.empty((len(operations), self._schema.outputs), np.float32)
        out.fill(1 / (self._schema.outputs or 1))
        return out

    def decide(self, operations: Operations, out: Singles, records: int) -> Predictions:
        steps = len(operations)
        arrays = (
            np.empty((steps, 4), np.int16),
            np.empty((records, 3)),
            np.empty(steps, bool),
            np.empty(steps),
        )
        decide(self._decider, operations, out, *arrays)
        return Predictions(operations, out, *arrays)

    def fields(self, results: Floats) -> Fields:
        return {
            "prediction": Coded(results[:, CODE], self._classes.names),
            "probability": results[:, PROBABILITY],
            "score": results[:, POSITIVE_SCORE],
        }

    def judged(self, pieces: list[Predictions], chosen: Flags, truth: Floats) -> Judged:
        codes, names = np.append(self.numbering.codes[: self.outputs], NO_CLASS), list(self._classes.names)
        probabilities, start = np.zeros((len(chosen), len(names)), np.float32), 0
        for piece in pieces:
            probabilities[start : start + len(piece.out), codes[: piece.out.shape[1]]] = piece.out
            start += len(piece.out)
        decisions = np.concatenate([piece.decisions for piece in pieces]).compress(chosen, axis=0)
        predicted, majority, no_change = codes[decisions[:, :TRUTH].T]
        probabilities, positive = probabilities.compress(chosen, axis=0), self.positive_code()
        return Judged(names, truth.astype(np.int64), predicted, probabilities, majority, no_change, positive)

    def watch(self, features: Features, labels: Floats) -> None:
        self._checks.watch(features, labels)

    def warnings(self, history: History) -> list[str]:
        names, positive = self._classes.names, self._settings.positive
        warnings = self._checks.warnings(history.schema.layout, names)
        if positive is not None and names and self.positive_code() == NO_CLASS:
            warnings.append(f"No label has been {positive!r}, the positive class. {suggest(positive, names)}")
        return warnings

    def labelled(self) -> tuple[Ints, Ints]:
        decisions = self._decisions.values
        slots = np.flatnonzero((decisions[:, TRUTH] != NO_CLASS) & (decisions[:, PREDICTED] != NO_CLASS))
        return slots, self.as_labels(decisions[slots, TRUTH])

    def as_labels(self, targets: Ints) -> Ints:
        return self.numbering.codes[targets]

    def components(self) -> dict[str, Component]:
        return {"decisions": self, "label checks": self._checks}

    def state(self) -> State:
        return {
            "counts": self.counts[: self.outputs],
            "latest": int(self._latest[0]),
            "probabilities": self._probabilities.stored(),
            "decisions": self._decisions.stored(),
        }

    def restore(self, state: State) -> None:
        classes = self.outputs
        self.counts[:classes] = checks.indices(state, "counts", classes, below=checks.MOST_COUNTED)
        self._latest[0] = checks.count(state, "latest", most=max(classes - 1, 0))
        self._probabilities.restore(state, "probabilities")
        self._decisions.restore(state, "decisions")
        checks.within("decisions", self._decisions.values, below=classes, least=NO_CLASS)


@bare
def _number(numbers: Ints, codes: Ints, count: int, operations: Operations) -> int:
    """Returns how many classes there are after the operations."""
    for operation in operations:
        operation["target"] = np.nan
        if operation["kind"] == LEARN:
            code = int(operation["label"])
            if numbers[code] == NO_CLASS:
                numbers[code], codes[count] = count, code
                count += 1
            operation["target"] = numbers[code]
        operation["outputs"] = count
    return count
