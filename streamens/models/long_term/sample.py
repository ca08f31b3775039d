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


class Examples(NamedTuple):
    """Each is as it was when its record was scored."""

    values: Singles  # [example, feature]
    history: Singles  # [example, entity field, feature]
    sparse: Singles  # the sparse model's prediction
    targets: Floats
    ages: Floats  # the log of the weight that its recency gives it
    interest: Floats  # the log of how much it can teach, times that weight
    priority: Floats

    def take(self, rows: Ints) -> "Examples":
        return Examples._make(array[rows] for array in self)


class PrioritySample:
    """Priority sampling (Duffield, Lund and Thorup, 2007), with forward decay.

    The examples with the highest priority are kept, so it makes no difference when the rest are dropped.
    """

    def __init__(self, seed: int, is_numeric: bool) -> None:
        self._seed, self._is_numeric = seed, is_numeric
        self._parts: list[Examples] = []
        self._held, self._least, self._clock = 0, -np.inf, np.zeros(1)

    def add(
        self, features: tuple[Singles, ...], targets: Floats, means: Floats, misses: Floats, serials: Ints
    ) -> None:
        """`means` are those of the earlier targets, and `misses` the errors of the predictions."""
        ages, interest = np.empty((2, len(targets)))
        _weigh(self._clock, np.abs(targets - means), np.abs(misses), self._is_numeric, ages, interest)
        priority = interest - np.log1p(-uniforms(serials, self._seed))
        rows = np.flatnonzero(priority > self._least)
        if len(rows):
            self._parts.append(Examples._make([*features, targets, ages, interest, priority]).take(rows))
            self._held += len(rows)
        if self._held > 2 * SIZE or len(self._parts) > SIZE // 16:
            self._gather()

    def weighted(self) -> tuple[Examples, Floats]:
        """The examples, and how many recent records each stands for."""
        examples = self._gather()
        chances = np.minimum(examples.interest - self._least, 0)
        return examples, np.exp(examples.ages - examples.ages[-1] - chances)

    def _gather(self) -> Examples:
        joined = []
        for arrays in zip(*self._parts, strict=True):
            shape = arrays[-1].shape[1:]  # features are only ever added
            joined.append(np.concatenate([grown(each, (len(each), *shape), np.nan) for each in arrays]))
        examples = Examples(*joined)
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
            rest = (checks.array(stored, key, np.float64, held) for key in Examples._fields[3:])
            self._parts = [Examples(*features, *rest)]


@bare
def _weigh(
    clock: Floats, offsets: Floats, misses: Floats, is_numeric: bool, ages: Floats, interest: Floats
) -> None:
    """A number has no rare class, so there every label counts alike."""
    for step in range(len(offsets)):
        clock[0] += 1 / 4 if is_numeric else offsets[step]
        ages[step] = clock[0] * math.log(2) / HALF_LIFE
        interest[step] = ages[step] + (0 if is_numeric else math.log(offsets[step] + misses[step] + 1e-4))
