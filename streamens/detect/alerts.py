"""Which scores alert, and which records may teach that."""

import math
from collections.abc import Callable

import numpy as np

from streamens.detect.arrays import Flags, Floats
from streamens.detect.ballots import Ballots
from streamens.detect.bank import mean_evidence
from streamens.detect.consensus import Consensus
from streamens.detect.sample import trickle
from streamens.detect.threshold import Threshold
from streamens.snapshot.state import State

GROSS = 2.0  # mean evidence past what the alert rate implies, from which a record is clearly not normal
FLOOD = 0.5  # a block with a larger share of such records says nothing about normal ones
LEAST_EVIDENCE = 0.7  # of what the alert rate implies; less from every detector is never worth an alert
TIE_BREAK = 1e-9  # of mean evidence; orders the records that a count of votes cannot tell apart
BEYOND_CHANCE = 3  # times the majorities that independent voters would reach by accident
LEAST_MAJORITIES = 3


class Alerts:
    """The budget is for normal records. Those that are clearly not are left out, or it would be a quota."""

    def __init__(self, rate: float, ballots: Ballots, consensus: Consensus) -> None:
        self._ballots, self._consensus = ballots, consensus
        self._threshold = Threshold(rate)
        self._implied_evidence = -math.log(rate)
        self._gross_evidence = self._implied_evidence + GROSS
        self._gross_passes = False

    @property
    def ready(self) -> bool:
        return not math.isnan(self._threshold.value)

    def passed(self, ballots: Floats, scores: Floats) -> Flags:
        evidence = self._mean_evidence(ballots)
        # A count of votes cannot see how gross a record is, and one silent voter would hide it.
        gross = (evidence > self._gross_evidence) & self._gross_passes
        return np.asarray(gross | (scores + TIE_BREAK * evidence > self._threshold.value))

    def learn(self, block: Floats, scores: Floats, forced: Flags) -> None:
        """Take a finished block, scored by the consensus that has just learnt from it."""
        evidence = self._mean_evidence(block)
        gross = evidence > self._gross_evidence
        if np.count_nonzero(gross) < FLOOD * len(block):
            # Runs of gross records stay in: one incident cannot move the threshold, but a habit should.
            left_out = trickle(gross) | forced | self._agreed(block) | np.isnan(block).all(axis=1)
            normal = np.flatnonzero(~left_out)
            self._threshold.add(block.take(normal, axis=0), (scores + TIE_BREAK * evidence)[normal])
        self._update()

    def _agreed(self, block: Floats) -> Flags:
        """The records that most of the user's 0/1 voters flag, by weight, if that is no accident."""
        fields = self._ballots.fields
        if fields.start == fields.stop:
            return np.zeros(len(block), dtype=np.bool_)
        votes = np.nan_to_num(block[:, fields].T)
        weight_of = {voter.name: voter.weight for voter in self._consensus.voters()}
        weights = np.array([weight_of[name] for name in self._ballots.names[fields]])
        flagged = ((votes == np.sign(votes)).all(axis=1) * weights)[:, None] * (votes > 0)
        majorities = flagged.sum(axis=0) > weights.sum() / 2
        by_chance = sum(np.roll(voter, shift) for shift, voter in enumerate(flagged)) > weights.sum() / 2
        return np.asarray(
            majorities & (majorities.sum() >= BEYOND_CHANCE * np.sum(by_chance) + LEAST_MAJORITIES)
        )

    def _update(self) -> None:
        if (voting := self._threshold.voting()) is None:
            return
        # Three imagined records, on which all the detectors that are voting agree.
        imagined = np.full((3, len(self._ballots.names)), np.nan)
        detectors = np.flatnonzero(voting[self._ballots.detectors])
        levels = LEAST_EVIDENCE * self._implied_evidence, self._implied_evidence, self._gross_evidence
        imagined[:, detectors] = np.array(levels)[:, None]
        least, implied, gross = self._threshold.update(self._rank, imagined)
        if len(detectors):
            # Scores are low while an old regime leaves the sample. A threshold that followed them
            # down would be too low once it has gone, so it takes most blocks to go below the implied.
            floor = max(min(self._threshold.upper_quartile, implied), least)
            self._threshold.value = max(self._threshold.value, floor)
        self._gross_passes = gross > self._threshold.value

    def _rank(self, ballots: Floats) -> Floats:
        return self._consensus.score(self._ballots.votes(ballots)) + TIE_BREAK * self._mean_evidence(ballots)

    def _mean_evidence(self, ballots: Floats) -> Floats:
        return mean_evidence(ballots, self._ballots.detectors.stop)

    def state(self) -> State:
        return self._threshold.state()

    def restore(self, state: State, convert: Callable[[Floats], Floats]) -> None:
        self._threshold.restore(state, convert)
        self._update()
