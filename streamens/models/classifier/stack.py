"""The experts and the stacker, put together."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from streamens.arrays import Flags, Floats, Ints, Singles
from streamens.compiled.bound import Call, bound
from streamens.compiled.kernel import kernel
from streamens.config.predict import PredictSettings
from streamens.features.matrix import Schema
from streamens.models.classifier import linear, neighbours, sequence, stacker, trees
from streamens.models.classifier.exemplars import Exemplars, Held, renew, topped_up
from streamens.models.history import History
from streamens.models.model import Model, ModelBatch
from streamens.models.runs import NO_LABEL, Run, run_of
from streamens.models.scaling import ABSURD, Moments, Scaler, scale, update_moments
from streamens.models.stepwise import Stepwise
from streamens.state.components import Component, prefixed
from streamens.stream.operations import Operations
from streamens.stream.pending import Pending

EXPERTS = (*trees.NAMES, *linear.NAMES, *neighbours.NAMES, *sequence.NAMES)
TREES, LINEAR, NEIGHBOURS, SEQUENCE = (
    EXPERTS.index(expert.NAMES[0]) for expert in (trees, linear, neighbours, sequence)
)
MEMBERS = len(EXPERTS)  # where those of `predict.members` begin
LONGEST_RUN = 1024  # operations that one expert takes before the next: their arrays then stay in cache
SCATTER = 7919  # a prime above any count of exemplars, whose multiples mix their classes


class StackPart(Component, Protocol):
    """Owns some of the model's arrays. Only `grow` replaces them."""

    arrays: Any

    def grow(self, schema: Schema) -> None: ...


class Stack(NamedTuple):
    """The whole model, as the kernels see it."""

    is_category: Flags
    moments: Moments
    exemplars: Held
    trees: trees.TreeRing
    linear: linear.Coefficients
    neighbours: neighbours.Memory
    sequence: sequence.Counts
    stacker: stacker.StackerArrays


_NO_MEMBERS = np.empty((0, 0, 0), np.float32)


class StackedClassifier(Model):
    """Live trees, linear models, neighbours and the order of labels, stacked.

    The experts learn from each label on their own. The stacker learns from what they predicted when the
    record was scored, so an expert that is only good with prompt labels fades by itself when labels are
    late. `members` are further experts.
    """

    def __init__(
        self, settings: PredictSettings, seed: int, pending: Pending, members: Mapping[str, Stepwise]
    ) -> None:
        self._seed, self._members = seed, members
        self.exemplars, self.trees = Exemplars(), trees.LiveTrees(settings.window)
        self._stacker = stacker.Stacker([*EXPERTS, *members], settings.last_label, pending)
        self._parts: dict[str, StackPart] = {
            "scaler": Scaler(),
            "exemplars": self.exemplars,
            "trees": self.trees,
            "linear": linear.Linear(),
            "neighbours": neighbours.Neighbours(),
            "sequence": sequence.Sequence(),
            "stacker": self._stacker,
        }

    def grow(self, schema: Schema) -> None:
        super().grow(schema)
        for part in self._parts.values():
            part.grow(schema)
        for member in self._members.values():
            member.grow(schema)
        self._stack = Stack(schema.is_category, *(part.arrays for part in self._parts.values()))

    def score(self, batch: ModelBatch, out: Singles) -> None:
        members = self._room_for_members(out)
        for member, predictions in zip(self._members.values(), members, strict=True):
            member.score(batch, predictions)
        self._run(batch.operations, batch.values, members, out, 0, len(out))

    def advance(self, batch: ModelBatch, out: Singles) -> None:
        if self.schema.outputs:
            members = self._room_for_members(out)
            for place, member in enumerate(self._members.values()):
                member.advance(batch, members[place])
            operations, start = batch.operations, 0
            for end in operations["fresh"].nonzero()[0].tolist():
                self._run(operations, batch.values, members, out, start, start := end + 1)
                self._train(batch.history.at(operations[end]))
            self._run(operations, batch.values, members, out, start, len(out))

    def bind_score(self, batch: ModelBatch, out: Singles) -> list[Call]:
        return super().bind_score(batch, out) if self._members else [self._bind(batch, out)]

    def bind_advance(self, batch: ModelBatch, out: Singles) -> Call:
        if self._members or not self.schema.outputs:
            return super().bind_advance(batch, out)
        run, fresh = self._bind(batch, out), batch.operations["fresh"]
        return lambda: self.advance(batch, out) if any(fresh.tolist()) else run()

    def _bind(self, batch: ModelBatch, out: Singles) -> Call:
        return bound(_predict_and_learn, self._stack, batch.operations, batch.values, _NO_MEMBERS, out)

    def _room_for_members(self, out: Singles) -> Singles:
        return out[None].repeat(len(self._members), axis=0) if self._members else _NO_MEMBERS

    def _run(
        self, operations: Operations, values: Floats, members: Singles, out: Singles, first: int, last: int
    ) -> None:
        for start in range(first, last, LONGEST_RUN):
            run = slice(start, min(start + LONGEST_RUN, last))
            own = members[:, run].copy() if self._members else members
            _predict_and_learn(self._stack, operations[run], values, own, out[run])

    def _train(self, history: History) -> None:
        """Its random numbers come from the seed and the count of labels."""
        random = np.random.default_rng([self._seed, history.learnt])
        draws = random.random(history.fresh), random.integers(2**62, size=trees.TREES_PER_CHUNK)
        _train(self._stack, history.values, history.targets, history.chunk_size, self.schema.outputs, *draws)

    def components(self) -> dict[str, Component]:
        return {**self._parts, **prefixed("members", self._members)}

    def past_predictions(self, slots: Ints) -> dict[str, Ints]:
        return self._stacker.favoured(slots)

    def expert_weights(self) -> dict[str, float]:
        return dict(zip(self._stacker.names, self._stacker.arrays.weights.tolist(), strict=True))

    def member_weights(self) -> dict[str, float]:
        return {str(age): weight for age, weight in enumerate(self.trees.chunk_weights().tolist())}


