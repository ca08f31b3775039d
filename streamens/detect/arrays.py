"""Array types and helpers that the anomaly modules share."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]


def widened(values: Floats, width: int) -> Floats:
    """[record, column] values with missing ones in the columns that they predate."""
    if values.shape[1] == width:
        return values
    return np.hstack([values, np.full((len(values), width - values.shape[1]), np.nan)])


def stacked(parts: list[Floats]) -> Floats:
    """One array of parts whose later ones may have more columns."""
    width = max(part.shape[1] for part in parts)
    return np.concatenate([widened(part, width) for part in parts])


def quantiles(rows: Floats, shares: Floats) -> Floats:
    """[row, share]: values of each row at these shares of its order, skipping NaN; NaN if it has no other."""
    ordered = np.sort(rows, axis=1)
    last = np.maximum((~np.isnan(rows)).sum(axis=1) - 1, 0)
    return np.take_along_axis(ordered, np.rint(last[:, None] * shares).astype(np.int64), axis=1)
