"""Boosted trees, with the inputs that there were when they were fitted."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from streamens.arrays import TYPICAL, Floats, Ints, Singles, typical_rows
from streamens.compiled.bound import Call
from streamens.models.trees.boosting import Boosted
from streamens.state import checks
from streamens.state.state import State

DRAWN = 512  # examples that stand for the stream, to find what is typical of it


class Inputs(NamedTuple):
    values: Singles  # [record, feature]
    history: Singles  # [record, entity field, feature]
    sparse: Singles  # the sparse model's figure

    def take(self, rows: Ints) -> "Inputs":
        return Inputs._make(each[rows] for each in self)


class FittedTrees(NamedTuple):
    trees: Boosted
    typical: Inputs  # a few rows, whose shape is what the trees read

    @classmethod
    def fit(
        cls, inputs: Inputs, targets: Floats, weights: Floats, is_numeric: bool, seed: list[int]
    ) -> "FittedTrees":
        totals = weights.cumsum()
        drawn = inputs.take(np.searchsorted(totals, totals[-1] * np.arange(DRAWN) / DRAWN))
        typical = Inputs._make(map(typical_rows, drawn))
        return cls(Boosted.fit(_matrix(inputs, typical), targets, weights, is_numeric, seed), typical)

    def predict(self, inputs: Inputs) -> Floats:
        return self.trees.predict(_matrix(inputs, self.typical))

    def bind(self, inputs: Inputs, out: Floats) -> list[Call]:
        matrix, pieces = _matrix(inputs, self.typical), _pieces(inputs, self.typical)
        calls, start = [], 0
        for piece in pieces:
            place = matrix[:, start : (start := start + piece[0].size)]
            calls.append(partial(np.copyto, place.reshape(piece.shape, copy=False), piece))
        return [*calls, self.trees.bind(matrix, out)]

    def state(self) -> State:
        return self.trees._asdict() | self.typical._asdict()

    @classmethod
    def restored(cls, state: State, most: tuple[int, ...]) -> "FittedTrees":
        """`most` are the stream's counts of features, entity fields and features of each."""
        values = checks.array(state, "values", np.float32, TYPICAL, None)
        history = checks.array(state, "history", np.float32, TYPICAL, None, None)
        if np.greater((values.shape[1], *history.shape[1:]), most).any():
            raise ValueError("its trees do not fit the stream")
        typical = Inputs(values, history, checks.array(state, "sparse", np.float32, TYPICAL))
        return cls(Boosted.restored(state, _matrix(typical, typical).shape[1]), typical)


def _pieces(inputs: Inputs, shaped_like: Inputs) -> list[Singles]:
    """What the trees read, in order."""
    columns, (fields, features) = shaped_like.values.shape[1], shaped_like.history.shape[1:]
    return [inputs.sparse[:, None], inputs.values[:, :columns], inputs.history[:, :fields, :features]]


def _matrix(inputs: Inputs, shaped_like: Inputs) -> Singles:
    sparse, values, history = _pieces(inputs, shaped_like)
    return np.concatenate(
        [sparse, values, history.reshape(len(history), math.prod(history.shape[1:]))], axis=1
    )
