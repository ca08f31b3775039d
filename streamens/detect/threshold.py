"""The score above which a record alerts."""

import math
from collections.abc import Callable
from itertools import islice
from statistics import median_low

import numpy as np

from streamens.detect.arrays import Flags, Floats, stacked
from streamens.snapshot.state import State

BLOCKS = 10
LEAST_RECORDS = 64  # fewer say nothing about a tail
KEPT_SHARE = 0.06  # of each block's records: enough to hold its tail under any later weights
TAIL_SHARE = 0.02
LEAST_TAIL = 12
CAUTION = 2.0  # standard errors added to the tail's scale; matters only while there is little past


class Threshold:
    """The median over the latest blocks of the score that each one's normal records pass at the alert rate.

    Each record was scored before it was learnt from, so this allows for ordinary drift, and an incident
    that spoils a few blocks does not move it.
    """

    def __init__(self, rate: float) -> None:
        self.value = math.nan
        self.upper_quartile = math.nan  # of the blocks' own thresholds
        self._rate = rate
        self._ballots: list[Floats] = []  # by block, those of its highest-scoring records
        self._sizes: list[int] = []

    def add(self, ballots: Floats, scores: Floats) -> None:
        """Take a finished block's normal records."""
        if len(ballots) >= LEAST_RECORDS:
            kept = max(int(len(ballots) * max(KEPT_SHARE, 2 * self._rate)), LEAST_RECORDS)
            highest = np.flatnonzero(scores >= np.sort(scores)[-kept])
            highest = highest[np.argsort(-scores[highest], kind="stable")[:kept]]
            self._ballots = [*self._ballots, ballots[highest]][-BLOCKS:]
            self._sizes = [*self._sizes, len(ballots)][-BLOCKS:]

    def voting(self) -> Flags | None:
        """Which voters took part in the latest block, if there is one."""
        return np.asarray(~np.isnan(self._ballots[-1]).all(axis=0)) if self._ballots else None

    def update(self, score: Callable[[Floats], Floats], others: Floats) -> list[float]:
        """Score the kept records afresh, as the weights have moved. Gives the scores of `others` too."""
        scores = iter(score(stacked([*self._ballots, others])).tolist())
        blocks = [sorted(islice(scores, len(ballots)), reverse=True) for ballots in self._ballots]
        estimates = sorted(map(self._estimate, blocks, self._sizes))
        self.value, self.upper_quartile = median_low(estimates), estimates[round(0.75 * (len(estimates) - 1))]
        return list(scores)

    def _estimate(self, highest: list[float], size: int) -> float:
        tail, allowed = max(int(TAIL_SHARE * size), LEAST_TAIL), self._rate * size
        if allowed >= tail:
            return highest[min(int(allowed), len(highest) - 1)]
        # Too few records to count, so take the tail as exponential, as evidence is.
        scale = sum(highest[:tail]) / tail - highest[tail]
        scale *= 1 + CAUTION / math.sqrt(tail * len(self._sizes))
        estimate = highest[tail] + scale * math.log(tail / allowed)
        if allowed > math.log(2):
            # Scores that come in steps, such as counts of votes, fit that badly: stay near what was seen.
            return min(max(estimate, highest[round(allowed)]), highest[0])
        return highest[0] if math.isclose(highest[0], highest[1], rel_tol=1e-6) else estimate

    def state(self) -> State:
        return {"ballots": self._ballots, "sizes": self._sizes}

    def restore(self, state: State, convert: Callable[[Floats], Floats]) -> None:
        self._ballots, self._sizes = [convert(ballots) for ballots in state["ballots"]], state["sizes"]
