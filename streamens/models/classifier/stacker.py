"""Combining the experts' predictions, with weights learnt from what they predicted at the time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Floats, Ints, Singles, copy_row
from streamens.compiled.kernel import bare, kernel
from streamens.features.matrix import Schema
from streamens.models.runs import NO_LABEL, Run
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.operations import NO_SLOT, Operations
from streamens.stream.pending import Pending, PendingColumn

FLOOR = 0.003  # added to every prediction, so that no expert has a veto
STEP = 0.1
MEMORY = 0.9995  # how much of its sum of squared gradients a weight keeps at each prompt label
PROMPT = 10.0  # labels that wait much longer than this many records count as late
SURE = 0.9995  # a label that was given this much teaches too little to be worth the time
NEGLIGIBLE = -14.0  # a logit this far below the top gives less than the least noise does
FIRST_NOISE = (0.02, 50.0)
NOISE_RATE = 0.003
LEAST_NOISE, MOST_NOISE = 1e-4, 0.5
MOST_WEIGHT = 4.0  # on a stream with no errors, weights would otherwise grow for ever
WITHOUT_FEATURES = ("last label", "class shares")  # these start with no weight, and the rest with even shares


class StackerArrays(NamedTuple):
    """By expert, except where it says otherwise."""

    weights: Floats
    squares: Floats
    least: Floats  # the bounds of each weight
    most: Floats
    noise: Floats  # the share of labels that look random, and how many labels that rests on
    logs: Singles  # [slot, expert, class]: the log of each pending prediction
    classes: NDArray[np.int16]  # [slot]: how many classes there were; 0 if nothing was predicted


class Stacker:
    """It stores each expert's figures under that expert's name. One that is new must earn its weight."""

    def __init__(self, names: list[str], last_label: bool, pending: Pending) -> None:
        self.names = names
        self._logs = PendingColumn(pending, "experts", np.float32, len(names), 0)
        self._classes = PendingColumn(pending, "classes", np.int16)
        each = np.array(names)
        self.arrays = StackerArrays(
            weights=np.where(np.isin(each, WITHOUT_FEATURES), 0, 1 / (len(names) - len(WITHOUT_FEATURES))),
            squares=np.zeros(len(names)),
            least=np.where(each == "class shares", -1.0, 0.0),
            most=np.where((each == "last label") & (not last_label), 0.0, MOST_WEIGHT),
            noise=np.array(FIRST_NOISE),
            logs=self._logs.values,
            classes=self._classes.values,
        )

    def grow(self, schema: Schema) -> None:
        self._logs.grow(len(self.names), schema.outputs)
        self.arrays = self.arrays._replace(logs=self._logs.values, classes=self._classes.values)

    def favoured(self, slots: Ints) -> dict[str, Ints]:
        logs, classes = self.arrays.logs[slots], self.arrays.classes[slots]
        logs[np.broadcast_to(np.arange(logs.shape[2]) >= classes[:, None, None], logs.shape)] = -np.inf
        favoured = zip(self.names, logs.argmax(axis=2).T, strict=True)
        return {name: classes for name, classes in favoured if name not in WITHOUT_FEATURES}

    def state(self) -> State:
        weights, squares, logs = self.arrays.weights, self.arrays.squares, self._logs.stored()
        experts = {
            name: {"weight": float(weights[at]), "square": float(squares[at]), "logs": logs[:, at]}
            for at, name in enumerate(self.names)
        }
        return {"experts": experts, "noise": self.arrays.noise, "classes": self._classes.stored()}

    def restore(self, state: State) -> None:
        stacking = self.arrays
        checks.fill(stacking, state, "noise")
        self._classes.restore(state, "classes")
        checks.within("classes", stacking.classes, below=stacking.logs.shape[2] + 1)
        stacking.weights[:] = stacking.squares[:] = 0
        for at, name in enumerate(self.names):
            if expert := state["experts"].get(name):
                stacking.weights[at] = min(expert["weight"], stacking.most[at])
                stacking.squares[at] = expert["square"]
                self._logs.restore(expert, "logs", at)


@kernel
def predict_and_learn(
    stacking: StackerArrays, operations: Operations, run: Run, predictions: Singles, out: Singles
) -> None:
    """The probabilities are the softmax of a weighted sum of log predictions, learnt by AdaGrad on log loss.

    A share of the probability is spread evenly, for labels that nothing explains. That share is learnt too,
    by EM, and keeps the probabilities calibrated under label noise.

    A late label describes a state of the stream that may have passed, so its step is smaller and is
    remembered for longer. The weights then settle on what is best in the long run at that delay.
    """
    weights, squares, least, most, noise, logs, classes_then = stacking
    kept, fresh = logs.reshape(len(logs), -1), predictions.reshape(len(predictions), -1)
    shares = np.empty(out.shape[1])
    computed = NO_SLOT  # what `shares` is for
    _take_logs(predictions.reshape(-1))
    for step in range(len(operations)):
        slot, wait, truth = operations[step]["slot"], operations[step]["wait"], run.labels[step]
        if truth == NO_LABEL:
            _combine(weights, predictions, run.records[step], shares, len(shares))
            for label in range(len(shares)):
                out[step, label] = (1 - noise[0]) * shares[label] + noise[0] / len(shares)
            if slot != NO_SLOT:
                copy_row(fresh, run.records[step], kept, slot)
                classes_then[slot], computed = len(shares), slot
            continue
        if slot == NO_SLOT or truth >= classes_then[slot]:
            continue

        classes = classes_then[slot]
        if slot != computed:
            _combine(weights, logs, slot, shares, classes)
            computed = slot
        promptness = PROMPT / (PROMPT + wait)
        explained = (1 - noise[0]) * shares[truth]
        trust = explained / (explained + noise[0] / classes)  # the chance that this label is not noise
        noise[1] += 1
        rate = max(NOISE_RATE * np.sqrt(promptness), 1 / noise[1])
        noise[0] = min(max(noise[0] + rate * (1 - trust - noise[0]), LEAST_NOISE), MOST_NOISE)
        if shares[truth] < SURE:
            computed = NO_SLOT
            size, memory = STEP * np.sqrt(promptness), 1 - (1 - MEMORY) * promptness
            for expert in range(len(weights)):
                gradient = -np.float64(logs[slot, expert, truth])
                for label in range(classes):
                    gradient += shares[label] * logs[slot, expert, label]
                gradient *= trust
                squares[expert] = squares[expert] * memory + gradient**2
                moved = weights[expert] - size * gradient / np.sqrt(squares[expert] + 1)
                weights[expert] = min(max(moved, least[expert]), most[expert])


@bare
def _combine(
    weights: Floats,
    logs: Singles,
    row: int,
    shares: Floats,
    classes: int,
) -> None:
    shares.fill(0)
    for expert in range(len(weights)):
        for label in range(classes):
            shares[label] += weights[expert] * logs[row, expert, label]
    top = -np.inf
    for label in range(classes):
        top = max(top, shares[label])
    total = 0.0
    for label in range(classes):
        shares[label] = np.exp(shares[label] - top) if shares[label] - top > NEGLIGIBLE else 0.0
        total += shares[label]
    for label in range(classes):
        shares[label] /= total


@kernel
def _take_logs(values: Singles) -> None:
    """log(value + FLOOR) in place, to 1e-5. Unlike libm's, it is vectorised and the same everywhere."""
    one = np.float32(1)
    for index in range(len(values)):
        bits = np.float32(values[index] + np.float32(FLOOR)).view(np.int32)
        mantissa = np.int32((bits & 0x7FFFFF) | 0x3F800000).view(np.float32)
        ratio = (mantissa - one) / (mantissa + one)
        square = ratio * ratio
        series = one + square * (
            np.float32(1 / 3) + square * (np.float32(1 / 5) + square * np.float32(1 / 7))
        )
        values[index] = (
            np.float32((bits >> 23) - 127) * np.float32(np.log(2)) + np.float32(2) * ratio * series
        )
