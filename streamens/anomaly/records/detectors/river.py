"""river's anomaly detectors, by import path."""

import inspect
import math
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import numpy as np

from streamens.anomaly.arrays import Floats
from streamens.anomaly.records.detectors.base import Fit
from streamens.anomaly.records.scaling import Scaled
from streamens.errors import ConfigError

RIVER = "river:"
CHUNK = 512  # records of the sample that it learns; enough to fill two windows of half-space trees
SQUASH = 4.0  # deviations that map to 1/4 and 3/4 of the unit range, which half-space trees expect


class RiverDetector:
    """Learns a chunk of the sample, then is frozen. Its features are keyed by column and lie in (0, 1)."""

    def __init__(self, model: Any, sample: Scaled, rng: np.random.Generator) -> None:
        self._model = model
        chunk = sample.deviations[:, rng.permutation(sample.deviations.shape[1])[:CHUNK]]
        for record in _dicts(sample._replace(deviations=chunk)):
            model.learn_one(record)

    def score(self, records: Scaled) -> Floats:
        scores = [self._model.score_one(record) for record in _dicts(records)]
        return np.array([_positive(score) if math.isfinite(score) else math.nan for score in scores])


def river_detector(path: str, parameters: dict[str, Any]) -> Fit:
    """Checks the path and the parameters now, so that a mistake is refused at start."""
    from river.base import AnomalyDetector

    module, _, name = f"river.{path.removeprefix(RIVER)}".rpartition(".")
    try:
        kind = getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise ConfigError(f"anomaly.detectors: cannot import {path!r}: {error}") from None
    if not (isinstance(kind, type) and issubclass(kind, AnomalyDetector)):
        raise ConfigError(f"anomaly.detectors: {path!r} is not an unsupervised river anomaly detector")
    try:
        kind(**parameters)
    except (TypeError, ValueError) as error:
        raise ConfigError(f"anomaly.parameters: {path}: {error}") from None
    takes_seed = "seed" in inspect.signature(kind).parameters

    def fit(sample: Scaled, rng: np.random.Generator) -> RiverDetector:
        seed = {"seed": int(rng.integers(2**32))} if takes_seed else {}
        return RiverDetector(kind(**seed | parameters), sample, rng)

    return fit


def _dicts(records: Scaled) -> Iterator[dict[int, float]]:
    deviations = records.deviations.T.astype(np.float64)
    squashed = 0.5 + 0.5 * deviations / (SQUASH + np.abs(deviations))
    return (dict(enumerate(row)) for row in squashed.tolist())


def _positive(score: float) -> float:
    """Some detectors score below zero. This keeps their order."""
    return 1 + score if score >= 0 else 1 / (1 - score)
