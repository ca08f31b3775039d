"""Any scikit-learn or river classifier or regressor, by import path.

Their objects are opaque, so the state is the training records and a seed, and `load` trains again.
"""

import logging
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Floats, Ints
from streamens.errors import ConfigError
from streamens.features.design import Design
from streamens.libraries import repeatably
from streamens.methods.members.estimators import Estimator, Parameters, estimator
from streamens.methods.members.kind import Fitted, Kind, normalised
from streamens.models.history import Chunk
from streamens.state import checks
from streamens.state.state import State

TRIAL_RECORDS = 90  # enough for the classifiers that cross-validate, or wait for a first batch
FURTHEST = 100.0  # in the chunk's standard deviations: a regressor that diverges must not swamp the others

_warned: set[str] = set()


class Trained(NamedTuple):
    """One that fails on some chunk says that chunk's class shares or mean, and does not end the stream."""

    design: Design
    estimator: Estimator | None
    shares: Floats
    is_numeric: bool

    def predict(self, values: Floats, serials: Ints) -> Floats:
        if self.estimator is None:
            return np.tile(self.shares, (len(values), 1))
        with repeatably():
            predictions = self.estimator.predict(self.design.matrix(values), serials)
        predictions = np.where(np.isfinite(predictions).all(axis=1, keepdims=True), predictions, self.shares)
        return predictions.clip(-FURTHEST, FURTHEST) if self.is_numeric else normalised(predictions.clip(0))


class Foreign(Kind, frozen=True):
    """`parameters` are by path, since one model's parameter may be the path of another."""

    path: str
    parameters: Parameters
    is_numeric: bool = False

    @property
    def regresses(self) -> bool:
        return self.is_numeric

    @property
    def gives_probabilities(self) -> bool:
        return self._tried().gives_probabilities

    def fit(self, chunk: Chunk, random: np.random.Generator) -> State:
        design = Design.of(chunk)
        matrix, seed = design.matrix(chunk.values), int(random.integers(2**31))
        return {"design": design._asdict(), "matrix": matrix, "labels": chunk.labels, "seed": seed}

    def load(self, fitted: State, features: int, outputs: int) -> Fitted:
        design = Design.restored(fitted["design"], features)
        matrix = checks.array(fitted, "matrix", np.float64, None, len(design.feature))
        if self.is_numeric:
            labels = checks.array(fitted, "labels", np.float64, len(matrix))
        else:
            labels = checks.indices(fitted, "labels", len(matrix), below=outputs)
        model: Estimator | None
        try:
            model = self._trained(matrix, labels, fitted["seed"])
        except Exception as error:
            model = None
            if self.path not in _warned:
                _warned.add(self.path)
                logging.getLogger("streamens").warning(
                    "Member %s failed on a chunk, and says the average label for any such chunk: %s",
                    self.path,
                    error,
                )
        shares = np.zeros(1) if self.is_numeric else np.bincount(labels) / len(labels)
        return Trained(design, model, shares, self.is_numeric)

    def check(self) -> None:
        """Try it on made-up records, so that what cannot work is refused at start."""
        matrix, rows = _trial()[0], np.arange(TRIAL_RECORDS)
        first, second = self._tried(), self._tried()
        with repeatably():
            predictions, backwards = first.predict(matrix, rows), second.predict(matrix[::-1], rows[::-1])
        if not np.array_equal(predictions, backwards[::-1], equal_nan=True):
            raise ConfigError(
                f"member {self.path!r} gives other answers when it is trained again or asked in another "
                "order, so it could not be restored from a checkpoint"
            )

    def _tried(self) -> Estimator:
        try:
            matrix, labels = _trial()
            return self._trained(matrix, labels - 1.0 if self.is_numeric else labels, seed=0)
        except ConfigError:
            raise
        except Exception as error:
            raise ConfigError(f"member {self.path!r} cannot be used: {error}") from None

    def _trained(self, matrix: Floats, labels: NDArray[Any], seed: int) -> Estimator:
        with repeatably():
            model = estimator(self.path, self.parameters, seed, self.is_numeric)
            model.fit(matrix.copy(), labels)
            model.predict(matrix[:1], np.arange(1))
        return model


def _trial() -> tuple[Floats, Ints]:
    labels = np.arange(TRIAL_RECORDS) % 3
    return np.random.default_rng(0).normal(labels[:, None] - 1, size=(TRIAL_RECORDS, 4)), labels
