"""Who votes. What they gave is kept as a score matrix: a row for each record and a column for each voter."""

from collections.abc import Sequence

import numpy as np

from streamens.anomaly.arrays import Flags, Floats, widened
from streamens.anomaly.consensus import VoteColumns, Votes
from streamens.anomaly.evidence import Evidence
from streamens.anomaly.records.bank import mean_evidence
from streamens.features.matrix import Features
from streamens.state import checks
from streamens.state.state import State


class Voters:
    """A row holds the detectors' evidence, then the rules' results, then the user's columns of votes."""

    def __init__(self, detectors: Sequence[str], rules: Sequence[str], always_alert: Flags) -> None:
        self.names = (*detectors, *rules)
        self.detectors = slice(0, len(detectors))
        self.rules = slice(len(detectors), len(self.names))
        self._forcing = self.rules.start + np.flatnonzero(always_alert)
        self._columns = VoteColumns()
        self._voting: list[int] = []  # the features that are votes
        self._features_seen = 0

    @property
    def has_users_own(self) -> bool:
        return len(self.names) > self.detectors.stop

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

    def matrix(self, features: Features, evidence: Evidence, results: Floats) -> Floats:
        matrix = np.full((len(results), len(self.names)), np.nan)
        for finding in evidence.findings:
            matrix[finding.rows, : finding.evidence.shape[1]] = finding.evidence
        matrix[:, self.rules] = results
        matrix[:, self.fields] = features.values[:, self._voting]
        return matrix

    def forced(self, matrix: Floats) -> Flags:
        """The records for which an `always_alert` rule holds."""
        return np.asarray((matrix.take(self._forcing, axis=1) == 1).any(axis=1))

    def silent(self, matrix: Floats) -> Flags:
        """The records on which no detector voted; or nobody did, if there are no detectors."""
        return np.asarray(np.isnan(matrix[:, : self.detectors.stop or None]).all(axis=1))

    def mean_evidence(self, matrix: Floats) -> Floats:
        return mean_evidence(matrix, self.detectors.stop)

    def _add_field(self, index: int, name: str) -> None:
        while name in self.names:
            name += " (field)"
        self.names = (*self.names, name)
        self._voting.append(index)

    def votes(self, matrix: Floats) -> Votes:
        """Pure and row-wise."""
        matrix, given = widened(matrix, len(self.names)), self.detectors.stop
        graded = Votes.graded(self.names[:given], np.ascontiguousarray(matrix[:, :given]))
        if given == len(self.names):
            return graded
        return graded.beside(self._columns.votes(self.names[given:], matrix[:, given:]))

    def learn(self, block: Floats) -> None:
        self._columns.learn(self.names[self.detectors.stop :], block[:, self.detectors.stop :])

    def rearranged(self, matrix: Floats, names: Sequence[str]) -> Floats:
        """A matrix stored under these names, for today's voters. One that is new abstains."""
        place = {name: index for index, name in enumerate(names)}
        return widened(matrix, len(names) + 1).take([place.get(name, -1) for name in self.names], axis=1)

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
