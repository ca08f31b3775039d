"""How far the latest stretch of a series is from the most similar stretch in its past."""

import numpy as np

from streamens.arrays import Floats, Singles
from streamens.compiled.kernel import kernel

FEWEST_STRETCHES = 8
LARGEST = 1e36  # values are kept in 32 bits, and a stretch's differences are summed in them


@kernel
def nearest(ring: Singles, written: int, latest: Floats, short: int, scratch: Singles) -> tuple[float, float]:
    """The least sum of absolute differences, for `latest`, which is newest first, and for its `short` newest.

    A stretch that overlaps the latest one, or the end of the ring, is not compared. NaN with too few left.
    """
    size, here, long = len(ring), written % len(ring), len(latest)
    filled = min(written, size)
    if filled < 2 * long + FEWEST_STRETCHES:
        return np.nan, np.nan
    distances = scratch[: filled - long + 1]  # by where the stretch ends, less `long - 1`
    distances[:] = 0
    distances[max(here - 2 * long + 2, 0) : here] = np.inf
    if here < long - 1:
        distances[len(distances) - (long - 1 - here) :] = np.inf
    of_short = np.nan
    for back in range(long):
        value = np.float32(min(max(latest[back], -LARGEST), LARGEST))
        earlier = ring[long - 1 - back : filled - back]
        for place in range(len(distances)):
            distances[place] += abs(earlier[place] - value)
        if back + 1 == short:
            of_short = _least(distances)
    return of_short, _least(distances)


@kernel
def remember(ring: Singles | Floats, written: int, value: float) -> None:
    ring[written % len(ring)] = min(max(value, -LARGEST), LARGEST)


@kernel
def _least(distances: Singles) -> float:
    """Floats that are not negative are ordered as their bits are, and a minimum of integers vectorises."""
    bits = distances.view(np.int32)
    least = bits[0]
    for place in range(len(bits)):
        least = min(least, bits[place])
    return float(np.int32(least).view(np.float32))
