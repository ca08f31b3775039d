"""The one thing about a label that entity history and the long-term experts follow."""

from typing import NamedTuple

import numpy as np

from streamens.arrays import Flags, Floats
from streamens.compiled.kernel import kernel
from streamens.stream.operations import Operations

LARGEST = 1e30  # sums of these fit in 32 bits
MEAN_MEMORY = 100_000  # labels


class Focus(NamedTuple):
    """The number itself, or whether the class is among some: the positive one, or else the rare ones."""

    codes: Flags | None = None  # by the classes' codes; None for a number
    classes: Flags = np.empty(0, np.bool_)  # by the models' numbers
    names: tuple[str, ...] = ()
    is_rare: bool = False  # they are, or all the others are

    def of(self, operations: Operations, chosen: Flags) -> tuple[Floats, Floats]:
        """For the label of each chosen operation, and for the one that it replaces. NaN for none."""
        if self.codes is None:
            both = (operations[name].clip(-LARGEST, LARGEST) for name in ("target", "replaced_target"))
            return np.where(chosen, next(both), np.nan), np.where(chosen, next(both), np.nan)
        return _among(self.codes, operations, chosen)


@kernel
def _among(codes: Flags, operations: Operations, chosen: Flags) -> tuple[Floats, Floats]:
    targets, replaced = np.full(len(operations), np.nan), np.full(len(operations), np.nan)
    for step in range(len(operations)):
        if chosen[step] and not np.isnan(operations[step]["label"]):
            targets[step] = codes[int(operations[step]["label"])]
        if chosen[step] and not np.isnan(operations[step]["replaced"]):
            replaced[step] = codes[int(operations[step]["replaced"])]
    return targets, replaced


@kernel
def follow_mean(mean: Floats, targets: Floats, replaced: Floats) -> Floats:
    """The mean of the targets before each operation. `mean` holds it, and how many it rests on."""
    means = np.empty(len(targets))
    for step in range(len(targets)):
        means[step] = mean[0]
        if np.isnan(targets[step]):
            continue
        if np.isnan(replaced[step]) or not mean[1]:
            mean[1] = min(mean[1] + 1, MEAN_MEMORY)
            mean[0] += (targets[step] - mean[0]) / mean[1]
        else:
            mean[0] += (targets[step] - replaced[step]) / mean[1]
    return means
