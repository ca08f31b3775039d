"""Predicting a number."""

import numpy as np

from streamens.arrays import Flags, Floats, Ints
from streamens.decisions import baselines
from streamens.decisions.interval import LEAST_TAIL, LOWER, PREDICTED, TRUTH, UPPER, Residuals, bound
from streamens.decisions.label_checks import RECORDS_FOR_LEAK, numeric_leaks
from streamens.decisions.task import Predictions
from streamens.features.matrix import Feature, Features, Schema
from streamens.models.history import History
from streamens.outcome import JudgedNumbers
from streamens.output import Fields
from streamens.state import checks
from streamens.state.components import Component
from streamens.state.state import State
from streamens.stream.operations import SCORE, Operations
from streamens.stream.pending import Pending, PendingColumn


class Regression:
    """All that learns takes believable labels. The baselines and the figures take the true ones."""

    least_growth = 1.4  # errors that come in runs miss their intervals in runs too, with no drift at all

    def __init__(self, pending: Pending) -> None:
        self._tally = baselines.no_labels()
        self._errors = Residuals.none()
        self._estimates = PendingColumn(pending, np.float64, TRUTH + 1, fill=np.nan)

    @property
    def outputs(self) -> int:
        return int(self._tally[baselines.SEEN] > 0)

    def schema(self, layout: tuple[Feature, ...], outputs: int) -> Schema:
        return Schema.of_number(layout, bool(outputs))

    def grow(self, schema: Schema) -> None:
        """Nothing here has a column for each feature."""

    def prepare(self, operations: Operations) -> None:
        baselines.believe(self._tally, operations)

    def start_again(self, operations: Operations) -> None:
        """Forget the errors so far, and go by these labels as the first."""
        baselines.believe_again(self._tally, operations)
        self._errors = Residuals.none()

    def prior(self, operations: Operations) -> Floats:
        return baselines.follow(self._tally.copy(), operations)[:, :1].copy()

    def decide(self, operations: Operations, out: Floats, records: int) -> Predictions:
        estimates = np.full((len(operations), TRUTH + 1), np.nan)
        estimates[:, :1], estimates[:, UPPER + 1 : TRUTH] = out, baselines.follow(self._tally, operations)
        bound(self._errors, operations, estimates, self._estimates.values)
        predicted, lower, upper, truth = estimates.T[[PREDICTED, LOWER, UPPER, TRUTH]]
        errors = np.where(np.isnan(lower), np.nan, np.abs(operations["target"] - predicted))
        results = estimates[operations["kind"] == SCORE, : UPPER + 1]
        return Predictions(operations, out, estimates, results, (truth < lower) | (truth > upper), errors)

    def fields(self, results: Floats) -> Fields:
        return {"prediction": results[:, PREDICTED], "lower": results[:, LOWER], "upper": results[:, UPPER]}

    def judged(self, pieces: list[Predictions], chosen: Flags, truth: Floats) -> JudgedNumbers:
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
        return {"tally": self._tally, "errors": self._errors._asdict(), "estimates": self._estimates.stored()}

    def restore(self, state: State) -> None:
        self._tally = checks.array(state, "tally", np.float64, *self._tally.shape)
        checks.fill(self._errors, state["errors"])
        checks.within("seen", self._errors.seen, below=checks.MOST_COUNTED)
        checks.within("tails", self._errors.tails, below=1, least=LEAST_TAIL)
        self._estimates.restore(state, "estimates")
