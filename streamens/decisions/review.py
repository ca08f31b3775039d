"""Which records go to review: the highest scores, within a budget. docs/fraud.md has the rule."""

import math
from typing import NamedTuple

import numpy as np

from streamens.arrays import Flags, Floats, Structs
from streamens.compiled.kernel import bare, inlined
from streamens.config.budget import Budget
from streamens.keyed import Keyed, Struct, struct
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.operations import SCORE, Operations
from streamens.stream.pending import Pending, PendingColumn

BINS = 4096  # of equal width in log-odds, so that scores near 0 and near 1 are told apart
WIDEST_LOG_ODDS = 14.0  # scores have six digits
# How much of the past the threshold is learnt from. With fewer reviews in it, the threshold would be noisy.
LEAST_MEMORY = 40.0  # reviews
MEMORY_RECORDS, MEMORY_PERIODS = 2000, 2
# How much may be overspent. At either of the balance's bounds, the threshold takes in e times more or less.
LEAST_SLACK = 2.0  # reviews
SLACK_IN_MEMORY = 1 / 4
SAVED_SLACKS = 2  # with a count that is a period's worth, so what the night earns serves the day
RESERVE_SLACKS = 4  # what can be saved beyond that, for a burst of likely positives alone
LIKELY = 0.5
LARGEST_WEIGHT = 1e9

ACCOUNT = struct(
    balance="f8",  # reviews earned, less those made
    reserve="f8",  # earned when the balance was full
    earned="f8",  # ever
    span="f8",  # the weighted records or seconds behind the histogram
    log_weight="f8",  # of the next record. New records weigh more, which spares decaying every bin
    has_time="i1",
    time="f8",
)


class Policy(NamedTuple):
    """A unit is a record, or a second if there is a period."""

    per_unit: float  # reviews earned
    period: float  # or 0
    memory: float
    slack: float


class ReviewBudget:
    """A record is reviewed if fewer past scores beat it than the budget would have paid for."""

    migrations = (lambda state: state | {"account": state["account"] | {"reserve": np.zeros(1)}},)

    def __init__(self, budget: Budget, pending: Pending) -> None:
        self._budget, self._pending = budget, pending
        self._partitions = 1
        self._policy = _policy(budget, 1)
        self._account = Keyed(ACCOUNT)
        self._histogram = np.zeros(BINS + 1)  # a Fenwick tree, with the highest scores in bin 1
        self._reviewed = PendingColumn(pending, "reviewed", np.bool_)

    @property
    def earned(self) -> float:
        return float(self._account.array[0].earned)

    def divide(self, partitions: int) -> bool:
        """A count for a period is the whole stream's. Returns whether this partition's share has changed."""
        before, self._partitions = self._policy, partitions
        self._policy = _policy(self._budget, partitions)
        return self._policy != before

    def choose(self, scores: Floats, times: Floats) -> Flags:
        """`times` is the stream's clock at each record."""
        return self._chosen(scores, times, spends=True)

    def would_choose(self, scores: Floats, times: Floats) -> Flags:
        """The same for each record as if it came next. Changes nothing."""
        return self._chosen(scores, times, spends=False)

    def _chosen(self, scores: Floats, times: Floats, spends: bool) -> Flags:
        chosen, scores = np.zeros(len(scores), np.bool_), np.ascontiguousarray(scores)
        _choose(self._account.array, self._histogram, self._policy, scores, times, spends, chosen)
        return chosen

    def by_operation(self, operations: Operations, chosen: Flags) -> Flags:
        """Note which records were chosen, and say of each operation whether its record was."""
        found, is_score = np.zeros(len(operations), np.bool_), operations["kind"] == SCORE
        found[is_score] = chosen
        self._reviewed.exchange(operations["slot"].astype(np.int64), is_score, found)
        return found

    def threshold(self) -> float | None:
        """About the lowest score that would be reviewed now."""
        if not self._account.array[0].span:
            return None
        bins = _bins_allowed(self._account.array, self._histogram, self._policy)
        log_odds = WIDEST_LOG_ODDS * (1 - 2 * bins / BINS)
        return 1 / (1 + math.exp(-log_odds))

    def state(self) -> State:
        return {
            "by_time": self._budget.period is not None,
            "partitions": self._partitions,
            "account": self._account.state(),
            "histogram": self._histogram,
            "reviewed": self._pending.waiting_serials()[self._reviewed.stored()],
        }

    def restore(self, state: State) -> None:
        """The scores of the past serve any budget of the same kind."""
        self.divide(max(checks.count(state, "partitions"), 1))
        serials = checks.indices(state, "reviewed", None, below=checks.MOST_COUNTED)
        self._reviewed.restore({"reviewed": np.isin(self._pending.waiting_serials(), serials)}, "reviewed")
        if state["by_time"] == (self._budget.period is not None):
            self._account.restore(state["account"], 1)
            self._histogram = checks.array(state, "histogram", np.float64, BINS + 1)
            account, policy = self._account.array[0], self._policy
            # What was saved or owed under a larger budget would swamp this one.
            most = SAVED_SLACKS * policy.slack
            account.balance = min(max(account.balance, -policy.slack), most)
            account.reserve = min(account.reserve, RESERVE_SLACKS * policy.slack)


