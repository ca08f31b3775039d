"""A sum of one curve for each feature, learnt one label at a time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Floats, Ints, grown
from streamens.compiled.kernel import kernel
from streamens.features.matrix import Schema
from streamens.models.category_weights import OF_CATEGORY, mark_folded, unfolded
from streamens.models.scaling import LIMIT
from streamens.state import checks
from streamens.state.state import State

KNOTS = 17  # a number's curve is a slope, and a broken line with a knot at each half of a deviation
SLOW, FAST = range(2)
# A weight's variance is in units of the noise. It starts at FIRST_VARIANCE, and grows at each use.
FIRST_VARIANCE = 1.0
KNOT_VARIANCE = 0.1  # less, so that a curve begins as a straight line
DRIFT = (1e-5, 3e-3)  # slow and fast
BIAS_DRIFT = (1e-5, 1e-2)  # the level is what drifts most often


class Curves(NamedTuple):
    """[row, slow or fast]. One for the bias, then 1 + KNOTS for a number and OF_CATEGORY for a category."""

    weights: Floats
    variances: Floats  # 0 until a weight's first use


class Additive:
    """A slow and a fast learner. Each is a Kalman filter that ignores covariances, and so needs no unit."""

    migrations = (mark_folded,)

    def __init__(self) -> None:
        self._curves = Curves(np.zeros((0, 2)), np.zeros((0, 2)))
        self._is_category = np.zeros(0, np.bool_)

    def grow(self, schema: Schema) -> None:
        size = 1 + int(np.where(schema.is_category, OF_CATEGORY, 1 + KNOTS).sum())
        self._curves = Curves(*(grown(each, (size, 2)) for each in self._curves))
        self._is_category = schema.is_category

    def run(self, scaled: NDArray[np.float32], rows: Ints, targets: Floats) -> Floats:
        """What both predict before each step, as [pace, step]. A target is NaN where no label came."""
        return _run(self._curves, scaled, self._is_category, rows, targets)

    def state(self) -> State:
        return self._curves._asdict()

    def restore(self, state: State) -> None:
        checks.fill(self._curves, unfolded(state, self._is_category, 1 + KNOTS))


@kernel
def _run(
    curves: Curves, scaled: NDArray[np.float32], is_category: NDArray[np.bool_], rows: Ints, targets: Floats
) -> Floats:
    weights, variances = curves
    predictions = np.empty((2, len(rows)))
    terms, inputs = np.zeros(1 + 3 * len(is_category), dtype=np.int64), np.ones(1 + 3 * len(is_category))
    is_knot = np.zeros(len(terms), dtype=np.bool_)
    for step in range(len(rows)):
        used, start = 1, 1
        for feature in range(len(is_category)):
            value = scaled[rows[step], feature]
            if is_category[feature]:
                terms[used], inputs[used] = start + 1 + int(value), 1.0
                used, start = used + 1, start + OF_CATEGORY
            else:
                place = (value + LIMIT) * (KNOTS - 1) / (2 * LIMIT)
                knot = min(int(place), KNOTS - 2)
                terms[used], inputs[used] = start, value
                terms[used + 1], inputs[used + 1] = start + 1 + knot, 1 - (place - knot)
                terms[used + 2], inputs[used + 2] = start + 2 + knot, place - knot
                is_knot[used + 1] = is_knot[used + 2] = True
                used, start = used + 3, start + 1 + KNOTS

        for pace in (SLOW, FAST):
            total = 0.0
            for term in range(used):
                total += weights[terms[term], pace] * inputs[term]
            predictions[pace, step] = total
            if np.isnan(targets[step]):
                continue
            surprise = 1.0
            for term in range(used):
                row = terms[term]
                if variances[row, pace] == 0:
                    variances[row, pace] = KNOT_VARIANCE if is_knot[term] else FIRST_VARIANCE
                surprise += variances[row, pace] * inputs[term] ** 2
            for term in range(used):
                row = terms[term]
                gain = variances[row, pace] * inputs[term] / surprise
                weights[row, pace] += gain * (targets[step] - total)
                variances[row, pace] *= 1 - gain * inputs[term]
                variances[row, pace] += (DRIFT[pace] if term else BIAS_DRIFT[pace]) * min(
                    inputs[term] ** 2, 1
                )
    return predictions
