"""What every consensus has in common."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from streamens.detect.consensus.votes import Floats, Votes
from streamens.outcome import VoterStatus
from streamens.state import State


class Consensus(ABC):
    """Turns many votes into one score. Voters are known by name, and may join at any time."""

    def __init__(self) -> None:
        self._rates: dict[str, float] = {}

    @abstractmethod
    def score(self, votes: Votes) -> Floats:
        """Higher is stranger. Changes nothing, and each row depends on that row alone."""

    def learn(self, votes: Votes) -> None:
        """Take in a finished block of records."""
        fired = np.nan_to_num(votes.fired)
        self._rates = dict(zip(votes.names, (fired.sum(axis=0) / max(len(fired), 1)).tolist(), strict=True))

    def confirm(self, votes: Votes, verdicts: NDArray[np.int64]) -> None:  # noqa: B027
        """Take in feedback on these records: 1 confirms an anomaly and 0 dismisses one."""

    def voters(self) -> list[VoterStatus]:
        return [VoterStatus(name, 1 / len(self._rates), rate, []) for name, rate in self._rates.items()]

    def state(self) -> State:
        return {"rates": self._rates}

    def restore(self, state: State) -> None:
        self._rates = state["rates"]
