"""What a two-view method is fitted on, what it gives, and the classifier that most of them use."""

from typing import NamedTuple

import numpy as np

from streamens.arrays import Floats

ABSENT = 0.01  # a class with none of the latest labels counts as having this many
SHRINKAGE = 20.0  # the covariance starts from this many records' worth of independent columns


class Views(NamedTuple):
    """Matrices of [record, column], one for each view. A view may have no column."""

    labelled: list[Floats]
    targets: Floats  # [labelled record, class], one-hot
    unlabelled: list[Floats]  # there may be no record


class Rule(NamedTuple):
    """A linear classifier."""

    weights: Floats  # [column, class]
    bias: Floats

    def logits(self, matrix: Floats) -> Floats:
        return matrix @ self.weights + self.bias


def discriminant(matrix: Floats, targets: Floats) -> Rule:
    """LinearModel discriminant analysis. It has a closed form, and takes soft labels as they are."""
    counts = targets.sum(axis=0) + ABSENT
    means = matrix.T @ targets / counts
    scatter = matrix.T @ matrix - (means * counts) @ means.T
    covariance = (scatter + SHRINKAGE * np.eye(len(scatter))) / (len(matrix) + SHRINKAGE)
    weights = np.linalg.solve(covariance, means)
    return Rule(weights, np.log(counts / counts.sum()) - 0.5 * (weights * means).sum(axis=0))


def independent(rules: list[Rule], targets: Floats) -> Rule:
    """One rule over both views' columns, if they are independent within a class. The prior counts once."""
    counts = targets.sum(axis=0) + ABSENT
    first, second = rules
    return Rule(np.vstack([first.weights, second.weights]), first.bias + second.bias - np.log(counts))
