"""A window and a combiner, as a method."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Floats, Ints, Singles, grown
from streamens.config.predict import PredictSettings
from streamens.errors import ConfigError
from streamens.features.matrix import Schema
from streamens.methods.combiners.combiner import Combiner
from streamens.methods.combiners.registry import COMBINERS
from streamens.methods.combiners.regression import NUMBER_COMBINERS
from streamens.methods.counts import running_counts
from streamens.methods.members.kind import normalised
from streamens.methods.members.registry import chosen_kinds
from streamens.methods.window.window import Window
from streamens.models.history import History
from streamens.models.stepwise import Steps, Stepwise
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.pending import Pending, PendingColumn

DEFAULT_MEMBERS = ("random-forest",)


class Windowed(Stepwise):
    """What the two tasks share."""

    def __init__(self, settings: PredictSettings, seed: int, pending: Pending, combiner: Combiner) -> None:
        self._kinds = chosen_kinds(settings, DEFAULT_MEMBERS)
        self._combiner = combiner
        size = combiner.window or settings.window
        self._window = Window(self._kinds, size, seed)
        self._places = [(name, place) for name in self._kinds for place in range(size)]
        # What the member in each place predicted.
        kind = np.float64 if settings.is_regression else np.int16
        self._favoured = PendingColumn(pending, "favoured", kind, len(self._places))

    def _holders(self) -> list[int]:
        """The member in each place, newest first. While the window fills, the oldest takes the rest."""
        by_kind: dict[str, list[int]] = {}
        for index, member in enumerate(self._window.members):
            by_kind.setdefault(member.name, []).insert(0, index)
        return [by_kind[name][: place + 1][-1] for name, place in self._places]

    def past_predictions(self, slots: Ints) -> dict[str, NDArray[Any]]:
        if not self._window.members:
            return {}
        favoured, holders = self._favoured.values[slots], self._holders()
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
        return {"window": self._window.state(), "favoured": self._favoured.stored()}

    def restore(self, state: State) -> None:
        self._window.restore(state["window"], self.schema)
        self._favoured.restore(state, "favoured")


class ChunkEnsemble(Windowed):
    """Until the first members are trained, it predicts from the counts of the labels."""

    def __init__(self, settings: PredictSettings, seed: int, pending: Pending) -> None:
        super().__init__(settings, seed, pending, COMBINERS[settings.method]())
        for name, kind in self._kinds.items():
            if self._combiner.needs_probabilities and not kind.gives_probabilities:
                able = [method for method, combiner in COMBINERS.items() if not combiner.needs_probabilities]
                raise ConfigError(
                    f"method {settings.method!r} needs probabilities, and member {name!r} gives none. "
                    f"Choose another member, or a method from: adaptive, {', '.join(able)}"
                )
        self._counts = np.zeros(0)

    def grow(self, schema: Schema) -> None:
        super().grow(schema)
        self._counts = grown(self._counts, (schema.outputs,))

    def run(self, steps: Steps, out: Singles) -> None:
        scored = steps.operations[steps.is_score]
        if self._window.members:
            predictions, support = self._combiner.run(self._window, steps, self.schema.outputs)
            self._favoured.keep(scored, predictions.argmax(axis=2)[self._holders()].T)
        else:
            support = running_counts(self._counts, steps)
            self._favoured.keep(scored, support.argmax(axis=1)[:, None])
        out[steps.is_score] = normalised(support)

    def state(self) -> State:
        return super().state() | {"counts": self._counts}

    def restore(self, state: State) -> None:
        super().restore(state)
        checks.within("favoured", self._favoured.values, below=max(self.schema.outputs, 1))
        self._counts = checks.array(state, "counts", np.float64, self.schema.outputs)


class NumberEnsemble(Windowed):
    """Until the first members are trained, the estimates stay at the labels' mean."""

    def __init__(self, settings: PredictSettings, seed: int, pending: Pending) -> None:
        super().__init__(settings, seed, pending, NUMBER_COMBINERS[settings.method](settings))

    def run(self, steps: Steps, out: Floats) -> None:
        scored = steps.operations[steps.is_score]
        if self._window.members:
            predictions, out[steps.is_score] = self._combiner.run(self._window, steps, 1)
            self._favoured.keep(scored, predictions[self._holders(), :, 0].T)
        else:
            self._favoured.keep(scored, out[steps.is_score])
