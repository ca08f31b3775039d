"""Consensus that trusts every voter alike."""

import numpy as np

from streamens.detect.consensus.base import Consensus
from streamens.detect.consensus.votes import Floats, Votes


class Majority(Consensus):
    """The share of voters that fired."""

    def score(self, votes: Votes) -> Floats:
        return _row_means(votes.fired)


class Mean(Consensus):
    """The mean evidence."""

    def score(self, votes: Votes) -> Floats:
        return _row_means(votes.evidence)


class Maximum(Consensus):
    """The strongest evidence."""

    def score(self, votes: Votes) -> Floats:
        return np.asarray(np.fmax.reduce(votes.evidence, axis=1, initial=0.0))


def _row_means(values: Floats) -> Floats:
    total = np.zeros(len(values))
    for column in np.nan_to_num(values).T:
        total += column
    return np.asarray(total / np.maximum((~np.isnan(values)).sum(axis=1), 1))
