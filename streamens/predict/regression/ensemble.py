"""A window and a combiner, as a regression method."""

import numpy as np

from streamens.config.predict import PredictSettings
from streamens.predict.regression.combiners import NUMBER_COMBINERS
from streamens.predict.regression.steps import NumberSteps
from streamens.predict.window.ensemble import Windowed
from streamens.records.receipts import Receipts


class NumberEnsemble(Windowed[NumberSteps]):
    """Until the first members are trained, the estimates stay at the labels' mean."""

    def __init__(self, settings: PredictSettings, seed: int, receipts: Receipts) -> None:
        super().__init__(settings, seed, receipts, NUMBER_COMBINERS[settings.method](settings))

    def run(self, steps: NumberSteps) -> None:
        window, scored = self._window, steps.scored
        favoured = self._receipts.column("favoured", np.float64, len(self._places))
        if window.members and len(scored):
            said = window.predict(steps.values, scored, 1)
            steps.estimates[scored] = self._combiner.combine(said, self._combiner.weights(window))[:, 0]
            favoured[scored] = said[self._holders(), :, 0].T
        else:
            favoured[scored] = steps.estimates[scored, None]
