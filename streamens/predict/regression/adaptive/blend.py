"""Combining the experts' estimates, with weights learnt from what they said at the time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.kernel import bare, kernel
from streamens.predict.members.kind import Floats
from streamens.predict.method import NO_RECEIPT
from streamens.predict.regression.steps import NumberSteps

FORGETTING = 0.005  # for each prompt label
PROMPT = 200.0  # labels that wait much longer may be out of date, so more of them are remembered
RIDGE = 0.02  # of an expert's own squared error: shares the weight among experts that err alike
TYPICAL_RATE = 0.02
TINY = 1e-150  # errors below this are nothing, and their products would underflow


class Blend(NamedTuple):
    """By expert, except for the typical error."""

    weights: Floats  # they sum to 1
    usable: NDArray[np.bool_]  # the others keep a weight of 0
    products: Floats  # [expert, expert]: the recent mean product of their errors
    typical: Floats  # one entry: the blend's recent absolute error

    @classmethod
    def even(cls, usable: NDArray[np.bool_]) -> "Blend":
        return cls(usable / usable.sum(), usable, np.zeros((len(usable), len(usable))), np.zeros(1))


@kernel
def blend_run(blend: Blend, steps: NumberSteps, opinions: Floats, kept: Floats) -> None:
    """`opinions` is [expert, step], and those of each record scored go to `kept[slot]` until its label comes.

    The weights are those under which the recent errors would have been least. A large error counts for
    less than its square, so that one spike does not decide them.
    """
    weights, _, products, typical = blend
    errors = np.empty(len(weights))
    for step in range(len(steps.slot)):
        slot, truth = steps.slot[step], steps.target[step]
        if np.isnan(truth):
            estimate = 0.0
            for expert in range(len(weights)):
                kept[slot, expert] = opinions[expert, step]
                estimate += weights[expert] * (opinions[expert, step] - opinions[0, step])
            steps.estimates[slot] = opinions[0, step] + estimate  # exact where all agree
        elif steps.wait[step] != NO_RECEIPT and not np.isnan(kept[slot, 0]):
            miss = 0.0
            for expert in range(len(weights)):
                errors[expert] = kept[slot, expert] - truth
                miss += weights[expert] * errors[expert]
            typical[0] += TYPICAL_RATE * (abs(miss) - typical[0])
            if typical[0] > TINY:
                rate = FORGETTING * PROMPT / (PROMPT + steps.wait[step])
                say = 1 / max(abs(miss), typical[0])
                for first in range(len(weights)):
                    for second in range(len(weights)):
                        product = say * errors[first] * errors[second]
                        products[first, second] += rate * (product - products[first, second])
                _improve(blend)


@bare
def _improve(blend: Blend) -> None:
    """Move weight from the expert that adds most to the squared error, to the one that adds least."""
    weights, usable, products, _ = blend
    giver, taker, most, least = 0, 0, -np.inf, np.inf
    for expert in range(len(weights)):
        slope = RIDGE * products[expert, expert] * weights[expert]
        for other in range(len(weights)):
            slope += products[expert, other] * weights[other]
        if slope > most and weights[expert] > 0:
            giver, most = expert, slope
        if slope < least and usable[expert]:
            taker, least = expert, slope
    curvature = (1 + RIDGE) * (products[giver, giver] + products[taker, taker]) - 2 * products[giver, taker]
    if most > least and curvature > 0:
        moved = min((most - least) / curvature, weights[giver])
        weights[giver] -= moved
        weights[taker] += moved
