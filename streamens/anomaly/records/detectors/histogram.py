"""Histograms, column by column."""

import math

import numpy as np

from streamens.anomaly.arrays import Floats, Singles
from streamens.anomaly.records.scaling import Scaled
from streamens.compiled.kernel import kernel

BINS = 24
LEAST_VECTOR_TYPE = 0.05  # deviations a bin; gives a constant column a range


class Bins:
    """Equal bins over the range of each row of a [series, record] sample."""

    def __init__(self, sample: Singles) -> None:
        least, most = sample.min(axis=1).astype(np.float64), sample.max(axis=1)
        widths = np.maximum((most - least) / (BINS - 1), LEAST_VECTOR_TYPE)
        self._starts, self._per_unit = least - widths / 2, 1 / widths
        counts = np.ones((len(sample), BINS))
        _count(self._starts, self._per_unit, sample, counts)
        self._surprises = np.log(counts.max(axis=1, keepdims=True) / counts)
        self._empty = np.log(counts.max(axis=1))

    def surprise(self, values: Singles) -> Floats:
        """The sum over series of how much emptier a value's bin is than the fullest, in nats."""
        total = np.zeros(values.shape[1])
        _add_surprise(self._starts, self._per_unit, self._surprises, self._empty, values, total)
        return total


class Histogram:
    """Finds values in the gaps between a column's modes, as well as beyond them.

    After HBOS (Goldstein and Dengel, 2012).
    """

    def __init__(self, sample: Scaled, rng: np.random.Generator) -> None:
        self._bins = Bins(sample.deviations)

    def score(self, records: Scaled) -> Floats:
        return self._bins.surprise(records.deviations)


@kernel
def _count(starts: Floats, per_unit: Floats, sample: Singles, counts: Floats) -> None:
    for series in range(len(sample)):
        for record in range(sample.shape[1]):
            counts[series, int((sample[series, record] - starts[series]) * per_unit[series])] += 1


@kernel
def _add_surprise(
    starts: Floats, per_unit: Floats, surprises: Floats, empty: Floats, values: Singles, total: Floats
) -> None:
    for series in range(len(values)):
        for record in range(len(total)):
            place = (values[series, record] - starts[series]) * per_unit[series]
            if 0 <= place < BINS:
                total[record] += surprises[series, int(place)]
            else:
                total[record] += empty[series] + math.log1p(max(-place, place - BINS))
