"""The anomaly detector as a river estimator."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from river import base

from streamens.estimators.frames import series_like
from streamens.pipeline import Pipeline


class ConsensusDetector(base.AnomalyDetector):
    """A bank of detectors fitted on the past, and their consensus. A higher score is stranger.

    Scores are 0 or more, with no upper bound. river has no way to say "not yet", so every score is 0.0
    until `ready`, a few hundred records in.

    Parameters
    ----------
    detectors
        Detectors by name, or river's by import path. By default, all that are built in.
    consensus
        How their verdicts are combined.
    horizon
        The records that count as the past.
    categories
        Features that are categories, though they are written as numbers.
    seed
        The seed of every random choice.

    Examples
    --------
    >>> detector = ConsensusDetector()
    >>> for n in range(400):
    ...     detector.learn_one({"latency": 20 + n * 7 % 11})
    >>> detector.ready, detector.score_one({"latency": 90}) > detector.score_one({"latency": 25})
    (True, True)
    """

    def __init__(
        self,
        *,
        detectors: Sequence[str] | None = None,
        consensus: str = "adaptive",
        horizon: int = 10_000,
        categories: Sequence[str] | None = None,
        seed: int = 0,
    ) -> None:
        self.detectors = detectors
        self.consensus = consensus
        self.horizon = horizon
        self.categories = categories
        self.seed = seed

        anomaly = {"detectors": detectors, "consensus": consensus, "horizon": horizon}
        self._pipeline = Pipeline(anomaly=anomaly, fields={"category": categories}, seed=seed)

    @property
    def ready(self) -> bool:
        """Whether the warm-up is over."""
        return self._pipeline.score_one({})["anomaly_score"] is not None

    def learn_one(self, x: dict[Any, Any]) -> None:
        self._pipeline.process_one(x)

    def score_one(self, x: dict[Any, Any]) -> float:
        return self._pipeline.score_one(x)["anomaly_score"] or 0.0

    def learn_many(self, X: Any) -> None:
        self._pipeline.process(X)

    def score_many(self, X: Any) -> Any:
        """Each record's score if it came next."""
        return series_like(X, np.nan_to_num(self._pipeline.score(X).table["anomaly_score"].to_numpy()))
