"""Consensus maximisation as a classification method."""

import numpy as np
from msgspec.structs import replace

from streamens.arrays import Floats, Ints, Singles, grown
from streamens.cluster.regions import Regions
from streamens.config.predict import PredictSettings
from streamens.features.matrix import Schema
from streamens.methods.bgcm.columns import ForeignColumns
from streamens.methods.bgcm.solver import GroupGraph, solve
from streamens.methods.members.kind import normalised
from streamens.methods.regions import class_regions
from streamens.methods.window.ensemble import ChunkEnsemble
from streamens.models.history import Chunk, History
from streamens.models.recent import Recent
from streamens.models.stepwise import Steps
from streamens.outcome import NO_CLASS
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.pending import Pending

# For each record of the chunk, since a prior competes with its group's size. A quarter of this gains a
# point where clusters are classes, and loses five where they are not.
ALPHA = 1.0
BETA = 4.0  # for each voter: a record's label outweighs all its groups four to one


class Bgcm(ChunkEnsemble):
    """Finds the class shares of every group on the latest chunk. A record gets the mean of its groups'.

    Before the first chunk, that is the classifiers' plain vote.
    """

    def __init__(self, settings: PredictSettings, seed: int, pending: Pending) -> None:
        super().__init__(replace(settings, method="vote"), seed, pending)
        self._settings = settings
        self._seed = seed
        self.recent = Recent(settings.chunk_size)
        self._chunk: Chunk | None = None
        self._regions: Regions | None = None
        self._solution: list[Floats] = []  # for each voter, [group, class]

    def grow(self, schema: Schema) -> None:
        super().grow(schema)
        self._columns = ForeignColumns(self._settings, schema)
        if self._chunk:
            values = grown(self._chunk.values, (len(self._chunk.labels), len(schema.layout)), np.nan)
            self._chunk = Chunk(values, self._chunk.labels, schema.is_category, schema.outputs)

    def run(self, steps: Steps, out: Singles) -> None:
        super().run(steps, out)  # for what each member favoured, and for a record that is in no group
        (scored, values), classes = steps.scored(), self.schema.outputs
        if not len(scored):
            return
        classifiers, clusterings = self._groups(values, scored["serial"], classes)
        support = np.zeros((len(scored), classes))
        for voter, groups in enumerate(classifiers + clusterings if self._solution else classifiers):
            # A group that is newer than the chunk has its prior, or nothing. The last row is for no group.
            shares = np.zeros((max(groups.max() + 1, classes) + 1, classes))
            if voter < len(classifiers):
                np.fill_diagonal(shares, 1)
            if self._solution:
                known = self._solution[voter][: len(shares) - 1]
                shares[: len(known)] = grown(known, (len(known), classes))
            support += shares[groups]
        placed = support.any(axis=1)
        out[np.flatnonzero(steps.is_score)[placed]] = normalised(support[placed])

    def train(self, history: History) -> None:
        super().train(history)
        if self._chunk:
            self._solve(self._chunk)

    def refit(self, recent: Recent, history: History) -> None:
        if not (history.learnt or self._settings.predictions):
            return  # the classes are a warm start's
        chunk = self._chunk = recent.latest(recent.chunk_size)
        features = chunk._replace(values=self._columns.without(chunk.values))
        self._regions = class_regions(features, np.random.default_rng([self._seed, recent.scored]))
        self._solve(chunk)

    def _groups(self, values: Floats, serials: Ints, classes: int) -> tuple[list[Ints], list[Ints]]:
        """Each record's group: by each classifier, and by each clustering."""
        members = [
            predictions.argmax(axis=1) for predictions in self._window.predict(values, serials, classes)
        ]
        regions = self._regions.find(values) if self._regions else []
        return members + self._columns.predictions(values), regions + self._columns.clusters(values)

    def _solve(self, chunk: Chunk) -> None:
        classifiers, clusterings = self._groups(chunk.values, np.arange(len(chunk.values)), chunk.classes)
        priors = [np.arange(chunk.classes)] * len(classifiers)
        priors += [np.full(groups.max() + 1, NO_CLASS) for groups in clusterings]
        self._solution = []
        if priors:
            local, starts = np.column_stack(classifiers + clusterings), np.cumsum([0, *map(len, priors)])
            groups = np.where(local < 0, -1, local + starts[:-1])
            graph = GroupGraph(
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
            "chunk": self._chunk and {"values": self._chunk.values, "labels": self._chunk.labels},
            "regions": self._regions and self._regions.state(),
            "shares": self._solution,
        }

    def restore(self, state: State) -> None:
        super().restore(state)
        self._solution = checks.arrays(state, "shares", [(None, None)] * len(state["shares"]))
        if chunk := state["chunk"]:
            features, classes = len(self.schema.layout), self.schema.outputs
            values = checks.array(chunk, "values", np.float64, None, None)
            labels = checks.indices(chunk, "labels", len(values), below=classes, least=NO_CLASS)
            values = grown(values, (len(values), features), np.nan)
            self._chunk = Chunk(values, labels, self.schema.is_category, classes)
            self._regions = Regions.restored(state["regions"], features)
        clusterings = len(self._regions.centres) if self._regions else 0
        voters = len(self._window.members) + len(self._settings.opinions) + clusterings
        if len(self._solution) not in (0, voters) or any(
            shares.shape[1] > self.schema.outputs for shares in self._solution
        ):
            raise ValueError("'shares' does not fit the voters and the classes")
