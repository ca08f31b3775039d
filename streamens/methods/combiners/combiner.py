"""What a combiner must do, and what most of them share."""

from typing import ClassVar

import numpy as np

from streamens.arrays import Floats
from streamens.methods.window.window import Window
from streamens.models.history import Chunk
from streamens.models.stepwise import Steps


class Combiner:
    """As it stands, the mean of the members. All that a combiner learns is kept in each member's `merit`."""

    needs_probabilities: ClassVar[bool] = True
    window: ClassVar[int | None] = None  # overrides `predict.window`

    def aim(self, window: Window, chunk: Chunk) -> Chunk:
        """What the chunk's members are to learn."""
        return chunk

    def review(self, window: Window, chunk: Chunk) -> None:
        """The chunk's members have just been added: make room for them, and set merits."""
        window.evict()

    def weights(self, window: Window) -> Floats:
        """In proportion to merit. If no member has any, the least bad take all."""
        merits = np.array([member.merit for member in window.members])
        weights = merits.clip(0) if merits.max() > 0 else (merits == merits.max()).astype(np.float64)
        return np.asarray(weights / weights.sum())

    def combine(self, predictions: Floats, weights: Floats) -> Floats:
        """From [member, record, class] to support for [record, class], in any unit."""
        support = np.zeros(predictions.shape[1:])
        for prediction, weight in zip(predictions, weights, strict=True):
            support += weight * prediction
        return support

    def run(self, window: Window, steps: Steps, outputs: int) -> tuple[Floats, Floats]:
        """For the records that are scored: what the members predicted, and the support."""
        scored, values = steps.scored()
        if not len(scored):
            return np.empty((len(window.members), 0, outputs)), np.empty((0, outputs))
        predictions = window.predict(values, scored["serial"], outputs)
        return predictions, self.combine(predictions, self.weights(window))


def error_rate(predictions: Floats, chunk: Chunk) -> float:
    """The share of a chunk that one member gets wrong. It is kept half a record clear of 0 and 1."""
    margin = 0.5 / len(chunk.labels)
    return float(np.clip(np.mean(predictions.argmax(axis=1) != chunk.labels), margin, 1 - margin))
