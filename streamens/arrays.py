"""Array types, and arrays that follow the stream as it gains features and classes."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamens.compiled.kernel import inlined

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Bytes: TypeAlias = NDArray[np.uint8]
Flags: TypeAlias = NDArray[np.bool_]
Structs: TypeAlias = NDArray[Any]  # of a structured type

TYPICAL = 4  # rows that stand for a stream


def grown(array: NDArray[Any], shape: tuple[int, ...], fill: float = 0) -> NDArray[Any]:
    """`array` itself if it has this shape, or else a copy with each axis extended at its end."""
    if array.shape == shape:
        return array
    larger = np.full(shape, fill, dtype=array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger


def standardised(numbers: Floats) -> tuple[Floats, float, float]:
    """The standard scores, the mean, and the deviation, which is 1 if there is none."""
    mean, deviation = float(numbers.mean()), float(numbers.std()) or 1.0
    return (numbers - mean) / deviation, mean, deviation


@inlined
def copy_row(source: NDArray[Any], row: int, target: NDArray[Any], place: int) -> None:
    """`target[place] = source[row]`, which numba is slow to compile and to run."""
    for column in range(source.shape[1]):
        target[place, column] = source[row, column]


def typical_rows(values: NDArray[Any]) -> NDArray[Any]:
    """The middle of each of TYPICAL equal shares, column by column. Missing values count as the highest."""
    if not len(values):
        return np.full((TYPICAL, *values.shape[1:]), np.nan, values.dtype)
    return np.sort(values, axis=0)[(2 * np.arange(TYPICAL) + 1) * len(values) // (2 * TYPICAL)]
