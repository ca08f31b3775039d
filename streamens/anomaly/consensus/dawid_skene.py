"""EM over each voter's hit rate and false-alarm rate (Dawid and Skene, 1979)."""

from collections.abc import Collection

import numpy as np

from streamens.anomaly.consensus.base import HALF_LIFE, LEAST_WEIGHT, Consensus
from streamens.anomaly.consensus.plain import row_means
from streamens.anomaly.consensus.votes import Floats, Votes, class_counts, reseated, weighted_sums
from streamens.state import checks
from streamens.state.state import State

FIRST_ROUNDS, LATER_ROUNDS = 30, 3  # later blocks start close to their answer
# Imagined records [verdict, class], by which a voter with no past is a little better than chance.
PRIOR = np.array([[1.0, 0.5], [0.5, 1.0]])[:, :, None]


class DawidSkene(Consensus):
    """The score is minus the log of the probability that the record is normal.

    Best when voters err independently, and captured outright by copies of one.
    """

    counts_votes = True

    def __init__(self, team: Collection[str] = ()) -> None:
        super().__init__(team)
        self._guessed = np.zeros((2, 2, 0))  # [verdict, class, voter], over the past's guessed classes
        self._counts = np.zeros((2, 2, 0))  # the same with the known cases

    def score(self, votes: Votes) -> Floats:
        counts = reseated(self._counts, self._agreement.names, votes.names)
        return np.asarray(np.logaddexp(0, _log_odds(votes.fired, counts)))

    def learn(self, votes: Votes) -> None:
        past = reseated(self._guessed, self._agreement.names, votes.names)
        past = past * 0.5 ** (len(votes.fired) / HALF_LIFE)
        super().learn(votes)
        groups, known = votes.groups(), self._cases.counts()
        guesses = _chances(votes.fired, past + known) if past.any() else row_means(votes.fired)
        for _ in range(LATER_ROUNDS if past.any() else FIRST_ROUNDS):
            self._guessed = past + class_counts(groups, guesses)
            self._counts = self._guessed + known
            guesses = _chances(votes.fired, self._counts)

    def state(self) -> State:
        return {**super().state(), "dawid-skene": [self._guessed, self._counts]}

    def restore(self, state: State) -> None:
        super().restore(state)
        empty = np.zeros((2, 2, len(self._agreement.names)))
        self._guessed, self._counts = checks.arrays(
            {"dawid-skene": [empty] * 2} | state, "dawid-skene", [empty.shape] * 2
        )

    def _weights(self) -> Floats:
        return _log_ratios(self._counts)[1]


def _chances(fired: Floats, counts: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(_log_odds(fired, counts) / 2))


def _log_odds(fired: Floats, counts: Floats) -> Floats:
    quiet, gaps = _log_ratios(counts)
    normal, anomalous = counts.sum(axis=(0, 2)) + 1
    neutral = -quiet / gaps  # the verdict that cancels a voter's `quiet` term
    return np.asarray(np.log(anomalous / normal) + quiet.sum() + weighted_sums(fired, gaps, neutral))


def _log_ratios(counts: Floats) -> tuple[Floats, Floats]:
    """The log likelihood ratio of each voter's silence, and how much more its firing gives."""
    smoothed = counts + PRIOR
    log_rates = np.log(smoothed / smoothed.sum(axis=0))
    quiet, fired = log_rates[:, 1] - log_rates[:, 0]
    return np.minimum(quiet, 0), np.maximum(fired - quiet, LEAST_WEIGHT)
