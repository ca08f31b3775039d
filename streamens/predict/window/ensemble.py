"""A window and a combiner, as a method."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamens.config.predict import PredictSettings
from streamens.predict.combiners.combiner import Combiner
from streamens.predict.combiners.registry import COMBINERS
from streamens.predict.counts import running_counts
from streamens.predict.history import History
from streamens.predict.members.kind import Ints, normalised
from streamens.predict.members.registry import chosen_kinds
from streamens.predict.method import AnySteps, Method, Steps
from streamens.predict.window.window import Window
from streamens.records.receipts import Receipts
from streamens.state import State
from streamens_connectors.errors import ConfigError

DEFAULT_MEMBERS = ("random-forest",)


class Windowed(Method[AnySteps]):
    """What the two tasks share. The receipts' column `favoured` has what the member in each place said."""

    def __init__(self, settings: PredictSettings, seed: int, receipts: Receipts, combiner: Combiner) -> None:
        self._kinds = chosen_kinds(settings, DEFAULT_MEMBERS)
        self._combiner = combiner
        size = combiner.window or settings.window
        self._window = Window(self._kinds, size, seed)
        self._receipts = receipts
        self._places = [(name, place) for name in self._kinds for place in range(size)]

    def _holders(self) -> list[int]:
        """The member in each place, newest first. While the window fills, the oldest takes the rest."""
        by_kind: dict[str, list[int]] = {}
        for index, member in enumerate(self._window.members):
            by_kind.setdefault(member.name, []).insert(0, index)
        return [by_kind[name][: place + 1][-1] for name, place in self._places]

    def guesses(self, slots: Ints) -> dict[str, NDArray[Any]]:
        if not self._window.members:
            return {}
        favoured, holders = self._receipts["favoured"][slots], self._holders()
        return {
            f"{name} {place}": favoured[:, at]
            for at, (name, place) in enumerate(self._places)
            if holders[at] not in holders[:at]
        }

    def train(self, history: History) -> None:
        self._combiner.review(self._window, self._window.add(history, self._combiner.aim))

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
        return {"window": self._window.state()}

    def restore(self, state: State) -> None:
        self._window.restore(state["window"])


class ChunkEnsemble(Windowed[Steps]):
    """Until the first members are trained, it predicts from the counts of the labels."""

    def __init__(self, settings: PredictSettings, seed: int, receipts: Receipts) -> None:
        super().__init__(settings, seed, receipts, COMBINERS[settings.method]())
        for name, kind in self._kinds.items():
            if self._combiner.needs_probabilities and not kind.gives_probabilities:
                able = [method for method, combiner in COMBINERS.items() if not combiner.needs_probabilities]
                raise ConfigError(
                    f"method {settings.method!r} needs probabilities, and member {name!r} gives none. "
                    f"Choose another member, or a method from: adaptive, {', '.join(able)}"
                )
        self._counts = np.zeros(0)

    def run(self, steps: Steps) -> None:
        scored, favoured = steps.scored, self._receipts.column("favoured", np.int16, len(self._places))
        if self._window.members:
            said, support = self._combiner.run(self._window, steps)
            favoured[scored] = said.argmax(axis=2)[self._holders()].T
        else:
            support, self._counts = running_counts(self._counts, steps)
            favoured[scored] = support.argmax(axis=1)[:, None]
        steps.probabilities[scored] = normalised(support)

    def state(self) -> State:
        return super().state() | {"counts": self._counts}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._counts = state["counts"]
