"""Every method, by name."""

from streamens.config.predict import PredictSettings
from streamens.errors import ConfigError, suggest
from streamens.methods.bgcm.method import Bgcm
from streamens.methods.combiners.registry import COMBINERS
from streamens.methods.combiners.regression import NUMBER_COMBINERS
from streamens.methods.members.registry import chosen_kinds
from streamens.methods.transfer.agreement import Agreeing
from streamens.methods.transfer.lwe import LocallyWeighted
from streamens.methods.transfer.mixture import WarmStarted
from streamens.methods.transfer.panel import Panel
from streamens.methods.transfer.source import SourceModel
from streamens.methods.views.method import FITS, TwoViews
from streamens.methods.window.ensemble import ChunkEnsemble, NumberEnsemble
from streamens.methods.window.expert import MemberExpert
from streamens.models.adaptive import Adaptive
from streamens.models.model import Model, ModelMaker
from streamens.stream.pending import Pending


def _adaptive(settings: PredictSettings, seed: int, pending: Pending) -> Model:
    kinds = chosen_kinds(settings).items()
    members = {name: MemberExpert(name, kind, settings.window, seed) for name, kind in kinds}
    return Adaptive(settings, seed, pending, members)


def _short_term(settings: PredictSettings, seed: int, pending: Pending) -> Model:
    return _adaptive(settings, seed, pending).short_term


# Ways to combine the sources of a warm start. The stream's own labels go to the default method.
PANELS: dict[str, type[Panel]] = {"lwe": LocallyWeighted, "consensus-regularization": Agreeing}

METHODS: dict[str, ModelMaker] = {
    "adaptive": _adaptive,
    **dict.fromkeys(COMBINERS, ChunkEnsemble),
    "bgcm": Bgcm,
    **dict.fromkeys(PANELS, _short_term),
    **dict.fromkeys(FITS, TwoViews),
}
REGRESSION_METHODS: dict[str, ModelMaker] = {
    "adaptive": _adaptive,
    **dict.fromkeys(NUMBER_COMBINERS, NumberEnsemble),
}


def warm_started(
    own: Model, sources: list[SourceModel], settings: PredictSettings, seed: int, pending: Pending
) -> Model:
    panel = PANELS.get(settings.method, Panel)(sources)
    return WarmStarted(own, panel, settings.chunk_size, seed, pending)


def make_named(settings: PredictSettings, seed: int, pending: Pending) -> Model:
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
    return methods[settings.method](settings, seed, pending)
