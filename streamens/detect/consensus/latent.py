"""Consensus over verdicts that guesses each record's class, and judges the voters by those guesses."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from streamens.detect.consensus.base import Consensus
from streamens.detect.consensus.plain import row_means
from streamens.detect.consensus.votes import Floats, Votes, reseated, weighted_sums
from streamens.state import State

HALF_LIFE = 2_000  # records
CASE_WEIGHT = 10.0  # a record whose class is known counts as this many guessed ones
LEAST_WEIGHT = 1e-6  # a voter is assumed to be no worse than chance, so firing never lowers a score
FIRST_ROUNDS, LATER_ROUNDS = 30, 3  # later blocks start close to their answer

QUIET, FIRED = range(2)
NORMAL, ANOMALOUS = range(2)


class _Latent(Consensus):
    """Alternates between a block's guesses and the counts [verdict, class, voter] that they give."""

    KEY: ClassVar[str]

    def __init__(self) -> None:
        super().__init__()
        self._past = np.zeros((2, 2, 0))  # from guesses alone
        self._counts = np.zeros((2, 2, 0))  # with the known cases too

    @abstractmethod
    def _anomalous(self, fired: Floats, counts: Floats) -> Floats:
        """Each record's probability of being an anomaly."""

    def learn(self, votes: Votes) -> None:
        past = reseated(self._past, self._agreement.names, votes.names)
        past = past * 0.5 ** (len(votes.fired) / HALF_LIFE)
        started = past.any()
        guesses = self._anomalous(votes.fired, self._seated(votes)) if started else row_means(votes.fired)
        super().learn(votes)
        cases, groups = self._cases, _groups(votes.fired)
        known = _counted(_groups(cases.votes.fired), cases.confirmed, CASE_WEIGHT * cases.freshness)
        for _ in range(LATER_ROUNDS if started else FIRST_ROUNDS):
            self._past = past + _counted(groups, guesses, 1.0)
            self._counts = self._past + known
            guesses = self._anomalous(votes.fired, self._counts)

    def state(self) -> State:
        return {**super().state(), self.KEY: {"past": self._past, "counts": self._counts}}

    def restore(self, state: State) -> None:
        super().restore(state)
        empty = np.zeros((2, 2, len(self._agreement.names)))
        own = state.get(self.KEY, {"past": empty, "counts": empty})
        self._past, self._counts = own["past"], own["counts"]

    def _seated(self, votes: Votes) -> Floats:
        return reseated(self._counts, self._agreement.names, votes.names)


class Graph(_Latent):
    """Consensus maximisation on the graph of records and groups (Gao, Liang, Fan, Sun and Han, 2009).

    Each voter has two groups, fired and quiet. A group is as anomalous as its records, pulled toward
    what its voter claims; a record is as anomalous as its groups. Copies of a voter sway it.
    """

    KEY = "graph"
    ANCHOR = 0.002  # the pull toward a voter's claim, as a share of the records remembered

    def score(self, votes: Votes) -> Floats:
        return self._anomalous(votes.fired, self._seated(votes))

    def _anomalous(self, fired: Floats, counts: Floats) -> Floats:
        quiet, gaps = self._levels(counts)
        return row_means(quiet + gaps * fired)

    def _weights(self) -> Floats:
        return self._levels(self._counts)[1]

    def _levels(self, counts: Floats) -> tuple[Floats, Floats]:
        """How anomalous each voter's quiet group is, and how much more so its fired group."""
        sizes = counts.sum(axis=1)
        pull = self.ANCHOR * max(sizes.sum(axis=0).max(initial=0.0), 1.0)
        quiet = counts[QUIET, ANOMALOUS] / (sizes[QUIET] + pull)
        fired = (counts[FIRED, ANOMALOUS] + pull) / (sizes[FIRED] + pull)
        return quiet, np.maximum(fired - quiet, LEAST_WEIGHT)


class DawidSkene(_Latent):
    """EM over each voter's hit rate and false-alarm rate (Dawid and Skene, 1979).

    Best when voters err independently, and captured outright by copies of one. The score is minus the
    log of the probability that the record is normal.
    """

    KEY = "dawid-skene"
    # Imagined records [verdict, class], by which a voter with no past is a little better than chance.
    PRIOR = np.array([[1.0, 0.5], [0.5, 1.0]])[:, :, None]

    def score(self, votes: Votes) -> Floats:
        return np.asarray(np.logaddexp(0, self._log_odds(votes.fired, self._seated(votes))))

    def _anomalous(self, fired: Floats, counts: Floats) -> Floats:
        return np.asarray(0.5 + 0.5 * np.tanh(self._log_odds(fired, counts) / 2))

    def _weights(self) -> Floats:
        return self._ratios(self._counts)[1]

    def _log_odds(self, fired: Floats, counts: Floats) -> Floats:
        quiet, gaps = self._ratios(counts)
        normal, anomalous = counts.sum(axis=(0, 2)) + 1
        # An abstainer is given the value between 0 and 1 that cancels its `quiet` term.
        return np.asarray(
            np.log(anomalous / normal) + quiet.sum() + weighted_sums(fired, gaps, -quiet / gaps)
        )

    def _ratios(self, counts: Floats) -> tuple[Floats, Floats]:
        """The log likelihood ratio of each voter's silence, and how much its firing adds."""
        smoothed = counts + self.PRIOR
        log_rates = np.log(smoothed / smoothed.sum(axis=0))
        quiet, fired = log_rates[:, ANOMALOUS] - log_rates[:, NORMAL]
        return np.minimum(quiet, 0), np.maximum(fired - quiet, LEAST_WEIGHT)


def _groups(fired: Floats) -> Floats:
    """[verdict, voter, record]: 1 where the voter gave the record that verdict."""
    return np.ascontiguousarray([fired.T == QUIET, fired.T == FIRED], dtype=np.float64)


def _counted(groups: Floats, anomalous: Floats, weights: Floats | float) -> Floats:
    classes = np.array([1 - anomalous, anomalous]) * weights
    # einsum, unlike BLAS, adds in one order whatever the number of threads.
    return np.ascontiguousarray(np.einsum("vjr,cr->vcj", groups, classes))
