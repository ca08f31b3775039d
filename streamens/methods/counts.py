"""What a method predicts before it has a model."""

import numpy as np

from streamens.arrays import Floats
from streamens.models.stepwise import Steps


def running_counts(counts: Floats, steps: Steps) -> Floats:
    """The count of each class's labels when each record was scored. The labels are added to `counts`."""
    learnt = steps.operations["target"][:, None] == np.arange(len(counts))
    running = counts + np.cumsum(learnt, axis=0)
    counts[:] = running[-1]
    return np.asarray(running[steps.is_score])
