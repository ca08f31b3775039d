"""Any method, begun from other streams' models."""

import numpy as np
from numpy.typing import NDArray

from streamens.kernel import kernel
from streamens.predict.history import History
from streamens.predict.members.kind import Floats, Ints
from streamens.predict.method import NO_RECEIPT, SCORE, Method, Steps
from streamens.predict.recent import Recent, Refitting
from streamens.predict.transfer.panel import Panel
from streamens.records.receipts import Receipts
from streamens.state import State

OWN = 0  # the place of the stream's own method among the voices
FIRST_LABELS = 3  # the first weights count as this many labels, so that a few real ones can overturn them
MOST_LABELS = 20  # the weights follow only the last so many, since the own method improves quickly at first
FADE = 0.1  # each label also counts for the own method by this share, whatever was said of it
FLOOR = 0.01  # added to each opinion of a label, so that one wrong label cannot swing the weights
LEAST_WEIGHT = 1e-6  # a source can come back from this, and arithmetic on it is never denormal


class WarmStarted(Method[Steps]):
    """A weighted mean of the stream's own method and the sources. The sources begin with all the weight.

    The own method learns exactly as it would with no sources. Each label moves weight to the voices that
    expected it when its record was scored.
    """

    def __init__(self, own: Method[Steps], panel: Panel, seed: int, receipts: Receipts) -> None:
        self._panel = panel
        self._own = own
        self._seed = seed
        self._receipts = receipts
        self._weights = np.array([0.0, *np.full(len(panel.voices), 1 / len(panel.voices))])
        self._labels = FIRST_LABELS

    def run(self, steps: Steps) -> None:
        self._own.run(steps)
        said = self._receipts.column("voices", np.float32, len(self._weights), steps.classes)
        if len(scored := steps.scored):
            said[scored, OWN] = steps.probabilities[scored]
            said[scored, OWN + 1 :] = self._panel.opinions(steps.values[scored], steps.classes).swapaxes(0, 1)
        self._labels = mix(self._weights, self._labels, said, steps)

    def train(self, history: History) -> None:
        self._own.train(history)

    def refit(self, recent: Recent, history: History) -> None:
        self._panel.refit(
            recent.latest(recent.chunk_size), np.random.default_rng([self._seed, recent.scored])
        )
        if history.learnt and isinstance(self._own, Refitting):
            self._own.refit(recent, history)

    def guesses(self, slots: Ints) -> dict[str, Ints]:
        favoured = self._receipts["voices"][slots, OWN + 1 :].argmax(axis=2)
        return self._own.guesses(slots) | dict(zip(self._panel.voices, favoured.T, strict=True))

    def expert_weights(self) -> dict[str, float]:
        own, *borrowed = self._weights.tolist()
        weights = {name: own * weight for name, weight in self._own.expert_weights().items()}
        return weights | dict(zip(self._panel.voices, borrowed, strict=True))

    def member_weights(self) -> dict[str, float]:
        return self._own.member_weights()

    def state(self) -> State:
        return {
            "own": self._own.state(),
            "panel": self._panel.state(),
            "weights": self._weights,
            "labels": self._labels,
        }

    def restore(self, state: State) -> None:
        self._own.restore(state["own"])
        self._panel.restore(state["panel"])
        self._weights, self._labels = state["weights"], state["labels"]


@kernel
def mix(weights: Floats, labels: int, said: NDArray[np.float32], steps: Steps) -> int:
    """Score by the weighted mean of `said[slot, voice]`, and learn the weights by online EM.

    `labels` is how many the weights rest on. Returns that number after these steps.
    """
    for step in range(len(steps.slot)):
        slot, truth = steps.slot[step], steps.label[step]
        if truth == SCORE:
            for label in range(said.shape[2]):
                total = 0.0
                for voice in range(len(weights)):
                    total += weights[voice] * said[slot, voice, label]
                steps.probabilities[slot, label] = total
            continue
        labels = min(labels + 1, MOST_LABELS)
        expected, borrowed = FLOOR, 0.0
        for voice in range(len(weights)):
            expected += weights[voice] * said[slot, voice, truth]
        for voice in range(OWN + 1, len(weights)):
            if steps.wait[step] != NO_RECEIPT:
                weights[voice] *= 1 + ((said[slot, voice, truth] + FLOOR) / expected - 1) / labels
            weights[voice] = max(weights[voice] * (1 - FADE / labels), LEAST_WEIGHT)
            borrowed += weights[voice]
        weights[OWN] = 1 - borrowed
    return labels
