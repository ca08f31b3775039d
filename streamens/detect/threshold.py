"""The score above which a record alerts."""

import math
from collections.abc import Callable

import numpy as np

from streamens.detect.arrays import Floats, stacked
from streamens.state import State

BLOCKS = 10
LEAST_RECORDS = 64  # fewer say nothing about a tail
KEPT_SHARE = 0.1  # of each block's records: enough to hold its tail under any later weights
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
        self._rate = rate
        self._ballots: list[Floats] = []  # by block, those of its highest-scoring records
        self._sizes: list[int] = []

    def learn(self, ballots: Floats, score: Callable[[Floats], Floats]) -> None:
        """Take a block's normal records. The earlier ones are scored afresh, as the weights have moved."""
        if len(ballots) >= LEAST_RECORDS:
            kept = max(int(len(ballots) * max(KEPT_SHARE, 2 * self._rate)), LEAST_RECORDS)
            highest = np.argsort(-score(ballots), kind="stable")[:kept]
            self._ballots = [*self._ballots, ballots[highest]][-BLOCKS:]
            self._sizes = [*self._sizes, len(ballots)][-BLOCKS:]
        self.update(score)

    def update(self, score: Callable[[Floats], Floats]) -> None:
        if self._ballots:
            ends = np.cumsum([len(ballots) for ballots in self._ballots])
            blocks = np.split(score(stacked(self._ballots)), ends[:-1])
            estimates = sorted(map(self._estimate, blocks, self._sizes))
            self.value = estimates[(len(estimates) - 1) // 2]

    def _estimate(self, scores: Floats, size: int) -> float:
        highest = np.sort(scores)[::-1]
        tail, allowed = max(int(TAIL_SHARE * size), LEAST_TAIL), self._rate * size
        if allowed >= tail:
            return float(highest[min(int(allowed), len(highest) - 1)])
        # Too few records to count, so take the tail as exponential, as evidence is.
        scale = float(highest[:tail].mean() - highest[tail])
        scale *= 1 + CAUTION / math.sqrt(tail * len(self._sizes))
        estimate = float(highest[tail]) + scale * math.log(tail / allowed)
        # A bounded score, such as a share of votes, may never reach that.
        return min(estimate, float(highest[0])) if allowed > math.log(2) else estimate

    def state(self) -> State:
        return {"ballots": self._ballots, "sizes": self._sizes}

    def restore(self, state: State, convert: Callable[[Floats], Floats]) -> None:
        self._ballots, self._sizes = [convert(ballots) for ballots in state["ballots"]], state["sizes"]
