"""The methods, by name."""

from typing import Any

from streamens.config.predict import PredictSettings
from streamens.predict.adaptive.method import Adaptive
from streamens.predict.bgcm.method import Bgcm
from streamens.predict.combiners.registry import COMBINERS
from streamens.predict.method import Method, MethodMaker
from streamens.predict.regression.adaptive.method import AdaptiveRegressor
from streamens.predict.regression.combiners import NUMBER_COMBINERS
from streamens.predict.regression.ensemble import NumberEnsemble
from streamens.predict.transfer.agreement import Agreeing
from streamens.predict.transfer.lwe import LocallyWeighted
from streamens.predict.transfer.panel import Panel
from streamens.predict.views.method import FITS, TwoViews
from streamens.predict.window.ensemble import ChunkEnsemble
from streamens.records.receipts import Receipts
from streamens_connectors.errors import ConfigError, suggest

# Ways to combine the sources of a warm start. The stream's own labels go to the default method.
PANELS: dict[str, type[Panel]] = {"lwe": LocallyWeighted, "consensus-regularization": Agreeing}

METHODS: dict[str, MethodMaker] = {
    "adaptive": Adaptive,
    **dict.fromkeys(COMBINERS, ChunkEnsemble),
    "bgcm": Bgcm,
    **dict.fromkeys(PANELS, Adaptive),
    **dict.fromkeys(FITS, TwoViews),
}
REGRESSION_METHODS: dict[str, MethodMaker] = {
    "adaptive": AdaptiveRegressor,
    **dict.fromkeys(NUMBER_COMBINERS, NumberEnsemble),
}


def make_method(settings: PredictSettings, seed: int, receipts: Receipts) -> Method[Any]:
    methods = REGRESSION_METHODS if settings.is_regression else METHODS
    if settings.method not in methods:
        if settings.method in METHODS | REGRESSION_METHODS:
            raise ConfigError(
                f"method {settings.method!r} is not for {settings.task}. "
                f"Change the task (--task), or choose from: {', '.join(methods)}"
            )
        raise ConfigError(f"unknown method {settings.method!r}. {suggest(settings.method, methods)}")
    if settings.method in PANELS and not settings.warm_start:
        raise ConfigError(
            f"method {settings.method!r} combines other streams' models: "
            "name their checkpoints with --warm-start (predict.warm_start)"
        )
    return methods[settings.method](settings, seed, receipts)
