"""Predictions as output fields, and beside the truth."""

from itertools import chain

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamens.outcome import NO_CLASS, Judged
from streamens.predict.decision import PREDICTED
from streamens.predict.ledger import Guesses
from streamens.predict.stage import Predictions
from streamens.records.events import Events
from streamens.records.join import Schedule

DIGITS = 6  # all that a float32 holds; more would only lengthen the output


def joined(parts: list[Predictions]) -> Predictions:
    """The predictions for consecutive parts of a batch, as one."""
    if len(parts) == 1:
        return parts[0]
    scored, recalled, waits, drifts = zip(*parts, strict=True)
    return Predictions(_stacked(*scored), _stacked(*recalled), np.concatenate(waits), list(chain(*drifts)))


def output_fields(scored: Guesses, names: list[str], positive: int) -> dict[str, pa.Array]:
    predicted = scored.classes[:, PREDICTED]
    unknown = predicted == NO_CLASS

    def probability_of(classes: NDArray[np.int64]) -> pa.Array:
        values = np.zeros(len(classes))
        known = np.flatnonzero(classes != NO_CLASS)
        values[known] = scored.probabilities[known, classes[known]]
        return pa.array(values.round(DIGITS), mask=unknown)

    return {
        "prediction": pa.array(names, pa.string()).take(pa.array(predicted, mask=unknown)),
        "probability": probability_of(predicted),
        "score": probability_of(np.full(len(predicted), positive)),
    }


def judge(
    events: Events, schedule: Schedule, predictions: Predictions, names: list[str], positive: int
) -> Judged:
    """Every guess whose truth this batch told, in the order of the events that told it."""
    labels = events.labels[events.is_record]
    truth, guesses = labels, predictions.scored
    if schedule.by_id.any() or (labels < 0).any():
        told = np.concatenate([np.flatnonzero(events.is_record), schedule.event])
        truth = np.concatenate([labels, schedule.lessons.answer])
        chosen = np.flatnonzero(np.concatenate([labels >= 0, schedule.joined]))
        chosen = chosen[np.argsort(told[chosen], kind="stable")]
        both = _stacked(guesses, predictions.recalled)
        truth, guesses = (truth[chosen], Guesses(both.probabilities[chosen], both.classes[chosen]))
    predicted, majority, no_change = guesses.classes.T
    return Judged(list(names), truth, predicted, guesses.probabilities, majority, no_change, positive)


def _stacked(*guesses: Guesses) -> Guesses:
    return Guesses(*map(np.concatenate, zip(*guesses, strict=True)))
