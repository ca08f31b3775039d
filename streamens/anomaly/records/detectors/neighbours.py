"""Distance to the nearest records of the past."""

import numpy as np

from streamens.anomaly.arrays import Floats, Singles, as_vectors
from streamens.anomaly.records.scaling import Scaled
from streamens.compiled.kernel import kernel
from streamens.compiled.simd import WIDTH, aligned_zeros, load, splat, store, where_less

ANCHORS = 128  # records to measure from; so few that a rare cluster seldom holds enough to vouch for itself
NEAREST = 5


class Neighbours:
    """Finds a record that lies in no cluster, whatever their shapes."""

    def __init__(self, sample: Scaled, rng: np.random.Generator) -> None:
        chosen = rng.permutation(sample.deviations.shape[1])[:ANCHORS]
        self._anchors = np.ascontiguousarray(sample.deviations.T[chosen])

    def score(self, records: Scaled) -> Floats:
        groups = as_vectors(records.deviations)
        squares = np.empty(len(groups) * WIDTH, dtype=np.float32)
        _fill_squares(self._anchors, groups, aligned_zeros(NEAREST * WIDTH), squares)
        return np.sqrt(squares[: records.deviations.shape[1]]).astype(np.float64)


@kernel
def _fill_squares(anchors: Singles, groups: Singles, nearest: Singles, squares: Singles) -> None:
    """`nearest` keeps each lane's smallest squared distances in order, with no branch on the data."""
    width = groups.shape[1]
    for group in range(len(groups)):
        for rank in range(NEAREST):
            store(nearest, rank * WIDTH, splat(np.float32(np.inf)))
        for anchor in range(len(anchors)):
            offered = splat(np.float32(0))
            for column in range(width):
                offsets = load(groups, (group * width + column) * WIDTH) - splat(anchors[anchor, column])
                offered += offsets * offsets
            for rank in range(NEAREST):
                kept = load(nearest, rank * WIDTH)
                store(nearest, rank * WIDTH, where_less(kept, offered, kept, offered))
                offered = where_less(kept, offered, offered, kept)
        store(squares, group * WIDTH, load(nearest, (NEAREST - 1) * WIDTH))
