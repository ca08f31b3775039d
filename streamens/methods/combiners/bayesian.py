"""Bayesian model averaging, with forgetting."""

import numpy as np

from streamens.arrays import Floats, Ints
from streamens.compiled.kernel import kernel
from streamens.methods.combiners.combiner import Combiner
from streamens.methods.members.kind import softmax
from streamens.methods.window.window import Window
from streamens.models.history import Chunk
from streamens.models.runs import NO_LABEL, run_of
from streamens.models.stepwise import Steps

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

    def run(self, window: Window, steps: Steps, outputs: int) -> tuple[Floats, Floats]:
        operations, (rows, records, labels) = steps.operations, run_of(steps.operations)
        serials = np.empty(len(rows), np.int64)
        # A self-contained example has no serial, but its label has a count.
        serials[records] = np.where(operations["serial"] < 0, -operations["learnt"], operations["serial"])
        merits = np.array([member.merit for member in window.members])
        predictions = window.predict(steps.values[rows], serials, outputs)
        support = _follow(merits, predictions, records, labels)
        for member, merit in zip(window.members, merits.tolist(), strict=True):
            member.merit = merit
        return predictions[:, records[steps.is_score]], support[steps.is_score]


@kernel
def _follow(merits: Floats, predictions: Floats, rows: Ints, labels: Ints) -> Floats:
    """Update `merits` at each label, and return the support at each other step."""
    support = np.zeros((len(rows), predictions.shape[2]))
    for step in range(len(rows)):
        best = merits.max()
        for member in range(len(merits)):
            prediction = predictions[member, rows[step]]
            if labels[step] == NO_LABEL:
                weight = np.exp(merits[member] - best)
                for label in range(len(prediction)):
                    support[step, label] += weight * prediction[label]
            else:
                merits[member] = MEMORY * merits[member] + np.log(prediction[labels[step]] + FLOOR)
    return support
