"""Which records are most worth a label, within a budget."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Flags, Floats, Singles
from streamens.compiled.kernel import inlined, kernel
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.sampling import uniforms

COMPARED = 256  # a record's uncertainty is ranked among those of this many before it
# The chance of a request for each kind of reason, in units of the rate, for each request saved. Without the
# random ones, a model that has become sure and wrong would never find out. Evenly spaced ones would not do,
# since they can fall in step with a cycle in the stream.
FOR_UNCERTAINTY, AT_RANDOM = 0.35, 0.15
MOST_SAVED = 8.0  # requests; this bounds a burst, and what is left unspent


class Budget(NamedTuple):
    """What is needed to decide on the next record."""

    doubts: NDArray[np.float32]  # a ring of uncertainties
    records: NDArray[np.int64]  # one entry
    credit: NDArray[np.float64]  # one entry: requests earned and not yet made


class QueryStrategy:
    """Each record earns `rate` of a request, and none is made before it is earned.

    Uncertainty is the second class's probability over the first's. The more that is saved, the less it takes.
    """

    def __init__(self, rate: float, seed: int) -> None:
        self.rate = rate
        self._seed = seed
        self._budget = Budget(np.zeros(COMPARED, np.float32), np.zeros(1, np.int64), np.zeros(1))

    def choose(self, probabilities: Singles, is_labelled: Flags | None = None) -> Flags:
        """Whether to ask about each record, up to the first request for one that `is_labelled`."""
        luck = uniforms(self._budget.records[0] + np.arange(len(probabilities)), self._seed)
        is_last = np.zeros(len(luck), np.bool_) if is_labelled is None else is_labelled
        return _choose(self._budget, self.rate, probabilities, luck, is_last, True)

    def would_choose(self, probabilities: Singles) -> Flags:
        """The same for each record as if it came next. Changes nothing."""
        luck = uniforms(self._budget.records, self._seed).repeat(len(probabilities))
        return _choose(self._budget, self.rate, probabilities, luck, np.zeros(len(luck), np.bool_), False)

    def state(self) -> State:
        return self._budget._asdict()

    def restore(self, state: State) -> None:
        checks.fill(self._budget, state)


@kernel
def _choose(
    budget: Budget, rate: float, probabilities: Singles, luck: Floats, is_last: Flags, spends: bool
) -> Flags:
    asked = np.zeros(len(probabilities), dtype=np.bool_)
    for row in range(len(probabilities)):
        uncertainty, credit = _uncertainty(probabilities[row]), budget.credit[0] + rate
        as_uncertain = 0
        for other in budget.doubts:
            as_uncertain += other >= uncertainty
        eagerness = rate * credit
        worthy = as_uncertain < COMPARED * FOR_UNCERTAINTY * eagerness or luck[row] < AT_RANDOM * eagerness
        asked[row] = credit >= (1 if worthy else MOST_SAVED)
        if spends:
            budget.doubts[budget.records[0] % COMPARED] = uncertainty
            budget.records[0] += 1
            budget.credit[0] = credit - asked[row]
        if asked[row] and is_last[row]:
            return asked[: row + 1]
    return asked


@inlined
def _uncertainty(probabilities: Singles) -> np.float32:
    first = second = np.float32(0)
    for share in probabilities:
        first, second = max(first, share), max(second, min(first, share))
    return second / first if first > 0 else np.float32(0)
