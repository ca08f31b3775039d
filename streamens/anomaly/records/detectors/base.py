"""What a detector is."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from streamens.anomaly.arrays import Floats
from streamens.anomaly.records.scaling import Scaled


class Detector(Protocol):
    """A model of a sample of the past. It is frozen once built, and stores nothing: a restore refits it."""

    def score(self, records: Scaled) -> Floats:
        """0 or more for each record, from that record alone; NaN abstains. The scale does not matter."""


Fit = Callable[[Scaled, np.random.Generator], Detector]
