"""What every consensus has in common."""

from abc import ABC, abstractmethod
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from streamens.anomaly.consensus.agreement import Agreement
from streamens.anomaly.consensus.cases import Cases
from streamens.anomaly.consensus.votes import Floats, Votes
from streamens.outcome import VoterStatus
from streamens.state.state import State

HALF_LIFE = 2_000  # records, for the methods with one memory
LEAST_WEIGHT = 1e-6  # a voter is taken to be no worse than chance, so firing never lowers a score


class Consensus(ABC):
    """Turns many votes into one score. Voters are known by name, and may join at any time."""

    counts_votes = False  # whether it sees only which voters fired, and not their evidence

    def __init__(self, team: Collection[str] = ()) -> None:
        self._team = frozenset(team)
        self._agreement = Agreement()
        self._cases = Cases()

    @abstractmethod
    def score(self, votes: Votes) -> Floats:
        """Finite, 0 or more, and higher is stranger. Changes nothing; each row depends on that row alone."""

    def learn(self, votes: Votes) -> None:
        """Take in a finished block of records. A voter that the block does not name is forgotten."""
        self._agreement.learn(votes)
        self._cases.age(votes)

    def confirm(self, votes: Votes, verdicts: NDArray[np.int64]) -> None:
        """Take in feedback, where 1 confirms an anomaly and 0 dismisses one. It counts after `learn`."""
        self._cases.add(votes, verdicts)

    def voters(self) -> list[VoterStatus]:
        agreement, weights = self._agreement, self._weights()
        shares = weights / weights.sum()
        columns = agreement.names, shares.tolist(), agreement.firing_rate.tolist(), agreement.duplicates()
        return [VoterStatus(*voter) for voter in zip(*columns, strict=True)]

    def state(self) -> State:
        return {"agreement": self._agreement.state(), "cases": self._cases.state()}

    def restore(self, state: State) -> None:
        """The state may be another method's: what the two have in common is kept."""
        self._agreement.restore(state["agreement"])
        self._cases.restore(state["cases"])

    def _weights(self) -> Floats:
        """Positive, on any scale, in the order of the last block's voters."""
        return np.ones(len(self._agreement.names))
