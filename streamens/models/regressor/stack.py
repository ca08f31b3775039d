"""The experts and the blend, put together."""

from collections.abc import Mapping

import numpy as np

from streamens.arrays import Floats, Ints, Singles
from streamens.config.predict import PredictSettings
from streamens.features.matrix import Schema
from streamens.models.classifier.trees import LONG_CHUNKS
from streamens.models.history import History
from streamens.models.regressor.additive import SLOW, Additive
from streamens.models.regressor.blend import Blender, blend_run
from streamens.models.regressor.forest import LiveForest
from streamens.models.runs import run_of
from streamens.models.scaling import OUTLYING, Scaler, scale, update_moments
from streamens.models.stepwise import Steps, Stepwise
from streamens.models.trees.growing import TrainingSet
from streamens.state import checks
from streamens.state.components import Component, prefixed
from streamens.state.state import State
from streamens.stream.pending import Pending

OF_FEATURES = (
    "slow leaves", "joint leaves",
    "slow curves", "fast curves",
    "curves and slow leaves", "curves and joint leaves",
)  # fmt: skip
OF_ORDER = ("last label", "slow change", "joint change", "last error")


class StackedRegressor(Stepwise):
    """Three forests learn the label, what the curves miss, and the change since the label before.

    Which of them suits the stream is for the blend to find. Those that lean on the last label fade by
    themselves when labels are late. `members` are further experts.
    """

    def __init__(
        self, settings: PredictSettings, seed: int, pending: Pending, members: Mapping[str, Stepwise]
    ) -> None:
        self._seed, self._members = seed, members
        self._scaler = Scaler()
        self._curves = Additive()
        self._forests = {name: LiveForest(settings.window) for name in ("label", "miss", "change")}
        names = [*OF_FEATURES, *OF_ORDER, *members]
        self._blender = Blender(names, () if settings.last_label else OF_ORDER, pending)
        self._origin: float | None = None  # the first label. Experts learn how the others differ from it
        self._last = np.zeros(2)  # the last label, and the last error

    def grow(self, schema: Schema) -> None:
        super().grow(schema)
        self._scaler.grow(schema)
        self._curves.grow(schema)
        for forest in self._forests.values():
            forest.grow(schema)
        for member in self._members.values():
            member.grow(schema)

    def run(self, steps: Steps, out: Floats) -> None:
        operations, values = steps
        if self._origin is None:
            self._origin = float(operations["target"][0])
        (rows, records, _), targets = run_of(operations), operations["target"] - self._origin

        def forest(name: str, base: Floats) -> Floats:
            return base + self._forests[name].run(values, rows, records, targets - base)

        curves = self._curves.run(self._scaled(values, rows), records, targets)
        refined = forest("miss", curves[SLOW])
        experts = [*forest("label", np.zeros(len(records))), *curves, *refined]
        last_label, last_error = self._latest(np.array([targets, targets - refined[SLOW]]))
        experts += [last_label, *forest("change", last_label), refined[SLOW] + last_error]
        members = out[None].repeat(len(self._members), axis=0)
        for member, own in zip(self._members.values(), members, strict=True):
            member.run(steps, own)
        predictions = np.concatenate([self._origin + np.array(experts), members[:, :, 0]])
        blend_run(self._blender.blend, operations, predictions, self._blender.pending.values, out)

    def _scaled(self, values: Floats, rows: Ints) -> Singles:
        return scale(self._scaler.arrays, self.schema.is_category, values, rows)

    def _latest(self, figures: Floats) -> Floats:
        """`figures` is [kind, step], and NaN where no label came. Gives the latest before each step."""
        learns = ~np.isnan(figures[0])
        known = np.column_stack([self._last, figures[:, learns]])
        if learns.any():
            self._last = known[:, -1].copy()
        return known[:, np.cumsum(learns) - learns]

    def train(self, history: History) -> None:
        random = np.random.default_rng([self._seed, history.learnt])
        update_moments(self._scaler.arrays, history.latest(history.fresh).values, OUTLYING)
        recent = history.latest(LONG_CHUNKS * history.chunk_size)
        every, labels = np.arange(len(recent.labels)), recent.labels - self._origin
        curves = self._curves.run(self._scaled(recent.values, every), every, np.full(len(every), np.nan))
        targets = {
            "label": labels,
            "miss": labels - curves[SLOW],
            "change": np.diff(labels, prepend=labels[0]),
        }
        examples = TrainingSet.of(recent.values, labels, recent.is_category)
        for name, target in targets.items():
            self._forests[name].train(examples, target, history.chunk_size, random)
        for member in self._members.values():
            member.train(history)

    def past_predictions(self, slots: Ints) -> dict[str, Floats]:
        return dict(zip(self._blender.names, self._blender.pending.values[slots].T, strict=True))

    def expert_weights(self) -> dict[str, float]:
        return dict(zip(self._blender.names, self._blender.blend.weights.tolist(), strict=True))

    def components(self) -> dict[str, Component]:
        own: dict[str, Component] = {
            "origin": self,
            "scaler": self._scaler,
            "curves": self._curves,
            "blend": self._blender,
        }
        return {**own, **prefixed("forests", self._forests), **prefixed("members", self._members)}

    def state(self) -> State:
        return {"origin": self._origin, "last": self._last}

    def restore(self, state: State) -> None:
        self._origin = float(state["origin"]) if self.schema.outputs else None
        self._last = checks.array(state, "last", np.float64, 2)
