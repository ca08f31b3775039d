"""A wild value among a regression's first labels. Only the labels after it can show it up."""

import numpy as np

from streamens.arrays import Floats
from streamens.decisions.baselines import LEAP, SETTLING
from streamens.models.scaling import WILD, centre_and_spread
from streamens.stream.operations import LEARN, Operations

FEWEST_TO_JUDGE = 5  # among fewer, a sound label too often looks wild


def until_review(operations: Operations, learnt: int) -> int:
    """How many of the operations come before the next review, or 0 if none is due among them."""
    if learnt >= SETTLING:
        return 0
    due = np.flatnonzero(operations["kind"] == LEARN)[max(FEWEST_TO_JUDGE - learnt - 1, 0) :]
    return int(due[0]) + 1 if len(due) else 0


def tame(targets: Floats) -> bool:
    """Bring each wild one in to where a later label would be believed. Says whether there was any."""
    centre, spread, _ = centre_and_spread(targets)
    distances = np.abs(targets - centre)
    if not (is_wild := distances > WILD * spread).any():
        return False
    furthest = min(LEAP * distances[~is_wild].max(), WILD * spread / 2)  # so that it is not wild again
    targets[is_wild] = targets[is_wild].clip(centre - furthest, centre + furthest)
    return True