def _policy(budget: Budget, partitions: int) -> Policy:
    if budget.period is None:
        memory = max(LEAST_MEMORY, MEMORY_RECORDS * budget.reviews)
        return Policy(float(budget.reviews), 0.0, memory, SLACK_IN_MEMORY * memory)
    count = budget.reviews / partitions
    slack = max(LEAST_SLACK, SLACK_IN_MEMORY * MEMORY_PERIODS * count)
    return Policy(count / budget.period, budget.period, max(LEAST_MEMORY, MEMORY_PERIODS * count), slack)


@bare
def _choose(
    accounts: Structs,
    histogram: Floats,
    policy: Policy,
    scores: Floats,
    times: Floats,
    spends: bool,
    chosen: Flags,
) -> None:
    account = accounts[0]
    for record in range(len(scores)):
        if math.isnan(scores[record]):
            continue
        units, place = _units(account, policy, times[record]), _bin(scores[record])
        earned = units * policy.per_unit
        balance = min(account.balance + earned, SAVED_SLACKS * policy.slack)
        reserve = min(account.reserve + (account.balance + earned - balance), RESERVE_SLACKS * policy.slack)
        # What this record earns is left out, or a checkpoint that is served would flag more as it ages.
        allowed = _allowed(account, policy)
        if _through(histogram, place) + math.exp(account.log_weight) <= allowed:
            chosen[record] = balance - 1 >= -policy.slack
        else:  # the threshold may lie among equal scores, which are taken as the budget allows
            chosen[record] = balance >= 1 and _through(histogram, place - 1) <= allowed
        is_rescued = not chosen[record] and scores[record] >= LIKELY and reserve >= 1
        if spends:
            account.balance, account.reserve = balance - chosen[record], reserve - is_rescued
            account.earned += earned
            account.log_weight += earned / policy.memory
            weight = math.exp(account.log_weight)
            account.span += units * weight
            if not math.isnan(times[record]):
                account.has_time, account.time = 1, times[record]
            _add(account, histogram, place, weight)
        chosen[record] |= is_rescued


@inlined
def _allowed(account: Struct, policy: Policy) -> float:
    """The weight of past scores that may lie above the threshold."""
    bound = SAVED_SLACKS * policy.slack if account.balance > 0 else policy.slack
    return float(account.span * policy.per_unit * math.exp(account.balance / bound))


@inlined
def _units(account: Struct, policy: Policy, time: float) -> float:
    """A pause earns one period at most: periods with no records had nothing to review."""
    if not policy.period:
        return 1.0
    return min(time - account.time, policy.period) if account.has_time and time > account.time else 0.0


@inlined
def _bin(score: float) -> int:
    log_odds = math.log(max(score, 1e-9) / max(1 - score, 1e-9))
    return min(max(int((1 - log_odds / WIDEST_LOG_ODDS) * BINS / 2), 0), BINS - 1) + 1


@inlined
def _through(histogram: Floats, place: int) -> float:
    """The weight of the bins from the highest to this one."""
    total = 0.0
    while place > 0:
        total += histogram[place]
        place -= place & -place
    return total


@inlined
def _add(account: Struct, histogram: Floats, place: int, weight: float) -> None:
    while place <= BINS:
        histogram[place] += weight
        place += place & -place
    if weight > LARGEST_WEIGHT:
        for each in range(len(histogram)):
            histogram[each] /= weight
        account.span, account.log_weight = account.span / weight, 0.0


@bare
def _bins_allowed(accounts: Structs, histogram: Floats, policy: Policy) -> int:
    bins, allowed = 0, _allowed(accounts[0], policy)
    while bins < BINS and _through(histogram, bins + 1) <= allowed:
        bins += 1
    return bins
