"""Consensus that trusts every voter alike."""

import numpy as np

from streamens.anomaly.consensus.base import Consensus
from streamens.anomaly.consensus.votes import Floats, Votes, weighted_sums


class Majority(Consensus):
    """The share that fired, of the voters that voted."""

    counts_votes = True

    def score(self, votes: Votes) -> Floats:
        return row_means(votes.fired)


class Mean(Consensus):
    """The mean evidence of the voters that voted."""

    def score(self, votes: Votes) -> Floats:
        return row_means(votes.evidence)


class Maximum(Consensus):
    """The strongest evidence."""

    def score(self, votes: Votes) -> Floats:
        return np.asarray(np.fmax.reduce(votes.evidence, axis=1, initial=0.0))


def row_means(values: Floats) -> Floats:
    voters = values.shape[1]
    voted = voters - np.isnan(values).sum(axis=1)
    return np.asarray(weighted_sums(values, np.ones(voters), np.zeros(voters)) / np.maximum(voted, 1))
