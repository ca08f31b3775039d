"""Softmax regression, learnt one label at a time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.kernel import bare, kernel
from streamens.lanes import LANES, load, splat, store
from streamens.predict.adaptive.expert import Run, Training
from streamens.predict.adaptive.pairs import FAST, HALF, SLOW, lane, paired, widened, width
from streamens.predict.method import SCORE
from streamens.records.arrays import grown
from streamens.state import State

BUCKETS = 256  # weights for each category field; later categories share them
STEP = paired(0.1, 0.6)
MEMORY = paired(0.9995, 0.99)  # how much of its sum of squared gradients a weight keeps at each update
SURE = 0.995  # a label that both learners gave this much teaches too little to be worth the time


class Model(NamedTuple):
    """One row for the bias, then one for each number and BUCKETS for each category field."""

    weights: NDArray[np.float32]  # [row, class in pairs]
    squares: NDArray[np.float32]  # [row, slow or fast]


class Linear:
    """A slow and a fast learner, with steps scaled for each row of weights as in RMSProp."""

    names: tuple[str, ...] = ("slow linear", "fast linear")

    def __init__(self) -> None:
        self._model = Model(np.zeros((0, 0), dtype=np.float32), np.zeros((0, 2), dtype=np.float32))

    def run(self, run: Run, opinions: NDArray[np.float32], first: int) -> None:
        is_category = run.steps.is_category
        rows = 1 + len(is_category) + (BUCKETS - 1) * int(np.count_nonzero(is_category))
        weights, squares = self._model
        if weights.shape != (rows, width(run.steps.classes)):
            self._model = Model(widened(weights, rows, width(run.steps.classes)), grown(squares, (rows, 2)))
        _run(self._model, run.scaled, is_category, run.row, run.steps.label, opinions, first)

    def train(self, training: Training) -> None:
        """Chunks mean nothing to it."""

    def state(self) -> State:
        return self._model._asdict()

    def restore(self, state: State) -> None:
        self._model = Model(**state)


@kernel
def _run(
    model: Model,
    scaled: NDArray[np.float32],
    is_category: NDArray[np.bool_],
    rows: NDArray[np.int64],
    labels: NDArray[np.int64],
    opinions: NDArray[np.float32],
    first: int,
) -> None:
    weights, squares = model
    classes, span = opinions.shape[2], weights.shape[1]
    terms = np.zeros(1 + len(is_category), dtype=np.int64)  # the rows of weights that a record uses
    inputs = np.ones(1 + len(is_category), dtype=np.float32)
    shares = np.empty(span, dtype=np.float32)
    rate = np.empty(LANES, dtype=np.float32)
    computed = -1  # the row that `shares` is for: a label that follows its record at once can reuse it
    for step in range(len(rows)):
        row, label = rows[step], labels[step]
        if row != computed:
            start = 1
            for feature in range(len(is_category)):
                if is_category[feature]:
                    terms[feature + 1] = start + (int(scaled[row, feature]) & (BUCKETS - 1))
                    start += BUCKETS
                else:
                    terms[feature + 1], inputs[feature + 1] = start, scaled[row, feature]
                    start += 1
            for block in range(0, span, LANES):
                logits = splat(0)
                for term in range(len(terms)):
                    logits += load(weights, terms[term] * span + block) * splat(inputs[term])
                store(shares, block, logits)
            _softmax(shares, classes)
            computed = row

        if label == SCORE:
            for label in range(classes):
                opinions[row, first, label] = shares[lane(label) + SLOW]
                opinions[row, first + 1, label] = shares[lane(label) + FAST]
        elif min(shares[lane(label) + SLOW], shares[lane(label) + FAST]) < SURE:
            computed = -1
            shares[lane(label) + SLOW] -= 1
            shares[lane(label) + FAST] -= 1
            for term in range(len(terms)):
                for pace in range(2):
                    gradient = shares[lane(label) + pace * HALF] * inputs[term]
                    square = (
                        squares[terms[term], pace] * MEMORY[pace * HALF]
                        + gradient * gradient
                        + np.float32(1e-9)
                    )
                    squares[terms[term], pace] = square
                    size = STEP[pace * HALF] * inputs[term] / np.sqrt(square + np.float32(1))
                    for place in range(HALF):
                        rate[pace * HALF + place] = size
                for block in range(0, span, LANES):
                    at = terms[term] * span + block
                    store(weights, at, load(weights, at) - load(rate, 0) * load(shares, block))


@bare
def _softmax(logits: NDArray[np.float32], classes: int) -> None:
    """In place, for both learners. Lanes beyond the last class become zero."""
    for pace in (SLOW, FAST):
        top = logits[pace]
        for label in range(classes):
            top = max(top, logits[lane(label) + pace])
        for label in range(classes):
            logits[lane(label) + pace] = max(logits[lane(label) + pace] - top, np.float32(-16))
    for block in range(0, len(logits), LANES):
        power = splat(1) + load(logits, block) * splat(1 / 256)  # (1 + x/256)^256 is close to e^x
        for _ in range(8):
            power *= power
        store(logits, block, power)
    for pace in (SLOW, FAST):
        total = np.float32(0)
        for label in range(classes):
            total += logits[lane(label) + pace]
        scale = np.float32(1) / total
        for label in range(len(logits) // 2):
            logits[lane(label) + pace] *= scale if label < classes else np.float32(0)
