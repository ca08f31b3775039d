"""Finding the prediction that a label answers, when the label comes with features and no id."""

from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

from streamens.kernel import kernel
from streamens.predict.history import Chunk
from streamens.records.arrays import grown
from streamens.records.receipts import Receipts

MOST_WAITING = 10_000  # predictions that can still be answered
NEAR = 0.25  # the mean gap between the features of a match, in standard deviations; strangers' is about 0.7


class Waiting:
    """A label answers the oldest of the nearest predictions.

    Equal features cannot be asked for: in a river pipeline, a scaler learns between the two calls.
    """

    def __init__(self, receipts: Receipts) -> None:
        self._receipts = receipts
        self._serials: list[int] = []
        self._slots = np.empty(0, dtype=np.int64)
        self._deviations = np.empty(0)

    def issue(self, count: int) -> NDArray[np.int64]:
        """Slots for the next predictions."""
        first = self._receipts.issued
        slots = self._receipts.issue(count)
        expired = bisect_left(self._serials, first + count - MOST_WAITING)
        self._slots = np.concatenate([self._slots[expired:], slots]) if self._serials else slots
        del self._serials[:expired]
        self._serials += range(first, first + count)
        return slots

    def answer(self, record: NDArray[np.float64], values: NDArray[np.float64]) -> tuple[int, int] | None:
        """The slot of the record's prediction and how many came after it. `values` are by slot."""
        self._deviations = grown(self._deviations, record.shape)
        place = _nearest(record, values, self._slots, self._deviations)
        if place < 0:
            return None
        slot = int(self._slots[place])
        self._slots = np.delete(self._slots, place) if place else self._slots[1:]
        return slot, self._receipts.issued - self._serials.pop(place) - 1

    def rescale(self, chunk: Chunk) -> None:
        deviations = np.ma.masked_invalid(chunk.values).std(axis=0).filled(0)
        self._deviations = np.where(chunk.is_category, 0, deviations)


@kernel
def _nearest(
    record: NDArray[np.float64],
    values: NDArray[np.float64],
    slots: NDArray[np.int64],
    deviations: NDArray[np.float64],
) -> int:
    """The first place in `slots` that is nearest, or -1 if none is near. No one feature adds more than 1."""
    nearest, least = -1, NEAR * len(record)
    for place in range(len(slots)):
        distance = 0.0
        for feature in range(len(record)):
            given, kept = record[feature], values[slots[place], feature]
            if given != kept and not (np.isnan(given) and np.isnan(kept)):
                gap = abs(given - kept) / deviations[feature]
                distance += gap if gap < 1 else 1.0
                if distance >= least:
                    break
        if distance == 0:
            return place
        if distance < least:
            nearest, least = place, distance
    return nearest
