"""A linear model on hashed terms, in which each weight learns as fast as it is still uncertain."""

import math
from typing import NamedTuple

import numpy as np

from streamens.arrays import Bytes, Flags, Floats, Ints, Singles
from streamens.kernel import bare, inlined
from streamens.models.memory.terms import list_terms, room_for
from streamens.snapshot import checks
from streamens.snapshot.state import State

SIZE = 2**22  # weights
SUREST = 300.0  # the most precision that a weight gains, so that it can follow a drift
MEAN, PRECISION = range(2)  # the precision is counted from the prior's, which is 1


class Examples(NamedTuple):
    """By operation, but for the columns."""

    values: Floats  # with each category's own code, however many there are
    text: Bytes
    targets: Floats  # a class or a number; NaN when scoring
    is_new: Flags  # whether the record still needs its prediction
    categories: Ints
    numbers: Ints


class SparseLinear:
    """Bayesian online regression, with a Gaussian for each weight (as in Graepel and others, 2010)."""

    def __init__(self, is_numeric: bool) -> None:
        self._is_numeric = is_numeric
        self._weights = np.zeros((SIZE, 2), np.float32)

    def run(self, examples: Examples, outputs: int) -> Floats:
        """For each new record, a number or each class's log probability. It learns each target in turn."""
        predictions, room = np.zeros((len(examples.targets), outputs)), room_for(examples.values.shape[1])
        scratch = np.empty(room, np.int64), np.empty(room), np.empty((2, outputs))
        _run(self._weights, examples, self._is_numeric, *scratch, predictions)
        return predictions

    def state(self) -> State:
        used = np.flatnonzero(self._weights.view(np.int64))
        return {"places": used, "weights": self._weights[used]}

    def restore(self, state: State) -> None:
        used = checks.indices(state, "places", None, below=SIZE)
        self._weights[used] = checks.array(state, "weights", np.float32, len(used), 2)


@bare
def _run(
    weights: Singles,
    examples: Examples,
    is_numeric: bool,
    terms: Ints,
    sizes: Floats,
    sums: Floats,
    predictions: Floats,
) -> None:
    values, text, targets, is_new, categories, numbers = examples
    means, variances, first = sums[0], sums[1], 0 if is_numeric else 1  # class 0 is the others' reference
    for step in range(len(targets)):
        count = list_terms(values[step], categories, numbers, text[step], terms, sizes)
        sums[:] = 0
        for output in range(first, len(means)):
            for term in range(count):
                place = (terms[term] + output) & (SIZE - 1)
                means[output] += sizes[term] * weights[place, MEAN]
                variances[output] += sizes[term] ** 2 / (1 + weights[place, PRECISION])
        if not is_numeric:
            log_softmax(means)
        for output in range(len(means) if is_new[step] else 0):
            predictions[step, output] = means[output]
        for output in range(first, 0 if math.isnan(targets[step]) else len(means)):
            error, curvature = targets[step] - means[output], 1.0
            if not is_numeric:
                share = math.exp(means[output])
                error = (targets[step] == output) - share
                curvature = max(share * (1 - share), abs(error) / 4)
            gain = error / (1 + curvature * variances[output])
            for term in range(count):
                place = (terms[term] + output) & (SIZE - 1)
                precision = weights[place, PRECISION]
                weights[place, MEAN] += gain * sizes[term] / (1 + precision)
                most = SUREST * sizes[term] ** 2
                weights[place, PRECISION] = min(precision + curvature * sizes[term] ** 2, most)


@inlined
def log_softmax(logits: Floats) -> None:
    top, total = -np.inf, 0.0
    for logit in logits:
        top = max(top, logit)
    for logit in logits:
        total += math.exp(logit - top)
    for label in range(len(logits)):
        logits[label] -= top + math.log(total)
