"""A window and a combiner, as a classification method."""

import numpy as np

from streamens.config.predict import PredictSettings
from streamens.predict.combiners.combiner import Combiner
from streamens.predict.combiners.registry import COMBINERS
from streamens.predict.history import History
from streamens.predict.members.kind import normalised
from streamens.predict.members.registry import chosen_kinds
from streamens.predict.method import SCORE, Steps
from streamens.predict.window.window import Window
from streamens.records.arrays import grown
from streamens.records.receipts import Receipts
from streamens.state import State
from streamens_connectors.errors import ConfigError

DEFAULT_MEMBERS = ("random-forest",)


class ChunkEnsemble:
    """Until the first members are trained, it predicts from the counts of the labels."""

    def __init__(self, settings: PredictSettings, seed: int, receipts: Receipts) -> None:
        kinds = chosen_kinds(settings, DEFAULT_MEMBERS)
        self._combiner: Combiner = COMBINERS[settings.method]()
        for name, kind in kinds.items():
            if self._combiner.needs_probabilities and not kind.gives_probabilities:
                able = [method for method, combiner in COMBINERS.items() if not combiner.needs_probabilities]
                raise ConfigError(
                    f"method {settings.method!r} needs probabilities, and member {name!r} gives none. "
                    f"Choose another member, or a method from: adaptive, {', '.join(able)}"
                )
        self._window = Window(kinds, self._combiner.window or settings.window, seed)
        self._counts = np.zeros(0)

    def run(self, steps: Steps) -> None:
        if self._window.members:
            steps.probabilities[steps.scored] = normalised(self._combiner.run(self._window, steps))
            return
        learnt = steps.label[:, None] == np.arange(steps.classes)
        counts = np.cumsum(np.vstack([grown(self._counts, (steps.classes,)), learnt]), axis=0)
        steps.probabilities[steps.scored] = normalised(counts[1:][steps.label == SCORE])
        self._counts = counts[-1].copy()

    def train(self, history: History) -> None:
        self._combiner.review(self._window, self._window.add(history))

    def expert_weights(self) -> dict[str, float]:
        """Each kind's share of the weight."""
        return self._shares([member.name for member in self._window.members])

    def member_weights(self) -> dict[str, float]:
        births = sorted({member.born for member in self._window.members}, reverse=True)
        shares = self._shares([str(births.index(member.born)) for member in self._window.members])
        return dict(reversed(shares.items()))

    def _shares(self, groups: list[str]) -> dict[str, float]:
        shares: dict[str, float] = {}
        for group, weight in zip(groups, self._combiner.weights(self._window) if groups else (), strict=True):
            shares[group] = shares.get(group, 0.0) + float(weight)
        return shares

    def state(self) -> State:
        return {"counts": self._counts, "window": self._window.state()}

    def restore(self, state: State) -> None:
        self._counts = state["counts"]
        self._window.restore(state["window"])
