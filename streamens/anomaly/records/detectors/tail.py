"""Tail probabilities, column by column."""

import numpy as np

from streamens.anomaly.arrays import Floats, Singles
from streamens.anomaly.records.scaling import Scaled
from streamens.anomaly.records.tails import Tails, evidence_of
from streamens.compiled.kernel import kernel


class TailProbability:
    """The sum over columns of the evidence in the tail that the value lies in. Unmoved by skew.

    After ECOD (Li, Zhao, Hu, Botta, Ionescu and Chen, 2022).
    """

    def __init__(self, sample: Scaled, rng: np.random.Generator) -> None:
        both_sides = np.concatenate([sample.deviations, -sample.deviations])
        self._tails = Tails.fit(np.maximum(both_sides, 0).astype(np.float64))

    def score(self, records: Scaled) -> Floats:
        total = np.zeros(records.deviations.shape[1])
        _add_evidence(self._tails.knots, self._tails.slopes, records.deviations, total)
        return total


@kernel
def _add_evidence(knots: Floats, slopes: Floats, deviations: Singles, total: Floats) -> None:
    columns = len(deviations)
    for column in range(columns):
        for record in range(len(total)):
            value = float(deviations[column, record])
            total[record] += evidence_of(knots, slopes, column + columns * (value < 0), abs(value))
