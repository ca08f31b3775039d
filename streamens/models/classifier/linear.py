"""Softmax regression, learnt one label at a time."""

from typing import NamedTuple

import numpy as np

from streamens.arrays import Flags, Singles, grown
from streamens.compiled.kernel import bare, kernel
from streamens.compiled.simd import WIDTH, load, splat, store
from streamens.features.matrix import Schema
from streamens.models.category_weights import OF_CATEGORY, mark_folded, unfolded
from streamens.models.classifier.pairs import (
    FAST,
    HALF,
    SLOW,
    pack,
    paired,
    place_of,
    unpacked,
    widened,
    width,
)
from streamens.models.runs import NO_LABEL, Run
from streamens.state import checks
from streamens.state.state import State

STEP = paired(0.1, 0.6)
MEMORY = paired(0.9995, 0.99)  # how much of its sum of squared gradients a weight keeps at each update
SURE = 0.995  # a label that both learners gave this much teaches too little to be worth the time
NAMES = ("slow linear", "fast linear")


class Coefficients(NamedTuple):
    """One row for the bias, then one for each number and OF_CATEGORY for each category field."""

    weights: Singles  # [row, class in pairs]
    squares: Singles  # [row, slow or fast]


def _without_simd_layout(state: State) -> State:
    return {"weights": unpacked(state["weights"], state["classes"]), "squares": state["squares"]}


class Linear:
    """A slow and a fast learner, with steps scaled for each row of weights as in RMSProp."""

    migrations = (_without_simd_layout, mark_folded)

    def __init__(self) -> None:
        self.arrays = Coefficients(np.zeros((0, 0), np.float32), np.zeros((0, 2), np.float32))
        self._classes = 0

    def grow(self, schema: Schema) -> None:
        rows, self._classes = 1 + int(np.where(schema.is_category, OF_CATEGORY, 1).sum()), schema.outputs
        self._is_category = schema.is_category
        weights, squares = self.arrays
        self.arrays = Coefficients(widened(weights, rows, width(schema.outputs)), grown(squares, (rows, 2)))

    def state(self) -> State:
        return {"weights": unpacked(self.arrays.weights, self._classes), "squares": self.arrays.squares}

    def restore(self, state: State) -> None:
        weights = self.arrays.weights
        state = unfolded(state, self._is_category, 1)
        pack(checks.array(state, "weights", np.float32, len(weights), 2, self._classes), weights)
        checks.fill(self.arrays, state, "squares")


@kernel
def predict_and_learn(
    model: Coefficients, scaled: Singles, is_category: Flags, run: Run, predictions: Singles, first: int
) -> None:
    _, rows, labels = run
    weights, squares = model
    classes, span = predictions.shape[2], weights.shape[1]
    terms = np.zeros(1 + len(is_category), dtype=np.int64)  # the rows of weights that a record uses
    inputs = np.ones(1 + len(is_category), dtype=np.float32)
    shares = np.empty(span, dtype=np.float32)
    rate = np.empty(WIDTH, dtype=np.float32)
    computed = -1  # the row that `shares` is for: a label that follows its record at once can reuse it
    for step in range(len(rows)):
        row, label = rows[step], labels[step]
        if row != computed:
            start = 1
            for feature in range(len(is_category)):
                if is_category[feature]:
                    terms[feature + 1] = start + 1 + int(scaled[row, feature])
                    start += OF_CATEGORY
                else:
                    terms[feature + 1], inputs[feature + 1] = start, scaled[row, feature]
                    start += 1
            for block in range(0, span, WIDTH):
                logits = splat(0)
                for term in range(len(terms)):
                    logits += load(weights, terms[term] * span + block) * splat(inputs[term])
                store(shares, block, logits)
            _softmax(shares, classes)
            computed = row

        if label == NO_LABEL:
            for label in range(classes):
                predictions[row, first, label] = shares[place_of(label) + SLOW]
                predictions[row, first + 1, label] = shares[place_of(label) + FAST]
        elif min(shares[place_of(label) + SLOW], shares[place_of(label) + FAST]) < SURE:
            computed = -1
            shares[place_of(label) + SLOW] -= 1
            shares[place_of(label) + FAST] -= 1
            for term in range(len(terms)):
                for pace in range(2):
                    gradient = shares[place_of(label) + pace * HALF] * inputs[term]
                    square = (
                        squares[terms[term], pace] * MEMORY[pace * HALF]
                        + gradient * gradient
                        + np.float32(1e-9)
                    )
                    squares[terms[term], pace] = square
                    size = STEP[pace * HALF] * inputs[term] / np.sqrt(square + np.float32(1))
                    for place in range(HALF):
                        rate[pace * HALF + place] = size
                for block in range(0, span, WIDTH):
                    at = terms[term] * span + block
                    store(weights, at, load(weights, at) - load(rate, 0) * load(shares, block))


@bare
def _softmax(logits: Singles, classes: int) -> None:
    """In place, for both learners. Places beyond the last class become zero."""
    for pace in (SLOW, FAST):
        top = logits[pace]
        for label in range(classes):
            top = max(top, logits[place_of(label) + pace])
        for label in range(classes):
            logits[place_of(label) + pace] = max(logits[place_of(label) + pace] - top, np.float32(-16))
    for block in range(0, len(logits), WIDTH):
        power = splat(1) + load(logits, block) * splat(1 / 256)  # (1 + x/256)^256 is close to e^x
        for _ in range(8):
            power *= power
        store(logits, block, power)
    for pace in (SLOW, FAST):
        total = np.float32(0)
        for label in range(classes):
            total += logits[place_of(label) + pace]
        scale = np.float32(1) / total
        for label in range(len(logits) // 2):
            logits[place_of(label) + pace] *= scale if label < classes else np.float32(0)
