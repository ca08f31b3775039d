"""How a slow and a fast learner share each SIMD vector: eight classes of one, then of the other."""

import math

import numpy as np

from streamens.arrays import Ints, Singles
from streamens.compiled.kernel import inlined
from streamens.compiled.simd import WIDTH, aligned_zeros

HALF = WIDTH // 2
SLOW, FAST = 0, HALF  # add to a class's `place_of`


def width(classes: int) -> int:
    """How many values a pair of learners needs."""
    return -(-classes // HALF) * WIDTH


def paired(slow: float, fast: float) -> Singles:
    """One vector of two values."""
    return np.repeat(np.array([slow, fast], dtype=np.float32), HALF)


@inlined
def place_of(label: int) -> int:
    return label + (label & -HALF)


def widened(array: Singles, *shape: int) -> Singles:
    """The array with more rows or classes, which are zero."""
    if array.shape == shape:
        return array
    wider = aligned_zeros(math.prod(shape)).reshape(shape)
    wider[tuple(map(slice, array.shape))] = array
    return wider


def unpacked(packed: Singles, classes: int) -> Singles:
    """[..., slow or fast, class], which is how it is stored."""
    return packed.take(_places(classes), axis=-1)


def pack(plain: Singles, packed: Singles) -> None:
    packed[..., _places(plain.shape[-1])] = plain


def _places(classes: int) -> Ints:
    labels = np.arange(classes)
    return np.asarray(labels + (labels & -HALF) + np.array([[SLOW], [FAST]]))
