"""Strangeness that lasts counts for more than a lone blip."""

import numpy as np

from streamens.anomaly.arrays import Floats
from streamens.compiled.kernel import kernel

MEMORY = 8  # records in the running level of evidence
ALARMING = 6.0  # mean evidence that few normal records reach, so a run moves up among the strangest only
GAIN = 2.0  # for each unit above that which lasts
STRONGEST = 2 * ALARMING  # that one record adds to the level, so that it takes a few to make a run


class Persistence:
    """Mean evidence above ALARMING counts for more, as far as the records just before reached it too.

    Independent records almost never hold that level, and a usual record after an incident gains nothing.
    """

    def __init__(self, level: float = 0.0) -> None:
        self.level = level

    def factors(self, means: Floats, learns: bool) -> Floats:
        """For the mean evidence of consecutive records, a factor that is above 1 where they form a run."""
        levels = np.full(len(means), self.level)
        if learns:
            self.level = _follow(means, self.level, levels)
        lasting = np.minimum(means, levels) - ALARMING
        return np.asarray(1 + GAIN * np.maximum(lasting, 0) / np.maximum(means, ALARMING))


@kernel
def _follow(means: Floats, level: float, levels: Floats) -> float:
    """Fills in the level before each record, and gives the one after the last."""
    for record in range(len(means)):
        levels[record] = level
        level += (min(means[record], STRONGEST) - level) / MEMORY
    return level
