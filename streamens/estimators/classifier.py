"""The classifier as a river estimator."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from river import base

from streamens.arrays import Floats
from streamens.errors import InputError
from streamens.estimators.frames import columns_of, frame_like, labelled_records, series_like
from streamens.estimators.learner import Learner
from streamens.stream.parsing.classes import MAX_CLASSES


class ChunkEnsembleClassifier(base.MiniBatchClassifier):
    """An ensemble for drifting streams. Numbers, categories and missing values need no preparation.

    A prediction changes no model, but is remembered. When a label comes with the same features, `adaptive`
    learns from it which of its experts to trust at that delay. Labels of records that were never
    predicted train the experts and leave the trust as it is.

    Parameters
    ----------
    method
        How the members are combined.
    members
        The kinds of model that each chunk trains, by name or by a path such as `sklearn:svm.SVC`.
    parameters
        A dict of parameters for each member, by its name.
    chunk_size
        Labelled records in a chunk.
    window
        Chunks whose members are kept.
    last_label
        Whether the latest labels count as evidence. Turn it off where the order is an artefact.
    categories
        Features that are categories, though they are written as numbers.
    seed
        The seed of every random choice.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> model = ChunkEnsembleClassifier()
    >>> evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy()).get() > 0.88
    True
    """

    def __init__(
        self,
        *,
        method: str = "adaptive",
        members: Sequence[str] | None = None,
        parameters: dict[str, dict[str, Any]] | None = None,
        chunk_size: int = 500,
        window: int = 10,
        last_label: bool = True,
        categories: Sequence[str] | None = None,
        seed: int = 0,
    ) -> None:
        self.method = method
        self.members = members
        self.parameters = parameters
        self.chunk_size = chunk_size
        self.window = window
        self.last_label = last_label
        self.categories = categories
        self.seed = seed
        self._learner = Learner(self, "classification")
        self._codes: dict[Any, int] = {}

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def expert_weights(self) -> dict[str, float]:
        """The trust in each expert of `adaptive`, or each kind of member's share under other methods."""
        return self._learner.model.expert_weights()

    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        """A label of None or NaN is no label, and nothing is learnt."""
        if y is None or y != y:
            return
        if y not in self._codes and len(self._codes) == MAX_CLASSES:
            raise InputError(f"the label {y!r} would be one class more than the limit of {MAX_CLASSES}")
        # The stream's classes are text, and these may be any objects, so each is known by its count.
        code = self._learner.classes.encode(self._codes.get(y, len(self._codes)))
        self._learner.learn(x, float(code))
        self._codes[y] = code

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        """Empty until a label has been learnt."""
        shares = self._learner.predict_one(x).out[0].tolist()
        total = sum(shares)
        return {label: share / total for label, share in zip(self._codes, shares, strict=True)}

    def learn_many(self, X: Any, y: Any) -> None:
        for record, label in labelled_records(X, y):
            self.learn_one(record, label)

    def predict_proba_many(self, X: Any) -> Any:
        return frame_like(X, self._probabilities(X), list(self._codes))

    def predict_many(self, X: Any) -> Any:
        """None for each record until a label has been learnt."""
        labels, probabilities = list(self._codes), self._probabilities(X)
        if not labels:
            return series_like(X, [None] * len(probabilities))
        return series_like(X, [labels[code] for code in probabilities.argmax(axis=1)])

    def _probabilities(self, frame: Any) -> Floats:
        shares = self._learner.predict(columns_of(frame, self._learner.cells)).out.astype(np.float64)
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))
