"""The records that a person has confirmed or dismissed."""

import numpy as np
from numpy.typing import NDArray

from streamens.anomaly.consensus.votes import Floats, Votes, class_counts
from streamens.state import checks
from streamens.state.state import State

KEPT_OF_EACH = 256  # apart, so that a flood of dismissals cannot push out the few confirmations
HALF_LIFE = 50_000  # records; feedback is scarce, but must not prop up a voter for ever
WORTH = 10.0  # beside guessed records, a known one counts as this many


class Cases:
    def __init__(self) -> None:
        self.votes = Votes((), np.empty((0, 0)), np.empty((0, 0)))
        self.confirmed: Floats = np.empty(0)  # 1 or 0
        self.freshness: Floats = np.empty(0)  # from 1 down to 0

    def __len__(self) -> int:
        return len(self.confirmed)

    def add(self, votes: Votes, verdicts: NDArray[np.int64]) -> None:
        if len(verdicts) == 0:
            return
        names = tuple(dict.fromkeys([*self.votes.names, *votes.names]))
        old, new = self.votes.of(names), votes.of(names)
        confirmed = np.concatenate([self.confirmed, verdicts.astype(np.float64)])
        newest = [np.flatnonzero(confirmed == verdict)[-KEPT_OF_EACH:] for verdict in (0, 1)]
        kept = np.concatenate(newest)
        self.votes = Votes(
            names, np.vstack([old.evidence, new.evidence])[kept], np.vstack([old.fired, new.fired])[kept]
        )
        self.confirmed = confirmed[kept]
        self.freshness = np.concatenate([self.freshness, np.ones(len(verdicts))])[kept]

    def age(self, block: Votes) -> None:
        """Let a block of records go by, and take on its voters."""
        self.votes = self.votes.of(block.names)
        self.freshness = self.freshness * 0.5 ** (len(block.evidence) / HALF_LIFE)

    def counts(self) -> Floats:
        """[verdict, class, voter], in records' worth."""
        return class_counts(self.votes.groups() * (WORTH * self.freshness), self.confirmed)

    def state(self) -> State:
        return {
            "names": list(self.votes.names),
            "evidence": self.votes.evidence,
            "fired": self.votes.fired,
            "confirmed": self.confirmed,
            "freshness": self.freshness,
        }

    def restore(self, state: State) -> None:
        self.confirmed = checks.array(state, "confirmed", np.float64, None)
        self.freshness = checks.array(state, "freshness", np.float64, len(self))
        shape = len(self), len(state["names"])
        evidence, fired = (checks.array(state, key, np.float64, *shape) for key in ("evidence", "fired"))
        self.votes = Votes(tuple(state["names"]), evidence, fired)
