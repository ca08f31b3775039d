"""What a report needs of a regression's errors, kept in bounded memory."""

import numpy as np
from numpy.typing import NDArray

from streamens.evaluation.timeline import Timeline
from streamens.outcome import JudgedNumbers

PREDICTED, MODEL, MEAN, LAST_VALUE, BOUNDED, COVERED = range(6)  # the series of `Errors.timeline`
LATEST_KEPT = 1000


class Errors:
    """Counts and absolute errors along the stream, and the latest records whole."""

    def __init__(self) -> None:
        self.timeline = Timeline()
        self.latest = JudgedNumbers(*np.empty((len(JudgedNumbers._fields), 0)))

    def add(self, judged: JudgedNumbers, positions: NDArray[np.int64]) -> None:
        positions = positions[~np.isnan(judged.predicted)]
        truth, predicted, lower, upper, mean, last_value = answered = judged.answered()
        errors = (np.abs(guess - truth) for guess in (predicted, mean, last_value))
        covered = (lower <= truth) & (truth <= upper)
        for series, values in enumerate([np.ones(len(truth)), *errors, ~np.isnan(lower), covered]):
            self.timeline.add(positions, series, values)
        self.latest = JudgedNumbers(*np.hstack([self.latest, answered])[:, -LATEST_KEPT:].copy())
