"""A linear model on hashed terms, in which each weight learns as fast as it is still uncertain."""

import math
from typing import NamedTuple

import numpy as np

from streamens.arrays import Bytes, Flags, Floats, Ints, Singles
from streamens.compiled.bound import Call, bound
from streamens.compiled.kernel import bare, inlined
from streamens.models.long_term.terms import Terms, list_terms
from streamens.outcome import NO_CLASS
from streamens.state import checks
from streamens.state.state import State

SIZE = 2**22  # weights
SUREST = 300.0  # the most precision that a weight gains, so that it can follow a drift
MEAN, PRECISION = range(2)  # the precision is counted from the prior's, which is 1


class SparseRows(NamedTuple):
    """By operation, but for the columns."""

    values: Floats  # with each category's own code, however many there are
    text: Bytes
    targets: Floats  # a class or a number; NaN when scoring
    replaced: Floats  # the class whose step each is to take back, or NaN
    is_new: Flags  # whether the record still needs its prediction
    categories: Ints
    numbers: Ints


class Parts(NamedTuple):
    """How much each column, and each byte of text, added to one output of each scored record."""

    sizes: Singles  # [operation, column or byte]
    outputs: Ints  # [operation]: which. Where it is NO_CLASS, the likeliest is filled in


NO_PARTS = Parts(np.empty((0, 0), np.float32), np.empty(0, np.int64))


class SparseLinear:
    """Bayesian online regression, with a Gaussian for each weight (as in Graepel and others, 2010)."""

    def __init__(self, is_numeric: bool) -> None:
        self._is_numeric = is_numeric
        self._weights = np.zeros((SIZE, 2), np.float32)

    def bind(self, examples: SparseRows, parts: Parts, out: Floats) -> Call:
        """For each new record, a number or each class's log probability. It learns each target in turn."""
        scratch = Terms.empty(examples.values.shape[1]), np.empty((2, out.shape[1]))
        return bound(_run, self._weights, examples, self._is_numeric, *scratch, out, parts)

    def state(self) -> State:
        used = np.flatnonzero(self._weights.view(np.int64))
        return {"places": used, "weights": self._weights[used]}

    def restore(self, state: State) -> None:
        used = checks.indices(state, "places", None, below=SIZE)
        self._weights[used] = checks.array(state, "weights", np.float32, len(used), 2)


@bare
def _run(
    weights: Singles,
    examples: SparseRows,
    is_numeric: bool,
    found: Terms,
    sums: Floats,
    predictions: Floats,
    parts: Parts,
) -> None:
    terms, sizes, _ = found
    values, text, targets, replaced, is_new, categories, numbers = examples
    means, variances, first = sums[0], sums[1], 0 if is_numeric else 1  # class 0 is the others' reference
    for step in range(len(targets)):
        count = list_terms(values[step], categories, numbers, text[step], found)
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
        if len(parts.outputs) and math.isnan(targets[step]):
            _take_apart(weights, found, count, means, first, parts, step)
        for output in range(first, 0 if math.isnan(targets[step]) else len(means)):
            error, curvature = targets[step] - means[output], 1.0
            if not is_numeric:
                share = math.exp(means[output])
                error = (targets[step] == output) - (
                    share if math.isnan(replaced[step]) else 1.0 * (replaced[step] == output)
                )
                curvature = max(share * (1 - share), abs(error) / 4)
            gain = error / (1 + curvature * variances[output])
            for term in range(count):
                place = (terms[term] + output) & (SIZE - 1)
                precision = weights[place, PRECISION]
                weights[place, MEAN] += gain * sizes[term] / (1 + precision)
                most = SUREST * sizes[term] ** 2
                weights[place, PRECISION] = min(precision + curvature * sizes[term] ** 2, most)


@bare
def _take_apart(
    weights: Singles, found: Terms, count: int, means: Floats, first: int, parts: Parts, step: int
) -> None:
    """A class's part is net of the other classes', each by its probability."""
    own, others = parts.outputs[step], 1e-300
    if own == NO_CLASS:
        own = 0
        for output in range(len(means)):
            own = output if means[output] > means[own] else own
        parts.outputs[step] = own
    for output in range(len(means)):
        others += 0.0 if output == own else math.exp(means[output])
    for output in range(first, len(means)):
        share = 1.0 if output == own else -math.exp(means[output]) / others
        for term in range(1, count):
            part = share * found.sizes[term] * weights[(found.hashes[term] + output) & (SIZE - 1), MEAN]
            one, other = found.sources[0, term], found.sources[1, term]
            parts.sizes[step, one] += part
            parts.sizes[step, other] += part * (other != one)


@inlined
def log_softmax(logits: Floats) -> None:
    top, total = -np.inf, 0.0
    for logit in logits:
        top = max(top, logit)
    for logit in logits:
        total += math.exp(logit - top)
    for label in range(len(logits)):
        logits[label] -= top + math.log(total)
