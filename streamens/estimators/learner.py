"""The prediction stage, driven by river's calls, in which a label comes with features and no id."""

from collections import OrderedDict
from typing import Any

import numpy as np

from streamens.config.loading import load_config
from streamens.decisions.predictor import Predictor
from streamens.decisions.task import Predictions
from streamens.decisions.work import Progress, Work
from streamens.errors import ConfigError
from streamens.features.encoder import Encoder
from streamens.features.matrix import Features
from streamens.methods.choice import make_model
from streamens.stream.events import UNJOINED, Events
from streamens.stream.operations import SELF_CONTAINED
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.classes import Classes
from streamens.stream.parsing.columns import Columns, DictColumns
from streamens_connectors.messages import record_from_dict

MOST_WAITING = 10_000  # predictions that can still be answered
KEYS = ("method", "members", "parameters", "chunk_size", "window", "last_label")
_MISSING = np.float64(np.nan).tobytes()


class Learner:
    """A record's features are its id: a label answers the oldest waiting prediction that had the same.

    A transformer in front changes them between the two calls. If just one prediction is unanswered, and has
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
        self._waiting: OrderedDict[int, bytes] = OrderedDict()  # keys by serial
        self._serials: dict[bytes, list[int]] = {}
        self._unanswered = 0  # predictions less labels, counting those made before there was a model
        self._names: frozenset[str] = frozenset()  # the fields of the last prediction
        self._latest: tuple[bytes, Predictions] | None = None  # the last prediction, if no label came since

    def predict_one(self, record: dict[Any, Any]) -> Predictions:
        """Asking twice, as for a class and then its probability, is one prediction."""
        record = record_from_dict(record)
        features = self._encoder.transform(DictColumns([record], self.cells))
        if self._latest is None or self._latest[0] != _key(features, 0):
            self._latest = _key(features, 0), self._predict(features, frozenset(record))
            return self._latest[1]
        predictions = self._latest[1]
        if (
            not features.layout
        ):  # before any label all records look alike, so a third call is another record's
            self._latest = None
        return predictions

    def predict(self, columns: Columns) -> Predictions:
        return self._predict(self._encoder.transform(columns), frozenset(columns.names))

    def _predict(self, features: Features, names: frozenset[str]) -> Predictions:
        """It changes no model, and leaves each prediction waiting for its label."""
        rows = len(features.values)
        self._unanswered, self._names = self._unanswered + rows, names
        if not (rows and self.predictor.model.schema.outputs):
            return self.predictor.score(features, np.full(rows, np.nan))
        for serial, row in enumerate(range(rows), self.predictor.join.records):
            self._waiting[serial] = key = _key(features, row)
            self._serials.setdefault(key, []).append(serial)
            self._forget_before(serial + 1 - MOST_WAITING)
        return self._advance(features, features.at(slice(0)), [True] * rows, np.nan, UNJOINED).pieces[0]

    def learn(self, record: dict[Any, Any], label: float) -> None:
        record, self._latest = record_from_dict(record), None
        (features,) = self._encoder.observe(DictColumns([record], self.cells))
        nothing = features.at(slice(0))
        is_caught_up, self._unanswered = self._unanswered == 1, max(self._unanswered - 1, 0)
        if serials := self._serials.get(_key(features, 0)):
            serial = serials[-1 if is_caught_up else 0]
            self._advance(nothing, nothing, [False], label, self._close(serial))
        elif is_caught_up and self._names == record.keys():
            # The prediction stays open: if this label was really an earlier record's, its own will come.
            self._advance(features, nothing, [True], label, UNJOINED)
            self._forget_before(self.predictor.join.records - MOST_WAITING)
        else:
            self._advance(nothing, features, [False], label, SELF_CONTAINED)

    def _forget_before(self, serial: int) -> None:
        while self._waiting and (oldest := next(iter(self._waiting))) < serial:
            self._close(oldest)

    def _close(self, serial: int) -> int:
        key = self._waiting.pop(serial)
        self._serials[key].remove(serial)
        if not self._serials[key]:
            del self._serials[key]
        return serial

    def _advance(
        self, records: Features, examples: Features, is_record: list[bool], label: float, joined: int
    ) -> Progress:
        count, progress = len(is_record), Progress.none()
        events = Events(
            np.array(is_record),
            np.array([np.nan] * count),
            np.array([label] * count),
            np.array([joined] * count),
        )
        self.predictor.advance(Work(events, records, examples), self._encoder.layout, None, progress)
        return progress


def _key(features: Features, row: int) -> bytes:
    """The same when the layout has gained columns that the record has no value in."""
    key: bytes = (features.values if features.codes is None else features.codes)[row].tobytes()
    while key.endswith(_MISSING):
        key = key[: -len(_MISSING)]
    return key if features.text is None else key + features.text[row].tobytes().rstrip(b"\0")
