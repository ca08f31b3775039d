"""Experts that look at the order of the labels, and not at the record."""

from typing import NamedTuple

import numpy as np

from streamens.arrays import Ints, Singles, grown
from streamens.compiled.kernel import bare
from streamens.features.matrix import Schema
from streamens.models.runs import NO_LABEL, Run
from streamens.state import checks
from streamens.state.state import State

TRANSITION_MEMORY = np.float32(0.99)  # kept each time that a class is followed by anything
SHARE_MEMORY = np.float32(0.998)  # kept at each label
LEAST_COUNT = np.float32(1e-9)  # keeps decayed counts clear of denormal numbers
NAMES = ("last label", "class shares")


class Counts(NamedTuple):
    """Decayed counts of labels."""

    transitions: Singles  # [label, next label]
    shares: Singles
    latest: Ints  # one entry


class Sequence:
    """What usually follows the last label, and how common each class is.

    Every other expert counts the class shares in already, so the stacker may give them a negative
    weight, to count them only once.
    """

    def __init__(self) -> None:
        self.arrays = Counts(np.zeros((0, 0), np.float32), np.zeros(0, np.float32), np.zeros(1, np.int64))

    def grow(self, schema: Schema) -> None:
        classes, (transitions, shares, latest) = schema.outputs, self.arrays
        self.arrays = Counts(grown(transitions, (classes, classes)), grown(shares, (classes,)), latest)

    def state(self) -> State:
        return self.arrays._asdict()

    def restore(self, state: State) -> None:
        checks.fill(self.arrays, state)
        checks.within("latest", self.arrays.latest, below=max(len(self.arrays.shares), 1))


@bare
def predict_and_learn(counts: Counts, run: Run, predictions: Singles, first: int) -> None:
    _, rows, labels = run
    transitions, shares, latest = counts
    classes = len(shares)
    for step in range(len(rows)):
        row, learnt, last = rows[step], labels[step], latest[0]
        if learnt == NO_LABEL:
            # One count spread evenly, and one for a repeat.
            followers, everyone = np.float32(2), np.float32(1)
            for label in range(classes):
                followers += transitions[last, label]
                everyone += shares[label]
            even = np.float32(1 / classes)
            for label in range(classes):
                predictions[row, first, label] = (transitions[last, label] + even) / followers
                predictions[row, first + 1, label] = (shares[label] + even) / everyone
            predictions[row, first, last] += 1 / followers
        else:
            for label in range(classes):
                transitions[last, label] = transitions[last, label] * TRANSITION_MEMORY + LEAST_COUNT
                shares[label] = shares[label] * SHARE_MEMORY + LEAST_COUNT
            transitions[last, learnt] += 1
            shares[learnt] += 1
            latest[0] = learnt
