"""The experts and the blend, put together."""

import numpy as np

from streamens.config.predict import PredictSettings
from streamens.predict.adaptive.scaling import Scaler
from streamens.predict.adaptive.trees import LONG_CHUNKS
from streamens.predict.combiners.algebraic import Average
from streamens.predict.history import History
from streamens.predict.members.kind import Floats, Ints
from streamens.predict.members.registry import chosen_kinds
from streamens.predict.method import Method
from streamens.predict.regression.adaptive.additive import SLOW, Additive
from streamens.predict.regression.adaptive.blend import Blend, blend_run
from streamens.predict.regression.adaptive.forest import LiveForest
from streamens.predict.regression.steps import NumberSteps
from streamens.predict.window.window import Window
from streamens.records.receipts import Receipts
from streamens.state import State
from streamens.trees.growing import Sample

OF_FEATURES = (
    "slow leaves", "joint leaves",
    "slow curves", "fast curves",
    "curves and slow leaves", "curves and joint leaves",
)  # fmt: skip
OF_ORDER = ("last label", "slow change", "joint change", "last error")


class AdaptiveRegressor(Method[NumberSteps]):
    """Three forests learn the label, what the curves miss, and the change since the label before.

    Which of them suits the stream is for the blend to find. Those that lean on the last label fade by
    themselves when labels are late.
    """

    def __init__(self, settings: PredictSettings, seed: int, receipts: Receipts) -> None:
        self._seed = seed
        self._receipts = receipts
        self._scaler = Scaler()
        self._curves = Additive()
        self._forests = {name: LiveForest(settings.window) for name in ("label", "miss", "change")}
        self._windows = {
            name: Window({name: kind}, settings.window, seed) for name, kind in chosen_kinds(settings).items()
        }
        self._names = [*OF_FEATURES, *OF_ORDER, *self._windows]
        self._blend = Blend.even(~np.isin(self._names, () if settings.last_label else OF_ORDER))
        self._origin: float | None = None  # the first label. Experts learn how the others differ from it
        self._last = np.zeros(2)  # the last label, and the last error

    def run(self, steps: NumberSteps) -> None:
        if self._origin is None:
            self._origin = float(steps.target[0])
        (slots, rows), targets = steps.records(), steps.target - self._origin

        def forest(name: str, base: Floats) -> Floats:
            return base + self._forests[name].run(steps.values, slots, rows, targets - base)

        scaled = self._scaler.scale(steps.values, slots, steps.is_category)
        curves = self._curves.run(scaled, steps.is_category, rows, targets)
        refined = forest("miss", curves[SLOW])
        opinions = [*forest("label", np.zeros(len(rows))), *curves, *refined]
        last_label, last_error = self._latest(np.array([targets, targets - refined[SLOW]]))
        opinions += [last_label, *forest("change", last_label), refined[SLOW] + last_error]
        members = [_mean(window, steps) for window in self._windows.values()]
        kept = self._receipts.column("opinions", np.float64, len(self._names), fill=np.nan)
        blend_run(self._blend, steps, np.array([*(self._origin + each for each in opinions), *members]), kept)

    def _latest(self, figures: Floats) -> Floats:
        """`figures` is [kind, step], and NaN where no label came. Gives the latest before each step."""
        learns = ~np.isnan(figures[0])
        known = np.column_stack([self._last, figures[:, learns]])
        self._last = known[:, -1].copy()
        return known[:, np.cumsum(learns) - learns]

    def train(self, history: History) -> None:
        random = np.random.default_rng([self._seed, history.learnt])
        self._scaler.learn(history.latest(history.fresh))
        recent = history.latest(LONG_CHUNKS * history.chunk_size)
        every, labels = np.arange(len(recent.labels)), recent.labels - self._origin
        scaled = self._scaler.scale(recent.values, every, recent.is_category)
        curves = self._curves.run(scaled, recent.is_category, every, np.full(len(every), np.nan))
        targets = {
            "label": labels,
            "miss": labels - curves[SLOW],
            "change": np.diff(labels, prepend=labels[0]),
        }
        sample = Sample.of(recent.values, labels, recent.is_category)
        for name, target in targets.items():
            self._forests[name].train(sample, target, history.chunk_size, random)
        for window in self._windows.values():
            Average().review(window, window.add(history))

    def guesses(self, slots: Ints) -> dict[str, Floats]:
        return dict(zip(self._names, self._receipts["opinions"][slots].T, strict=True))

    def expert_weights(self) -> dict[str, float]:
        return dict(zip(self._names, self._blend.weights.tolist(), strict=True))

    def state(self) -> State:
        return {
            "origin": self._origin,
            "last": self._last,
            "scaler": self._scaler.state(),
            "curves": self._curves.state(),
            "forests": {name: forest.state() for name, forest in self._forests.items()},
            "windows": {name: window.state() for name, window in self._windows.items()},
            "blend": self._blend._asdict(),
        }

    def restore(self, state: State) -> None:
        self._origin, self._last = state["origin"], state["last"]
        if (state["blend"]["usable"] == self._blend.usable).all():  # or else `last_label` has changed
            self._blend = Blend(**state["blend"])
        self._scaler.restore(state["scaler"])
        self._curves.restore(state["curves"])
        for name, forest in self._forests.items():
            forest.restore(state["forests"][name])
        for name, window in self._windows.items():
            window.restore(state["windows"][name])


def _mean(window: Window, steps: NumberSteps) -> Floats:
    """What the window says at each step that scores. Before its first member, the labels' mean."""
    said, scored = steps.estimates[steps.slot], steps.scored
    if window.members and len(scored):
        mean = Average().combine(window.predict(steps.values, scored, 1), Average().weights(window))
        said[np.isnan(steps.target)] = mean[:, 0]
    return said
