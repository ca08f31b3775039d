"""The detectors, fitted together on one sample."""

import zlib
from collections.abc import Mapping

import numpy as np

from streamens.detect.arrays import Flags, Floats
from streamens.detect.detectors.base import Fit
from streamens.detect.sample import Sample, backfilled
from streamens.detect.scaling import Scaled, Scaler
from streamens.detect.tails import Tails


class Bank:
    """Frozen once built, and the same whenever it is built from the same arguments."""

    def __init__(
        self, fits: Mapping[str, Fit], sample: Sample, is_number: Flags, is_category: Flags, seed: list[int]
    ) -> None:
        values, residuals = backfilled(sample.values), backfilled(sample.residuals)
        self.scaler = Scaler(sample.values, sample.residuals, is_number, is_category)
        scaled = self.scaler.scale(values, residuals)
        self._detectors = [
            fit(scaled, np.random.default_rng([*seed, zlib.crc32(name.encode())]))
            for name, fit in fits.items()
            if len(self.scaler.features)
        ]
        self._count = len(fits)
        self._tails = Tails.fit(self._strangeness(scaled))

    def evidence(self, records: Scaled) -> Floats:
        """[record, detector]: minus the log of the share of the sample that is as strange; NaN abstains."""
        return self._tails.evidence(self._strangeness(records))

    def _strangeness(self, records: Scaled) -> Floats:
        strangeness = np.full((self._count, records.deviations.shape[1]), np.nan)
        for index, detector in enumerate(self._detectors):
            strangeness[index] = detector.strangeness(records)
        return strangeness


def mean_evidence(evidence: Floats) -> Floats:
    """By record, over the detectors that did not abstain; 0 if all did."""
    total, voters = np.zeros((2, len(evidence)))
    for column in evidence.T:
        total += np.fmax(column, 0)
        voters += ~np.isnan(column)
    return np.asarray(total / np.maximum(voters, 1))
