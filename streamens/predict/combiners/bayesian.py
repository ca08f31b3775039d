"""Bayesian model averaging, with forgetting."""

import numpy as np

from streamens.kernel import kernel
from streamens.predict.combiners.combiner import Combiner
from streamens.predict.history import Chunk
from streamens.predict.members.kind import Floats, Ints, softmax
from streamens.predict.method import SCORE, Steps
from streamens.predict.window.window import Window

MEMORY = 0.95  # the share of a log likelihood that each label keeps; with more, one member takes all
FLOOR = 0.01  # added to each probability, so that one confident mistake is not fatal


class Bayesian(Combiner):
    """Merit is the decayed log likelihood of the labels since the member was trained. Each label moves it."""

    def review(self, window: Window, chunk: Chunk) -> None:
        newest = window.newest
        best = max((member.merit for member in window.members if member not in newest), default=0.0)
        for member in newest:
            member.merit = best  # it has no record yet, and has seen the latest data
        window.evict()

    def weights(self, window: Window) -> Floats:
        return np.asarray(softmax(np.array([[member.merit for member in window.members]]))[0])

    def run(self, window: Window, steps: Steps) -> tuple[Floats, Floats]:
        slots, rows = steps.records()
        merits = np.array([member.merit for member in window.members])
        said = window.predict(steps.values, slots, steps.classes)
        support = _follow(merits, said, rows, steps.label)
        for member, merit in zip(window.members, merits.tolist(), strict=True):
            member.merit = merit
        return said[:, rows[steps.label == SCORE]], support[steps.label == SCORE]


@kernel
def _follow(merits: Floats, said: Floats, rows: Ints, labels: Ints) -> Floats:
    """Update `merits` at each label, and return the support at each other step."""
    support = np.zeros((len(rows), said.shape[2]))
    for step in range(len(rows)):
        best = merits.max()
        for member in range(len(merits)):
            opinion = said[member, rows[step]]
            if labels[step] == SCORE:
                weight = np.exp(merits[member] - best)
                for label in range(len(opinion)):
                    support[step, label] += weight * opinion[label]
            else:
                merits[member] = MEMORY * merits[member] + np.log(opinion[labels[step]] + FLOOR)
    return support
