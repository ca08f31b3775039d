"""Standard scores, for the experts that measure distance or add features up."""

from typing import NamedTuple

import numpy as np

from streamens.arrays import Flags, Floats, Ints, Singles, grown
from streamens.compiled.kernel import bare, kernel
from streamens.features.matrix import Schema
from streamens.state import checks
from streamens.state.state import State

HORIZON = 10_000  # labels; long, because each change of scale unsettles what was learnt under the old one
LIMIT = 4.0  # in standard deviations, so that one outlier cannot outweigh every other feature
OUTLYING = 100.0  # usual distances from the centre. Such a value would flatten all others for many horizons
ABSURD = 1e4  # the same for classes, where leaving out milder values cost 0.15 point on Weather and Ozone
FEWEST_FOR_SPREAD = 3  # values off the median; fewer may all be outliers
COLLAPSE = 1e6  # a deviation so many times a whole chunk's range can only be left from outliers


class Moments(NamedTuple):
    """By feature."""

    weight: Floats
    mean: Floats
    variance: Floats


class Scaler:
    """Changes only when a chunk ends. A feature counts as average until then, and when it is missing."""

    def __init__(self) -> None:
        self.arrays = Moments(np.zeros(0), np.zeros(0), np.zeros(0))

    def grow(self, schema: Schema) -> None:
        self.arrays = Moments(*(grown(array, schema.is_category.shape) for array in self.arrays))

    def state(self) -> State:
        return self.arrays._asdict()

    def restore(self, state: State) -> None:
        checks.fill(self.arrays, state)
        for name, array in self.arrays._asdict().items():
            checks.within(name, np.abs(array) if name == "mean" else array, below=np.inf)


@kernel
def update_moments(moments: Moments, values: Floats, deviations: float) -> None:
    """Leave out a value that is an outlier beside both the earlier values and the rest of these."""
    weight, mean, variance = moments
    lows, highs = np.full(len(mean), np.inf), np.full(len(mean), -np.inf)
    for row in range(len(values)):
        for feature in range(len(mean)):
            value = values[row, feature]  # a missing one fails both tests
            lows[feature] = value if value < lows[feature] else lows[feature]
            highs[feature] = value if value > highs[feature] else highs[feature]
    for feature in range(len(mean)):
        if 0 < COLLAPSE * (highs[feature] - lows[feature]) < np.sqrt(variance[feature]):
            weight[feature] = mean[feature] = variance[feature] = 0
        reach = deviations * np.sqrt(variance[feature])
        if lows[feature] < mean[feature] - reach or highs[feature] > mean[feature] + reach:
            centre, spread, count = centre_and_spread(values[:, feature].copy())
            if count < FEWEST_FOR_SPREAD and reach:
                spread = 0.0
            lows[feature], highs[feature] = centre - deviations * spread, centre + deviations * spread
            if weight[feature]:
                lows[feature] = min(lows[feature], mean[feature] - reach)
                highs[feature] = max(highs[feature], mean[feature] + reach)

    for row in range(len(values)):
        for feature in range(len(mean)):
            value = values[row, feature]
            if lows[feature] <= value <= highs[feature]:
                weight[feature] = min(weight[feature] + 1, HORIZON)
                gap, share = value - mean[feature], 1 / weight[feature]
                mean[feature] += share * gap
                variance[feature] = (1 - share) * (variance[feature] + share * gap * gap)


@kernel
def centre_and_spread(values: Floats) -> tuple[float, float, int]:
    """The median; the median distance from it of the values that differ from it; and how many do."""
    kept, known, count = np.empty(len(values)), 0, 0
    for value in values:
        kept[known] = value
        known += not np.isnan(value)
    centre = _ranked(kept[:known], known // 2)
    for at in range(known):
        kept[count] = abs(kept[at] - centre)
        count += kept[count] > 0
    return centre, _ranked(kept[:count], (count - 1) // 2) if count else 0.0, count


@bare
def _ranked(values: Floats, rank: int) -> float:
    """Quickselect, in place. np.sort takes seconds to compile."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, left, right = values[rank], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        low, high = left if right < rank else low, right if rank < left else high
    return float(values[rank])


@kernel
def scale(moments: Moments, is_category: Flags, values: Floats, rows: Ints) -> Singles:
    """`values[rows]` as standard scores. A category keeps its code, which is -1 if it is missing."""
    mean = moments.mean
    factor = np.zeros(len(mean))
    for feature in range(len(mean)):
        if moments.weight[feature] > 0:
            # A feature that has been constant makes any other value extreme.
            factor[feature] = 1 / max(np.sqrt(moments.variance[feature]), 1e-150)
    scaled = np.empty((len(rows), len(mean)), dtype=np.float32)
    for place in range(len(rows)):
        row = rows[place]
        for feature in range(len(mean)):
            value = values[row, feature]
            score = min(max((value - mean[feature]) * factor[feature], -LIMIT), LIMIT)
            if is_category[feature]:
                scaled[place, feature] = -1.0 if np.isnan(value) else value
            else:
                scaled[place, feature] = 0.0 if np.isnan(value) else score
    return scaled
