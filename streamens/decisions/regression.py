"""From a predicted number to its interval, beside the two baselines."""

from collections.abc import Callable
from functools import partial

import numpy as np

from streamens.arrays import Flags, Floats, Ints
from streamens.decisions.interval import LEAST_TAIL, LOWER, PREDICTED, TRUTH, UPPER, Residuals, bound
from streamens.decisions.label_checks import RECORDS_FOR_LEAK, numeric_leaks
from streamens.decisions.task import Predictions
from streamens.features.matrix import Features, Schema
from streamens.features.work import Work
from streamens.models.history import History
from streamens.outcome import JudgedNumbers
from streamens.output import Fields
from streamens.state import checks
from streamens.state.components import Component
from streamens.state.state import State
from streamens.stream.operations import REPEATED, SCORE, having
from streamens.stream.pending import Pending, PendingColumn


class Regression:
    least_growth = 1.4  # errors that come in runs miss their intervals in runs too, with no drift at all

    def __init__(self, pending: Pending) -> None:
        self._errors = Residuals.none()
        self._estimates = PendingColumn(pending, "estimates", np.float64, TRUTH + 1, fill=np.nan)

    def grow(self, schema: Schema) -> None:
        """Nothing here has a column for each feature."""

    def start_again(self) -> None:
        self._errors = Residuals.none()

    def bind(self, work: Work, out: Floats) -> Callable[[], Predictions]:
        return partial(self._decide, work, out)

    def _decide(self, work: Work, out: Floats) -> Predictions:
        operations, estimates = work.operations, np.full((len(out), TRUTH + 1), np.nan)
        estimates[:, :1], estimates[:, UPPER + 1 : TRUTH] = out, work.baselines
        bound(self._errors, operations, estimates, self._estimates.values)
        predicted, lower, upper, truth = estimates.T[[PREDICTED, LOWER, UPPER, TRUTH]]
        is_telling = ~np.isnan(lower) & np.isnan(operations["replaced"])
        errors = np.where(is_telling, np.abs(operations["target"] - predicted), np.nan)
        results = estimates[(operations["kind"] == SCORE) | having(operations, REPEATED), : UPPER + 1]
        return Predictions(operations, out, estimates, results, (truth < lower) | (truth > upper), errors)

    def fields(self, results: Floats) -> Fields:
        return {"prediction": results[:, PREDICTED], "lower": results[:, LOWER], "upper": results[:, UPPER]}

    def judged(self, pieces: list[Predictions], chosen: Flags, truth: Floats, times: Floats) -> JudgedNumbers:
        estimates = np.concatenate([piece.decisions for piece in pieces])
        return JudgedNumbers(truth, *estimates[chosen, :TRUTH].T.copy())

    def watch(self, features: Features, labels: Floats) -> None:
        """The history is enough to find a leak."""

    def warnings(self, history: History) -> list[str]:
        latest = history.latest(2 * RECORDS_FOR_LEAK)
        return numeric_leaks(latest.values, latest.labels, history.schema.layout)

    def labelled(self) -> tuple[Ints, Floats]:
        estimates = self._estimates.values
        slots = np.flatnonzero(~np.isnan(estimates[:, TRUTH] + estimates[:, PREDICTED]))
        return slots, estimates[slots, TRUTH]

    def as_labels(self, targets: Floats) -> Floats:
        return targets

    def components(self) -> dict[str, Component]:
        return {"intervals": self}

    def state(self) -> State:
        return {"errors": self._errors._asdict(), "estimates": self._estimates.stored()}

    def restore(self, state: State) -> None:
        checks.fill(self._errors, state["errors"])
        checks.within("seen", self._errors.seen, below=checks.MOST_COUNTED)
        checks.within("tails", self._errors.tails, below=1, least=LEAST_TAIL)
        self._estimates.restore(state, "estimates")
