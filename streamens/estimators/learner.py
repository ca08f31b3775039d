"""The engine, driven by river's calls, in which a label comes with features and no id."""

from collections import OrderedDict
from typing import Any

import numpy as np

from streamens.arrays import Ints
from streamens.config.loading import load_config
from streamens.decisions.task import Predictions, in_order
from streamens.engine import Engine, Step
from streamens.errors import ConfigError
from streamens.features.matrix import Features
from streamens.models.model import Model
from streamens.stream.hashing import NOTHING
from streamens.stream.intake import Screened, untimed
from streamens.stream.parsing.columns import Columns
from streamens_connectors.messages import record_from_dict

MOST_WAITING = 10_000  # predictions that can still be answered
NEAR = 0.1  # of the usual distance between records: about what a scaler moves them while a label is due
KEYS = ("method", "members", "parameters", "chunk_size", "window", "last_label")
_MISSING = np.float64(np.nan).tobytes()
_ODD, _POSITIVE = 0x2545F4914F6CDD1D, 2**63 - 1


class Learner:
    """A record's features are its id: a label answers the oldest waiting prediction that had the same.

    A transformer in front changes them between the two calls. If just one prediction is unanswered, and has
    the same fields, the label is then taken as prompt. Otherwise it answers one that had nearly the same
    features, or else is a self-contained example.
    """

    def __init__(self, estimator: Any, task: str) -> None:
        predict = {key: getattr(estimator, key) for key in KEYS} | {"task": task}
        settings = {"predict": predict, "fields": {"category": estimator.categories}, "seed": estimator.seed}
        # A role's name is no field's, since the ids and the labels do not come among the features.
        settings |= {
            "id": "\0",
            "anomaly": {"enabled": False},
            "label": "\1",
            "labels": {"max_waiting": MOST_WAITING},
        }
        self._engine = Engine(load_config(None, settings), by_labels_alone=True)
        self.cells, self.classes = self._engine.intake.cells, self._engine.intake.classes
        if self.model.records_until_refit() is not None:
            raise ConfigError(
                f"method {estimator.method!r} learns from unlabelled records, which this class ignores. "
                "Use streamens.Pipeline"
            )
        self._records, self._is_near = 0, False
        self._waiting: OrderedDict[int, bytes] = OrderedDict()  # keys by id
        self._ids: dict[bytes, list[int]] = {}
        self._unanswered = 0  # predictions less labels, counting those made before there was a model
        self._names: frozenset[str] = frozenset()  # the fields of the last prediction
        self._latest: tuple[dict[str, Any], Predictions] | None = None  # unless a label has come since

    @property
    def model(self) -> Model:
        assert self._engine.prediction
        return self._engine.prediction.models.model

    def predict_one(self, record: dict[Any, Any]) -> Predictions:
        """Asking twice, as for a class and then its probability, is one prediction."""
        record = record_from_dict(record)
        if self._latest is None or repr(self._latest[0]) != repr(record):
            features = self._engine.features.encoder.transform_record(record, None)
            self._unanswered, self._names = self._unanswered + 1, frozenset(record)
            self._latest = record, self._advance(features, self._records + 1, np.nan, is_record=True)
            self._open(self._records, _key(features, 0))
            self._forget_oldest()
            return self._latest[1]
        predictions = self._latest[1]
        if not self.model.schema.layout:  # an unfitted scaler makes all records alike, so a third call is new
            self._latest = None
        return predictions

    def predict(self, columns: Columns) -> Predictions:
        """It changes no model, and leaves each prediction waiting for its label."""
        self._unanswered, self._names = self._unanswered + columns.rows, frozenset(columns.names)
        ids = range(self._records + 1, self._records + 1 + columns.rows)
        step = self._advance_all(columns, np.array(ids, np.int64))
        for row, id_ in enumerate(ids):
            self._open(id_, _key(step.parts[0].features, row))
        self._forget_oldest()
        return in_order([piece.predictions for piece in step.results.pieces])

    def learn(self, record: dict[Any, Any], label: float) -> None:
        record, self._latest = record_from_dict(record), None
        features = self._engine.features.encoder.observe_record(record, None)
        is_caught_up, self._unanswered = self._unanswered == 1, max(self._unanswered - 1, 0)
        if ids := self._ids.get(key := _key(features, 0)):
            self._advance(features, self._close(ids[-1 if is_caught_up else 0]), label, is_record=False)
        elif not is_caught_up and features.text is None and (id_ := self._nearly_the_same(key)):
            self._advance(features, self._close(id_), label, is_record=False)
        else:
            # The prediction stays open: if this label was really an earlier record's, its own will come.
            self._advance(features, NOTHING, label, is_caught_up and self._names == record.keys())
            self._forget_oldest()

    def _nearly_the_same(self, key: bytes) -> int | None:
        """The waiting prediction whose features are far nearer to these than most are.

        One such may be chance, so the last label must have had one too.
        """
        alike = [own for own in self._ids if len(own) == len(key)]
        if len(alike) < 2 or not key:
            return None
        rows = np.frombuffer(b"".join(alike)).reshape(len(alike), -1)
        distances = np.nansum(np.abs(rows - np.frombuffer(key)), axis=1)
        nearest = int(distances.argmin())
        was_near, self._is_near = self._is_near, distances[nearest] < NEAR * np.median(distances)
        return self._ids[alike[nearest]][0] if was_near and self._is_near else None

    def _open(self, id_: int, key: bytes) -> None:
        self._waiting[id_] = key
        self._ids.setdefault(key, []).append(id_)

    def _forget_oldest(self) -> None:
        while self._waiting and (oldest := next(iter(self._waiting))) <= self._records - MOST_WAITING:
            self._close(oldest)

    def _close(self, id_: int) -> int:
        key = self._waiting.pop(id_)
        self._ids[key].remove(id_)
        if not self._ids[key]:
            del self._ids[key]
        return id_

    def _advance(self, features: Features, id_: int, label: float, is_record: bool) -> Predictions:
        self._records += is_record
        return self._engine.advance_one(features, label, _spread(id_), is_record)

    def _advance_all(self, columns: Columns, ids: Ints) -> Step:
        self._records += len(ids)
        admitted = untimed(_spread(ids), np.full(len(ids), np.nan), np.ones(len(ids), np.bool_))
        return self._engine.advance(Screened(columns, ids, None, []), admitted)


def _spread(ids: Any) -> Any:
    """Counted ids would crowd the join's hash table."""
    return ids * _ODD & _POSITIVE


def _key(features: Features, row: int) -> bytes:
    """The same when the layout has gained columns that the record has no value in."""
    key: bytes = (features.values if features.codes is None else features.codes)[row].tobytes()
    while key.endswith(_MISSING):
        key = key[: -len(_MISSING)]
    return key if features.text is None else key + features.text[row].tobytes().rstrip(b"\0")
