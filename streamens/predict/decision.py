"""From probabilities to a prediction, beside the guesses of the two baselines."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.kernel import kernel
from streamens.predict.method import SCORE, Steps

PREDICTED, MAJORITY, NO_CHANGE = range(3)  # the columns of `guesses`
RARITY_FLOOR = 0.001  # under balanced weights no class counts as rarer than this share of an even split


class Tally(NamedTuple):
    """The labels learnt so far."""

    counts: NDArray[np.int64]
    latest: NDArray[np.int64]  # one entry


class Policy(NamedTuple):
    """How a prediction is chosen."""

    balanced: bool
    positive: int  # the class that `threshold` is for, or -1
    threshold: float


@kernel
def decide(tally: Tally, policy: Policy, steps: Steps, guesses: NDArray[np.int16]) -> None:
    """Fill in `guesses[slot]` for each record scored. Ties go to the class that was learnt first."""
    counts = tally.counts
    total = majority = 0
    for label in range(len(counts)):
        total += counts[label]
        if counts[label] > counts[majority]:
            majority = label

    for step in range(len(steps.slot)):
        slot, learnt = steps.slot[step], steps.label[step]
        if learnt != SCORE:
            counts[learnt] += 1
            total += 1
            tally.latest[0] = learnt
            if counts[learnt] > counts[majority] or (
                counts[learnt] == counts[majority] and learnt < majority
            ):
                majority = learnt
            continue

        best, best_worth = policy.positive, -1.0
        if policy.positive < 0 or steps.probabilities[slot, policy.positive] < policy.threshold:
            for label in range(len(counts)):
                worth = np.float64(steps.probabilities[slot, label])
                if policy.balanced:
                    worth /= counts[label] + RARITY_FLOOR * total / len(counts)
                if label != policy.positive and worth > best_worth:
                    best, best_worth = label, worth
        guesses[slot, PREDICTED] = best
        guesses[slot, MAJORITY] = majority
        guesses[slot, NO_CHANGE] = tally.latest[0]
