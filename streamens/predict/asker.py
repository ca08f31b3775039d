"""Which records are most worth a label, within a budget."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.kernel import kernel
from streamens.records.holdback import lots
from streamens.state import State

COMPARED = 256  # a record's doubt is ranked among those of this many before it
# The chance of a request for each kind of reason, in units of the rate, for each request saved. Without the
# random ones, a model that has become sure and wrong would never find out. Evenly spaced ones would not do,
# since they can fall in step with a cycle in the stream.
FOR_DOUBT, AT_RANDOM = 0.35, 0.15
MOST_SAVED = 8.0  # requests; this bounds a burst, and what is left unspent


class Budget(NamedTuple):
    """What is needed to decide on the next record."""

    doubts: NDArray[np.float32]  # a ring
    records: NDArray[np.int64]  # one entry
    credit: NDArray[np.float64]  # one entry: requests earned and not yet made


class Asker:
    """Each record earns `rate` of a request, and none is made before it is earned.

    Doubt is the second class's probability over the first's. The more that is saved, the less doubt it takes.
    """

    def __init__(self, rate: float, seed: int) -> None:
        self.rate = rate
        self._seed = seed
        self._budget = Budget(np.zeros(COMPARED, np.float32), np.zeros(1, np.int64), np.zeros(1))

    def choose(self, probabilities: NDArray[np.float32], due: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Whether to ask about each record, up to the point where an answer would change the probabilities.

        `due` says for each how many of these records are scored before its label is learnt, if asked for.
        """
        luck = lots(self._budget.records[0] + np.arange(len(due)), self._seed)
        return _choose(self._budget, self.rate, probabilities, due, luck)

    def state(self) -> State:
        return self._budget._asdict()

    def restore(self, state: State) -> None:
        self._budget = Budget(**state)


@kernel
def _choose(
    budget: Budget,
    rate: float,
    probabilities: NDArray[np.float32],
    due: NDArray[np.int64],
    luck: NDArray[np.float64],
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
        credit[0] += rate
        eagerness = rate * credit[0]
        worthy = as_doubtful < COMPARED * FOR_DOUBT * eagerness or luck[row] < AT_RANDOM * eagerness
        if credit[0] >= (1 if worthy else MOST_SAVED):
            asked[row] = True
            credit[0] -= 1
            stop = min(stop, due[row])
        row += 1
    return asked[:stop]
