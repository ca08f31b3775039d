"""What the labels alone say: the two baselines, and how far out a label can be believed."""

import numpy as np

from streamens.arrays import Floats
from streamens.compiled.kernel import bare, kernel
from streamens.stream.operations import SCORE, Operations

# A mistyped label must not spoil the models for thousands of records. So one is learnt as no further from the
# recent level than this many times the furthest before it. A true jump gets through in a few labels.
LEAP = 3.0
REACH_MEMORY = 0.9995  # for each label
LEVEL_RATE = 0.02
SETTLING = 50  # labels, before which there is no level to go by: `opening` reviews those

_COUNT, _MEAN, _LAST, SEEN, _LEVEL, _REACH = range(6)


def no_labels() -> Floats:
    """The tally that the kernels here keep."""
    return np.zeros(6)


def believe_again(tally: Floats, operations: Operations) -> None:
    """Take the level and the reach from these targets alone. They are all that there have been."""
    tally[SEEN:], operations["label"] = 0, operations["target"]
    believe(tally, operations)


@kernel
def follow(tally: Floats, operations: Operations) -> Floats:
    """[operation, 2]: for each record scored, the mean of the labels so far and the last one; else NaN."""
    baselines = np.full((len(operations), 2), np.nan)
    for step in range(len(operations)):
        if operations[step]["kind"] != SCORE:
            tally[_COUNT] += 1
            tally[_MEAN] += (operations[step]["label"] - tally[_MEAN]) / tally[_COUNT]
            tally[_LAST] = operations[step]["label"]
        elif tally[_COUNT]:
            baselines[step, 0], baselines[step, 1] = tally[_MEAN], tally[_LAST]
    return baselines


@bare
def believe(tally: Floats, operations: Operations) -> None:
    """Fill in each label's target, and whether there has been a label."""
    for operation in operations:
        believed = operation["label"]
        if operation["kind"] != SCORE:
            tally[SEEN] += 1
            if tally[SEEN] > SETTLING and tally[_REACH] > 0:
                furthest = LEAP * tally[_REACH]
                believed = min(max(believed, tally[_LEVEL] - furthest), tally[_LEVEL] + furthest)
            tally[_LEVEL] += max(LEVEL_RATE, 1 / tally[SEEN]) * (believed - tally[_LEVEL])
            tally[_REACH] = max(REACH_MEMORY * tally[_REACH], abs(believed - tally[_LEVEL]))
        operation["target"], operation["outputs"] = believed, tally[SEEN] > 0
