"""Fixed rules over the members' probabilities (Kittler and others, 1998)."""

import numpy as np

from streamens.arrays import Floats
from streamens.methods.combiners.combiner import Combiner
from streamens.methods.members.kind import softmax
from streamens.methods.window.window import Window

FLOOR = 1e-3  # added to each probability, or a member that never saw a class would veto it for all


class Average(Combiner):
    """The mean, which is also the sum once it is scaled to 1."""


class Single(Combiner):
    """The newest chunk's members alone."""

    needs_probabilities = False
    window = 1

    def weights(self, window: Window) -> Floats:
        newest = window.newest
        return np.array([(member in newest) / len(newest) for member in window.members])


class Product(Combiner):
    def combine(self, predictions: Floats, weights: Floats) -> Floats:
        return softmax(super().combine(np.log(predictions + FLOOR), np.ones(len(predictions))))


class MaximumRule(Combiner):
    def combine(self, predictions: Floats, weights: Floats) -> Floats:
        return np.asarray(predictions.max(axis=0))


class MinimumRule(Combiner):
    def combine(self, predictions: Floats, weights: Floats) -> Floats:
        return _or_mean(predictions.min(axis=0), super().combine(predictions, weights))


class Median(Combiner):
    def combine(self, predictions: Floats, weights: Floats) -> Floats:
        return _or_mean(np.median(predictions, axis=0), super().combine(predictions, weights))


def _or_mean(support: Floats, mean: Floats) -> Floats:
    """Where the rule leaves no class any support, the mean decides."""
    return np.where(support.any(axis=1, keepdims=True), support, mean)
