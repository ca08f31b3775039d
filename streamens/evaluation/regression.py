"""Running figures for a regressor that predicts each record before it learns from it."""

import numpy as np

from streamens.evaluation.summary import ErrorFigures, RegressionFigures, ratio
from streamens.outcome import JudgedNumbers
from streamens.state.state import State


class RegressionScores:
    """Sums, from which every figure follows. A record with no prediction is only counted."""

    def __init__(self) -> None:
        self._judged = 0
        self._origin: float | None = None  # the first truth: sums around it keep their digits
        self._sums: dict[str, float] = {}

    def add(self, judged: JudgedNumbers, sign: int = 1) -> None:
        self._judged += sign * len(judged.truth)
        truth, predicted, lower, upper, mean, last_value = judged.answered()
        if not len(truth):
            return
        if self._origin is None:
            self._origin = float(truth[0])
        terms = {
            "predicted": np.ones(len(truth)),
            "truth": truth - self._origin,
            "truth squared": (truth - self._origin) ** 2,
            "bounded": ~np.isnan(lower),
            "covered": (lower <= truth) & (truth <= upper),
            "width": np.nan_to_num(upper - lower),
        }
        for name, guess in {"model": predicted, "mean": mean, "last value": last_value}.items():
            terms |= {name: np.abs(guess - truth), f"{name} squared": (guess - truth) ** 2}
        for name, values in terms.items():  # one by one, so that batches cannot change the rounding
            self._sums[name] = float(np.append(self._sums.get(name, 0.0), sign * values).cumsum()[-1])

    def figures(self) -> RegressionFigures:
        sums, model = self._sums, self._errors("model")
        return RegressionFigures(
            judged=self._judged,
            unpredicted=self._judged - int(sums.get("predicted", 0)),
            mae=model.mae,
            rmse=model.rmse,
            r2=model.r2,
            coverage=ratio(sums["covered"], sums["bounded"]) if sums else None,
            interval_width=ratio(sums["width"], sums["bounded"]) if sums else None,
            mean_baseline=self._errors("mean"),
            last_value_baseline=self._errors("last value"),
        )

    def _errors(self, name: str) -> ErrorFigures:
        if not (sums := self._sums).get("predicted"):
            return ErrorFigures(None, None, None)
        count, squared = sums["predicted"], sums[f"{name} squared"]
        spread = sums["truth squared"] - sums["truth"] ** 2 / count
        r2 = 1 - squared / spread if spread > 0 else None
        return ErrorFigures(sums[name] / count, max(squared / count, 0) ** 0.5, r2)

    def state(self) -> State:
        return {"judged": self._judged, "origin": self._origin, "sums": self._sums}

    def restore(self, state: State) -> None:
        self._judged, self._origin, self._sums = state["judged"], state["origin"], state["sums"]
