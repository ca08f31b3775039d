"""Which records are most worth a label, within a budget."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Flags, Floats, Singles
from streamens.compiled.kernel import inlined, kernel
from streamens.features.work import Work
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.operations import OWN, SCORE, Operations, having, taken
from streamens.stream.pending import SPARE_SLOTS, Pending, PendingColumn
from streamens.stream.sampling import uniforms

COMPARED = 256  # a record's uncertainty is ranked among those of this many before it
# The chance of a request for each kind of reason, in units of the rate, for each request saved. Without the
# random ones, a model that has become sure and wrong would never find out. Evenly spaced ones would not do,
# since they can fall in step with a cycle in the stream.
FOR_UNCERTAINTY, AT_RANDOM = 0.35, 0.15
MOST_SAVED = 8.0  # requests; this bounds a burst, and what is left unspent
LOOK_AHEAD = 3  # in mean gaps between requests: records scored past the next request are scored in vain


class Allowance(NamedTuple):
    """What is needed to decide on the next record."""

    doubts: NDArray[np.float32]  # a ring of uncertainties
    records: NDArray[np.int64]  # one entry
    credit: NDArray[np.float64]  # one entry: requests earned and not yet made


class LabelRequests:
    """Each record earns `rate` of a request, and none is made before it is earned.

    Uncertainty is the second class's probability over the first's. The more that is saved, the less it takes.
    """

    # Version 1 withheld a label when its record was scored, so those that still waited had been asked for.
    migrations = (lambda state: state | {"withheld": 0, "dropped": 0, "unasked": np.empty(0, np.int64)},)

    def __init__(self, rate: float, seed: int, pending: Pending) -> None:
        self.withheld = 0  # labels that came inside a record which was not asked about
        self.dropped = 0  # those of them that have fallen due
        self._rate, self._seed, self._pending = rate, seed, pending
        self._budget = Allowance(np.zeros(COMPARED, np.float32), np.zeros(1, np.int64), np.zeros(1))
        self._unasked = PendingColumn(pending, "unasked", np.bool_)

    def choose(self, operations: Operations, probabilities: Singles) -> Flags:
        """Whether to ask about each record that is scored."""
        is_score = operations["kind"] == SCORE
        asked = self._chosen(self._budget, probabilities[is_score])
        self._unasked.keep(records := taken(operations, is_score), ~asked)
        self.withheld += int(np.count_nonzero(having(records, OWN) & ~asked))
        return asked

    def would_choose(self, probabilities: Singles) -> Flags:
        """The same for each record as if it came next. Changes nothing."""
        draws = uniforms(self._budget.records, self._seed).repeat(len(probabilities))
        return _choose(self._budget, self._rate, probabilities, draws, False)

    def _chosen(self, budget: Allowance, probabilities: Singles) -> Flags:
        draws = uniforms(budget.records[0] + np.arange(len(probabilities)), self._seed)
        return _choose(budget, self._rate, probabilities, draws, True)

    def answered(
        self, work: Work, predict: Callable[[Work], Singles], sure_for: Callable[[], int | None]
    ) -> Iterator[Work]:
        """The work, less the labels inside records that are not asked about. It imitates a labeller.

        A request depends on the labels before it. So records are predicted ahead, and taken as far as the
        first label that is kept. `sure_for` says how many the model can take before it changes anyway.
        """
        rest: Work | None = work
        is_own = having(work.operations, OWN) & (work.operations["kind"] != SCORE)
        while rest and is_own[-len(rest.operations) :].any():
            ahead = rest.at(slice(min(2 * int(LOOK_AHEAD / self._rate), SPARE_SLOTS)))
            is_score, serials, first = (
                ahead.operations["kind"] == SCORE,
                ahead.operations["serial"],
                ahead.operations["scored"][0],
            )
            is_open = is_own[-len(rest.operations) :][: len(is_score)]
            is_dropped = is_open & ((serials >= first) | self._unasked.values[ahead.operations["slot"]])
            is_last = is_score & (np.cumsum(is_score) == sure_for())
            count = _through_first(~is_score & ~is_dropped | is_last)
            if (answers := np.flatnonzero((is_open & (serials >= first))[:count])).size:
                budget = Allowance._make(each.copy() for each in self._budget)
                asked = self._chosen(budget, predict(ahead.at(is_score & (np.arange(len(is_score)) < count))))
                is_dropped[answers] = ~asked[serials[answers] - first]
                count = _through_first((~is_score & ~is_dropped)[:count])
            run, rest = rest.split(count)
            self.dropped += int(np.count_nonzero(is_dropped[:count]))
            yield run.at(~is_dropped[:count])
        if rest:
            yield rest

    def state(self) -> State:
        unasked = self._pending.waiting_serials()[self._unasked.stored()]
        return self._budget._asdict() | {
            "withheld": self.withheld,
            "dropped": self.dropped,
            "unasked": unasked,
        }

    def restore(self, state: State) -> None:
        checks.fill(self._budget, state)
        self.dropped = checks.count(state, "dropped")
        self.withheld, unasked = (
            checks.count(state, "withheld"),
            checks.array(state, "unasked", np.int64, None),
        )
        self._unasked.restore({"unasked": np.isin(self._pending.waiting_serials(), unasked)}, "unasked")


def _through_first(flags: Flags) -> int:
    return int(flags.argmax()) + 1 if flags.any() else len(flags)


@kernel
def _choose(budget: Allowance, rate: float, probabilities: Singles, draws: Floats, spends: bool) -> Flags:
    asked = np.zeros(len(probabilities), dtype=np.bool_)
    for row in range(len(probabilities)):
        uncertainty, credit = _uncertainty(probabilities[row]), budget.credit[0] + rate
        as_uncertain = 0
        for other in budget.doubts:
            as_uncertain += other >= uncertainty
        eagerness = rate * credit
        worthy = as_uncertain < COMPARED * FOR_UNCERTAINTY * eagerness or draws[row] < AT_RANDOM * eagerness
        asked[row] = credit >= (1 if worthy else MOST_SAVED)
        if spends:
            budget.doubts[budget.records[0] % COMPARED] = uncertainty
            budget.records[0] += 1
            budget.credit[0] = credit - asked[row]
    return asked


@inlined
def _uncertainty(probabilities: Singles) -> np.float32:
    first = second = np.float32(0)
    for share in probabilities:
        first, second = max(first, share), max(second, min(first, share))
    return second / first if first > 0 else np.float32(0)
