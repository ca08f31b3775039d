"""From probabilities to a predicted class, beside the two baselines."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Flags, Floats, Ints, Singles, copy_row
from streamens.compiled.kernel import bare, inlined
from streamens.outcome import NO_CLASS
from streamens.stream.operations import NO_SLOT, SCORE, Operations

PREDICTED, MAJORITY, NO_CHANGE, TRUTH = range(4)  # the columns of decisions
CODE, PROBABILITY, POSITIVE_SCORE = range(3)  # and of results
RARITY_FLOOR = 0.001  # under balanced weights no class counts as rarer than this share of an even split
PRECISION = 1e6  # six digits are all that a float32 holds; more would only lengthen the output


class Decider(NamedTuple):
    """Classes are numbered as models number them."""

    counts: Ints  # of the labels learnt so far
    latest: Ints  # one entry: the last of them
    codes: Ints  # each class's code in the stream
    probabilities: Singles  # [slot, class], of the pending predictions
    decisions: NDArray[np.int16]  # [slot, column]
    is_balanced: bool
    positive: int  # or NO_CLASS
    threshold: float  # for the positive class, or NaN


@bare
def decide(
    decider: Decider,
    operations: Operations,
    probabilities: Singles,
    decisions: NDArray[np.int16],
    results: Floats,
    is_wrong: Flags,
    errors: Floats,
) -> None:
    """Fill in the last four. At a label, `probabilities` and `decisions` get those of its record."""
    counts = decider.counts[: probabilities.shape[1]]
    total = majority = record = 0
    for label in range(len(counts)):
        total += counts[label]
        if counts[label] > counts[majority]:
            majority = label

    for step in range(len(operations)):
        slot, errors[step] = operations[step]["slot"], np.nan
        decisions[step].fill(NO_CLASS)
        if operations[step]["kind"] == SCORE:
            results[record].fill(np.nan)
            if len(counts):
                best = _best(decider, probabilities, step, total)
                decisions[step, PREDICTED], decisions[step, MAJORITY] = best, majority
                decisions[step, NO_CHANGE] = decider.latest[0]
                score = probabilities[step, decider.positive] if decider.positive != NO_CLASS else 0.0
                results[record, CODE] = decider.codes[best]
                results[record, PROBABILITY] = np.rint(probabilities[step, best] * PRECISION) / PRECISION
                results[record, POSITIVE_SCORE] = np.rint(score * PRECISION) / PRECISION
            if slot != NO_SLOT:
                copy_row(probabilities, step, decider.probabilities, slot)
                copy_row(decisions, step, decider.decisions, slot)
            record += 1
            continue

        truth = int(operations[step]["target"])
        counts[truth] += 1
        total += 1
        decider.latest[0] = truth
        if counts[truth] > counts[majority] or (counts[truth] == counts[majority] and truth < majority):
            majority = truth
        if slot != NO_SLOT:
            decider.decisions[slot, TRUTH] = truth
            copy_row(decider.probabilities, slot, probabilities, step)
            copy_row(decider.decisions, slot, decisions, step)
            if decisions[step, PREDICTED] != NO_CLASS:
                errors[step] = is_wrong[step] = decisions[step, PREDICTED] != truth


@inlined
def _best(decider: Decider, probabilities: Singles, step: int, total: int) -> int:
    """Ties go to the class that was learnt first."""
    classes = probabilities.shape[1]
    held_out = NO_CLASS if np.isnan(decider.threshold) else decider.positive
    best, best_worth = held_out, -1.0
    if held_out == NO_CLASS or probabilities[step, held_out] < decider.threshold:
        for label in range(classes):
            worth = np.float64(probabilities[step, label])
            if decider.is_balanced:
                worth /= decider.counts[label] + RARITY_FLOOR * total / classes
            if label != held_out and worth > best_worth:
                best, best_worth = label, worth
    return max(best, 0)  # the first class, if no probability is a number
