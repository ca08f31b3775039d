"""The prediction stage, driven by river's calls, in which a label comes with features and no id."""

from collections import OrderedDict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Floats
from streamens.config.loading import load_config
from streamens.errors import ConfigError
from streamens.models.registry import make_model
from streamens.predict.predictor import Predictor, Progress, Work
from streamens.predict.task import Predictions
from streamens.schema.cells import Cells
from streamens.schema.classes import Classes
from streamens.schema.columns import Columns, DictColumns
from streamens.schema.encoder import Encoder
from streamens.stream.events import UNJOINED, Events
from streamens.stream.operations import SELF_CONTAINED
from streamens_connectors.messages import record_from_dict

MOST_WAITING = 10_000  # predictions that can still be answered
KEYS = ("method", "members", "parameters", "chunk_size", "window", "last_label")


class _Waiting(NamedTuple):
    key: bytes
    names: frozenset[str]


class Learner:
    """A record's features are its id: a label answers the oldest waiting prediction that had the same.

    A transformer in front changes them between the two calls. If just one prediction is waiting, and has
    the same fields, the label is then taken as prompt. Any other is a self-contained example.
    """

    def __init__(self, estimator: Any, task: str) -> None:
        predict = {key: getattr(estimator, key) for key in KEYS} | {"task": task}
        settings = {"predict": predict, "fields": {"category": estimator.categories}, "seed": estimator.seed}
        config = load_config(None, settings)
        self.cells = Cells(config.fields)
        self.classes = Classes(self.cells)
        self._encoder = Encoder(config)
        joining = load_config(
            None, settings | {"id": "", "event": "", "labels": {"max_waiting": MOST_WAITING}}
        )
        self.predictor = Predictor(joining, self.classes, make_model, by_labels_alone=True)
        if self.predictor.model.records_until_refit() is not None:
            raise ConfigError(
                f"method {config.predict.method!r} learns from unlabelled records, which this class ignores. "
                "Use streamens.Pipeline"
            )
        self._waiting: OrderedDict[int, _Waiting] = OrderedDict()  # by serial
        self._serials: dict[bytes, list[int]] = {}
        self._latest: tuple[bytes, Predictions] | None = None  # the last prediction, if no label came since

    def predict_one(self, record: dict[Any, Any]) -> Predictions:
        """Asking twice, as for a class and then its probability, is one prediction."""
        columns = DictColumns([record_from_dict(record)], self.cells)
        values = self._encoder.transform(columns).values
        if self._latest is None or self._latest[0] != values.tobytes():
            self._latest = values.tobytes(), self._predict(values, frozenset(columns.names))
        return self._latest[1]

    def predict(self, columns: Columns) -> Predictions:
        return self._predict(self._encoder.transform(columns).values, frozenset(columns.names))

    def _predict(self, values: Floats, names: frozenset[str]) -> Predictions:
        """It changes no model, and leaves each prediction waiting for its label."""
        if not (len(values) and self.predictor.model.schema.outputs):
            return self.predictor.score(values)
        for serial, row in enumerate(values, self.predictor.join.records):
            self._waiting[serial] = waiting = _Waiting(_key(row), names)
            self._serials.setdefault(waiting.key, []).append(serial)
            while serial - next(iter(self._waiting)) >= MOST_WAITING:
                self._close(next(iter(self._waiting)))
        return self._advance(values, values[:0], [True] * len(values), np.nan, UNJOINED).pieces[0]

    def learn(self, record: dict[Any, Any], label: float) -> None:
        record, self._latest = record_from_dict(record), None
        ((values, _),) = self._encoder.observe(DictColumns([record], self.cells))
        if serials := self._serials.get(_key(values[0])):
            self._advance(values[:0], values[:0], [False], label, self._close(serials[0]))
        elif len(self._waiting) == 1 and next(iter(self._waiting.values())).names == record.keys():
            self._close(next(iter(self._waiting)))
            self._advance(values, values[:0], [True], label, UNJOINED)
        else:
            self._advance(values[:0], values, [False], label, SELF_CONTAINED)

    def _close(self, serial: int) -> int:
        key = self._waiting.pop(serial).key
        self._serials[key].remove(serial)
        if not self._serials[key]:
            del self._serials[key]
        return serial

    def _advance(
        self, records: Floats, examples: Floats, is_record: list[bool], label: float, joined: int
    ) -> Progress:
        count, progress = len(is_record), Progress([], [], [])
        events = Events(
            np.array(is_record),
            np.array([np.nan] * count),
            np.array([label] * count),
            np.array([joined] * count),
        )
        self.predictor.advance(Work(events, records, examples), self._encoder.layout, None, progress)
        return progress


def _key(row: NDArray[np.float64]) -> bytes:
    """The same when the layout has gained columns that the record has no value in."""
    key, missing = row.tobytes(), np.float64(np.nan).tobytes()
    while key.endswith(missing):
        key = key[: -len(missing)]
    return key
