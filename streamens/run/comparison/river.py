"""A river model as a candidate. It gets the same features, and the same labels at the same moments."""

import ast
import inspect
import math
import pickle
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from streamens.arrays import Floats, Singles
from streamens.errors import ConfigError, InputError, suggest
from streamens.models.stepwise import Steps, Stepwise
from streamens.state.state import State
from streamens.stream.parsing.cells import MAX_MAGNITUDE

PREFIX = "river:"

Record = dict[str, Any]


class OnlineModel(Stepwise):
    """Learns each label as it comes, as it would in river's own `progressive_val_score`."""

    base: str  # the class in `river.base` that the model must be of

    def __init__(self, name: str, seed: int) -> None:
        from river import base

        self._name, self._seed = name, seed
        self._model = self._build()
        self._final = [*getattr(self._model, "steps", {"": self._model}).values()][-1]
        if not isinstance(self._final, getattr(base, self.base)):
            raise ConfigError(f"that is not a {self.base.lower()}")
        self._nominal: list[str] | None = None  # the categories that it gets as they are, and not one-hot

    def _build(self, **defaults: Any) -> Any:
        try:
            expression = ast.parse(self._name.removeprefix(PREFIX), mode="eval").body
            return _built(expression, {"seed": self._seed, **defaults})
        except (SyntaxError, TypeError, ValueError) as error:
            raise ConfigError(str(error)) from None

    def _declare_categories(self, is_category: list[bool]) -> list[str]:
        """river's trees can split on categories, if told of them when they are made."""
        columns = [str(column) for column, each in enumerate(is_category) if each]
        is_tree = self._final is self._model and "nominal_attributes" in repr(self._model._get_params())
        if not (columns and is_tree and self.base == "Classifier"):  # regressors' leaves are linear models
            return []
        self._model = self._final = self._build(nominal_attributes=columns)
        return columns

    def _replay(self, steps: Steps, labels: list[Any], score: Callable[[int, Record], None]) -> None:
        """A label is None where the step scores."""
        is_category = self.schema.is_category.tolist()
        if self._nominal is None:
            self._nominal = self._declare_categories(is_category)
        try:
            for step, (row, label) in enumerate(zip(steps.operations["row"].tolist(), labels, strict=True)):
                record = self._record(steps.values[row].tolist(), is_category)
                if label is None:
                    score(step, record)
                else:
                    self._model.learn_one(record, label)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"{self._name} failed on this stream: {error!r}") from None

    def _record(self, values: list[float], is_category: list[bool]) -> Record:
        record: Record = {}
        for column, value in enumerate(values):
            if value != value:  # missing, which river expects to be left out
                continue
            if not is_category[column]:
                record[str(column)] = value
            elif self._nominal and str(column) in self._nominal:
                record[str(column)] = str(value)
            else:
                record[f"{column}={value}"] = 1.0
        return record

    def state(self) -> State:
        """Only ever measured for its size."""
        return {"pickle": np.frombuffer(pickle.dumps(self._model), dtype=np.uint8)}

    def restore(self, state: State) -> None:
        raise ConfigError(f"{self._name} can be compared, but not restored")


class OnlineClassifier(OnlineModel):
    base = "Classifier"

    def run(self, steps: Steps, out: Singles) -> None:
        if self.schema.outputs > 2 and not self._final._multiclass:
            raise InputError(f"{self._name} takes two classes, and the stream has more")

        def score(step: int, record: Record) -> None:
            try:
                said = self._model.predict_proba_one(record)
            except NotImplementedError:
                said = {self._model.predict_one(record): 1.0}
            out[step] = [said.get(each, 0.0) for each in range(self.schema.outputs)]

        spelt = int if self._final._multiclass else bool
        self._replay(steps, [None if math.isnan(each) else spelt(each) for each in _targets(steps)], score)
        np.nan_to_num(out, copy=False)


class OnlineRegressor(OnlineModel):
    """Where it has nothing to say, or diverges past any label, the estimate stays at the labels' mean."""

    base = "Regressor"

    def run(self, steps: Steps, out: Floats) -> None:
        def score(step: int, record: Record) -> None:
            if (said := self._model.predict_one(record)) is not None and abs(said) <= MAX_MAGNITUDE:
                out[step] = said

        self._replay(steps, [None if math.isnan(each) else each for each in _targets(steps)], score)


def _targets(steps: Steps) -> list[float]:
    return steps.operations["target"].tolist()  # type: ignore[no-any-return]


def _built(node: ast.expr, defaults: dict[str, Any]) -> Any:
    """Python's notation, cut down to river's classes, literal arguments and `|` for a pipeline."""
    match node:
        case ast.BinOp(left, ast.BitOr(), right):
            return _built(left, defaults) | _built(right, defaults)
        case ast.Attribute() | ast.Name():
            return _built(ast.Call(node, [], []), defaults)
        case ast.Call(function, arguments, keywords):
            kind = _river_class(ast.unparse(function))
            taken = {
                key: value for key, value in defaults.items() if key in inspect.signature(kind).parameters
            }
            named = {str(each.arg): _built(each.value, defaults) for each in keywords}
            return kind(*(_built(each, defaults) for each in arguments), **taken | named)
    return ast.literal_eval(node)


def _river_class(path: str) -> type:
    module, _, name = path.removeprefix("river.").rpartition(".")
    try:
        members = vars(import_module(f"river.{module}"))
    except ImportError:
        raise ValueError("name a module of river and a class in it, such as forest.ARFClassifier") from None
    classes = {
        each: kind
        for each, kind in members.items()
        if isinstance(kind, type) and kind.__module__.startswith("river.")
    }
    if name not in classes:
        raise ValueError(f"river.{module} has no class {name!r}. {suggest(name, classes)}")
    return classes[name]
