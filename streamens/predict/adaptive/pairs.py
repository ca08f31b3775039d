"""How a slow and a fast learner share each vector: eight classes of one, then of the other."""

import math

import numpy as np
from numpy.typing import NDArray

from streamens.kernel import inlined
from streamens.lanes import LANES, aligned_zeros

HALF = LANES // 2
SLOW, FAST = 0, HALF  # add to a class's `lane`


def width(classes: int) -> int:
    """How many values a pair of learners needs."""
    return -(-classes // HALF) * LANES


def paired(slow: float, fast: float) -> NDArray[np.float32]:
    """One vector of two values."""
    return np.repeat(np.array([slow, fast], dtype=np.float32), HALF)


@inlined
def lane(label: int) -> int:
    return label + (label & -HALF)


def widened(array: NDArray[np.float32], *shape: int) -> NDArray[np.float32]:
    """A copy with more rows or classes, which are zero."""
    wider = aligned_zeros(math.prod(shape)).reshape(shape)
    wider[tuple(map(slice, array.shape))] = array
    return wider
