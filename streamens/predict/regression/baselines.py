"""What the labels alone say: the two baselines, and how far out a label can be believed."""

import numpy as np

from streamens.kernel import kernel
from streamens.predict.members.kind import Floats
from streamens.predict.regression.steps import NumberSteps

# A mistyped label must not spoil the models for thousands of records. So one is learnt as no further from the
# recent level than this many times the furthest before it. A true jump gets through in a few labels.
LEAP = 3.0
REACH_MEMORY = 0.9995  # for each label
LEVEL_RATE = 0.02
SETTLING = 50  # labels, before which every one is believed

_COUNT, _MEAN, _LAST, _SEEN, _LEVEL, _REACH = range(6)


def no_labels() -> Floats:
    """The tally that the kernels here keep."""
    return np.zeros(6)


@kernel
def note_baselines(tally: Floats, steps: NumberSteps, mean: Floats, last_value: Floats) -> None:
    """Fill in both, by slot, for each record scored."""
    for step in range(len(steps.slot)):
        if np.isnan(steps.target[step]):
            mean[steps.slot[step]], last_value[steps.slot[step]] = tally[_MEAN], tally[_LAST]
        else:
            tally[_COUNT] += 1
            tally[_MEAN] += (steps.target[step] - tally[_MEAN]) / tally[_COUNT]
            tally[_LAST] = steps.target[step]


@kernel
def believable(tally: Floats, labels: Floats) -> Floats:
    """The labels as they are to be learnt."""
    believed = labels.copy()
    for index in range(len(labels)):
        tally[_SEEN] += 1
        if tally[_SEEN] > SETTLING and tally[_REACH] > 0:
            furthest = LEAP * tally[_REACH]
            believed[index] = min(max(labels[index], tally[_LEVEL] - furthest), tally[_LEVEL] + furthest)
        tally[_LEVEL] += max(LEVEL_RATE, 1 / tally[_SEEN]) * (believed[index] - tally[_LEVEL])
        tally[_REACH] = max(REACH_MEMORY * tally[_REACH], abs(believed[index] - tally[_LEVEL]))
    return believed
