"""Standard scores, for the experts that measure distance or add features up."""

from typing import NamedTuple

import numpy as np

from streamens.arrays import Flags, Floats, Ints, Singles, grown
from streamens.kernel import bare, kernel
from streamens.schema.features import Schema
from streamens.snapshot import checks
from streamens.snapshot.state import State

HORIZON = 10_000  # labels; long, because each change of scale unsettles what was learnt under the old one
LIMIT = 4.0  # in standard deviations, so that one wild value cannot outweigh every other feature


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


@bare
def update_moments(moments: Moments, values: Floats) -> None:
    weight, mean, variance = moments
    for row in range(len(values)):
        for feature in range(len(mean)):
            value = values[row, feature]
            if not np.isnan(value):
                weight[feature] = min(weight[feature] + 1, HORIZON)
                gap, share = value - mean[feature], 1 / weight[feature]
                mean[feature] += share * gap
                variance[feature] = (1 - share) * (variance[feature] + share * gap * gap)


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
