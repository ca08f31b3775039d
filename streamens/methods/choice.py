"""The models, by the name that `--method` takes. The named methods are imported only when one is chosen."""

from streamens.config.predict import DEFAULT_METHOD, PredictSettings
from streamens.models.adaptive import Adaptive
from streamens.models.model import Model
from streamens.stream.pending import Pending


def make_model(settings: PredictSettings, seed: int, pending: Pending) -> Model:
    if settings.method == DEFAULT_METHOD and not (settings.members or settings.parameters):
        return Adaptive(settings, seed, pending, {})
    from streamens.methods.registry import make_named

    return make_named(settings, seed, pending)
