"""Finding the prediction that a label answers, when the label comes with features and no id."""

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
        self._serials = np.empty(0, dtype=np.int64)
        self._deviations = np.empty(0)

    def issue(self, count: int) -> NDArray[np.int64]:
        """Slots for the next predictions."""
        first = self._receipts.issued
        slots = self._receipts.issue(count)
        recent = self._serials[np.searchsorted(self._serials, first + count - MOST_WAITING) :]
        self._serials = np.concatenate([recent, np.arange(first, first + count)])
        return slots

    def answer(self, record: NDArray[np.float64], values: NDArray[np.float64]) -> tuple[int, int] | None:
        """The slot of the record's prediction and how many came after it. `values` are by slot."""
        slots = self._receipts.slots(self._serials)
        self._deviations = grown(self._deviations, record.shape)
        place = _nearest(record, values, slots, self._deviations)
        if place < 0:
            return None
        wait = self._receipts.issued - int(self._serials[place]) - 1
        self._serials = np.concatenate([self._serials[:place], self._serials[place + 1 :]])
        self._receipts.close(slots[place])
        return int(slots[place]), wait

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
