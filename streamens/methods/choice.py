"""The models, by the name that `--method` takes. The catalogue is imported only for one of its own."""

from streamens.config.predict import PredictSettings
from streamens.models.classifier.stack import StackedClassifier
from streamens.models.model import Model
from streamens.models.regressor.stack import StackedRegressor
from streamens.stream.pending import Pending

DEFAULT_METHOD = "adaptive"


def make_model(settings: PredictSettings, seed: int, pending: Pending) -> Model:
    if settings.method == DEFAULT_METHOD and not (settings.members or settings.parameters):
        stack = StackedRegressor if settings.is_regression else StackedClassifier
        return stack(settings, seed, pending, {})
    from streamens.methods.registry import make_named

    return make_named(settings, seed, pending)
