"""Naive Bayes, fitted by scikit-learn and kept as coefficients."""

from typing import NamedTuple

import numpy as np

from streamens.arrays import Floats, Ints
from streamens.features.design import NUMBER, Design
from streamens.libraries import repeatably
from streamens.methods.members.kind import Fitted, Kind, Positive, softmax
from streamens.methods.members.linear import logits
from streamens.models.history import Chunk
from streamens.state import checks
from streamens.state.state import State


class Quadratic(NamedTuple):
    """A normal log density is linear in a number and its square."""

    design: Design
    weights: Floats  # [class, each column and then each column's square]
    bias: Floats

    def predict(self, values: Floats, serials: Ints) -> Floats:
        matrix = self.design.matrix(values)
        return softmax(logits(np.hstack([matrix, matrix * matrix]), self.weights, self.bias))


class NaiveBayes(Kind, frozen=True):
    """Within a class, each number is normal and each category has its own frequency."""

    alpha: Positive = 1.0  # added to the count of each category
    var_smoothing: Positive = 1e-3  # the share of a number's whole variance that is added to each class's

    def fit(self, chunk: Chunk, random: np.random.Generator) -> State:
        from sklearn.naive_bayes import GaussianNB, MultinomialNB

        design = Design.of(chunk)
        matrix, numbers = design.matrix(chunk.values), design.code == NUMBER
        plain, squared = np.zeros((2, chunk.classes, len(numbers)))
        bias = np.log(np.bincount(chunk.labels) / len(chunk.labels))
        with repeatably():
            if numbers.any():
                normal = GaussianNB(var_smoothing=0).fit(matrix[:, numbers], chunk.labels)
                mean, variance = normal.theta_, normal.var_ + self.var_smoothing
                plain[:, numbers], squared[:, numbers] = mean / variance, -0.5 / variance
                bias -= 0.5 * (mean * mean / variance + np.log(variance)).sum(axis=1)
            for feature in np.unique(design.feature[~numbers]):
                own = (design.feature == feature) & ~numbers
                counts = MultinomialNB(alpha=self.alpha).fit(matrix[:, own], chunk.labels)
                plain[:, own] = counts.feature_log_prob_
        return {"design": design._asdict(), "weights": np.hstack([plain, squared]), "bias": bias}

    def load(self, fitted: State, features: int, outputs: int) -> Fitted:
        design = Design.restored(fitted["design"], features)
        weights = checks.array(fitted, "weights", np.float64, outputs, 2 * len(design.feature))
        return Quadratic(design, weights, checks.array(fitted, "bias", np.float64, outputs))
