"""Experts that look at the order of the labels, and not at the record."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.kernel import kernel
from streamens.predict.adaptive.expert import Run, Training
from streamens.predict.method import SCORE
from streamens.records.arrays import grown
from streamens.state import State

TRANSITION_MEMORY = np.float32(0.99)  # kept each time that a class is followed by anything
SHARE_MEMORY = np.float32(0.998)  # kept at each label
LEAST_COUNT = np.float32(1e-9)  # keeps decayed counts clear of denormal numbers


class Counts(NamedTuple):
    """Decayed counts of labels."""

    transitions: NDArray[np.float32]  # [label, next label]
    shares: NDArray[np.float32]
    latest: NDArray[np.int64]  # one entry


class Sequence:
    """What usually follows the last label, and how common each class is.

    Every other opinion counts the class shares in already, so the stacker may give them a negative
    weight, to count them only once.
    """

    names: tuple[str, ...] = ("last label", "class shares")

    def __init__(self) -> None:
        self._counts = Counts(np.zeros((0, 0), np.float32), np.zeros(0, np.float32), np.zeros(1, np.int64))

    def run(self, run: Run, opinions: NDArray[np.float32], first: int) -> None:
        classes, (transitions, shares, latest) = run.steps.classes, self._counts
        if len(shares) < classes:
            self._counts = Counts(grown(transitions, (classes, classes)), grown(shares, (classes,)), latest)
        _run(self._counts, run.row, run.steps.label, opinions, first)

    def train(self, training: Training) -> None:
        """Chunks mean nothing to it."""

    def state(self) -> State:
        return self._counts._asdict()

    def restore(self, state: State) -> None:
        self._counts = Counts(**state)


@kernel
def _run(
    counts: Counts,
    rows: NDArray[np.int64],
    labels: NDArray[np.int64],
    opinions: NDArray[np.float32],
    first: int,
) -> None:
    transitions, shares, latest = counts
    classes = len(shares)
    for step in range(len(rows)):
        row, learnt, last = rows[step], labels[step], latest[0]
        if learnt == SCORE:
            # One count spread evenly, and one for a repeat.
            followers, everyone = np.float32(2), np.float32(1)
            for label in range(classes):
                followers += transitions[last, label]
                everyone += shares[label]
            even = np.float32(1 / classes)
            for label in range(classes):
                opinions[row, first, label] = (transitions[last, label] + even) / followers
                opinions[row, first + 1, label] = (shares[label] + even) / everyone
            opinions[row, first, last] += 1 / followers
        else:
            for label in range(classes):
                transitions[last, label] = transitions[last, label] * TRANSITION_MEMORY + LEAST_COUNT
                shares[label] = shares[label] * SHARE_MEMORY + LEAST_COUNT
            transitions[last, learnt] += 1
            shares[learnt] += 1
            latest[0] = learnt
