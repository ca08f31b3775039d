"""Any method, begun from other streams' models."""

from copy import copy

import numpy as np

from streamens.arrays import Floats, Ints, Singles, copy_row
from streamens.compiled.kernel import kernel
from streamens.features.matrix import Schema
from streamens.methods.transfer.panel import Panel
from streamens.models.history import History
from streamens.models.model import Model, ModelBatch
from streamens.models.recent import Recent
from streamens.models.stepwise import Steps, Stepwise
from streamens.state import checks
from streamens.state.components import Component, prefixed
from streamens.state.state import State
from streamens.stream.operations import NO_SLOT, SCORE, Operations
from streamens.stream.pending import Pending, PendingColumn

OWN = 0  # the place of the stream's own method among the experts
FIRST_LABELS = 3  # the first weights count as this many labels, so that a few real ones can overturn them
MOST_LABELS = 20  # the weights follow only the last so many, since the own method improves quickly at first
FADE = 0.1  # each label also counts for the own method by this share, whatever was predicted for it
FLOOR = 0.01  # added to each probability of a label, so that one wrong label cannot swing the weights
LEAST_WEIGHT = 1e-6  # a source can come back from this, and arithmetic on it is never denormal


class WarmStarted(Stepwise):
    """A weighted mean of the stream's own method and the sources. The sources begin with all the weight.

    The own method learns exactly as it would with no sources. Each label moves weight to the experts that
    expected it when its record was scored.
    """

    def __init__(self, own: Model, panel: Panel, chunk_size: int, seed: int, pending: Pending) -> None:
        self.recent = Recent(chunk_size)
        self._own, self._panel, self._seed = own, panel, seed
        self._weights = np.array([0.0, *np.full(len(panel.experts), 1 / len(panel.experts))])
        self._labels = np.full(1, FIRST_LABELS)  # how many the weights rest on
        self._pending = PendingColumn(pending, "mixture", np.float32, len(self._weights), 0)

    def grow(self, schema: Schema) -> None:
        super().grow(schema)
        self._own.grow(schema)
        self._panel.grow(schema)
        self._pending.grow(len(self._weights), schema.outputs)

    def score(self, batch: ModelBatch, out: Singles) -> None:
        """The sources may know the fields and categories that are new to the stream."""
        self._own.score(batch, out)
        view, values = copy(self), batch.values
        if batch.unseen:
            view._panel, values = (
                self._panel.beside(batch.unseen.layout),
                np.hstack([values, batch.unseen.values]),
            )
        view._score(batch.operations, values, out)

    def advance(self, batch: ModelBatch, out: Singles) -> None:
        self._own.advance(batch, out)
        super().advance(batch, out)

    def run(self, steps: Steps, out: Singles) -> None:
        """`out` has the own method's probabilities."""
        predictions = out[:, None].repeat(len(self._weights), axis=1)
        if len(values := steps.scored()[1]):
            borrowed = self._panel.predict(values, self.schema.outputs)
            predictions[steps.is_score, OWN + 1 :] = borrowed.swapaxes(0, 1)
        mix(self._weights, self._labels, steps.operations, predictions, self._pending.values, out)

    def refit(self, recent: Recent, history: History) -> None:
        random = np.random.default_rng([self._seed, recent.scored])
        self._panel.refit(recent.latest(recent.chunk_size), random)

    def past_predictions(self, slots: Ints) -> dict[str, Ints]:
        favoured = self._pending.values[slots, OWN + 1 :].argmax(axis=2)
        return self._own.past_predictions(slots) | dict(zip(self._panel.experts, favoured.T, strict=True))

    def expert_weights(self) -> dict[str, float]:
        own, *borrowed = self._weights.tolist()
        weights = {name: own * weight for name, weight in self._own.expert_weights().items()}
        return weights | dict(zip(self._panel.experts, borrowed, strict=True))

    def member_weights(self) -> dict[str, float]:
        return self._own.member_weights()

    def warnings(self) -> list[str]:
        return self._own.warnings()

    def components(self) -> dict[str, Component]:
        return self._own.components() | prefixed("mixture", super().components())

    def state(self) -> State:
        own = {"weights": self._weights, "labels": int(self._labels[0]), "pending": self._pending.stored()}
        return own | {"panel": self._panel.state()}

    def restore(self, state: State) -> None:
        self._panel.restore(state["panel"])
        self._pending.restore(state, "pending")
        self._weights = checks.array(state, "weights", np.float64, len(self._weights))
        self._labels[0] = checks.count(state, "labels", MOST_LABELS)


@kernel
def mix(
    weights: Floats, labels: Ints, operations: Operations, predictions: Singles, kept: Singles, out: Singles
) -> None:
    """Score by the weighted mean of `predictions[step, expert]`, and learn the weights by online EM."""
    for step in range(len(operations)):
        slot = operations[step]["slot"]
        if operations[step]["kind"] == SCORE:
            for label in range(out.shape[1]):
                total = 0.0
                for expert in range(len(weights)):
                    total += weights[expert] * predictions[step, expert, label]
                out[step, label] = total
            for expert in range(len(weights) if slot != NO_SLOT else 0):
                copy_row(predictions[step], expert, kept[slot], expert)
            continue
        labels[0] = min(labels[0] + 1, MOST_LABELS)
        truth, expected, borrowed = int(operations[step]["target"]), FLOOR, 0.0
        for expert in range(len(weights) if slot != NO_SLOT else 0):
            expected += weights[expert] * kept[slot, expert, truth]
        for expert in range(OWN + 1, len(weights)):
            if slot != NO_SLOT:
                weights[expert] *= 1 + ((kept[slot, expert, truth] + FLOOR) / expected - 1) / labels[0]
            weights[expert] = max(weights[expert] * (1 - FADE / labels[0]), LEAST_WEIGHT)
            borrowed += weights[expert]
        weights[OWN] = 1 - borrowed
