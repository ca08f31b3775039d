"""Random numbers that need no state."""

import numpy as np

from streamens.arrays import Floats, Ints


def uniforms(serials: Ints, seed: int) -> Floats:
    """A number from 0 to 1 for each record, from a hash of its serial (SplitMix64)."""
    bits = (serials.astype(np.uint64) + np.uint64((seed << 32) + 1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray((bits >> np.uint64(11)) / 2**53)
