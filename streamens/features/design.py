"""Records as plain numbers, for the models that know nothing of categories or missing values."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Floats, Ints
from streamens.compiled.kernel import kernel
from streamens.state import checks
from streamens.state.state import State

MOST_CATEGORIES = 32  # columns for a field; its rarer values are all zeros
LIMIT = 100.0  # in standard deviations; keeps every product and square finite
NUMBER, MISSING = -1.0, -2.0  # in place of a category's code


class Encoded(Protocol):
    """Records, with or without labels."""

    @property
    def values(self) -> Floats: ...

    @property
    def is_category(self) -> NDArray[np.bool_]: ...


class Design(NamedTuple):
    """By column: a number's standard score, or whether a feature is missing or is one category.

    A missing number counts as the mean.
    """

    feature: Ints
    code: Floats
    mean: Floats
    deviation: Floats

    @classmethod
    def of(cls, chunk: Encoded) -> "Design":
        """Columns for all that varies in the chunk, which may be nothing."""
        columns = []
        for feature in varying(chunk.values).tolist():
            cells = chunk.values[:, feature]
            present = cells[~np.isnan(cells)]
            if chunk.is_category[feature]:
                codes, counts = np.unique(present, return_counts=True)
                common = codes[np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]]
                columns += [(feature, code, 0.0, 1.0) for code in common.tolist()]
            elif present.min() < present.max():
                columns.append((feature, NUMBER, present.mean(), present.std() or 1.0))
            if len(present) < len(cells):
                columns.append((feature, MISSING, 0.0, 1.0))
        features, *rest = np.array(columns).reshape(-1, len(cls._fields)).T.copy()
        return cls(features.astype(np.int64), *rest)

    @classmethod
    def restored(cls, state: State, features: int) -> "Design":
        feature = checks.indices(state, "feature", None, below=features)
        return cls(feature, *(checks.array(state, key, np.float64, len(feature)) for key in cls._fields[1:]))

    def matrix(self, values: Floats) -> Floats:
        return _matrix(self, values)


def varying(values: Floats) -> Ints:
    """The features that differ among the records, if only in being missing."""
    missing = np.isnan(values)
    differs = np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0)
    return np.flatnonzero(differs | (missing.any(axis=0) & ~missing.all(axis=0)))


@kernel
def _matrix(design: Design, values: Floats) -> Floats:
    features, codes, mean, deviation = design
    matrix = np.zeros((len(values), len(features)))
    for row in range(len(values)):
        for column in range(len(features)):
            value = values[row, features[column]]
            if np.isnan(value):
                matrix[row, column] = codes[column] == MISSING
            elif codes[column] == NUMBER:
                matrix[row, column] = min(max((value - mean[column]) / deviation[column], -LIMIT), LIMIT)
            elif codes[column] != MISSING:
                matrix[row, column] = value == codes[column]
    return matrix


@kernel
def weighted_sums(matrix: Floats, columns: Ints, weights: Floats) -> Floats:
    """Sums of a record's columns, as [record, sum]. `columns` and `weights` are [sum, term].

    A matrix product would differ in its last bits between one record and a batch.
    """
    sums = np.empty((len(matrix), len(weights)))
    for row in range(len(matrix)):
        for output in range(len(weights)):
            total = 0.0
            for term in range(weights.shape[1]):
                total += matrix[row, columns[output, term]] * weights[output, term]
            sums[row, output] = total
    return sums
