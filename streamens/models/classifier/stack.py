"""The experts and the stacker, put together."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from streamens.arrays import Flags, Floats, Ints, Singles
from streamens.config.predict import PredictSettings
from streamens.kernel import kernel
from streamens.models.classifier import linear, neighbours, sequence, stacker, trees
from streamens.models.classifier.exemplars import Exemplars, Held, renew, topped_up
from streamens.models.model import Model, ModelBatch
from streamens.models.runs import NO_LABEL, run_of
from streamens.models.scaling import Moments, Scaler, scale, update_moments
from streamens.models.stepwise import Stepwise
from streamens.schema.features import Schema
from streamens.snapshot.components import Component, prefixed
from streamens.stream.operations import Operations
from streamens.stream.pending import Pending

EXPERTS = (*trees.NAMES, *linear.NAMES, *neighbours.NAMES, *sequence.NAMES)
TREES, LINEAR, NEIGHBOURS, SEQUENCE = (
    EXPERTS.index(expert.NAMES[0]) for expert in (trees, linear, neighbours, sequence)
)
MEMBERS = len(EXPERTS)  # where those of `predict.members` begin
LONGEST_RUN = 1024  # operations that one expert takes before the next: their arrays then stay in cache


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


class Training(NamedTuple):
    """What a batch's trainings need."""

    values: Floats  # the history buffer's
    targets: Floats
    first: int
    chunk_size: int
    luck: Floats  # one for each fresh label of each training
    seeds: Ints  # [training, tree]


_NO_TRAINING = Training(np.empty((0, 0)), np.empty(0), 0, 0, np.empty(0), np.empty((0, 0), np.int64))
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

    def score(self, operations: Operations, values: Floats, out: Singles) -> None:
        members = self._room_for_members(out)
        for member, predictions in zip(self._members.values(), members, strict=True):
            member.score(operations, values, predictions)
        _advance(self._stack, operations, values, _NO_TRAINING, members, out)

    def advance(self, batch: ModelBatch, out: Singles) -> None:
        if self.schema.outputs:
            members = self._room_for_members(out)
            for place, member in enumerate(self._members.values()):
                member.advance(batch, members[place])
            _advance(self._stack, batch.operations, batch.values, self._training(batch), members, out)

    def _room_for_members(self, out: Singles) -> Singles:
        return out[None].repeat(len(self._members), axis=0) if self._members else _NO_MEMBERS

    def _training(self, batch: ModelBatch) -> Training:
        """Each training's random numbers come from the seed and its count of labels."""
        ends, history = batch.operations["fresh"].nonzero()[0], batch.history
        if not len(ends):
            return _NO_TRAINING
        luck, seeds = [], []
        for learnt, fresh in batch.operations[ends][["learnt", "fresh"]].tolist():
            random = np.random.default_rng([self._seed, learnt])
            luck.append(random.random(fresh))
            seeds.append(random.integers(2**62, size=trees.TREES_PER_CHUNK))
        draws = np.concatenate(luck), np.array(seeds)
        return Training(history.values, history.targets, history.first, history.chunk_size, *draws)

    def components(self) -> dict[str, Component]:
        return {**self._parts, **prefixed("members", self._members)}

    def past_predictions(self, slots: Ints) -> dict[str, Ints]:
        return self._stacker.favoured(slots)

    def expert_weights(self) -> dict[str, float]:
        return dict(zip(self._stacker.names, self._stacker.arrays.weights.tolist(), strict=True))

    def member_weights(self) -> dict[str, float]:
        return {str(age): weight for age, weight in enumerate(self.trees.chunk_weights().tolist())}


@kernel
def _advance(
    stack: Stack, operations: Operations, values: Floats, training: Training, members: Singles, out: Singles
) -> None:
    start = trained = drawn = 0
    for stop in range(1, len(operations) + 1):
        last = operations[stop - 1]
        if last["fresh"] or stop == len(operations) or stop - start == LONGEST_RUN:
            _predict_and_learn(stack, operations[start:stop], values, members[:, start:stop], out[start:stop])
            start = stop
        if last["fresh"]:
            end = last["learnt"] - training.first
            history, targets = training.values[:end], training.targets[:end]
            luck, seeds = training.luck[drawn : drawn + last["fresh"]], training.seeds[trained]
            _train(stack, history, targets, training.chunk_size, out.shape[1], luck, seeds)
            trained += 1
            drawn += len(luck)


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
    stack: Stack, history: Floats, targets: Floats, chunk_size: int, classes: int, luck: Floats, seeds: Ints
) -> None:
    """There is a piece of `luck` for each of the history's fresh examples."""
    fresh = len(luck)
    if trees.is_routine(stack.trees, targets[-fresh:]):
        return
    update_moments(stack.moments, history[-fresh:])
    renew(stack.exemplars, history[-fresh:], targets[-fresh:], classes, luck)

    long = min(trees.LONG_CHUNKS * chunk_size, len(targets))
    known = topped_up(stack.exemplars, history[-long:], targets[-long:], classes)
    trees.plant(stack.trees, known, stack.is_category, classes, min(chunk_size, long), seeds)

    recent = min(neighbours.RECENT, len(targets))
    known = topped_up(stack.exemplars, history[-recent:], targets[-recent:], classes)
    scaled = scale(stack.moments, stack.is_category, known.values, np.arange(len(known.labels)))
    neighbours.choose_axes(stack.neighbours, stack.trees.importance, stack.is_category)
    neighbours.fill(stack.neighbours, scaled, known.labels, recent)
