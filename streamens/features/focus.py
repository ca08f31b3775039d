"""The one thing about a label that entity history and the long-term experts follow."""

from typing import NamedTuple

import numpy as np

from streamens.arrays import Flags, Floats
from streamens.compiled.kernel import bare, inlined
from streamens.keyed import Struct

LARGEST = 1e30  # sums of these fit in 32 bits
MEAN_MEMORY = 100_000  # labels


class Focus(NamedTuple):
    """The number itself, or whether the class is among some: the positive one, or else the rare ones."""

    codes: Flags = np.empty(0, np.bool_)  # by the classes' codes; empty for a number
    classes: Flags = np.empty(0, np.bool_)  # by the models' numbers
    names: tuple[str, ...] = ()
    is_rare: bool = False  # they are, or all the others are


@bare
def focus_of(codes: Flags, operation: Struct) -> tuple[float, float]:
    """For the operation's label, and for the one that it replaces. NaN for none."""
    if not len(codes):
        return clipped(operation["target"]), clipped(operation["replaced_target"])
    label, replaced = operation["label"], operation["replaced"]
    return (
        np.nan if np.isnan(label) else 1.0 * codes[int(label)],
        np.nan if np.isnan(replaced) else 1.0 * codes[int(replaced)],
    )


@inlined
def clipped(number: float) -> float:
    return LARGEST if number > LARGEST else -LARGEST if number < -LARGEST else number


@bare
def follow_mean(mean: Floats, target: float, replaced: float) -> float:
    """Gives the mean of the targets before this one. `mean` holds it, and how many it rests on."""
    before: float = mean[0]
    if np.isnan(target):
        return before
    if np.isnan(replaced) or not mean[1]:
        mean[1] = min(mean[1] + 1, MEAN_MEMORY)
        mean[0] += (target - before) / mean[1]
    else:
        mean[0] += (target - replaced) / mean[1]
    return before
