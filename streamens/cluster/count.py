"""How many clusters there are, for `auto`."""

from collections.abc import Callable

import numpy as np

from streamens.arrays import Floats
from streamens.cluster.groups import Groups

MOST_FOUND = 16  # the base clusterings must be finer than the result
NEAR_ZERO = 0.004  # costs below this differ only by a few stray records
CLEAR_GAP = 2.3  # one Gaussian has gaps of up to 2
CLEAR_SAVING = 0.16  # one skewed cloud saves up to 0.12
LOYALTY = 1.3  # favours the number in force, or it would flicker between near-equals


def find_count(groups: Groups, blurred: Callable[[], Groups], most: int, in_force: int) -> int:
    """The kth eigenvalue of the groups' graph is what it costs to cut off a kth cluster.

    Where the cost leaps, that is the number. Clusters that touch show no leap, but are still cheaper to cut
    than a `blurred` copy of the records. If they are not, there is one cluster.
    """
    costs = groups.spectrum[0][: min(most, MOST_FOUND) + 1]
    above_least = costs[1:] - costs[0] + NEAR_ZERO
    if (count := _clearest(above_least[1:] / above_least[:-1], CLEAR_GAP, in_force)) > 1:
        return count
    savings = [theirs - own for own, theirs in zip(costs[1:-1], blurred().spectrum[0][1:], strict=False)]
    return _clearest(np.array(savings), CLEAR_SAVING, in_force)


def _clearest(signs: Floats, least: float, in_force: int) -> int:
    """`signs` speak for 2 clusters, 3 and so on."""
    loyal = signs * np.where(np.arange(2, len(signs) + 2) == in_force, LOYALTY, 1)
    return int(np.argmax([least, *loyal])) + 1
