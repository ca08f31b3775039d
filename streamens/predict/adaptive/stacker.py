"""Combining the experts' opinions, with weights learnt from what they said at the time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.kernel import bare, kernel
from streamens.predict.method import NO_RECEIPT, SCORE, Steps

FLOOR = 0.003  # added to every opinion, so that no expert has a veto
STEP = 0.1
MEMORY = 0.9995  # how much of its sum of squared gradients a weight keeps at each prompt label
PROMPT = 10.0  # labels that wait much longer than this many records count as late
SURE = 0.9995  # a label that was given this much teaches too little to be worth the time
NEGLIGIBLE = -14.0  # a logit this far below the top gives less than the least noise does
FIRST_NOISE = (0.02, 50.0)
NOISE_RATE = 0.003
LEAST_NOISE, MOST_NOISE = 1e-4, 0.5


class Stack(NamedTuple):
    """By expert, except for the noise."""

    weights: NDArray[np.float64]
    squares: NDArray[np.float64]
    least: NDArray[np.float64]  # the bounds of each weight
    most: NDArray[np.float64]
    noise: NDArray[np.float64]  # the share of labels that look random, and how many labels that rests on


class Said(NamedTuple):
    """The stacker's receipts."""

    logs: NDArray[np.float32]  # [slot, expert, class]: the log of each opinion
    classes: NDArray[np.int16]  # [slot]: how many classes there were; 0 if the record was not scored


@kernel
def stack_run(
    stack: Stack, said: Said, steps: Steps, rows: NDArray[np.int64], opinions: NDArray[np.float32]
) -> None:
    """The probabilities are the softmax of a weighted sum of log opinions, learnt by AdaGrad on log loss.

    A share of the probability is spread evenly, for labels that nothing explains. That share is learnt too,
    by EM, and keeps the probabilities calibrated under label noise.

    A late label describes a state of the stream that may have passed, so its step is smaller and is
    remembered for longer. The weights then settle on what is best in the long run at that delay.
    """
    weights, squares, least, most, noise = stack
    logs = said.logs
    kept, fresh = logs.reshape(len(logs), -1), opinions.reshape(len(opinions), logs[0].size)
    shares = np.empty(logs.shape[2])
    computed = -1
    _take_logs(opinions.reshape(-1))
    for step in range(len(steps.slot)):
        slot, truth, wait = steps.slot[step], steps.label[step], steps.wait[step]
        if truth == SCORE:
            said.classes[slot] = logs.shape[2]
            row = rows[step]
            for place in range(fresh.shape[1]):
                kept[slot, place] = fresh[row, place]
        elif wait == NO_RECEIPT or truth >= said.classes[slot]:
            continue

        classes = said.classes[slot]
        if slot != computed:
            _combine(weights, logs, slot, shares, classes)
            computed = slot
        if truth == SCORE:
            for label in range(classes):
                steps.probabilities[slot, label] = (1 - noise[0]) * shares[label] + noise[0] / classes
            continue

        promptness = PROMPT / (PROMPT + wait)
        explained = (1 - noise[0]) * shares[truth]
        trust = explained / (explained + noise[0] / classes)  # the chance that this label is not noise
        noise[1] += 1
        rate = max(NOISE_RATE * np.sqrt(promptness), 1 / noise[1])
        noise[0] = min(max(noise[0] + rate * (1 - trust - noise[0]), LEAST_NOISE), MOST_NOISE)
        if shares[truth] < SURE:
            computed = -1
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
    weights: NDArray[np.float64],
    logs: NDArray[np.float32],
    slot: int,
    shares: NDArray[np.float64],
    classes: int,
) -> None:
    shares.fill(0)
    for expert in range(len(weights)):
        for label in range(classes):
            shares[label] += weights[expert] * logs[slot, expert, label]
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
def _take_logs(values: NDArray[np.float32]) -> None:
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
