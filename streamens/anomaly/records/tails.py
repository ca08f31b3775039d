"""From a raw score on any scale to evidence: minus the log of its tail probability in the past."""

import math
from typing import NamedTuple

import numpy as np

from streamens.anomaly.arrays import Floats, quantiles
from streamens.compiled.kernel import inlined, kernel

STEP = math.log(2) / 2  # evidence from one knot to the next
LAST_RANK = 4  # the top few values are too noisy to be knots, so the tail is extrapolated from here
SLOPE_KNOTS = 8  # the knots that set the pace of that extrapolation
LEAST_SLOPE = 0.04  # a bounded past must not make a small step beyond it look impossible


class Tails(NamedTuple):
    """The upper tails of several series of values that are 0 or more."""

    knots: Floats  # [series, k]: the value that a share exp(-k * STEP) of the past reached
    slopes: Floats  # how much log(1 + value) grows per unit of evidence past the last knot

    @classmethod
    def fit(cls, past: Floats, least_slope: float = LEAST_SLOPE) -> "Tails":
        """`past` is [series, record], and may hold NaN."""
        count = max(int(math.log(past.shape[1] / LAST_RANK) / STEP), SLOPE_KNOTS) + 1
        knots = quantiles(past, 1 - np.exp(-STEP * np.arange(count)))
        rise = np.log1p(knots[:, -1]) - np.log1p(knots[:, -1 - SLOPE_KNOTS])
        return cls(knots, np.maximum(rise / (SLOPE_KNOTS * STEP), least_slope))

    def evidence(self, values: Floats) -> Floats:
        """[record, series] for values that are [series, record]. NaN stays NaN."""
        evidence = np.empty(values.shape[::-1])
        _fill_evidence(self.knots, self.slopes, values, evidence)
        return evidence


@inlined
def evidence_of(knots: Floats, slopes: Floats, series: int, value: float) -> float:
    """Linear between knots, and a power law past the last, so that it never stops rising."""
    last = knots.shape[1] - 1
    passed = 0
    for knot in range(last + 1):  # quicker than a search, whose branches cannot be predicted
        passed += value > knots[series, knot]
    if passed == 0:
        return 0.0
    below = float(knots[series, passed - 1])
    if passed > last:
        return float(last * STEP + math.log((1 + value) / (1 + below)) / slopes[series])
    return STEP * (passed - 1 + float((value - below) / (knots[series, passed] - below)))


@kernel
def _fill_evidence(knots: Floats, slopes: Floats, values: Floats, evidence: Floats) -> None:
    for series in range(values.shape[0]):
        for record in range(values.shape[1]):
            value = values[series, record]
            if math.isnan(value) or math.isnan(slopes[series]):
                evidence[record, series] = np.nan
            else:
                evidence[record, series] = evidence_of(knots, slopes, series, value)
