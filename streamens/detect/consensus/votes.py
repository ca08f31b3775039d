"""What the voters said about some records."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

FIRING_EVIDENCE = float(-np.log(0.05))  # a graded voter fires on the strangest 5% of its past


class Votes(NamedTuple):
    """Both arrays are [record, voter], and NaN in both where a voter abstains."""

    names: tuple[str, ...]
    evidence: Floats  # minus the log of a tail probability: finite, 0 or more
    fired: Floats  # 1 or 0

    @classmethod
    def graded(cls, names: tuple[str, ...], evidence: Floats) -> "Votes":
        """The votes of detectors that give evidence and no verdict of their own."""
        return cls(names, evidence, np.where(np.isnan(evidence), np.nan, evidence > FIRING_EVIDENCE))

    def beside(self, other: "Votes") -> "Votes":
        """These voters and those of `other`, on the same records."""
        return Votes(
            (*self.names, *other.names),
            np.hstack([self.evidence, other.evidence]),
            np.hstack([self.fired, other.fired]),
        )
