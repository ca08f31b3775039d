"""Predicted classes as output fields, and beside the truth."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamens.outcome import NO_CLASS, Judged
from streamens.predict.decision import PREDICTED
from streamens.predict.ledger import Guesses

DIGITS = 6  # all that a float32 holds; more would only lengthen the output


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


def judged(truth: NDArray[np.int64], guesses: Guesses, names: list[str], positive: int) -> Judged:
    predicted, majority, no_change = guesses.classes.T
    return Judged(list(names), truth, predicted, guesses.probabilities, majority, no_change, positive)
