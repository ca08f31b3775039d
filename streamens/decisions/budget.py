"""Spending a budget, of reviews or of false blocks, on the records that rank highest as they come.

Each record or second earns its part of the budget. The threshold is the value that would have spent the
budget on recent records; a positive balance lowers it, and a negative one raises it. What is earned while the
balance is full goes to a reserve, which pays only for likely positives that would otherwise be passed over.
"""

import math
from typing import NamedTuple

import numpy as np

from streamens.arrays import Flags, Floats, Structs
from streamens.compiled.kernel import bare, inlined
from streamens.config.budget import Budget
from streamens.keyed import Keyed, Struct, struct
from streamens.state import checks
from streamens.state.state import State

BINS = 4096  # of equal width in log-odds, so that scores near 0 and near 1 are told apart
WIDEST_LOG_ODDS = 14.0  # scores have six digits
WIDEST_LOG_LOSS = 28.0  # sums from a trillionth to a trillion, told apart to 1.4%
# How much of the past the threshold is learnt from. With fewer reviews in it, the threshold would be noisy.
LEAST_MEMORY = 40.0  # reviews
MEMORY_RECORDS, MEMORY_PERIODS = 2000, 2
# How much may be overspent. At either of the balance's bounds, the threshold takes in e times more or less.
LEAST_SLACK = 2.0  # reviews
SLACK_IN_MEMORY = 1 / 4
SAVED_SLACKS = 2  # with a count that is a period's worth, so what the night earns serves the day
RESERVE_SLACKS = 4  # what can be saved beyond that, for a burst of likely positives alone
LIKELY = 0.5
ORDINARY_DEBT = 0.5  # of the slack. The rest is kept for likely positives, and for the largest losses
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


class Bids(NamedTuple):
    """By record."""

    scores: Floats  # one with no score earns nothing, and is never accepted
    values: Floats  # what it is ranked by: its score, or with `by_loss` a sum of money
    prices: Floats  # what it would spend, or NaN if it is not to be accepted
    times: Floats  # the stream's clock


class RankedBudget:
    """A record is accepted if the past records that outrank it cost less than the budget would have paid."""

    def __init__(self, budget: Budget, by_loss: bool) -> None:
        self._budget, self._by_loss = budget, by_loss
        self._partitions = 1
        self._policy = _policy(budget, 1)
        self._account = Keyed(ACCOUNT)
        self._histogram = np.zeros(BINS + 1)  # a Fenwick tree, with the highest values in bin 1

    @property
    def earned(self) -> float:
        return float(self._account.array[0].earned)

    def divide(self, partitions: int) -> bool:
        """A count for a period is the whole stream's. Returns whether this partition's share has changed."""
        before, self._partitions = self._policy, partitions
        self._policy = _policy(self._budget, partitions)
        return self._policy != before

    def accept(self, bids: Bids, spends: bool) -> Flags:
        """Unless it `spends`, each record is taken as if it came next, and nothing changes."""
        chosen = np.zeros(len(bids.scores), np.bool_)
        _choose(self._account.array, self._histogram, self._policy, bids, self._by_loss, spends, chosen)
        return chosen

    def threshold(self) -> float | None:
        """About the lowest value that would be accepted now."""
        if not self._account.array[0].span:
            return None
        bins = _bins_allowed(self._account.array, self._histogram, self._policy)
        place = 1 - 2 * bins / BINS
        if self._by_loss:
            return math.exp(WIDEST_LOG_LOSS * place)
        return 1 / (1 + math.exp(-WIDEST_LOG_ODDS * place))

    def state(self) -> State:
        return {
            "by_time": self._budget.period is not None,
            "by_loss": self._by_loss,
            "partitions": self._partitions,
            "account": self._account.state(),
            "histogram": self._histogram,
        }

    def restore(self, state: State) -> None:
        """The values of the past serve any budget of the same kind."""
        self.divide(max(checks.count(state, "partitions"), 1))
        if (state["by_time"], state["by_loss"]) == (self._budget.period is not None, self._by_loss):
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
    bids: Bids,
    by_loss: bool,
    spends: bool,
    chosen: Flags,
) -> None:
    account, (scores, values, prices, times) = accounts[0], bids
    for record in range(len(scores)):
        if math.isnan(scores[record]):
            continue
        is_bid = not math.isnan(prices[record])
        price, place = (prices[record], _bin(values[record], by_loss)) if is_bid else (0.0, BINS)
        units = _units(account, policy, times[record])
        earned = units * policy.per_unit
        balance = min(account.balance + earned, SAVED_SLACKS * policy.slack)
        reserve = min(account.reserve + (account.balance + earned - balance), RESERVE_SLACKS * policy.slack)
        # What this record earns is left out, or a checkpoint that is served would flag more as it ages.
        allowed = _allowed(account, policy)
        outranking = _through(histogram, place) + price * math.exp(account.log_weight)
        if outranking <= allowed:
            is_urgent = scores[record] >= LIKELY or (by_loss and outranking <= allowed / 2)
            debt = policy.slack * (1.0 if is_urgent else ORDINARY_DEBT)
            chosen[record] = is_bid and balance - price >= -debt
        else:  # the threshold may lie among equal scores, which are taken as the budget allows
            chosen[record] = is_bid and balance >= price and _through(histogram, place - 1) <= allowed
        is_rescued = is_bid and not chosen[record] and scores[record] >= LIKELY and reserve >= price
        if spends:
            account.balance, account.reserve = balance - price * chosen[record], reserve - price * is_rescued
            account.earned += earned
            account.log_weight += earned / policy.memory
            weight = math.exp(account.log_weight)
            account.span += units * weight
            if not math.isnan(times[record]):
                account.has_time, account.time = 1, times[record]
            _add(account, histogram, place, price, weight)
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
def _bin(value: float, is_loss: bool) -> int:
    if is_loss:
        place = math.log(max(value, 1e-30)) / WIDEST_LOG_LOSS
    else:
        place = math.log(max(value, 1e-9) / max(1 - value, 1e-9)) / WIDEST_LOG_ODDS
    return min(max(int((1 - place) * BINS / 2), 0), BINS - 1) + 1


@inlined
def _through(histogram: Floats, place: int) -> float:
    """The weight of the bins from the highest to this one."""
    total = 0.0
    while place > 0:
        total += histogram[place]
        place -= place & -place
    return total


@inlined
def _add(account: Struct, histogram: Floats, place: int, price: float, weight: float) -> None:
    while place <= BINS:
        histogram[place] += price * weight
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
