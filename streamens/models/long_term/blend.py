"""Weights for the stack, the sparse model and the boosted trees, learnt by online Newton steps.

A rare class gives few labels to learn from, and second-order steps need few.
"""

import math
from typing import NamedTuple

import numpy as np

from streamens.arrays import Floats
from streamens.compiled.kernel import inlined, kernel
from streamens.models.long_term.sparse import log_softmax
from streamens.state import checks
from streamens.state.state import State

STACK, SPARSE, TREES, BIAS = range(4)
TERMS = 4
PRIOR = 4.0  # the precision of each weight before any label
MEMORY = 300.0  # wrong predictions
NUMBER_MEMORY = 1000.0  # labels


class Blend(NamedTuple):
    """It starts with all its weight on the stack, so nothing changes until labels show a gain."""

    weights: Floats
    precision: Floats  # [term, term], beyond the prior's
    noise: Floats  # for a number: the mean squared error, and how many labels that rests on

    @classmethod
    def new(cls) -> "Blend":
        return cls(np.eye(TERMS)[STACK], np.zeros((TERMS, TERMS)), np.zeros(2))

    def state(self) -> State:
        return self._asdict()

    def restore(self, state: State) -> None:
        checks.fill(self, state)


@kernel
def blend_classes(blend: Blend, logs: Floats, targets: Floats, out: Floats, used: Floats) -> None:
    """`logs` is [operation, term, class], and NaN for a class that was not known. A target of NaN scores.

    `used` gets the weights as they were at each operation.
    """
    shares, gradient, centre = np.empty(logs.shape[2]), np.empty(TERMS), np.empty(TERMS)
    curvature, work = np.empty((TERMS, TERMS)), np.empty((TERMS, TERMS))
    for step in range(len(targets)):
        for term in range(TERMS):
            used[step, term] = blend.weights[term]
        classes = 0
        while classes < len(shares) and not math.isnan(logs[step, STACK, classes]):
            shares[classes] = 0
            for term in range(TERMS):
                shares[classes] += blend.weights[term] * logs[step, term, classes]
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
            gradient[term] = logs[step, term, truth] - centre[term]
        for label in range(classes):
            # A surprise has no curvature of its own, and would throw the weights far.
            weight = shares[label] + (label == truth) * (1 - shares[truth]) ** 2 / 4
            for term in range(TERMS):
                for other in range(TERMS):
                    offsets = logs[step, term, label] - centre[term], logs[step, other, label] - centre[other]
                    curvature[term, other] += weight * offsets[0] * offsets[1]
        _step(blend, gradient, curvature, (1 - shares[truth]) / MEMORY, work)


@kernel
def blend_numbers(blend: Blend, numbers: Floats, targets: Floats, out: Floats, used: Floats) -> None:
    """The others' weights say how far to move from the stack's number towards theirs."""
    gradient, curvature, work = np.zeros(TERMS), np.zeros((TERMS, TERMS)), np.empty((TERMS, TERMS))
    for step in range(len(targets)):
        for term in range(TERMS):
            used[step, term] = blend.weights[term]
        out[step, 0] = numbers[step, STACK, 0]
        for term in (SPARSE, TREES):
            gradient[term] = numbers[step, term, 0] - numbers[step, STACK, 0]
            out[step, 0] += blend.weights[term] * gradient[term]
        error = targets[step] - out[step, 0]
        if math.isnan(error) or not error:
            continue
        blend.noise[1] = min(blend.noise[1] + 1, NUMBER_MEMORY)
        blend.noise[0] += (error**2 - blend.noise[0]) / blend.noise[1]
        for term in range(TERMS):
            for other in range(TERMS):
                curvature[term, other] = gradient[term] * gradient[other] / blend.noise[0]
        for term in range(TERMS):
            gradient[term] *= error / blend.noise[0]
        _step(blend, gradient, curvature, 1 / NUMBER_MEMORY, work)


@inlined
def _step(blend: Blend, gradient: Floats, curvature: Floats, forgetting: float, work: Floats) -> None:
    """Solves by elimination, which is safe as the matrix is positive definite. It spoils `gradient`."""
    for term in range(TERMS):
        for other in range(TERMS):
            blend.precision[term, other] += curvature[term, other] - forgetting * blend.precision[term, other]
            work[term, other] = blend.precision[term, other] * (1 + 1e-9 * (term == other))
        work[term, term] += PRIOR
    for term in range(TERMS):
        for other in range(TERMS):
            factor = work[other, term] / work[term, term] if other != term else 0.0
            gradient[other] -= factor * gradient[term]
            for column in range(term, TERMS):
                work[other, column] -= factor * work[term, column]
    for term in range(TERMS):
        blend.weights[term] += gradient[term] / work[term, term]
