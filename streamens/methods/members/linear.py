"""LinearModel models, fitted by scikit-learn and kept as coefficients."""

from typing import NamedTuple

import numpy as np

from streamens.arrays import Floats, Ints
from streamens.features.design import Design, weighted_sums
from streamens.libraries import repeatably
from streamens.methods.members.kind import Fitted, Kind, Positive, softmax
from streamens.models.history import Chunk
from streamens.state import checks
from streamens.state.state import State

MOST_ITERATIONS = 200  # bounds the time that one chunk can take


class LinearModel(NamedTuple):
    """The softmax of a weighted sum for each class."""

    design: Design
    weights: Floats  # [class, column]
    bias: Floats

    def predict(self, values: Floats, serials: Ints) -> Floats:
        return softmax(logits(self.design.matrix(values), self.weights, self.bias))

    def state(self) -> State:
        return self._asdict() | {"design": self.design._asdict()}

    @classmethod
    def restored(cls, state: State, features: int, classes: int | None) -> "LinearModel":
        design, bias = (
            Design.restored(state["design"], features),
            checks.array(state, "bias", np.float64, classes),
        )
        return cls(design, checks.array(state, "weights", np.float64, len(bias), len(design.feature)), bias)


class LinearKind(Kind, frozen=True):
    """`C` is the inverse of the penalty on large weights, as in scikit-learn."""

    C: Positive = 1.0

    def coefficients(self, matrix: Floats, labels: Ints) -> tuple[Floats, Floats]:
        raise NotImplementedError

    def fit(self, chunk: Chunk, random: np.random.Generator) -> State:
        design = Design.of(chunk)
        with repeatably():
            weights, bias = self.coefficients(design.matrix(chunk.values), chunk.labels)
        return LinearModel(design, np.ascontiguousarray(weights), bias).state()

    def load(self, fitted: State, features: int, outputs: int) -> Fitted:
        return LinearModel.restored(fitted, features, outputs)


class LogisticRegression(LinearKind, frozen=True):
    """Multinomial, with a squared penalty."""

    def coefficients(self, matrix: Floats, labels: Ints) -> tuple[Floats, Floats]:
        return _logistic(matrix, labels, self.C)


class LinearSvm(LinearKind, frozen=True):
    """One margin for each class. A logistic regression on the margins gives probabilities (Platt, 1999)."""

    def coefficients(self, matrix: Floats, labels: Ints) -> tuple[Floats, Floats]:
        from sklearn.svm import LinearSVC

        svm = LinearSVC(C=self.C, dual=False, max_iter=MOST_ITERATIONS).fit(matrix, labels)
        slopes, offsets = _logistic(svm.decision_function(matrix).reshape(len(labels), -1), labels, 1.0)
        return slopes @ svm.coef_, slopes @ svm.intercept_ + offsets


def logits(matrix: Floats, weights: Floats, bias: Floats) -> Floats:
    every_column = np.tile(np.arange(matrix.shape[1]), (len(weights), 1))
    return weighted_sums(matrix, every_column, weights) + bias


def _logistic(matrix: Floats, labels: Ints, inverse_penalty: float) -> tuple[Floats, Floats]:
    from sklearn import linear_model

    model = linear_model.LogisticRegression(C=inverse_penalty, max_iter=MOST_ITERATIONS).fit(matrix, labels)
    if len(model.classes_) == 2:  # scikit-learn keeps only the second class's row
        return np.vstack([np.zeros_like(model.coef_), model.coef_]), np.r_[0.0, model.intercept_]
    return model.coef_, model.intercept_
