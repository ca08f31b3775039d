"""Reading a stored state. Kernels check no bounds, so they must never see a wrong shape or index."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from streamens.state.state import State

MOST_COUNTED = 2**60  # sums of a few counts then fit in 64 bits
LARGEST_FEATURE = 1e150  # far above any that the encoder gives, and its square is finite


def array(state: State, key: str, dtype: DTypeLike, *shape: int | None) -> NDArray[Any]:
    """The array of this type and shape. None stands for any length."""
    found = state[key]
    if not isinstance(found, np.ndarray) or found.dtype != dtype:
        raise ValueError(f"{key!r} is not an array of {np.dtype(dtype)}")
    if found.ndim != len(shape) or any(n not in (None, m) for n, m in zip(shape, found.shape, strict=True)):
        wanted = ", ".join("any" if length is None else str(length) for length in shape)
        raise ValueError(f"{key!r} has the shape {found.shape}, and not ({wanted})")
    return found


def arrays(state: State, key: str, shapes: Sequence[tuple[int | None, ...]]) -> list[NDArray[np.float64]]:
    """A list of arrays of floats, one of each shape."""
    if len(state[key]) != len(shapes):
        raise ValueError(f"{key!r} holds {len(state[key])} arrays, and not {len(shapes)}")
    return [
        array({key: each}, key, np.float64, *shape) for each, shape in zip(state[key], shapes, strict=True)
    ]


def indices(
    state: State, key: str, *shape: int | None, below: int, least: int = 0, dtype: DTypeLike = np.int64
) -> NDArray[Any]:
    """`array`, of values from `least` up to just under `below`."""
    found = array(state, key, dtype, *shape)
    within(key, found, below, least)
    return found


def within(key: str, values: NDArray[Any], below: float, least: float = 0) -> None:
    if not ((values >= least) & (values < below)).all():
        raise ValueError(f"{key!r} holds a value outside {least} to {below - 1}")


def features(key: str, values: NDArray[np.float64]) -> None:
    """Kernels make indices of standard scores, which a value that overflows would turn into NaN."""
    if (np.abs(values) > LARGEST_FEATURE).any():
        raise ValueError(f"{key!r} holds a value that is too large for a feature")


def count(state: State, key: str, most: int = MOST_COUNTED) -> int:
    found = state[key]
    if type(found) is not int or not 0 <= found <= most:
        raise ValueError(f"{key!r} is not a count from 0 to {most}")
    return found


def fill(arrays: Any, state: State, *keys: str) -> None:
    """Copy stored arrays into a named tuple's, whose types and shapes they must have. By default, all."""
    for key in keys or arrays._fields:
        target = getattr(arrays, key)
        target[...] = array(state, key, target.dtype, *target.shape)
