"""Strangeness that lasts counts for more than a lone blip."""

import numpy as np

from streamens.detect.arrays import Floats
from streamens.detect.bank import mean_evidence
from streamens.kernel import kernel

MEMORY = 8  # records in the running level of evidence
ALARMING = 6.0  # mean evidence that mostly alerts anyway, so a run moves up among alerts and adds few
GAIN = 2.0  # for each unit above that which lasts
STRONGEST = 2 * ALARMING  # that one record adds to the level, so that it takes a few to make a run


class Persistence:
    """Mean evidence above ALARMING counts for more, as far as the records just before reached it too.

    Independent records almost never hold that level, and a usual record after an incident gains nothing.
    """

    def __init__(self, level: float = 0.0) -> None:
        self.level = level

    def advance(self, evidence: Floats) -> Floats:
        """The [record, detector] evidence of consecutive records, raised where they form a run."""
        means = mean_evidence(evidence, evidence.shape[1])
        levels = np.empty(len(means))
        self.level = _follow(means, self.level, levels)
        return _raised(evidence, means, levels)

    def peek(self, evidence: Floats) -> Floats:
        """The same for each record as if it came next. Changes nothing."""
        means = mean_evidence(evidence, evidence.shape[1])
        return _raised(evidence, means, np.full(len(means), self.level))


def _raised(evidence: Floats, means: Floats, levels: Floats) -> Floats:
    lasting = np.minimum(means, levels) - ALARMING
    if not (lasting > 0).any():
        return evidence
    factors = 1 + GAIN * np.maximum(lasting, 0) / np.maximum(means, ALARMING)
    return np.asarray(evidence * factors[:, None])


@kernel
def _follow(means: Floats, level: float, levels: Floats) -> float:
    """Fills in the level before each record, and gives the one after the last."""
    for record in range(len(means)):
        levels[record] = level
        level += (min(means[record], STRONGEST) - level) / MEMORY
    return level
