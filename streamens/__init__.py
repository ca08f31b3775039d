"""Classify records and find anomalies in a drifting stream."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from streamens_connectors.errors import ConfigError, InputError, StreamensError

if TYPE_CHECKING:
    from streamens.api import Pipeline
    from streamens.estimators.classifier import ChunkEnsembleClassifier
    from streamens.estimators.detector import ConsensusDetector

__all__ = [
    "ChunkEnsembleClassifier",
    "ConfigError",
    "ConsensusDetector",
    "InputError",
    "Pipeline",
    "StreamensError",
]

# Imported on first use, so that `streamens --help` does not wait for numba.
_HOMES = {
    "Pipeline": "streamens.api",
    "ChunkEnsembleClassifier": "streamens.estimators.classifier",
    "ConsensusDetector": "streamens.estimators.detector",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamens' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
