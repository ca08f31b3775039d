"""Keeps evidence honest between refits, where every new record lies a little outside the sample."""

import math

import numpy as np

from streamens.anomaly.arrays import Floats
from streamens.anomaly.scale import RARE
from streamens.compiled.kernel import kernel

STEP = 0.05  # by which the running median moves with each record, as a share of itself
LEAST = 0.8  # about the median on steady data; a lower one would take longer to rise
BASE = 3.0  # the median that steady data never reaches


class Inflation:
    """How many times too surprised the detectors have been by the latest records that were not anomalous."""

    def __init__(self, median: float = LEAST) -> None:
        self.median = median

    def factors(self, means: Floats, learns: bool) -> Floats:
        """For the mean evidence of consecutive records, what to divide it by."""
        factors = np.full(len(means), max(self.median / BASE, 1.0))
        if learns:
            self.median = _follow(means, self.median, factors)
        return factors


@kernel
def _follow(means: Floats, median: float, factors: Floats) -> float:
    for record in range(len(means)):
        factors[record] = max(median / BASE, 1)
        if means[record] <= RARE * factors[record]:
            median = max(median * math.exp(STEP if means[record] > median else -STEP), LEAST)
    return median
