"""Combining the experts' estimates, with weights learnt from what they predicted at the time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Floats
from streamens.compiled.kernel import bare, kernel
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.operations import NO_SLOT, SCORE, Operations
from streamens.stream.pending import Pending, PendingColumn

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


class Blender:
    """It stores the experts' names with their figures. One that is new must earn its weight."""

    def __init__(self, names: list[str], unusable: tuple[str, ...], pending: Pending) -> None:
        self.names = names
        self.blend = Blend.even(~np.isin(names, unusable))
        self.pending = PendingColumn(pending, "experts", np.float64, len(names), fill=np.nan)

    def state(self) -> State:
        return {"names": self.names, "pending": self.pending.stored(), **self.blend._asdict()}

    def restore(self, state: State) -> None:
        names, (weights, usable, products, _) = state["names"], self.blend
        places = [self.names.index(name) for name in names]
        pending = checks.array(state, "pending", np.float64, None, len(names))
        for at, name in enumerate(self.names):  # a new expert is taken to have agreed with the first
            self.pending.restore({name: pending[:, names.index(name) if name in names else 0]}, name, at)
        # If `last_label` has changed, the weights begin again.
        if (checks.array(state, "usable", np.bool_, len(names)) == usable[places]).all():
            stored = checks.array(state, "products", np.float64, len(names), len(names))
            origins = [names.index(name) if name in names else 0 for name in self.names]
            weights[:], products[:] = 0, stored[np.ix_(origins, origins)]
            weights[places] = checks.array(state, "weights", np.float64, len(names))
            checks.fill(self.blend, state, "typical")


@kernel
def blend_run(blend: Blend, operations: Operations, predictions: Floats, kept: Floats, out: Floats) -> None:
    """`predictions` is [expert, step]. Those of a scored record wait in `kept[slot]` until its label comes.

    The weights are those under which the recent errors would have been least. A large error counts for
    less than its square, so that one spike does not decide them.
    """
    weights, _, products, typical = blend
    errors = np.empty(len(weights))
    for step in range(len(operations)):
        slot, truth = operations[step]["slot"], operations[step]["target"]
        if operations[step]["kind"] == SCORE:
            estimate = 0.0
            for expert in range(len(weights)):
                estimate += weights[expert] * (predictions[expert, step] - predictions[0, step])
                if slot != NO_SLOT:
                    kept[slot, expert] = predictions[expert, step]
            out[step, 0] = predictions[0, step] + estimate  # exact where all agree
        elif slot != NO_SLOT and not np.isnan(kept[slot, 0]):
            miss = 0.0
            for expert in range(len(weights)):
                errors[expert] = kept[slot, expert] - truth
                miss += weights[expert] * errors[expert]
            typical[0] += TYPICAL_RATE * (abs(miss) - typical[0])
            if typical[0] > TINY:
                rate = FORGETTING * PROMPT / (PROMPT + operations[step]["wait"])
                influence = 1 / max(abs(miss), typical[0])
                for first in range(len(weights)):
                    for second in range(len(weights)):
                        product = influence * errors[first] * errors[second]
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
