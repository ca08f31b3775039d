"""A weighted sample of all the labelled past, which keeps the rare class and the hard cases."""

import math
from typing import NamedTuple

import numpy as np

from streamens.arrays import Floats, Ints, Singles, grown
from streamens.compiled.kernel import bare
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.sampling import uniforms

SIZE = 16_000
HALF_LIFE = 4000.0  # in labels, each counted by how far it lies from the mean: so 2,000 of a rare class


class Sampled(NamedTuple):
    """Each is as it was when its record was scored."""

    values: Singles  # [example, feature]
    history: Singles  # [example, entity field, feature]
    sparse: Singles  # the sparse model's prediction
    targets: Floats  # NaN once the label has been replaced or withdrawn
    ages: Floats  # the log of the weight that its recency gives it
    interest: Floats  # the log of how much it can teach, times that weight
    priority: Floats
    serials: Ints  # of the records
    turns: Ints  # how many labels had come before

    def take(self, rows: Ints) -> "Sampled":
        return Sampled._make(array[rows] for array in self)


class PrioritySample:
    """Priority sampling (Duffield, Lund and Thorup, 2007), with forward decay.

    The examples with the highest priority are kept, so it makes no difference when the rest are dropped.
    """

    def __init__(self, seed: int, is_numeric: bool) -> None:
        self._seed, self._is_numeric = seed, is_numeric
        self._parts: list[Sampled] = []
        self._held, self._least, self._clock = 0, -np.inf, np.zeros(1)
        self._struck: dict[int, int] = {}  # by serial: the turn before which its examples are void

    def strike(self, serials: Ints, turns: Ints) -> None:
        """Void what these records were given before these turns. Each keeps its place in the sample."""
        self._struck.update(zip(serials.tolist(), turns.tolist(), strict=True))

    def add(
        self,
        features: tuple[Singles, ...],
        targets: Floats,
        means: Floats,
        misses: Floats,
        serials: Ints,
        turns: Ints,
        weights: Floats | float = 1.0,
    ) -> None:
        """`means` are those of the earlier targets, and `misses` the errors of the predictions."""
        ages, interest = np.empty((2, len(targets)))
        _weigh(self._clock, np.abs(targets - means), np.abs(misses), self._is_numeric, ages, interest)
        ages, interest = ages + np.log(weights), interest + np.log(weights)
        priority = interest - np.log1p(-uniforms(turns, self._seed))
        rows = np.flatnonzero(priority > self._least)
        if len(rows):
            self._parts.append(
                Sampled._make([*features, targets, ages, interest, priority, serials, turns]).take(rows)
            )
            self._held += len(rows)
        if self._held > 2 * SIZE or len(self._parts) > SIZE // 16 or len(self._struck) > SIZE:
            self._gather()

    def weighted(self) -> tuple[Sampled, Floats]:
        """The examples, and how many recent records each stands for."""
        examples = self._gather()
        chances = np.minimum(examples.interest - self._least, 0)
        weights, rows = (
            np.exp(examples.ages - examples.ages[-1] - chances),
            np.flatnonzero(~np.isnan(examples.targets)),
        )
        return (examples, weights) if len(rows) == len(weights) else (examples.take(rows), weights[rows])

    def _gather(self) -> Sampled:
        joined = []
        for arrays in zip(*self._parts, strict=True):
            shape = arrays[-1].shape[1:]  # features are only ever added
            joined.append(np.concatenate([grown(each, (len(each), *shape), np.nan) for each in arrays]))
        examples = Sampled(*joined)
        for row in np.flatnonzero(np.isin(examples.serials, [*self._struck])):
            if examples.turns[row] < self._struck[examples.serials[row]]:
                examples.targets[row] = np.nan
        self._struck = {}
        if len(examples.priority) > SIZE:
            self._least = float(np.partition(examples.priority, -SIZE - 1)[-SIZE - 1])
            examples = examples.take(np.flatnonzero(examples.priority > self._least))
        self._parts, self._held = [examples], len(examples.priority)
        return examples

    def state(self) -> State:
        examples = self._gather()._asdict() if self._parts else None
        return {"examples": examples, "least": self._least, "clock": self._clock}

    def restore(self, state: State, values: int, history: tuple[int, int]) -> None:
        """The arguments are the present widths."""
        self._least, self._clock = float(state["least"]), checks.array(state, "clock", np.float64, 1)
        if stored := state["examples"]:
            held = self._held = len(checks.array(stored, "targets", np.float64, None))
            features = (
                grown(
                    checks.array(stored, key, np.float32, held, *[None] * len(shape)), (held, *shape), np.nan
                )
                for key, shape in (("values", (values,)), ("history", history), ("sparse", ()))
            )
            rest = (checks.array(stored, key, np.float64, held) for key in Sampled._fields[3:-2])
            counts = (checks.array(stored, key, np.int64, held) for key in Sampled._fields[-2:])
            self._parts = [Sampled(*features, *rest, *counts)]


@bare
def _weigh(
    clock: Floats, offsets: Floats, misses: Floats, is_numeric: bool, ages: Floats, interest: Floats
) -> None:
    """A number has no rare class, so there every label counts alike."""
    for step in range(len(offsets)):
        clock[0] += 1 / 4 if is_numeric else offsets[step]
        ages[step] = clock[0] * math.log(2) / HALF_LIFE
        interest[step] = ages[step] + (0 if is_numeric else math.log(offsets[step] + misses[step] + 1e-4))
