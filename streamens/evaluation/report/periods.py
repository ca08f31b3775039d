"""How well the positive class's score did, by the time of the records that it was given to."""

from typing import NamedTuple

import numpy as np

from streamens.arrays import Floats
from streamens.evaluation.timeline import Timeline
from streamens.outcome import NO_CLASS, Judged

SPANS = 256
LEVELS, MOST_LOG_ODDS = 512, 14.0  # of the score, even in its log odds
SCORES = 2 * LEVELS  # the series that sums them. The others count negatives and positives at each level
MOST_PERIODS, FEWEST_POSITIVES = 24, 25  # in a period, or its figures would be mostly noise


class Period(NamedTuple):
    start: float
    end: float
    average_precision: float  # NaN with no positive
    rate: float  # of positives
    mean_score: float


class Periods:
    def __init__(self) -> None:
        self.origin: float | None = None  # the time of the first record, or its serial
        self._timeline = Timeline(spans=SPANS)

    def add(self, judged: Judged, sign: int) -> None:
        if judged.times is None or self.origin is None:
            return
        kept = (judged.predicted != NO_CLASS) & (judged.times >= self.origin)
        scores = np.zeros(np.count_nonzero(kept))
        if judged.positive != NO_CLASS:
            scores = judged.probabilities[kept, judged.positive].astype(np.float64).clip(0, 1)
        with np.errstate(divide="ignore"):
            log_odds = np.log(scores / (1 - scores)).clip(-MOST_LOG_ODDS, MOST_LOG_ODDS)
        levels = np.rint((MOST_LOG_ODDS - log_odds) / (2 * MOST_LOG_ODDS) * (LEVELS - 1)).astype(np.int64)
        positions = (judged.times[kept] - self.origin).astype(np.int64)
        self._timeline.add(positions, SCORES, sign * scores)
        self._timeline.add(positions, 2 * levels + (judged.truth[kept] == judged.positive), sign)

    def periods(self) -> list[Period]:
        """Of equal length, but for those in which nothing was judged."""
        totals, width = self._timeline.totals, self._timeline.width
        if self.origin is None or not (used := np.flatnonzero(totals[:, :SCORES].any(axis=1))).size:
            return []
        count = min(MOST_PERIODS, int(totals[:, 1:SCORES:2].sum()) // FEWEST_POSITIVES)
        groups = np.array_split(np.arange(used[0], used[-1] + 1), max(count, 1))
        return [
            Period(
                self.origin + spans[0] * width, self.origin + self._timeline.ends[spans[-1]], *_figures(sums)
            )
            for spans in groups
            if (sums := totals[spans].sum(axis=0))[:SCORES].sum() > 0
        ]


def _figures(sums: Floats) -> tuple[float, float, float]:
    negatives, positives = sums[:SCORES].reshape(LEVELS, 2).T
    taken, found = (negatives + positives).cumsum(), positives.cumsum()
    precision = (positives * found / np.maximum(taken, 1)).sum() / found[-1] if found[-1] else np.nan
    return float(precision), float(found[-1] / taken[-1]), float(sums[SCORES] / taken[-1])
