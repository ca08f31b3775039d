"""The classification methods, by name."""

from streamens.config.predict import PredictSettings
from streamens.predict.adaptive.method import Adaptive
from streamens.predict.combiners.registry import COMBINERS
from streamens.predict.method import Method, MethodMaker
from streamens.predict.window.ensemble import ChunkEnsemble
from streamens.records.receipts import Receipts
from streamens_connectors.errors import ConfigError, suggest

METHODS: dict[str, MethodMaker] = {
    "adaptive": Adaptive,
    **dict.fromkeys(COMBINERS, ChunkEnsemble),
}


def make_method(settings: PredictSettings, seed: int, receipts: Receipts) -> Method:
    if settings.method not in METHODS:
        raise ConfigError(f"unknown method {settings.method!r}. {suggest(settings.method, METHODS)}")
    return METHODS[settings.method](settings, seed, receipts)
