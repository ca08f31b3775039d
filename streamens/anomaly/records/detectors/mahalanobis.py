"""Distance from the centre, allowing for correlation."""

import math

import numpy as np

from streamens.anomaly.arrays import Floats, Singles
from streamens.anomaly.records.detectors.projections import project
from streamens.anomaly.records.scaling import Scaled
from streamens.compiled.kernel import kernel

GROUP = 64  # columns whose correlations are modelled together; keeps the cost linear in columns
RIDGE = 0.01  # variance added to each column, so that constant and duplicate ones can be inverted
CLIP = 4.0  # deviations; an outlier in the sample must not stretch the covariance to cover itself


class Mahalanobis:
    """Finds a record that breaks a correlation. Misses what lies between clusters."""

    def __init__(self, sample: Scaled, rng: np.random.Generator) -> None:
        clipped = np.clip(sample.deviations, -CLIP, CLIP)
        self._centre = clipped.mean(axis=1, keepdims=True)
        centred = clipped - self._centre
        self._groups = [
            (group, _whitening(centred[group]))
            for group in (slice(start, start + GROUP) for start in range(0, len(centred), GROUP))
        ]

    def score(self, records: Scaled) -> Floats:
        centred = records.deviations - self._centre
        squares = np.zeros(centred.shape[1])
        for group, whitening in self._groups:
            _add_squares(project(whitening, centred[group]), squares)
        return np.sqrt(squares)


def _whitening(centred: Singles) -> Singles:
    columns, records = centred.shape
    wide = centred.astype(np.float64)
    covariance = np.einsum("ik,jk->ij", wide, wide) / records  # einsum's sums do not depend on threads
    # With few records for its columns a covariance fits noise, and new records all look far away.
    covariance += np.diag(RIDGE + covariance.diagonal() * math.pow(columns / records, 2))
    return np.tril(np.linalg.inv(np.linalg.cholesky(covariance))).astype(np.float32)


@kernel
def _add_squares(rows: Singles, total: Floats) -> None:
    for row in range(len(rows)):
        for record in range(len(total)):
            total[record] += float(rows[row, record]) ** 2
