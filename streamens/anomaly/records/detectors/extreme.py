"""Detectors that look at a record's one most extreme column."""

import numpy as np

from streamens.anomaly.arrays import Floats, Singles
from streamens.anomaly.records.scaling import Scaled


class _Extreme:
    def __init__(self, sample: Scaled, rng: np.random.Generator) -> None:
        """The scaler has done the fitting."""

    @staticmethod
    def _farthest(deviations: Singles) -> Floats:
        if not len(deviations):
            return np.full(deviations.shape[1], np.nan)
        return np.asarray(np.abs(deviations).max(axis=0), dtype=np.float64)


class ZScore(_Extreme):
    """The largest robust z-score. Misses a combination of values that are each usual."""

    def score(self, records: Scaled) -> Floats:
        return self._farthest(records.deviations[records.numbers])


class RareCategory(_Extreme):
    """The rarest category. Abstains where no field is a category."""

    def score(self, records: Scaled) -> Floats:
        return self._farthest(records.deviations[records.categories])


class ForecastResidual(_Extreme):
    """The largest error of a forecast. Abstains where no number moves with time."""

    def score(self, records: Scaled) -> Floats:
        return self._farthest(records.deviations[records.residuals])
