"""Which records are most worth a label, within a budget."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.kernel import kernel
from streamens.state import State

COMPARED = 256  # a record's doubt is ranked among those of this many before it
MOST_SAVED = 4.0
PATIENCE = 2.0


class Budget(NamedTuple):
    """What is needed to decide on the next record."""

    doubts: NDArray[np.float32]  # a ring
    records: NDArray[np.int64]  # two entries: how many in all, and how many since the last request
    credit: NDArray[np.float64]  # one entry: requests earned and not yet made


class Asker:
    """Each record earns `rate` of a request, and none is made before it is earned."""

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self._budget = Budget(np.zeros(COMPARED, np.float32), np.zeros(2, np.int64), np.zeros(1))

    def choose(self, probabilities: NDArray[np.float32], due: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Whether to ask about each record, up to the point where an answer would change the probabilities.

        `due` says for each record how many of these are scored before its label is learnt, if it is asked for.
        """
        return _choose(self._budget, self.rate, probabilities, due)

    def state(self) -> State:
        return self._budget._asdict()

    def restore(self, state: State) -> None:
        self._budget = Budget(**state)


@kernel
def _choose(
    budget: Budget, rate: float, probabilities: NDArray[np.float32], due: NDArray[np.int64]
) -> NDArray[np.bool_]:
    doubts, records, credit = budget
    asked = np.zeros(len(probabilities), dtype=np.bool_)
    row, stop = 0, len(probabilities)
    while row < stop:
        first = second = np.float32(0)
        for share in probabilities[row]:
            first, second = max(first, share), max(second, min(first, share))
        doubt = second / first if first > 0 else np.float32(0)
        as_doubtful = 0
        for other in doubts:
            as_doubtful += other >= doubt
        doubts[records[0] % COMPARED] = doubt
        records[0] += 1
        records[1] += 1
        credit[0] += rate
        stands_out = as_doubtful < COMPARED * rate * credit[0]
        if credit[0] >= 1 and (stands_out or credit[0] >= MOST_SAVED or records[1] * rate >= PATIENCE):
            asked[row], records[1] = True, 0
            credit[0] -= 1
            stop = min(stop, due[row])
        row += 1
    return asked[:stop]
