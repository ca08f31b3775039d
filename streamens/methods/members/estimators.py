"""scikit-learn's and river's models, built from an import path and put behind one interface."""

import inspect
from importlib import import_module
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Floats, Ints
from streamens.config.stored import IMPORT_PREFIXES
from streamens.errors import ConfigError, suggest

Parameters: TypeAlias = dict[str, dict[str, Any]]  # keyword arguments, by path

BLOCK = 256  # records in each call to scikit-learn: enough to make up for the cost of a call


class Estimator(Protocol):
    gives_probabilities: bool

    def fit(self, matrix: Floats, labels: NDArray[Any]) -> None: ...

    def predict(self, matrix: Floats, serials: Ints) -> Floats:
        """`serials` are numbers that belong to the records, however they are batched."""


class Sklearn:
    """A matrix product's last bits depend on the shape of the batch and a record's place in it.

    So every call has the same shape, and each record takes the place that its own number gives it.
    """

    def __init__(self, model: Any) -> None:
        self.gives_probabilities = hasattr(model, "predict_proba")
        self._model = model

    def fit(self, matrix: Floats, labels: NDArray[Any]) -> None:
        self._model.fit(matrix, labels)

    def predict(self, matrix: Floats, serials: Ints) -> Floats:
        classes = getattr(self._model, "classes_", None)
        predictions = np.empty((len(serials), 1 if classes is None else len(classes)))
        blocks, places = np.divmod(serials, BLOCK)
        for number in np.unique(blocks):
            inside = blocks == number
            block = np.zeros((BLOCK, matrix.shape[1]))
            block[places[inside]] = matrix[inside]
            if classes is None:
                predictions[inside] = self._model.predict(block).reshape(BLOCK, 1)[places[inside]]
            elif self.gives_probabilities:
                predictions[inside] = self._model.predict_proba(block)[places[inside]]
            else:
                predictions[inside] = self._model.predict(block)[places[inside], None] == classes
        return predictions


class RiverClassifier:
    """Learns its chunk in order. Features are keyed by their column's number."""

    def __init__(self, model: Any) -> None:
        self.gives_probabilities = True
        self._model = model
        self._classes = 0

    def fit(self, matrix: Floats, labels: NDArray[Any]) -> None:
        from river.multiclass import OneVsRestClassifier

        self._classes = int(labels.max()) + 1
        if self._classes > 2 and not self._model._multiclass:
            self._model = OneVsRestClassifier(self._model)
        for record, label in zip(matrix.tolist(), labels.tolist(), strict=True):
            self._model.learn_one(dict(enumerate(record)), label if self._model._multiclass else bool(label))
        try:
            self._model.predict_proba_one(dict(enumerate(matrix[0].tolist())))
        except NotImplementedError:
            self.gives_probabilities = False

    def predict(self, matrix: Floats, serials: Ints) -> Floats:
        predictions = np.zeros((len(serials), self._classes))
        for row, record in enumerate(matrix.tolist()):
            features = dict(enumerate(record))
            if self.gives_probabilities:
                shares = self._model.predict_proba_one(features)
            else:
                shares = {self._model.predict_one(features): 1.0}
            predictions[row] = [shares.get(label, 0.0) for label in range(self._classes)]
        return predictions


class RiverRegressor:
    """As `RiverClassifier`, for a number."""

    gives_probabilities = False

    def __init__(self, model: Any) -> None:
        self._model = model

    def fit(self, matrix: Floats, labels: NDArray[Any]) -> None:
        for record, label in zip(matrix.tolist(), labels.tolist(), strict=True):
            self._model.learn_one(dict(enumerate(record)), label)

    def predict(self, matrix: Floats, serials: Ints) -> Floats:
        predictions = [self._model.predict_one(dict(enumerate(record))) for record in matrix.tolist()]
        return np.array(predictions, dtype=np.float64).reshape(len(serials), 1)


def estimator(path: str, parameters: Parameters, seed: int, is_numeric: bool) -> Estimator:
    """An untrained classifier or regressor."""
    model = _built(path, parameters, seed)
    if path.startswith("river:"):
        from river.base import Classifier, Regressor

        if isinstance(model, Regressor if is_numeric else Classifier):
            return RiverRegressor(model) if is_numeric else RiverClassifier(model)
    else:
        from sklearn.base import ClassifierMixin, RegressorMixin

        if isinstance(model, RegressorMixin if is_numeric else ClassifierMixin):
            return Sklearn(model)
    raise ConfigError(f"member {path!r} is not a {'regressor' if is_numeric else 'classifier'}")


def is_path(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(IMPORT_PREFIXES)


def _built(path: str, parameters: Parameters, seed: int) -> Any:
    """A parameter that is itself a path, such as an ensemble's base model, is built in turn."""
    kind, given = _imported(path), parameters.get(path, {})
    accepted = inspect.signature(kind).parameters
    for name in given:
        if name not in accepted:
            raise ConfigError(f"predict.parameters: {path} has no {name!r}. {suggest(name, accepted)}")
    if given.get("n_jobs", 1) != 1:
        raise ConfigError(f"predict.parameters: {path}: n_jobs must be 1, or results would not repeat")
    seeds = {name: seed for name in ("random_state", "seed") if name in accepted}
    others = {key: table for key, table in parameters.items() if key != path}
    built = {name: _built(value, others, seed) if is_path(value) else value for name, value in given.items()}
    return kind(**seeds | built)


def _imported(path: str) -> type:
    library, _, rest = path.partition(":")
    module, _, name = f"{library}.{rest}".rpartition(".")
    try:
        found = vars(import_module(module))
    except ImportError as error:
        raise ConfigError(f"member {path!r} cannot be imported: {error}") from None
    classes = {
        name: kind
        for name, kind in found.items()
        if isinstance(kind, type) and kind.__module__.startswith(f"{library}.")
    }
    if name not in classes:
        raise ConfigError(f"member {path!r}: {module} has no class {name!r}. {suggest(name, classes)}")
    return classes[name]
