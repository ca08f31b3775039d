"""The anomaly detector as a river estimator."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from river import base

from streamens.config.loading import load_config
from streamens.detect.stage import AnomalyStage
from streamens.estimators.frames import peeked, records_of
from streamens.records.encoder import Encoder
from streamens.records.features import Features
from streamens.records.lessons import Lessons
from streamens_connectors.messages import table_from_dicts

if TYPE_CHECKING:
    import pandas as pd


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
        config = load_config(None, {"anomaly": anomaly, "fields": {"category": categories}, "seed": seed})
        self._encoder = Encoder(config)
        self._stage = AnomalyStage(config, waiting=0)

    @property
    def ready(self) -> bool:
        """Whether the warm-up is over."""
        return not np.isnan(self._peek(self._encoder.peek_one({})[None])[0])

    def learn_one(self, x: dict[Any, Any]) -> None:
        self._learn(self._encoder.encode_one(x))

    def score_one(self, x: dict[Any, Any]) -> float:
        return float(np.nan_to_num(self._peek(self._encoder.peek_one(x)[None])[0]))

    def learn_many(self, X: "pd.DataFrame") -> None:
        for features in self._encoder.encode(table_from_dicts(records_of(X))):
            self._learn(features)

    def score_many(self, X: "pd.DataFrame") -> "pd.Series":
        """Each record's score if it came next."""
        import pandas as pd

        return pd.Series(np.nan_to_num(self._peek(peeked(self._encoder, X))), index=X.index)

    def _learn(self, features: Features) -> None:
        no_fields = pa.table({"": pa.nulls(len(features.values))})  # only rules read the raw cells
        self._stage.run(features, no_fields, Lessons.none())

    def _peek(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        return self._stage.peek(Features(values, self._encoder.layout))
