"""Array types and helpers that the anomaly modules share."""

import numpy as np
from numpy.typing import NDArray

from streamens.records.arrays import grown

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]


def widened(values: Floats, width: int) -> Floats:
    """[record, column] values with missing ones in the columns that they predate."""
    return grown(values, (len(values), width), np.nan)


def stacked(parts: list[Floats]) -> Floats:
    """One array of parts whose later ones may have more columns."""
    width = max(part.shape[1] for part in parts)
    return np.concatenate([widened(part, width) for part in parts])


def quantiles(rows: Floats, shares: Floats) -> Floats:
    """[row, share]: values of each row at these shares of its order, skipping NaN; NaN if it has no other."""
    ordered = np.sort(rows, axis=1)
    last = np.maximum(rows.shape[1] - 1 - np.isnan(ordered).sum(axis=1), 0)
    places = (last[:, None] * shares + 0.5).astype(np.int64)
    return np.asarray(ordered[np.arange(len(rows))[:, None], places])
