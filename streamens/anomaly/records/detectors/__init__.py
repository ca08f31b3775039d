"""The atomic detectors, by name."""

from streamens.anomaly.records.detectors.base import Fit
from streamens.anomaly.records.detectors.extreme import ForecastResidual, RareCategory, ZScore
from streamens.anomaly.records.detectors.histogram import Histogram
from streamens.anomaly.records.detectors.isolation import IsolationTrees
from streamens.anomaly.records.detectors.mahalanobis import Mahalanobis
from streamens.anomaly.records.detectors.neighbours import Neighbours
from streamens.anomaly.records.detectors.projections import RandomProjections
from streamens.anomaly.records.detectors.river import RIVER, river_detector
from streamens.anomaly.records.detectors.tail import TailProbability
from streamens.config.anomaly import AnomalySettings
from streamens.errors import ConfigError, suggest

SERIES = "series"  # it is not fitted to a sample, and has a package of its own

DETECTORS: dict[str, Fit] = {
    "z-score": ZScore,
    "tail": TailProbability,
    "histogram": Histogram,
    "projections": RandomProjections,
    "mahalanobis": Mahalanobis,
    "neighbours": Neighbours,
    "isolation": IsolationTrees,
    "rare-category": RareCategory,
    "forecast": ForecastResidual,
}


def chosen_detectors(settings: AnomalySettings) -> dict[str, Fit]:
    """The detectors of whole records that the settings name."""
    for name in settings.parameters:
        if not name.startswith(RIVER) or name not in settings.detectors:
            raise ConfigError(f"anomaly.parameters: {name!r} is not a river detector in anomaly.detectors")
    chosen = {}
    for name in settings.detectors:
        if name.startswith(RIVER):
            chosen[name] = river_detector(name, settings.parameters.get(name, {}))
        elif name in DETECTORS:
            chosen[name] = DETECTORS[name]
        elif name != SERIES:
            advice = f"{suggest(name, [*DETECTORS, SERIES])}, or one such as {RIVER}anomaly.HalfSpaceTrees"
            raise ConfigError(f"anomaly.detectors: unknown detector {name!r}. {advice}")
    return chosen
