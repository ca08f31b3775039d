"""An interval around each prediction, from the errors of recent ones."""

from typing import NamedTuple

import numpy as np

from streamens.arrays import Floats, Ints, copy_row
from streamens.compiled.kernel import bare, inlined
from streamens.keyed import Struct
from streamens.stream.operations import LEARN, NO_SLOT, SCORE, Operations

PREDICTED, LOWER, UPPER, MEAN, LAST_VALUE, TRUTH = range(6)  # the columns of estimates

TAIL = 0.05  # the share of labels that should fall beyond each end
ERRORS_KEPT = 300
FEWEST_ERRORS = 19  # the extremes of fewer cannot hold 90% of what follows
STEP = 0.005  # how far a miss moves its end's rank: adaptive conformal inference (Gibbs and Candès, 2021)
PROMPT = 100.0  # a label that waits much longer judges an interval that is long gone, so it moves ranks less
WAITS_COVERED = 3  # errors from a stretch shorter than the wait say little about those a whole wait later
GOLDEN = 0.6180339887498949  # its multiples spread evenly, and line up with no rhythm in the stream
LEAST_TAIL, MOST_TAIL = -0.05, 0.25  # below 0, an end goes beyond the most extreme error


class Residuals(NamedTuple):
    """The latest errors, as the target less the prediction."""

    arrived: Floats  # a ring
    ranked: Floats  # the same, in rising order
    seen: Ints  # one entry: how many there have ever been
    tails: Floats  # the share of them to leave out, below and above

    @classmethod
    def none(cls) -> "Residuals":
        return cls(np.zeros(ERRORS_KEPT), np.zeros(ERRORS_KEPT), np.zeros(1, np.int64), np.full(2, TAIL))


@bare
def bound(errors: Residuals, operations: Operations, estimates: Floats, pending: Floats) -> None:
    """Fill in the ends for each record scored. At a label, recall its estimates and learn the error."""
    for step in range(len(operations)):
        slot, truth, kept = (
            operations[step]["slot"],
            operations[step]["label"],
            min(errors.seen[0], ERRORS_KEPT),
        )
        if operations[step]["kind"] == SCORE:
            predicted = estimates[step, PREDICTED]
            if kept >= FEWEST_ERRORS:
                estimates[step, LOWER] = predicted + min(_quantile(errors.ranked[:kept], errors.tails[0]), 0)
                estimates[step, UPPER] = predicted + max(
                    _quantile(errors.ranked[:kept], 1 - errors.tails[1]), 0
                )
            if slot != NO_SLOT:
                copy_row(estimates, step, pending, slot)
        elif slot != NO_SLOT:
            learns = operations[step]["kind"] == LEARN
            pending[slot, TRUTH] = truth if learns else pending[slot, TRUTH]
            copy_row(pending, slot, estimates, step)
            if not (learns and np.isnan(operations[step]["replaced"])):
                continue
            if not np.isnan(estimates[step, PREDICTED]) and (
                kept < ERRORS_KEPT or _is_sampled(operations[step])
            ):
                _add(errors, operations[step]["target"] - estimates[step, PREDICTED])
            if not np.isnan(estimates[step, LOWER]):
                wait = operations[step]["wait"]
                # The misses of a long wait come in runs, and would carry a rank too far before it is judged.
                size = STEP * PROMPT / (PROMPT + wait) / np.sqrt(_records_per_error(wait))
                for end, missed in enumerate(
                    (truth < estimates[step, LOWER], truth > estimates[step, UPPER])
                ):
                    tail = errors.tails[end] + size * (TAIL - missed)
                    errors.tails[end] = min(max(tail, LEAST_TAIL), MOST_TAIL)


@inlined
def _is_sampled(label: Struct) -> bool:
    """Every prompt label is. Late ones are thinned, so that the errors kept cover several waits."""
    records_per_label = max(label["scored"] / max(label["learnt"], 1), 1.0)
    return bool(label["learnt"] * GOLDEN % 1 < records_per_label / _records_per_error(label["wait"]))


@inlined
def _records_per_error(wait: int) -> float:
    return max(WAITS_COVERED * wait / ERRORS_KEPT, 1.0)


@bare
def _quantile(ranked: Floats, share: float) -> float:
    """The value that so many of the next errors should fall below. Beyond 0 and 1, the range is stretched."""
    beyond = max(share - 1, 0) + min(share, 0)
    place = min(max(share * (len(ranked) + 1) - 1, 0), len(ranked) - 1)
    below = min(int(place), len(ranked) - 2)
    inside = ranked[below] + (place - below) * (ranked[below + 1] - ranked[below])
    return float(inside + beyond / TAIL * (ranked[-1] - ranked[0]))


@bare
def _add(errors: Residuals, error: float) -> None:
    """The new error takes the oldest one's place, and slides to its own."""
    arrived, ranked, seen, _ = errors
    kept, oldest = min(seen[0] + 1, ERRORS_KEPT), seen[0] % ERRORS_KEPT
    place, end = (kept - 1, 0) if seen[0] < ERRORS_KEPT else (0, kept - 1)
    while place < end:
        middle = (place + end) >> 1
        place, end = (middle + 1, end) if ranked[middle] < arrived[oldest] else (place, middle)
    while place > 0 and ranked[place - 1] > error:
        ranked[place] = ranked[place - 1]
        place -= 1
    while place < kept - 1 and ranked[place + 1] < error:
        ranked[place] = ranked[place + 1]
        place += 1
    ranked[place] = arrived[oldest] = error
    seen[0] += 1
