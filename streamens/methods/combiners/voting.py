"""Combiners that count the members' choices."""

import numpy as np

from streamens.arrays import Floats
from streamens.methods.combiners.combiner import Combiner
from streamens.methods.combiners.weighted import WeightedSum


class Vote(Combiner):
    """One vote from each member, for its likeliest class."""

    needs_probabilities = False

    def combine(self, predictions: Floats, weights: Floats) -> Floats:
        return super().combine(np.eye(predictions.shape[2])[predictions.argmax(axis=2)], weights)


class WeightedVote(Vote, WeightedSum):
    """Votes, with the weights of `WeightedSum`."""


class Borda(Combiner):
    """Each member gives a class a point for every class that it ranks lower, and half for a tie."""

    def combine(self, predictions: Floats, weights: Floats) -> Floats:
        from scipy.stats import rankdata

        return super().combine(rankdata(predictions, axis=2) - 1, weights)
