"""From probabilities to a predicted class, beside the two baselines."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Flags, Floats, Ints, Singles, copy_row
from streamens.compiled.bound import bound
from streamens.compiled.kernel import bare, inlined
from streamens.config.predict import PredictSettings
from streamens.decisions.label_checks import LabelChecks
from streamens.decisions.task import Predictions
from streamens.errors import suggest
from streamens.features.matrix import Features, Schema
from streamens.features.work import Work
from streamens.models.history import History
from streamens.models.targets import ClassTargets
from streamens.outcome import NO_CLASS, Judged
from streamens.output import Coded, Fields
from streamens.state import checks
from streamens.state.components import Component
from streamens.state.state import State
from streamens.stream.operations import LEARN, NO_SLOT, REPEATED, SCORE, TAUGHT, Operations
from streamens.stream.parsing.classes import MAX_CLASSES, Classes
from streamens.stream.pending import Pending, PendingColumn

PREDICTED, MAJORITY, NO_CHANGE, TRUTH = range(4)  # the columns of decisions
CODE, PROBABILITY, POSITIVE_SCORE = range(3)  # and of results
RARITY_FLOOR = 0.001  # under balanced weights no class counts as rarer than this share of an even split
PRECISION = 1e6  # six digits are all that a float32 holds; more would only lengthen the output


class Decider(NamedTuple):
    """Classes are numbered as models number them."""

    counts: Ints  # of the labels learnt so far
    latest: Ints  # one entry: the last of them
    codes: Ints  # each class's code in the stream
    probabilities: Singles  # [slot, class], of the pending predictions
    decisions: NDArray[np.int16]  # [slot, column]
    is_balanced: bool
    positive: int  # or NO_CLASS
    threshold: float  # for the positive class, or NaN


class Classification:
    least_growth = 0.0

    def __init__(
        self, settings: PredictSettings, classes: Classes, targets: ClassTargets, pending: Pending
    ) -> None:
        self.counts = np.zeros(MAX_CLASSES, np.int64)  # of the labels learnt, by class number
        self._latest = np.zeros(1, np.int64)
        self._settings, self._classes, self._targets = settings, classes, targets
        self._probabilities = PendingColumn(pending, "probabilities", np.float32, 0)
        self._decisions = PendingColumn(pending, "decisions", np.int16, 4, fill=NO_CLASS)
        self._checks = LabelChecks()

    def grow(self, schema: Schema) -> None:
        settings = self._settings
        self._probabilities.grow(schema.outputs)
        self._decider = Decider(
            counts=self.counts,
            latest=self._latest,
            codes=self._targets.codes,
            probabilities=self._probabilities.values,
            decisions=self._decisions.values,
            is_balanced=settings.class_weight == "balanced",
            positive=NO_CLASS
            if (code := self._targets.positive_code()) < 0
            else int(self._targets.numbers[code]),
            threshold=np.nan if settings.threshold is None else float(settings.threshold),
        )

    def start_again(self) -> None:
        """Nothing here rests on the model."""

    def bind(self, work: Work, out: Singles) -> Callable[[], Predictions]:
        operations, steps = work.operations, len(out)
        decisions, results = np.empty((steps, 4), np.int16), np.empty((steps, 3))
        is_wrong, errors = np.empty(steps, bool), np.empty(steps)
        count_results = bound(decide, self._decider, operations, out, decisions, results, is_wrong, errors)
        return lambda: Predictions(operations, out, decisions, results[: count_results()], is_wrong, errors)

    def positive_code(self) -> int:
        return self._targets.positive_code()

    def fields(self, results: Floats) -> Fields:
        return {
            "prediction": Coded(results[:, CODE], self._classes.names),
            "probability": results[:, PROBABILITY],
            "score": results[:, POSITIVE_SCORE],
        }

    def judged(self, pieces: list[Predictions], chosen: Flags, truth: Floats, times: Floats) -> Judged:
        codes, names = (
            np.append(self._targets.codes[: self._targets.count], NO_CLASS),
            list(self._classes.names),
        )
        probabilities, start = np.zeros((len(chosen), len(names)), np.float32), 0
        for piece in pieces:
            probabilities[start : start + len(piece.out), codes[: piece.out.shape[1]]] = piece.out
            start += len(piece.out)
        decisions = np.concatenate([piece.decisions for piece in pieces]).compress(chosen, axis=0)
        predicted, majority, no_change = codes[decisions[:, :TRUTH].T]
        probabilities, positive = probabilities.compress(chosen, axis=0), self._targets.positive_code()
        return Judged(
            names,
            truth.astype(np.int64),
            predicted,
            probabilities,
            majority,
            no_change,
            positive,
            times=times,
        )

    def watch(self, features: Features, labels: Floats) -> None:
        self._checks.watch(features, labels)

    def warnings(self, history: History) -> list[str]:
        names, positive = self._classes.names, self._settings.positive
        warnings = self._checks.warnings(history.schema.layout, names)
        if positive is not None and names and self._targets.positive_code() == NO_CLASS:
            warnings.append(f"No label has been {positive!r}, the positive class. {suggest(positive, names)}")
        return warnings

    def labelled(self) -> tuple[Ints, Ints]:
        decisions = self._decisions.values
        slots = np.flatnonzero((decisions[:, TRUTH] != NO_CLASS) & (decisions[:, PREDICTED] != NO_CLASS))
        return slots, self.as_labels(decisions[slots, TRUTH])

    def as_labels(self, targets: Ints) -> Ints:
        return self._targets.codes[targets]

    def components(self) -> dict[str, Component]:
        return {"decisions": self, "label checks": self._checks}

    def state(self) -> State:
        return {
            "counts": self.counts[: self._targets.count],
            "latest": int(self._latest[0]),
            "probabilities": self._probabilities.stored(),
            "decisions": self._decisions.stored(),
        }

    def restore(self, state: State) -> None:
        classes = self._targets.count
        self.counts[:classes] = checks.indices(state, "counts", classes, below=checks.MOST_COUNTED)
        self._latest[0] = checks.count(state, "latest", most=max(classes - 1, 0))
        self._probabilities.restore(state, "probabilities")
        self._decisions.restore(state, "decisions")
        checks.within("decisions", self._decisions.values, below=classes, least=NO_CLASS)


@bare
def decide(
    decider: Decider,
    operations: Operations,
    probabilities: Singles,
    decisions: NDArray[np.int16],
    results: Floats,
    is_wrong: Flags,
    errors: Floats,
) -> int:
    """Fill in the last four, and give the count of results. Earlier probabilities are recalled."""
    counts = decider.counts[: probabilities.shape[1]]
    total, majority = _tally(counts)
    # While the positive is the only class that it has met, a model would give every record a score of 1.
    can_predict = len(counts) > (1 if decider.positive == 0 else 0)
    record = 0
    for step in range(len(operations)):
        operation = operations[step]
        slot, errors[step] = operation["slot"], np.nan
        decisions[step].fill(NO_CLASS)
        if operation["kind"] == SCORE:
            if can_predict:
                decisions[step, PREDICTED] = _best(decider, probabilities, step, total)
                decisions[step, MAJORITY], decisions[step, NO_CHANGE] = majority, decider.latest[0]
            if slot != NO_SLOT:
                copy_row(probabilities, step, decider.probabilities, slot)
                copy_row(decisions, step, decider.decisions, slot)
        elif slot != NO_SLOT:
            copy_row(decider.probabilities, slot, probabilities, step)
            copy_row(decider.decisions, slot, decisions, step)

        best = decisions[step, PREDICTED]
        if operation["kind"] == SCORE or operation["effects"] & REPEATED:
            results[record].fill(np.nan)
            if 0 <= best < len(counts):
                score = probabilities[step, decider.positive] if decider.positive != NO_CLASS else 0.0
                results[record, CODE] = decider.codes[best]
                results[record, PROBABILITY] = np.rint(probabilities[step, best] * PRECISION) / PRECISION
                results[record, POSITIVE_SCORE] = np.rint(score * PRECISION) / PRECISION
            record += 1
        is_first = not (operation["effects"] & TAUGHT and operation["replaced_target"] >= 0)
        if not is_first:
            replaced = int(operation["replaced_target"])
            counts[replaced] = max(counts[replaced] - 1, 0)
            total, majority = _tally(counts)
        if operation["kind"] == LEARN:
            truth = decider.latest[0] = int(operation["target"])
            counts[truth] += 1
            total += 1
            if counts[truth] > counts[majority] or (counts[truth] == counts[majority] and truth < majority):
                majority = truth
            if slot != NO_SLOT:
                decider.decisions[slot, TRUTH] = truth
            if best != NO_CLASS and is_first:
                errors[step] = is_wrong[step] = best != truth
    return record


@inlined
def _tally(counts: Ints) -> tuple[int, int]:
    """Their total, and the commonest class."""
    total = majority = 0
    for label in range(len(counts)):
        total += counts[label]
        majority = label if counts[label] > counts[majority] else majority
    return total, majority


@inlined
def _best(decider: Decider, probabilities: Singles, step: int, total: int) -> int:
    """Ties go to the class that was learnt first."""
    classes = probabilities.shape[1]
    held_out = NO_CLASS if np.isnan(decider.threshold) else decider.positive
    best, best_worth = held_out, -1.0
    if held_out == NO_CLASS or probabilities[step, held_out] < decider.threshold:
        for label in range(classes):
            worth = np.float64(probabilities[step, label])
            if decider.is_balanced:
                worth /= decider.counts[label] + RARITY_FLOOR * total / classes
            if label != held_out and worth > best_worth:
                best, best_worth = label, worth
    return max(best, 0)  # the first class, if no probability is a number
