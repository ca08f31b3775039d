"""ROC AUC and average precision in bounded memory."""

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Ints
from streamens.state.state import State

# A bin is a float32 without its last 12 bits: scores within 0.05% of each other tie, whatever their scale.
DROPPED_BITS = 12
BINS = 1 << (32 - DROPPED_BITS)
SIGN = np.uint32(1 << 31)


class Ranking:
    """How well scores put positives above negatives, from a fine histogram of each."""

    def __init__(self) -> None:
        self._counts = np.zeros(2 * BINS, dtype=np.int64)  # a bin's negatives, then its positives

    def add(self, scores: NDArray[np.floating], positive: NDArray[np.bool_], sign: int | Ints = 1) -> None:
        """`sign` is how much each score counts. A negative one takes it back."""
        with np.errstate(over="ignore"):
            bits = (scores.astype(np.float32) + np.float32(0)).view(np.uint32)  # adding 0 turns -0 into 0
        ordered = np.where(bits >= SIGN, ~bits, bits | SIGN)
        np.add.at(self._counts, (ordered >> DROPPED_BITS).astype(np.int64) * 2 + positive, sign)

    def curve(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The false and the true positives at each threshold, from the highest down."""
        pairs = self._counts.reshape(BINS, 2)
        used = np.unique(np.flatnonzero(self._counts) // 2)
        false, true = pairs[used[::-1]].cumsum(axis=0, dtype=np.float64).T
        return false, true

    def thresholds(self) -> NDArray[np.float32]:
        """The lowest score that each point of `curve` takes in."""
        ordered = (np.unique(np.flatnonzero(self._counts) // 2)[::-1] << DROPPED_BITS).astype(np.uint32)
        return np.where(ordered >= SIGN, ordered & ~SIGN, ~ordered).view(np.float32)

    def roc_auc(self) -> float | None:
        false, true = self.curve()
        if not len(true) or not true[-1] or not false[-1]:
            return None
        return float(np.trapezoid(np.append(0, true), np.append(0, false)) / (true[-1] * false[-1]))

    def average_precision(self) -> float | None:
        false, true = self.curve()
        if not len(true) or not true[-1]:
            return None
        return float((np.diff(true, prepend=0) * true / (true + false)).sum() / true[-1])

    def less_zeros(self, negatives: int, positives: int) -> "Ranking":
        """A copy without so many of the scores of 0."""
        copy, cell = Ranking(), 2 * int(SIGN >> DROPPED_BITS)
        copy.restore(self.state())
        copy._counts[cell : cell + 2] -= np.minimum(copy._counts[cell : cell + 2], (negatives, positives))
        return copy

    def state(self) -> State:
        cells = np.flatnonzero(self._counts)
        return {"cells": cells, "counts": self._counts[cells]}

    def restore(self, state: State) -> None:
        self._counts[state["cells"]] = state["counts"]
