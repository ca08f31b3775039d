"""A classification method, driven one call at a time."""

import numpy as np
from numpy.typing import NDArray

from streamens.config.predict import PredictSettings
from streamens.estimators.waiting import MOST_WAITING, Waiting
from streamens.predict.history import Chunk, History
from streamens.predict.method import NO_RECEIPT, SCORE, Steps
from streamens.predict.registry import make_method
from streamens.records.features import Features
from streamens.records.receipts import MOST_AT_ONCE, SPARE_SLOT, Receipts


class Learner:
    """The prediction stage without its baselines, drift and batching, which would cost more than the model."""

    def __init__(self, settings: PredictSettings, seed: int) -> None:
        self._receipts = Receipts(MOST_WAITING)
        self._waiting = Waiting(self._receipts)
        self._history = History(settings.chunk_size)
        self._due = self._labels_until_training()
        self._is_category = np.empty(0, dtype=np.bool_)
        self._classes = 0
        self.method = make_method(settings, seed, self._receipts)

    def predict(self, records: NDArray[np.float64]) -> NDArray[np.float64]:
        """Probabilities as [record, class]. It changes no model, and leaves a receipt for each record."""
        said = np.empty((len(records), self._classes))
        for start in range(0, len(records) if self._classes else 0, MOST_AT_ONCE):
            part = records[start : start + MOST_AT_ONCE]
            slots = self._waiting.issue(len(part))
            steps = self._steps(slots, SCORE, SCORE)
            steps.values[slots] = part
            self.method.run(steps)
            said[start : start + MOST_AT_ONCE] = steps.probabilities[slots]
        return np.asarray(said / said.sum(axis=1, keepdims=True))

    def learn(self, features: Features, label: int) -> None:
        """One record. Classes are numbered in the order in which they are first learnt."""
        if len(features.layout) > len(self._is_category):
            self._is_category = features.is_category
        self._classes = max(self._classes, label + 1)
        record, values = features.values[0], self._values()
        slot, wait = self._waiting.answer(record, values) or (SPARE_SLOT, NO_RECEIPT)
        values[slot] = record
        steps = self._steps(np.array([slot]), label, wait)
        self.method.run(steps)
        self._history.add(Chunk(features.values, steps.label, self._is_category, self._classes))
        if self._history.fresh == self._due:
            self.method.train(self._history)
            self._waiting.rescale(self._history.latest(self._history.chunk_size))
            self._history.mark_trained(0)
            self._due = self._labels_until_training()

    def _labels_until_training(self) -> int:
        """As if nothing were ever scored, so that predictions cannot bring a training forward."""
        return self._history.labels_until_training(np.zeros(self._history.chunk_size, dtype=np.int64))

    def _values(self) -> NDArray[np.float64]:
        return self._receipts.column("values", np.float64, len(self._is_category), fill=np.nan)

    def _steps(self, slots: NDArray[np.int64], label: int, wait: int) -> Steps:
        probabilities = self._receipts.column("probabilities", np.float32, self._classes)
        labels, waits = np.full(len(slots), label), np.full(len(slots), wait)
        return Steps(slots, labels, waits, self._values(), probabilities, self._is_category)
