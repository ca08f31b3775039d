"""The decisions stage: from predictions to classes or intervals, reviews, requests and reasons."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Flags, Ints
from streamens.config.budget import budget_of
from streamens.config.schema import Config
from streamens.decisions.classification import POSITIVE_SCORE
from streamens.decisions.drift import DriftDetector, moved_features
from streamens.decisions.explain.because import explanation_fields
from streamens.decisions.explain.explainer import Explainer
from streamens.decisions.explain.facts import Contribution
from streamens.decisions.requests import LabelRequests
from streamens.decisions.review import ReviewBudget
from streamens.decisions.task import Predictions, Task
from streamens.features.matrix import Features
from streamens.features.work import Work
from streamens.models.history import History
from streamens.models.long_term.trace import Tracer
from streamens.outcome import Drift, Judged, JudgedNumbers, Status
from streamens.output import Fields
from streamens.state.components import Component
from streamens.stream.operations import ASSUMED, COUNTED, JUDGED, NO_SLOT, REPEATED, SCORE, having
from streamens.stream.parsing.columns import Columns
from streamens.stream.pending import Pending


class Decided(NamedTuple):
    """What came of a run of operations."""

    predictions: Predictions
    reviewed: Flags | None  # by operation: whether its record went to review
    wanted: Flags | None  # by new record: whether its label is asked for
    contributions: Sequence[Sequence[Contribution]]  # by new record, with `predict.explain`
    drifts: list[Drift]

    def reviews_of_records(self) -> Flags | None:
        return None if self.reviewed is None else self.reviewed[self.predictions.operations["kind"] == SCORE]


class Verdicts(NamedTuple):
    """What a batch's labels say of earlier predictions."""

    judged: Judged | JudgedNumbers
    overturned: Judged | JudgedNumbers | None  # earlier judgements that no longer hold
    waits: Ints  # for each label that found its record, the records scored since


class DecisionStage:
    def __init__(self, config: Config, task: Task, pending: Pending) -> None:
        settings, self._config, self.task = config.predict, config, task
        self._drift = DriftDetector(task.least_growth)
        rate, ask_rate = settings.review_rate, config.labels.ask_rate
        self.review = None if rate is None else ReviewBudget(budget_of(rate), pending)
        self.requests = None if ask_rate is None else LabelRequests(ask_rate, config.seed, pending)
        self.explainer = Explainer(pending, settings.positive) if settings.explain else None

    def start_again(self) -> None:
        self.task.start_again()
        self._drift = DriftDetector(self.task.least_growth)

    def score(self, work: Work, out: NDArray[Any], tracer: Tracer | None, unseen: Features | None) -> Decided:
        """What each record would lead to if it came next. Changes nothing."""
        predictions, reviewed = self.task.decide(work, out), None
        if self.review:
            reviewed = self.review.would_choose(predictions.results[:, POSITIVE_SCORE], self._times(work))
        wanted = self.requests.would_choose(out) if self.requests else None
        return Decided(predictions, reviewed, wanted, self._explain(work, out, reviewed, tracer, unseen), [])

    def advance(
        self, work: Work, out: NDArray[Any], tracer: Tracer | None, history_at: Callable[[np.void], History]
    ) -> Decided:
        operations, predictions, reviewed = work.operations, self.task.decide(work, out), None
        if self.review:
            is_score = operations["kind"] == SCORE
            scores = predictions.results[is_score[is_score | having(operations, REPEATED)], POSITIVE_SCORE]
            reviewed = self.review.by_operation(
                operations, self.review.choose(scores, self._times(work)[is_score])
            )
        wanted = self.requests.choose(operations, out) if self.requests else None
        drifts = [
            Drift(
                int(operations["scored"][step]), before, lately, moved_features(history_at(operations[step]))
            )
            for step, before, lately in self._drift.observe(predictions.is_wrong, predictions.errors)
        ]
        return Decided(
            predictions, reviewed, wanted, self._explain(work, out, reviewed, tracer, None), drifts
        )

    def _times(self, work: Work) -> NDArray[np.float64]:
        times = work.operations["time"]
        return np.where((times > -np.inf) & (self._config.time is not None), times, np.nan)

    def _explain(
        self,
        work: Work,
        out: NDArray[Any],
        reviewed: Flags | None,
        tracer: Tracer | None,
        unseen: Features | None,
    ) -> list[Sequence[Contribution]]:
        """Under a review budget, only the records that went to review."""
        if not (self.explainer and tracer):
            return []
        is_score = work.operations["kind"] == SCORE
        is_chosen = is_score if reviewed is None else is_score & reviewed
        found = iter(self.explainer.explain(work, np.flatnonzero(is_chosen), out, tracer, unseen))
        return [next(found) if each else () for each in is_chosen[is_score].tolist()]

    def fields(self, pieces: list[Decided], records: Columns, is_new: Flags) -> Fields:
        """A record that is not new gets its first prediction again, and is not queued a second time."""
        results = [piece.predictions.results for piece in pieces]
        fields = self.task.fields(results[0] if len(pieces) == 1 else np.concatenate(results))
        if self.requests:
            fields["wants_label"] = _false_for_repeats([piece.wanted for piece in pieces], is_new)
        if self.review:
            fields["review"] = _false_for_repeats([piece.reviews_of_records() for piece in pieces], is_new)
        if self.explainer:
            found = iter([each for piece in pieces for each in piece.contributions])
            contributions = [next(found) if each else () for each in is_new.tolist()]
            fields |= explanation_fields(
                contributions, records, [*self._config.roles.values(), *self._config.fields.ignore]
            )
        return fields

    def verdicts(self, pieces: list[Decided]) -> Verdicts:
        predictions = [piece.predictions for piece in pieces]
        effects, label, replaced, slot, wait, time = (
            np.concatenate([each.operations[name] for each in predictions])
            for name in ("effects", "label", "replaced", "slot", "wait", "time")
        )

        def judged_by(truth: NDArray[np.float64]) -> Judged | JudgedNumbers:
            chosen = (effects & JUDGED != 0) & ~np.isnan(truth)
            judged = self.task.judged(predictions, chosen, truth[chosen], time[chosen])
            if self.review and isinstance(judged, Judged):
                return judged._replace(reviewed=np.concatenate([piece.reviewed for piece in pieces])[chosen])
            return judged

        overturned = None if np.isnan(replaced).all() else judged_by(replaced)
        has_arrived = (effects & (COUNTED | ASSUMED) == COUNTED) & (slot != NO_SLOT) & ~np.isnan(label)
        return Verdicts(judged_by(label), overturned, wait[has_arrived].astype(np.int64))

    def describe(self, status: Status) -> Status:
        outcomes = status.label_outcomes
        if self.requests:
            learnt, withheld = (
                outcomes["learnt"] - self.requests.dropped,
                outcomes["withheld"] + self.requests.withheld,
            )
            outcomes = outcomes | {"learnt": learnt, "withheld": withheld}
        return status._replace(
            drifts=self._drift.count,
            review_budget=self.review.earned if self.review else 0,
            review_threshold=self.review.threshold() if self.review else None,
            label_outcomes=outcomes,
        )

    def components(self) -> dict[str, Component]:
        return self.task.components() | {"drift": self._drift}

    def optional_components(self) -> dict[str, Component]:
        """Those whose setting may have been added since a snapshot."""
        return {name: each for name, each in {"review": self.review, "query": self.requests}.items() if each}


def _false_for_repeats(pieces: list[Flags | None], is_new: Flags) -> Flags:
    flags = np.zeros(len(is_new), np.bool_)
    flags[is_new] = np.concatenate([piece for piece in pieces if piece is not None])
    return flags
