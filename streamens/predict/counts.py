"""What a method predicts before it has a model."""

import numpy as np

from streamens.predict.members.kind import Floats
from streamens.predict.method import SCORE, Steps
from streamens.records.arrays import grown


def running_counts(counts: Floats, steps: Steps) -> tuple[Floats, Floats]:
    """The count of each class's labels when each record was scored, and after the last step."""
    learnt = steps.label[:, None] == np.arange(steps.classes)
    running = np.cumsum(np.vstack([grown(counts, (steps.classes,)), learnt]), axis=0)
    return running[1:][steps.label == SCORE], running[-1].copy()
