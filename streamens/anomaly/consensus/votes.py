"""What the voters said about some records."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.compiled.kernel import kernel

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
        return cls(names, evidence, (evidence > FIRING_EVIDENCE) + 0 * evidence)  # NaN stays NaN

    def beside(self, other: "Votes") -> "Votes":
        """These voters and those of `other`, on the same records."""
        return Votes(
            (*self.names, *other.names),
            np.hstack([self.evidence, other.evidence]),
            np.hstack([self.fired, other.fired]),
        )

    def of(self, names: tuple[str, ...]) -> "Votes":
        """The votes of these voters, in this order. One that was not there abstains."""
        evidence, fired = (
            reseated(array, self.names, names, np.nan) for array in (self.evidence, self.fired)
        )
        return Votes(names, evidence, fired)

    def groups(self) -> Floats:
        """[verdict, voter, record]: 1 where the voter gave the record that verdict."""
        return np.ascontiguousarray([self.fired.T == 0, self.fired.T == 1], dtype=np.float64)


def class_counts(groups: Floats, anomalous: Floats) -> Floats:
    """[verdict, class, voter]: how many normal and anomalous records each group holds."""
    # einsum, unlike BLAS, adds in one order whatever the number of threads.
    return np.ascontiguousarray(np.einsum("vjr,cr->vcj", groups, np.array([1 - anomalous, anomalous])))


def reseated(values: Floats, names: Sequence[str], wanted: Sequence[str], fill: float = 0.0) -> Floats:
    """`values`, whose last axis follows `names`, made to follow `wanted`."""
    if names == wanted:
        return values
    seats = {name: seat for seat, name in enumerate(names)}
    padded = np.concatenate([values, np.full((*values.shape[:-1], 1), fill)], axis=-1)
    return padded.take([seats.get(name, -1) for name in wanted], axis=-1)


def weighted_sums(values: Floats, weights: Floats, if_abstains: Floats) -> Floats:
    """Each row's sum, in voter order: a matrix product's last bits would depend on the batch."""
    sums = np.zeros(len(values))
    _add_weighted(np.ascontiguousarray(values), weights, if_abstains, sums)
    return sums


@kernel
def _add_weighted(values: Floats, weights: Floats, if_abstains: Floats, sums: Floats) -> None:
    for row in range(len(values)):
        total = 0.0
        for voter in range(len(weights)):
            value = values[row, voter]
            total += weights[voter] * (if_abstains[voter] if np.isnan(value) else value)
        sums[row] = total
