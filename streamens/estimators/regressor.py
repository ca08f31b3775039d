"""The regressor as a river estimator."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from river import base

from streamens.errors import InputError
from streamens.estimators.frames import columns_of, labelled_records, series_like
from streamens.estimators.learner import Learner


class ChunkEnsembleRegressor(base.MiniBatchRegressor):
    """A regressor for drifting streams. Numbers, categories and missing values need no preparation.

    It joins labels to its earlier predictions as `ChunkEnsembleClassifier` does. river has no way to say
    "not yet", so it predicts 0.0 until a label has been learnt.

    Parameters
    ----------
    method
        How the members are combined.
    members
        The kinds of model that each chunk trains, by name or by a path such as `sklearn:linear_model.Ridge`.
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
    >>> model = ChunkEnsembleRegressor()
    >>> evaluate.progressive_val_score(datasets.TrumpApproval(), model, metrics.MAE()).get() < 0.3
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
        self._learner = Learner(self, "regression")

    @property
    def expert_weights(self) -> dict[str, float]:
        """The weight of each expert of `adaptive`, or each kind of member's share under other methods."""
        return self._learner.model.expert_weights()

    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        """A label of None or NaN is no label, and nothing is learnt."""
        cells = self._learner.cells
        if not math.isnan(label := cells.number(y)):
            self._learner.learn(x, label)
        elif cells.text(y) is not None:
            raise InputError(f"the label must be a number or None, not {y!r:.40}")

    def predict_one(self, x: dict[Any, Any]) -> float:
        predicted: float = self._learner.predict_one(x).results.item(0)
        return 0.0 if math.isnan(predicted) else predicted

    def learn_many(self, X: Any, y: Any) -> None:
        for record, label in labelled_records(X, y):
            self.learn_one(record, label)

    def predict_many(self, X: Any) -> Any:
        results = self._learner.predict(columns_of(X, self._learner.cells)).results
        return series_like(X, np.nan_to_num(results[:, 0]))
