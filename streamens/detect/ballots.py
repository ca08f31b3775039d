"""What the voters said about each record, as it is kept: one row of plain numbers."""

from collections.abc import Sequence

import numpy as np

from streamens.detect.arrays import Floats, widened
from streamens.detect.consensus import VoteColumns, Votes
from streamens.schema.features import Features
from streamens.snapshot import checks
from streamens.snapshot.state import State


class Ballots:
    """A ballot holds the detectors' evidence, then the rules' results, then the user's columns of votes."""

    def __init__(self, detectors: Sequence[str], rules: Sequence[str]) -> None:
        self.names = (*detectors, *rules)
        self.detectors = slice(0, len(detectors))
        self.rules = slice(len(detectors), len(self.names))
        self._columns = VoteColumns()
        self._voting: list[int] = []  # the features that are votes
        self._features_seen = 0

    @property
    def fields(self) -> slice:
        return slice(self.rules.stop, len(self.names))

    def enrol(self, features: Features) -> None:
        """Each feature that is a number becomes a voter when first seen."""
        for index in range(self._features_seen, len(features.layout)):
            feature = features.layout[index]
            if feature.categories is None and not feature.from_time:
                self._add_field(index, feature.name)
        self._features_seen = len(features.layout)

    def field_votes(self, features: Features) -> Floats:
        return features.values[:, self._voting]

    def _add_field(self, index: int, name: str) -> None:
        while name in self.names:
            name += " (field)"
        self.names = (*self.names, name)
        self._voting.append(index)

    def votes(self, ballots: Floats) -> Votes:
        """Pure and row-wise."""
        ballots, given = widened(ballots, len(self.names)), self.detectors.stop
        graded = Votes.graded(self.names[:given], np.ascontiguousarray(ballots[:, :given]))
        if given == len(self.names):
            return graded
        return graded.beside(self._columns.votes(self.names[given:], ballots[:, given:]))

    def learn(self, block: Floats) -> None:
        self._columns.learn(self.names[self.detectors.stop :], block[:, self.detectors.stop :])

    def rearranged(self, ballots: Floats, names: Sequence[str]) -> Floats:
        """Ballots stored under these names, for today's voters. One that is new abstains."""
        place = {name: index for index, name in enumerate(names)}
        return widened(ballots, len(names) + 1).take([place.get(name, -1) for name in self.names], axis=1)

    def state(self) -> State:
        return {
            "names": list(self.names),
            "voting": np.array(self._voting, dtype=np.int64),
            "features_seen": self._features_seen,
            "columns": self._columns.state(),
        }

    def restore(self, state: State, features: int) -> None:
        fields = state["names"][len(state["names"]) - len(state["voting"]) :]
        for index, name in zip(
            checks.indices(state, "voting", None, below=features).tolist(), fields, strict=True
        ):
            self._add_field(index, name)
        self._features_seen = state["features_seen"]
        self._columns.restore(state["columns"])
