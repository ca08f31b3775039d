"""How much an ensemble's members differ. `guesses` is [record, member]; a result is [member, member]."""

import numpy as np
from numpy.typing import NDArray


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
