"""Classifying along the directions in which the views agree (Kakade and Foster, 2007)."""

import numpy as np

from streamens.arrays import Floats
from streamens.methods.views.sample import Rule, Views, discriminant

RIDGE = 0.01  # added to each column's variance, since one-hot columns are collinear


def cca(sample: Views) -> Rule:
    """Each canonical direction is scaled by its correlation, so the classifier trusts weak ones little."""
    first, second = (np.vstack(pair) for pair in zip(sample.labelled, sample.unlabelled, strict=True))
    left, correlations, right = canonical(first, second)
    projection = np.vstack([left, right]) * correlations
    weights, bias = discriminant(np.hstack(sample.labelled) @ projection, sample.targets)
    return Rule(projection @ weights, bias)


def canonical(first: Floats, second: Floats) -> tuple[Floats, Floats, Floats]:
    """The first view's directions as columns, their correlations from the strongest, and the second's."""
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    whiten_first, whiten_second = _whitening(first), _whitening(second)
    cross = whiten_first.T @ (first.T @ second / len(first)) @ whiten_second
    left, correlations, right = np.linalg.svd(cross, full_matrices=False)
    return whiten_first @ left, correlations, whiten_second @ right.T


def _whitening(centred: Floats) -> Floats:
    variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
    return directions / np.sqrt(variances + RIDGE)  # type: ignore[no-any-return]
