"""Consensus maximisation as a classification method."""

import numpy as np
from msgspec.structs import replace

from streamens.cluster.regions import Regions
from streamens.config.predict import PredictSettings
from streamens.outcome import NO_CLASS
from streamens.predict.bgcm.columns import Columns
from streamens.predict.bgcm.solver import Graph, solve
from streamens.predict.history import Chunk, History
from streamens.predict.members.kind import Floats, Ints, normalised
from streamens.predict.method import Steps
from streamens.predict.names import Names
from streamens.predict.recent import Recent
from streamens.predict.regions import class_regions
from streamens.predict.window.ensemble import ChunkEnsemble
from streamens.records.arrays import grown
from streamens.records.receipts import Receipts
from streamens.state import State

# For each record of the chunk, since a prior competes with its group's size. A quarter of this gains a
# point where clusters are classes, and loses five where they are not.
ALPHA = 1.0
BETA = 4.0  # for each voter: a record's label outweighs all its groups four to one


class Bgcm(ChunkEnsemble):
    """Finds the class shares of every group on the latest chunk. A record gets the mean of its groups'.

    Before the first chunk, that is the classifiers' plain vote.
    """

    def __init__(self, settings: PredictSettings, seed: int, receipts: Receipts) -> None:
        super().__init__(replace(settings, method="vote"), seed, receipts)
        self._settings = settings
        self._seed = seed
        self._columns = Columns(settings, Names(tuple, lambda _: NO_CLASS))
        self._chunk: Chunk | None = None
        self._regions: Regions | None = None
        self._solution: list[Floats] = []  # for each voter, [group, class]

    def attach(self, names: Names) -> None:
        self._columns = Columns(self._settings, names)

    def run(self, steps: Steps) -> None:
        super().run(steps)  # for what each member favoured, and for a record that is in no group
        if not len(scored := steps.scored):
            return
        classifiers, clusterings = self._groups(steps.values[scored], steps.classes)
        support = np.zeros((len(scored), steps.classes))
        for voter, groups in enumerate(classifiers + clusterings if self._solution else classifiers):
            # A group that is newer than the chunk has its prior, or nothing. The last row is for no group.
            shares = np.zeros((max(groups.max() + 1, steps.classes) + 1, steps.classes))
            if voter < len(classifiers):
                np.fill_diagonal(shares, 1)
            if self._solution:
                known = self._solution[voter][: len(shares) - 1]
                shares[: len(known)] = grown(known, (len(known), steps.classes))
            support += shares[groups]
        placed = support.any(axis=1)
        steps.probabilities[scored[placed]] = normalised(support[placed])

    def train(self, history: History) -> None:
        super().train(history)
        if self._chunk:
            latest = history.latest(1)
            values = grown(self._chunk.values, (len(self._chunk.labels), len(latest.is_category)), np.nan)
            self._solve(latest._replace(values=values, labels=self._chunk.labels))

    def refit(self, recent: Recent, history: History) -> None:
        chunk = self._chunk = recent.latest(recent.chunk_size)
        features = chunk._replace(values=self._columns.without(chunk.values))
        self._regions = class_regions(features, np.random.default_rng([self._seed, recent.scored]))
        self._solve(chunk)

    def _groups(self, values: Floats, classes: int) -> tuple[list[Ints], list[Ints]]:
        """Each record's group: by each classifier, and by each clustering."""
        members = [
            said.argmax(axis=1) for said in self._window.predict(values, np.arange(len(values)), classes)
        ]
        regions = self._regions.find(values) if self._regions else []
        return members + self._columns.predictions(values), regions + self._columns.clusters(values)

    def _solve(self, chunk: Chunk) -> None:
        classifiers, clusterings = self._groups(chunk.values, chunk.classes)
        priors = [np.arange(chunk.classes)] * len(classifiers)
        priors += [np.full(groups.max() + 1, NO_CLASS) for groups in clusterings]
        self._solution = []
        if priors:
            local, starts = np.column_stack(classifiers + clusterings), np.cumsum([0, *map(len, priors)])
            groups = np.where(local < 0, -1, local + starts[:-1])
            graph = Graph(
                groups, chunk.labels, np.concatenate(priors), ALPHA * len(groups), BETA * len(priors)
            )
            self._solution = np.split(solve(graph, chunk.classes), starts[1:-1])

    def expert_weights(self) -> dict[str, float]:
        """With each field of predictions: how far its groups still lean to their own classes, from 0 to 1."""
        weights = super().expert_weights()
        solved = self._solution[len(self._window.members) :]
        for name, shares in zip(self._settings.predictions, solved, strict=False):
            weights[name] = float((shares.trace() - 1) / max(len(shares) - 1, 1))
        return weights

    def state(self) -> State:
        return super().state() | {
            "chunk": self._chunk and self._chunk._asdict(),
            "regions": self._regions and self._regions.state(),
            "shares": self._solution,
        }

    def restore(self, state: State) -> None:
        super().restore(state)
        self._solution = state["shares"]
        if state["chunk"]:
            self._chunk, self._regions = Chunk(**state["chunk"]), Regions.restored(state["regions"])
