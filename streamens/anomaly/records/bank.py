"""The detectors, fitted together on one sample."""

import math
from collections.abc import Mapping

import numpy as np

from streamens.anomaly.arrays import Flags, Floats
from streamens.anomaly.records.detectors.base import Fit
from streamens.anomaly.records.sample import Sample, backfilled
from streamens.anomaly.records.scaling import Scaled, Scaler
from streamens.anomaly.records.tails import LEAST_SLOPE, Tails
from streamens.compiled.kernel import kernel

# Where values move with time, neighbours are alike and the sample holds fewer cases than records.
# A step beyond it then proves less.
MOVING_SLOPE = 0.12


class Bank:
    """Frozen once built, and the same whenever it is built from the same arguments."""

    def __init__(
        self, fits: Mapping[str, Fit], sample: Sample, is_number: Flags, is_category: Flags, seed: list[int]
    ) -> None:
        values, residuals = backfilled(sample.values), backfilled(sample.residuals)
        self.scaler = Scaler(sample.values, sample.residuals, is_number, is_category)
        scaled = self.scaler.scale(values, residuals)
        rng = np.random.default_rng(seed)
        self._detectors = [fit(scaled, rng) for fit in fits.values() if len(self.scaler.features)]
        self._count = len(fits)
        moving = len(self.scaler.residuals.columns) > 0
        self._tails = Tails.fit(self._raw_scores(scaled), MOVING_SLOPE if moving else LEAST_SLOPE)

    def evidence(self, records: Scaled) -> Floats:
        """[record, detector]: minus the log of the share of the sample that is as strange; NaN abstains."""
        return self._tails.evidence(self._raw_scores(records))

    def _raw_scores(self, records: Scaled) -> Floats:
        raw_scores = np.full((self._count, records.deviations.shape[1]), np.nan)
        for index, detector in enumerate(self._detectors):
            raw_scores[index] = detector.score(records)
        return raw_scores


def mean_evidence(matrix: Floats, detectors: int) -> Floats:
    """By record, over those of the first `detectors` columns that did not abstain; 0 if all did."""
    means = np.empty(len(matrix))
    _fill_means(matrix, detectors, means)
    return means


@kernel
def _fill_means(matrix: Floats, detectors: int, means: Floats) -> None:
    for record in range(len(matrix)):
        total, voters = 0.0, 0
        for detector in range(detectors):
            if not math.isnan(matrix[record, detector]):
                total += matrix[record, detector]
                voters += 1
        means[record] = total / max(voters, 1)