@kernel
def _predict_and_learn(
    stack: Stack, operations: Operations, values: Floats, members: Singles, out: Singles
) -> None:
    """`members` is [member, operation, class]."""
    run, classes = run_of(operations), out.shape[1]
    scaled = scale(stack.moments, stack.is_category, values, run.rows)
    predictions = np.empty((len(run.rows), len(stack.stacker.weights), classes), np.float32)
    predictions.fill(1 / classes)
    trees.predict_and_learn(stack.trees, values, run, predictions, TREES)
    linear.predict_and_learn(stack.linear, scaled, stack.is_category, run, predictions, LINEAR)
    neighbours.predict_and_learn(stack.neighbours, scaled, run, predictions, NEIGHBOURS)
    sequence.predict_and_learn(stack.sequence, run, predictions, SEQUENCE)
    for member in range(len(members)):
        for step in range(len(operations)):
            for label in range(classes if run.labels[step] == NO_LABEL else 0):
                predictions[run.records[step], MEMBERS + member, label] = members[member, step, label]
    stacker.predict_and_learn(stack.stacker, operations, run, predictions, out)


@kernel
def _train(
    stack: Stack, history: Floats, targets: Floats, chunk_size: int, classes: int, draws: Floats, seeds: Ints
) -> None:
    """There is one of the `draws` for each of the history's fresh examples."""
    fresh = len(draws)
    is_alone = trees.is_taught_alone(stack.trees, targets[-fresh:])
    if not is_alone and trees.is_routine(stack.trees, targets[-fresh:]):
        return
    update_moments(stack.moments, history[-fresh:], ABSURD)
    renew(stack.exemplars, history[-fresh:], targets[-fresh:], classes, draws)

    long = min(trees.LONG_CHUNKS * chunk_size, len(targets))
    known = topped_up(stack.exemplars, history[-long:], targets[-long:], classes)
    trees.plant(stack.trees, known, stack.is_category, classes, min(chunk_size, long), seeds)

    recent = min(neighbours.RECENT, len(targets))
    known = topped_up(stack.exemplars, history[-recent:], targets[-recent:], classes)
    scaled = scale(stack.moments, stack.is_category, known.values, np.arange(len(known.labels)))
    neighbours.choose_axes(stack.neighbours, stack.trees.importance, stack.is_category)
    neighbours.fill(stack.neighbours, scaled, known.labels, recent)
    if is_alone:
        _rehearse(stack, classes)


@kernel
def _rehearse(stack: Stack, classes: int) -> None:
    """Without the exemplars, the linear models would give the whole space to a class taught alone."""
    count = stack.exemplars.used[0]
    rows = np.arange(count) * SCATTER % count
    scaled = scale(stack.moments, stack.is_category, stack.exemplars.values, rows)
    run = Run(rows, np.arange(count), stack.exemplars.labels[rows])
    unread = np.empty((count, len(stack.stacker.weights), classes), np.float32)
    linear.predict_and_learn(stack.linear, scaled, stack.is_category, run, unread, LINEAR)
