"""From a consensus, on whatever scale its method has, to the scale of `anomaly_score`."""

import math
from collections.abc import Callable
from statistics import median_low
from typing import NamedTuple

import numpy as np

from streamens.anomaly.arrays import Flags, Floats, stacked
from streamens.anomaly.consensus import Consensus
from streamens.anomaly.consensus.voters import Voters
from streamens.anomaly.records.sample import isolated
from streamens.anomaly.scale import RARE
from streamens.anomaly.schedule import FIRST_FIT, next_block_end
from streamens.state import checks
from streamens.state.state import State

RATE = 0.0005  # the reference is the consensus that normal records pass at this rate, which leaves a margin
BLOCKS = 10
LEAST_RECORDS = 64  # fewer say nothing about a tail
TAIL_SHARE = 0.02
LEAST_TAIL = 12
BEYOND_CHANCE = 3  # times the majorities that independent voters would reach by accident
LEAST_MAJORITIES = 3


class Ensemble:
    """The voters and their consensus, which all keys share."""

    def __init__(self, voters: Voters, consensus: Consensus) -> None:
        self.voters, self.consensus = voters, consensus

    def score(self, matrix: Floats) -> Floats:
        scores = self.consensus.score(self.voters.votes(matrix))
        if self.consensus.counts_votes:  # and so cannot tell how far out a record is, once all have fired
            scores = scores * np.maximum(self.voters.mean_evidence(matrix) / RARE, 1)
        return scores

    def is_shifted(self, block: Floats) -> bool:
        """Whether most of the records are clear anomalies."""
        return bool(2 * np.count_nonzero(self.voters.mean_evidence(block) > RARE) >= len(block))

    def normal(self, block: Floats) -> Flags:
        """Records that are clearly not normal are left out of the budget, or it would be a quota."""
        clear = isolated(self.voters.mean_evidence(block) > RARE)
        return ~(clear | self._agreed(block) | self.voters.forced(block) | self.voters.silent(block))

    def least_reference(self, block: Floats) -> float:
        """Scores are low while an old regime leaves the sample, and a reference must not follow them down."""
        imagined = np.full((1, block.shape[1]), np.nan)
        voting = np.flatnonzero(~np.isnan(block[:, self.voters.detectors]).all(axis=0))
        imagined[:, voting] = RARE
        return self.score(imagined).item() if len(voting) else 0.0

    def _agreed(self, block: Floats) -> Flags:
        """The records that most of the user's 0/1 voters flag, by weight, if that is no accident."""
        fields = self.voters.fields
        if fields.start == fields.stop:
            return np.zeros(len(block), dtype=np.bool_)
        votes = np.nan_to_num(block[:, fields].T)
        weight_of = {voter.name: voter.weight for voter in self.consensus.voters()}
        weights = np.array([weight_of.get(name, 0) for name in self.voters.names[fields]])
        flagged = ((votes == np.sign(votes)).all(axis=1) * weights)[:, None] * (votes > 0)
        majorities = flagged.sum(axis=0) > weights.sum() / 2
        by_chance = sum(np.roll(voter, shift) for shift, voter in enumerate(flagged)) > weights.sum() / 2
        return np.asarray(
            majorities & (majorities.sum() >= BEYOND_CHANCE * np.sum(by_chance) + LEAST_MAJORITIES)
        )


class _Tail(NamedTuple):
    """The normal records of a block that scored highest. Their votes are kept, since the weights move."""

    matrix: Floats
    records: int  # the normal records in all


class Calibration:
    """One key's reference: a median over its latest blocks, so that a fault in a few does not move it."""

    def __init__(self, horizon: int) -> None:
        self._horizon = horizon
        self._tails: list[_Tail] = []
        self._shifted: list[_Tail] = []  # the last block's, if most of it was anomalous
        self._reference = math.nan
        self._block: list[Floats] = []
        self._count, self._block_end = 0, FIRST_FIT

    @property
    def room(self) -> int:
        """The records that it takes to finish the block."""
        return self._block_end - self._count

    def scaled(self, scores: Floats) -> Floats:
        """NaN until there is a reference."""
        return scores / self._reference * RARE

    def add(self, matrix: Floats, ensemble: Ensemble) -> None:
        self._block.append(matrix)
        self._count += len(matrix)
        if self.room:
            return
        self._block_end = next_block_end(self._count, self._horizon, settled=False)
        block, self._block = stacked(self._block), []
        normal = block[ensemble.normal(block)]
        if len(normal) >= LEAST_RECORDS:
            highest = np.argsort(-ensemble.score(normal), kind="stable")[: 2 * _tail_length(len(normal))]
            tail = _Tail(normal[highest], len(normal))
            self._shifted = [tail] if ensemble.is_shifted(block) else []
            self._tails = self._tails if self._shifted else [*self._tails, tail][-BLOCKS:]
            self.refresh(ensemble)

    def refresh(self, ensemble: Ensemble) -> None:
        """Set the reference by today's weights. A shifted block is a new normal that is not yet learnt."""
        if tails := self._shifted or self._tails:
            matrix = stacked([tail.matrix for tail in tails])
            scores = np.split(ensemble.score(matrix), np.cumsum([len(tail.matrix) for tail in tails[:-1]]))
            in_steps = not ensemble.voters.names[ensemble.voters.detectors]
            estimate = median_low(
                high_quantile(own, tail.records, in_steps) for own, tail in zip(scores, tails, strict=True)
            )
            # Where no normal record has had a vote, the consensus is taken as it is.
            self._reference = max(estimate, ensemble.least_reference(tails[-1].matrix)) or RARE

    def state(self) -> State:
        return {
            "tails": [list(tail) for tail in self._tails],
            "flood": [list(tail) for tail in self._shifted],
            "reference": self._reference,
            "block": [stacked(self._block)] if self._block else [],
            "count": self._count,
            "block_end": self._block_end,
        }

    def restore(self, state: State, ensemble: Ensemble, rearranged: Callable[[Floats], Floats]) -> None:
        self._tails, self._shifted = (
            [_Tail(rearranged(matrix), int(records)) for matrix, records in state[key]]
            for key in ("tails", "flood")
        )
        self._reference, self._block = float(state["reference"]), [*map(rearranged, state["block"])]
        self._count, self._block_end = checks.count(state, "count"), checks.count(state, "block_end")
        if self.room <= 0 or self._reference <= 0:
            raise ValueError("a calibration's block ends in the past, or its reference is not above 0")
        if math.isnan(self._reference):  # a migration has no consensus to find it by
            self.refresh(ensemble)


def _tail_length(records: int) -> int:
    return max(int(TAIL_SHARE * records), LEAST_TAIL)


def high_quantile(scores: Floats, records: int, in_steps: bool) -> float:
    """What a share RATE of so many records would pass, given at least the highest of their scores."""
    tail, allowed = _tail_length(records), RATE * records
    highest = -np.sort(-scores)[: tail + 1]
    # Too few records to count, so take the tail as exponential, as evidence is.
    estimate = highest[-1] + (highest[:-1].mean() - highest[-1]) * math.log(tail / allowed)
    if allowed > math.log(2):  # enough to stay near what was seen
        return float(min(max(estimate, highest[round(allowed)]), highest[0]))
    # Sums of votes fit that badly: just under a step, all the records on it would alert.
    return float(max(estimate, highest[1]) if in_steps else estimate)
