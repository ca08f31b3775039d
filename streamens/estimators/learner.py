"""A classification method, driven one call at a time."""

import numpy as np
from numpy.typing import NDArray

from streamens.config.predict import PredictSettings
from streamens.estimators.waiting import MOST_WAITING, Waiting
from streamens.predict.history import Chunk, History
from streamens.predict.method import NO_RECEIPT, SCORE, Steps
from streamens.predict.recent import Refitting
from streamens.predict.registry import make_method
from streamens.records.features import Features
from streamens.records.receipts import MOST_AT_ONCE, SPARE_SLOT, Receipts
from streamens_connectors.errors import ConfigError


class Learner:
    """The prediction stage without its baselines and drift, which would cost more than the model.

    A run costs much the same for one step as for two, so a label is held over to run with the next call.
    """

    def __init__(self, settings: PredictSettings, seed: int) -> None:
        self._receipts = Receipts(MOST_WAITING)
        self._waiting = Waiting(self._receipts)
        self._history = History(settings.chunk_size)
        self._method = make_method(settings, seed, self._receipts)
        if isinstance(self._method, Refitting):
            raise ConfigError(
                f"method {settings.method!r} learns from unlabelled records, which this class ignores. "
                "Use streamens.Pipeline"
            )
        self._held: list[tuple[int, int, int]] = []  # steps, as slot, label and wait
        self._fresh: list[tuple[NDArray[np.float64], int]] = []  # labelled records not yet in the history
        self._due = self._labels_until_training()
        self._reshape(np.empty(0, dtype=np.bool_), classes=0)

    def predict(self, records: NDArray[np.float64]) -> NDArray[np.float64]:
        """Probabilities as [record, class]. It changes no model, and leaves a receipt for each record."""
        said = np.empty((len(records), self._classes))
        for start in range(0, len(records) if self._classes else 0, MOST_AT_ONCE):
            part = records[start : start + MOST_AT_ONCE]
            slots = self._waiting.issue(len(part))
            self._values[slots] = part
            self._held += [(slot, SCORE, SCORE) for slot in slots.tolist()]
            self._run()
            said[start : start + MOST_AT_ONCE] = self._probabilities[slots]
        said /= said.sum(axis=1, keepdims=True)
        return said

    def predict_one(self, record: NDArray[np.float64]) -> list[float]:
        """`predict` for one record, with as few calls to numpy as may be."""
        if not self._classes:
            return []
        slot = int(self._waiting.issue(1)[0])
        self._values[slot] = record
        self._held.append((slot, SCORE, SCORE))
        self._run()
        said = self._probabilities[slot].tolist()
        total = sum(said)
        return [share / total for share in said]

    def learn(self, features: Features, label: int) -> None:
        """One record. Classes are numbered in the order in which they are first learnt."""
        self._run()
        record = features.values[0]
        if len(record) > len(self._is_category) or label == self._classes:
            self._file_fresh()
            self._reshape(features.is_category, max(self._classes, label + 1))
        slot, wait = self._waiting.answer(record, self._values) or (SPARE_SLOT, NO_RECEIPT)
        self._values[slot] = record
        self._held.append((slot, label, wait))
        self._fresh.append((record, label))
        if self._history.fresh + len(self._fresh) == self._due:
            self._train()

    def expert_weights(self) -> dict[str, float]:
        self._run()
        return self._method.expert_weights()

    def _run(self) -> None:
        if self._held:
            slot, label, wait = map(np.array, zip(*self._held, strict=True))
            self._held = []
            self._method.run(Steps(slot, label, wait, self._values, self._probabilities, self._is_category))

    def _train(self) -> None:
        self._run()
        self._file_fresh()
        self._method.train(self._history)
        self._waiting.rescale(self._history.latest(self._history.chunk_size))
        self._history.mark_trained(0)
        self._due = self._labels_until_training()

    def _file_fresh(self) -> None:
        if self._fresh:
            values, labels = map(np.array, zip(*self._fresh, strict=True))
            self._history.add(Chunk(values, labels, self._is_category, self._classes))
            self._fresh = []

    def _labels_until_training(self) -> int:
        """As if nothing were ever scored, so that predictions cannot bring a training forward."""
        return self._history.labels_until_training(np.zeros(self._history.chunk_size, dtype=np.int64))

    def _reshape(self, is_category: NDArray[np.bool_], classes: int) -> None:
        self._is_category, self._classes = is_category, classes
        self._values = self._receipts.column("values", np.float64, len(is_category), fill=np.nan)
        self._probabilities = self._receipts.column("probabilities", np.float32, classes)
