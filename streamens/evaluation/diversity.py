"""How much an ensemble's members differ. `guesses` is [record, member]; a result is [member, member]."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Decomposition(NamedTuple):
    """The squared error of the mean of K regressors is bias² + variance / K + (1 - 1 / K) covariance."""

    bias: float  # the members' mean error
    variance: float  # of a member's errors, on average
    covariance: float  # between two members' errors, on average
    between: NDArray[np.float64]  # every covariance, with the variances on the diagonal

    @classmethod
    def of(cls, guesses: NDArray[np.float64], truth: NDArray[np.float64]) -> "Decomposition":
        """There must be two members or more."""
        errors = guesses - truth[:, None]
        between = np.cov(errors, rowvar=False, bias=True)
        own = np.eye(len(between), dtype=np.bool_)
        return cls(float(errors.mean()), float(between[own].mean()), float(between[~own].mean()), between)

    @property
    def squared_error(self) -> float:
        share = 1 / len(self.between)
        return self.bias**2 + share * self.variance + (1 - share) * self.covariance


def disagreement(guesses: NDArray[np.int64]) -> NDArray[np.float64]:
    """The share of records on which two members give different classes."""
    return np.asarray((guesses[:, :, None] != guesses[:, None, :]).mean(axis=0))


def error_correlation(guesses: NDArray[np.int64], truth: NDArray[np.int64]) -> NDArray[np.float64]:
    """Pearson's, between two members' being wrong. NaN for a member that is always right, or always wrong."""
    wrong = (guesses != truth[:, None]).astype(np.float64)
    wrong -= wrong.mean(axis=0)
    spread = np.linalg.norm(wrong, axis=0)
    with np.errstate(invalid="ignore"):
        return np.asarray(wrong.T @ wrong / np.outer(spread, spread))
