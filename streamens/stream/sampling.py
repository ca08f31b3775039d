"""Random draws that need no state."""

import numpy as np

from streamens.arrays import Floats, Ints
from streamens.compiled.kernel import inlined, kernel


@inlined
def uniform(serial: int, seed: int) -> float:
    """A number from 0 to 1 for a record, from a hash of its serial (SplitMix64)."""
    bits = (np.uint64(serial) + (np.uint64(seed) << np.uint64(32)) + np.uint64(1)) * np.uint64(
        0x9E3779B97F4A7C15
    )
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((bits >> np.uint64(11)) / 2**53)


def uniforms(serials: Ints, seed: int) -> Floats:
    return _uniforms(np.array(serials, np.int64), seed)


@kernel
def _uniforms(serials: Ints, seed: int) -> Floats:
    draws = np.empty(len(serials))
    for place in range(len(serials)):
        draws[place] = uniform(serials[place], seed)
    return draws
