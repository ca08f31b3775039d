"""Arrays that follow the stream as it gains features and classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamens.kernel import kernel


def grown(array: NDArray[Any], shape: tuple[int, ...], fill: float = 0) -> NDArray[Any]:
    """`array` itself if it has this shape, or else a copy with each axis extended at its end."""
    if array.shape == shape:
        return array
    larger = np.full(shape, fill, dtype=array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger


def standardised(numbers: NDArray[np.float64]) -> tuple[NDArray[np.float64], float, float]:
    """The standard scores, the mean, and the deviation, which is 1 if there is none."""
    mean, deviation = float(numbers.mean()), float(numbers.std()) or 1.0
    return (numbers - mean) / deviation, mean, deviation


@kernel
def put_rows(array: NDArray[np.float64], places: NDArray[np.int64], rows: NDArray[np.float64]) -> None:
    """`array[places] = rows`, which numpy does slowly for short rows."""
    for row in range(len(places)):
        for column in range(rows.shape[1]):
            array[places[row], column] = rows[row, column]
