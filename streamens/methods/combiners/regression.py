"""The ways to combine a window of regressors, by the name that `--method` takes."""

from collections.abc import Callable

import numpy as np

from streamens.arrays import Floats
from streamens.config.predict import PredictSettings
from streamens.methods.combiners.algebraic import Average, Single
from streamens.methods.combiners.combiner import Combiner
from streamens.methods.window.window import Window
from streamens.models.history import Chunk


class WeightedMean(Combiner):
    """In inverse proportion to each member's squared error on the newest chunk."""

    def review(self, window: Window, chunk: Chunk) -> None:
        window.evict()
        errors = ((window.held_out(chunk)[:, :, 0] - chunk.labels) ** 2).mean(axis=1)
        for member, error in zip(window.members, errors.tolist(), strict=True):
            member.merit = float(errors.min()) / error if error else 1.0


class NumberMedian(Combiner):
    def combine(self, predictions: Floats, weights: Floats) -> Floats:
        return np.asarray(np.median(predictions, axis=0))


class NegativeCorrelation(Combiner):
    """The mean of members that are trained to make up for each other (Liu and Yao, 1999).

    A new member f minimises (f - y)² - λ(f - the ensemble's mean)², with the others frozen. That is a plain
    squared error against a shifted label, so any regressor can be trained on it.
    """

    def __init__(self, diversity: float) -> None:
        self._diversity = diversity

    def aim(self, window: Window, chunk: Chunk) -> Chunk:
        if not (frozen := len(window.members)):
            return chunk
        predictions = window.predict(chunk.values, np.arange(len(chunk.labels)), 1)[:, :, 0].mean(axis=0)
        pull = self._diversity * (frozen / (frozen + 1)) ** 2  # the member is itself a part of the mean
        return chunk._replace(labels=chunk.labels + pull / (1 - pull) * (chunk.labels - predictions))


NUMBER_COMBINERS: dict[str, Callable[[PredictSettings], Combiner]] = {
    "average": lambda _: Average(),
    "weighted": lambda _: WeightedMean(),
    "median": lambda _: NumberMedian(),
    "single": lambda _: Single(),
    "ncl": lambda settings: NegativeCorrelation(settings.diversity),
}
NUMBER_COMBINERS |= {"mean": NUMBER_COMBINERS["average"], "weighted-mean": NUMBER_COMBINERS["weighted"]}
