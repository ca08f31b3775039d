"""The weights of the default model's three experts, learnt by online Newton steps.

A rare class gives few labels to learn from, and second-order steps need few.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Flags, Floats
from streamens.compiled.bound import Call, bound
from streamens.compiled.kernel import bare, inlined, kernel
from streamens.features.matrix import Schema
from streamens.models.long_term.sparse import log_softmax
from streamens.state import checks
from streamens.state.state import State

SHORT_TERM, SPARSE, TREES, BIAS = range(4)
TERMS = 4
NAMES = ("stack", "sparse linear", "boosted trees")
LEAST_LOG = -12.0  # no expert has a veto
LEAST_SHARE = 1e-30
PRIOR = 4.0  # the precision of each weight before any label
MEMORY = 300.0  # wrong predictions
NUMBER_MEMORY = 1000.0  # labels


class Stacker(NamedTuple):
    """It usually starts with the short term alone, so nothing changes until labels show a gain."""

    weights: Floats
    precision: Floats  # [term, term], beyond the prior's
    noise: Floats  # for a number: the mean squared error, and how many labels that rests on

    @classmethod
    def new(cls) -> "Stacker":
        return cls(np.eye(TERMS)[SHORT_TERM], np.zeros((TERMS, TERMS)), np.zeros(2))

    def begin_with_long_term(self) -> None:
        """Unless it has learnt a label already."""
        if not self.precision.any():
            self.weights[:] = 0, 0.5, 0.5, 0

    def state(self) -> State:
        return self._asdict()

    def restore(self, state: State) -> None:
        checks.fill(self, state)


def as_logs(out: NDArray[Any], schema: Schema) -> Floats:
    """Log probabilities, or numbers as they are."""
    return out if schema.is_numeric else np.log(np.maximum(out, LEAST_SHARE), dtype=np.float64)


def figures_of(predictions: Floats, expert: int, schema: Schema) -> Floats:
    """One expert's predictions of the focus: the number, or its log odds."""
    fill_figures(predictions, expert, schema.focus.classes, figures := np.empty(len(predictions)))
    return figures


def terms_of(predictions: Floats, trees: Floats, schema: Schema) -> Floats:
    """[operation, term, output], from the first two experts' predictions and the trees' figures."""
    terms = np.zeros((len(predictions), TERMS, predictions.shape[2]))
    fill_terms(predictions, trees, schema.focus.classes, terms)
    return terms


@bare
def fill_figures(predictions: Floats, expert: int, is_focus: Flags, out: Floats) -> None:
    for step in range(len(out)):
        out[step] = _figure(predictions[step, expert], is_focus)


@bare
def _figure(logs: Floats, is_focus: Flags) -> float:
    """NaN unless there are classes on both sides. A number has no classes."""
    if len(logs) and not len(is_focus):
        return float(logs[0])
    focus, rest, others = -np.inf, -np.inf, 0
    for label in range(len(logs)):
        others += not is_focus[label]
        if is_focus[label] and not math.isnan(logs[label]):
            focus = np.logaddexp(focus, logs[label])
        elif not math.isnan(logs[label]):
            rest = np.logaddexp(rest, logs[label])
    return focus - rest if others and focus > -np.inf else np.nan


@bare
def fill_terms(predictions: Floats, trees: Floats, is_focus: Flags, terms: Floats) -> None:
    """The trees set the odds of the focus, and leave the classes on each side as the short term has them."""
    outputs, in_focus = terms.shape[2], 0
    for label in range(len(is_focus)):
        in_focus += is_focus[label]
    for step in range(len(terms)):
        own, gap = terms[step], trees[step] - _figure(predictions[step, SHORT_TERM], is_focus)
        for output in range(outputs):
            own[SHORT_TERM, output] = own[TREES, output] = predictions[step, SHORT_TERM, output]
            own[SPARSE, output] = predictions[step, SPARSE, output]
            if not len(is_focus):
                own[TREES, output] = trees[step]
            elif in_focus < outputs and is_focus[output]:
                own[TREES, output] += gap if math.isfinite(gap) else 0.0
                own[BIAS, output] = 1
        for term in range(BIAS if len(is_focus) else 0):
            highest = -np.inf
            for label in range(outputs):
                highest = own[term, label] if own[term, label] > highest else highest
            for label in range(outputs):
                own[term, label] = np.maximum(own[term, label] - highest, LEAST_LOG)


