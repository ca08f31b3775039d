"""Consensus maximisation on the graph of records and groups (Gao, Liang, Fan, Sun and Han, NIPS 2009)."""

from collections.abc import Collection

import numpy as np

from streamens.anomaly.consensus.base import HALF_LIFE, LEAST_WEIGHT, Consensus
from streamens.anomaly.consensus.plain import row_means
from streamens.anomaly.consensus.votes import Floats, Votes, reseated
from streamens.state import checks
from streamens.state.state import State

ANCHOR = 0.02  # the paper's alpha, as a share of the records remembered
ROUNDS = 12  # a block; each starts from the last block's answer
STEP = 2.0**-24  # links are rounded to this, so that BLAS sums them exactly in any order
CLAIMS = np.array([[0.0], [1.0]])  # of a voter's quiet group and of its fired group


class Graph(Consensus):
    """A record is as anomalous as its groups, and a group as its records, pulled toward its voter's claim.

    The records' side of the graph is summed out into links between groups, so no past record's guess
    goes stale. Copies of a voter sway the result, and so do useless voters that rarely fire.
    """

    counts_votes = True
    _links: Floats  # between groups: [verdict, voter] by [verdict, voter]
    _levels: Floats  # how anomalous each group is

    def __init__(self, team: Collection[str] = ()) -> None:
        super().__init__(team)
        self._clear()

    def score(self, votes: Votes) -> Floats:
        quiet = reseated(self._levels[0], self._agreement.names, votes.names)
        newcomer = self._weights().mean() if self._agreement.names else 1.0
        gaps = reseated(self._weights(), self._agreement.names, votes.names, newcomer)
        return row_means(quiet + gaps * votes.fired)

    def learn(self, votes: Votes) -> None:
        before, voters = self._agreement.names, len(votes.names)
        super().learn(votes)
        links = reseated(self._links, before, votes.names).transpose(2, 3, 0, 1)
        links = reseated(links, before, votes.names) * 0.5 ** (len(votes.fired) / HALF_LIFE)
        groups = votes.groups().reshape(2 * voters, len(votes.fired))
        parts = np.rint(1 / (STEP * np.maximum(groups.sum(axis=0), 1))) * STEP
        self._links = np.ascontiguousarray(links + ((groups * parts) @ groups.T).reshape(links.shape))
        self._levels = reseated(self._levels, before, votes.names)
        if voters:
            self._settle()

    def state(self) -> State:
        return {**super().state(), "graph": {"links": self._links, "levels": self._levels}}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._clear()
        if "graph" in state:
            self._links = checks.array(state["graph"], "links", np.float64, *self._links.shape)
            self._levels = checks.array(state["graph"], "levels", np.float64, *self._levels.shape)

    def _weights(self) -> Floats:
        return np.asarray(np.maximum(self._levels[1] - self._levels[0], LEAST_WEIGHT))

    def _clear(self) -> None:
        voters = len(self._agreement.names)
        self._links = np.zeros((2, voters, 2, voters))
        self._levels = CLAIMS * np.ones(voters)

    def _settle(self) -> None:
        sizes = self._links.sum(axis=(2, 3))
        anchor = ANCHOR * max(sizes.sum(axis=0).max(), 1)
        known = self._cases.counts()
        pull, target = anchor + known.sum(axis=1), anchor * CLAIMS + known[:, 1]
        levels = self._levels
        for _ in range(ROUNDS):
            levels = (np.einsum("vjwk,wk->vj", self._links, levels) + target) / (sizes + pull)
            # Alternating would take hundreds of rounds to find the common level, which has a closed form.
            levels += (target - pull * levels).sum() / pull.sum()
        self._levels = levels.clip(0, 1)
