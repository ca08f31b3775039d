"""Distance to the nearest records of the past."""

import numpy as np

from streamens.detect.arrays import Floats, Singles
from streamens.detect.scaling import Scaled
from streamens.kernel import kernel

ANCHORS = 128  # records to measure from; so few that a rare cluster seldom holds enough to vouch for itself
NEAREST = 5
TILE = 256  # records measured at once, so that their columns stay in the cache from one anchor to the next


class Neighbours:
    """Finds a record that lies in no cluster, whatever their shapes."""

    def __init__(self, sample: Scaled, rng: np.random.Generator) -> None:
        chosen = rng.permutation(sample.deviations.shape[1])[:ANCHORS]
        self._anchors = np.ascontiguousarray(sample.deviations.T[chosen])

    def strangeness(self, records: Scaled) -> Floats:
        distances = np.empty(records.deviations.shape[1])
        for start in range(0, len(distances), TILE):
            tile = np.ascontiguousarray(records.deviations[:, start : start + TILE])
            nearest = np.full((NEAREST, tile.shape[1]), np.inf, dtype=np.float32)
            _keep_nearest(self._anchors, tile, np.empty(tile.shape[1], dtype=np.float32), nearest)
            distances[start : start + TILE] = np.sqrt(nearest[-1])
        return distances


@kernel
def _keep_nearest(anchors: Singles, columns: Singles, squares: Singles, nearest: Singles) -> None:
    """Leaves each record's smallest squared distances in `nearest`, in order, with no branch on the data."""
    for anchor in range(len(anchors)):
        for record in range(len(squares)):
            squares[record] = 0
        for column in range(len(columns)):
            place = anchors[anchor, column]
            for record in range(len(squares)):
                offset = columns[column, record] - place
                squares[record] += offset * offset
        for rank in range(len(nearest)):
            for record in range(len(squares)):
                kept, offered = nearest[rank, record], squares[record]
                nearest[rank, record] = min(kept, offered)
                squares[record] = max(kept, offered)
