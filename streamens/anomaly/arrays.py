"""Array types and helpers that the anomaly modules share."""

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import grown
from streamens.compiled.simd import WIDTH, aligned_zeros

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


def as_vectors(columns: Singles) -> Singles:
    """[column, record] values as [group, column, lane], with zeros to fill the last group."""
    width, groups = len(columns), -(-columns.shape[1] // WIDTH)
    grouped = aligned_zeros(groups * width * WIDTH).reshape(groups, width, WIDTH)
    grouped[:] = grown(columns, (width, groups * WIDTH)).reshape(width, groups, WIDTH).swapaxes(0, 1)
    return grouped


def quantiles(rows: Floats, shares: Floats) -> Floats:
    """[row, share]: values of each row at these shares of its order, skipping NaN; NaN if it has no other."""
    ordered = np.sort(rows, axis=1)
    if not np.isnan(ordered[:, -1]).any():
        return np.asarray(ordered.take(((rows.shape[1] - 1) * shares + 0.5).astype(np.int64), axis=1))
    last = np.maximum(rows.shape[1] - 1 - np.isnan(ordered).sum(axis=1), 0)
    places = (last[:, None] * shares + 0.5).astype(np.int64)
    return np.asarray(ordered[np.arange(len(rows))[:, None], places])
