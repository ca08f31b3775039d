"""Standard scores, for the experts that measure distance or add features up."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.kernel import kernel
from streamens.predict.history import Chunk
from streamens.records.arrays import grown
from streamens.state import State

HORIZON = 10_000  # labels; long, because each change of scale unsettles what was learnt under the old one
LIMIT = 4.0  # in standard deviations, so that one wild value cannot outweigh every other feature


class Moments(NamedTuple):
    """By feature."""

    weight: NDArray[np.float64]
    mean: NDArray[np.float64]
    variance: NDArray[np.float64]


class Scaler:
    """Changes only when a chunk ends. A feature counts as average until then, and when it is missing."""

    def __init__(self) -> None:
        self._moments = Moments(np.zeros(0), np.zeros(0), np.zeros(0))

    def scale(
        self, values: NDArray[np.float64], rows: NDArray[np.int64], is_category: NDArray[np.bool_]
    ) -> NDArray[np.float32]:
        self._widen(len(is_category))
        return _scale(self._moments, values, rows, is_category)

    def learn(self, chunk: Chunk) -> None:
        self._widen(len(chunk.is_category))
        _learn(self._moments, chunk.values)

    def _widen(self, features: int) -> None:
        if len(self._moments.mean) < features:
            self._moments = Moments(*(grown(array, (features,)) for array in self._moments))

    def state(self) -> State:
        return self._moments._asdict()

    def restore(self, state: State) -> None:
        self._moments = Moments(**state)


@kernel
def _learn(moments: Moments, values: NDArray[np.float64]) -> None:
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
def _scale(
    moments: Moments, values: NDArray[np.float64], rows: NDArray[np.int64], is_category: NDArray[np.bool_]
) -> NDArray[np.float32]:
    mean = moments.mean
    factor = np.zeros(len(mean))
    for feature in range(len(mean)):
        if moments.weight[feature] > 0:
            # A feature that has been constant makes any other value extreme.
            factor[feature] = 1 / max(np.sqrt(moments.variance[feature]), 1e-150)
    scaled = np.empty((len(rows), len(mean)), dtype=np.float32)
    for row in range(len(rows)):
        slot = rows[row]
        for feature in range(len(mean)):
            value = values[slot, feature]
            score = min(max((value - mean[feature]) * factor[feature], -LIMIT), LIMIT)
            if is_category[feature]:
                scaled[row, feature] = -1.0 if np.isnan(value) else value
            else:
                scaled[row, feature] = 0.0 if np.isnan(value) else score
    return scaled