def bind_stack(
    stacker: Stacker, terms: Floats, targets: Floats, replaced: Floats, is_numeric: bool
) -> tuple[Floats, Floats, Call]:
    """Room for each operation's prediction and for the weights behind it, and the call that fills them.

    It learns each target in turn. Where a class is `replaced`, the step that it gave is taken back.
    """
    out, weights = np.empty((len(terms), terms.shape[2])), np.empty(terms.shape[:2])
    if is_numeric:
        return out, weights, bound(_stack_numbers, stacker, terms, targets, out, weights)
    return out, weights, bound(_stack_classes, stacker, terms, targets, replaced, out, weights)


@kernel
def _stack_classes(
    stacker: Stacker, logs: Floats, targets: Floats, replaced: Floats, out: Floats, used: Floats
) -> None:
    """`logs` is [operation, term, class], and NaN for a class that was not known. A target of NaN scores."""
    shares, gradient, centre = np.empty(logs.shape[2]), np.empty(TERMS), np.empty(TERMS)
    curvature, work = np.empty((TERMS, TERMS)), np.empty((TERMS, TERMS))
    for step in range(len(targets)):
        for term in range(TERMS):
            used[step, term] = stacker.weights[term]
        classes = 0
        while classes < len(shares) and not math.isnan(logs[step, SHORT_TERM, classes]):
            shares[classes] = 0
            for term in range(TERMS):
                shares[classes] += stacker.weights[term] * logs[step, term, classes]
            classes += 1
        log_softmax(shares[:classes])
        for label in range(classes):
            shares[label] = out[step, label] = math.exp(shares[label])
        if not targets[step] < classes:
            continue
        truth = int(targets[step])
        centre[:], curvature[:] = 0, 0
        for term in range(TERMS):
            for label in range(classes):
                centre[term] += shares[label] * logs[step, term, label]
            before = logs[step, term, int(replaced[step])] if 0 <= replaced[step] < classes else centre[term]
            gradient[term] = logs[step, term, truth] - before
        for label in range(classes):
            # A surprise has no curvature of its own, and would throw the weights far.
            weight = shares[label] + (label == truth) * (1 - shares[truth]) ** 2 / 4
            for term in range(TERMS):
                for other in range(TERMS):
                    offsets = logs[step, term, label] - centre[term], logs[step, other, label] - centre[other]
                    curvature[term, other] += weight * offsets[0] * offsets[1]
        _step(stacker, gradient, curvature, (1 - shares[truth]) / MEMORY, work)


@kernel
def _stack_numbers(stacker: Stacker, numbers: Floats, targets: Floats, out: Floats, used: Floats) -> None:
    """The others' weights say how far to move from the short term's number towards theirs."""
    gradient, curvature, work = np.zeros(TERMS), np.zeros((TERMS, TERMS)), np.empty((TERMS, TERMS))
    for step in range(len(targets)):
        for term in range(TERMS):
            used[step, term] = stacker.weights[term]
        out[step, 0] = numbers[step, SHORT_TERM, 0]
        for term in (SPARSE, TREES):
            gradient[term] = numbers[step, term, 0] - numbers[step, SHORT_TERM, 0]
            out[step, 0] += stacker.weights[term] * gradient[term]
        error = targets[step] - out[step, 0]
        if math.isnan(error) or not error:
            continue
        stacker.noise[1] = min(stacker.noise[1] + 1, NUMBER_MEMORY)
        stacker.noise[0] += (error**2 - stacker.noise[0]) / stacker.noise[1]
        for term in range(TERMS):
            for other in range(TERMS):
                curvature[term, other] = gradient[term] * gradient[other] / stacker.noise[0]
        for term in range(TERMS):
            gradient[term] *= error / stacker.noise[0]
        _step(stacker, gradient, curvature, 1 / NUMBER_MEMORY, work)


@inlined
def _step(stacker: Stacker, gradient: Floats, curvature: Floats, forgetting: float, work: Floats) -> None:
    """Solves by elimination, which is safe as the matrix is positive definite. It spoils `gradient`."""
    for term in range(TERMS):
        for other in range(TERMS):
            stacker.precision[term, other] += (
                curvature[term, other] - forgetting * stacker.precision[term, other]
            )
            work[term, other] = stacker.precision[term, other] * (1 + 1e-9 * (term == other))
        work[term, term] += PRIOR
    for term in range(TERMS):
        for other in range(TERMS):
            factor = work[other, term] / work[term, term] if other != term else 0.0
            gradient[other] -= factor * gradient[term]
            for column in range(term, TERMS):
                work[other, column] -= factor * work[term, column]
    for term in range(TERMS):
        stacker.weights[term] += gradient[term] / work[term, term]
