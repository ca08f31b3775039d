"""Classify records and find anomalies in a drifting stream."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from streamens.errors import ConfigError, InputError, StreamensError

if TYPE_CHECKING:
    from streamens.estimators.classifier import ChunkEnsembleClassifier
    from streamens.estimators.detector import ConsensusDetector
    from streamens.estimators.regressor import ChunkEnsembleRegressor
    from streamens.pipeline import Pipeline

__all__ = [
    "ChunkEnsembleClassifier",
    "ChunkEnsembleRegressor",
    "ConfigError",
    "ConsensusDetector",
    "InputError",
    "Pipeline",
    "StreamensError",
]

# Imported on first use, so that `streamens --help` does not wait for numba.
_HOMES = {
    "Pipeline": "streamens.pipeline",
    "ChunkEnsembleClassifier": "streamens.estimators.classifier",
    "ChunkEnsembleRegressor": "streamens.estimators.regressor",
    "ConsensusDetector": "streamens.estimators.detector",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamens' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
