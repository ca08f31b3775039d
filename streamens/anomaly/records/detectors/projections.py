"""Histograms of random projections."""

import math

import numpy as np

from streamens.anomaly.arrays import Floats, Singles
from streamens.anomaly.records.detectors.histogram import Bins
from streamens.anomaly.records.scaling import Scaled
from streamens.compiled.kernel import kernel

PROJECTIONS = 32


class RandomProjections:
    """Each projection mixes a few columns, so it sees combinations that no one column shows.

    After LODA (Pevny, 2016).
    """

    def __init__(self, sample: Scaled, rng: np.random.Generator) -> None:
        shape = PROJECTIONS, len(sample.deviations)
        mixed = rng.random(shape).argsort(axis=1) < math.ceil(math.sqrt(shape[1]))
        self._weights = rng.standard_normal(shape, dtype=np.float32) * mixed
        self._bins = Bins(project(self._weights, sample.deviations))

    def score(self, records: Scaled) -> Floats:
        return self._bins.surprise(project(self._weights, records.deviations))


def project(weights: Singles, columns: Singles) -> Singles:
    """`weights @ columns`, summed in one order: BLAS rounds a lone record differently from a batch."""
    projected = np.zeros((len(weights), columns.shape[1]), dtype=np.float32)
    _add_products(weights, columns, projected)
    return projected


@kernel
def _add_products(weights: Singles, columns: Singles, projected: Singles) -> None:
    for row in range(len(weights)):
        for column in range(len(columns)):
            weight = weights[row, column]
            if weight != 0:
                for record in range(columns.shape[1]):
                    projected[row, record] += weight * columns[column, record]
