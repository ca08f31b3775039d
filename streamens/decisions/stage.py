"""The decisions stage: from predictions to classes or intervals, actions, requests and reasons."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Flags, Floats, Ints, Structs
from streamens.config.budget import budget_of
from streamens.config.schema import Config
from streamens.decisions.actions import Actions, Scored
from streamens.decisions.blocked import BlockedLabels
from streamens.decisions.cases import cases_of
from streamens.decisions.classification import POSITIVE_SCORE, Classification
from streamens.decisions.drift import DriftDetector, Found, moved_features
from streamens.decisions.explain.because import explanation_fields
from streamens.decisions.explain.explainer import Explainer
from streamens.decisions.explain.facts import Contribution
from streamens.decisions.requests import LabelRequests
from streamens.decisions.review import ReviewBudget
from streamens.decisions.task import Predictions, Task
from streamens.errors import ConfigError
from streamens.features.matrix import Features
from streamens.features.work import Work
from streamens.models.history import History
from streamens.models.long_term.trace import Tracer
from streamens.outcome import ALLOW, REVIEW, Drift, Judged, JudgedNumbers, Status
from streamens.output import Fields
from streamens.state.components import Component
from streamens.stream.operations import ASSUMED, COUNTED, JUDGED, NO_SLOT, REPEATED, SCORE, Operations, having
from streamens.stream.parsing.columns import Columns
from streamens.stream.pending import Pending


class Decided(NamedTuple):
    """What came of a run of operations."""

    predictions: Predictions
    reviewed: Flags | None  # by operation: whether its record went to review
    actions: Structs | None  # by operation: what was at stake with its record, and what was done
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
        self.review = None if rate is None else ReviewBudget(budget_of(rate), pending, config.weighs_losses)
        self.actions = Actions(config, self.review, pending) if config.acts else None
        self.blocked = None
        if config.decisions and self.actions and isinstance(task, Classification):
            self.blocked = BlockedLabels(self.actions.at, task.positive_code, config.decisions.let_through)
        self.requests = None if ask_rate is None else LabelRequests(ask_rate, config.seed, pending)
        self.explainer = Explainer(pending, settings.positive) if settings.explain else None

    def start_again(self) -> None:
        self.task.start_again()
        self._drift = DriftDetector(self.task.least_growth)

    def score(
        self, work: Work, predictions: Predictions, tracer: Tracer | None, unseen: Features | None
    ) -> Decided:
        """What each record would lead to if it came next. Changes nothing."""
        out = predictions.out
        reviewed, actions = self._act(work, predictions, spends=False)
        wanted = self.requests.would_choose(out) if self.requests else None
        contributions = self._explain(work, out, _flagged(reviewed, actions), tracer, unseen)
        return Decided(predictions, reviewed, actions, wanted, contributions, [])

    def advance(
        self, work: Work, out: NDArray[Any], tracer: Tracer | None, history_at: Callable[[np.void], History]
    ) -> Decided:
        operations, predictions = work.operations, self.task.bind(work, out)()
        reviewed, actions = self._act(work, predictions, spends=True)
        wanted = self.requests.choose(operations, out) if self.requests else None
        drifts = _drifts(
            self._drift.observe(predictions.is_wrong, predictions.errors), predictions, history_at
        )
        contributions = self._explain(work, out, _flagged(reviewed, actions), tracer, None)
        return Decided(predictions, reviewed, actions, wanted, contributions, drifts)

    @property
    def only_classifies(self) -> bool:
        extras = self.review or self.actions or self.requests or self.explainer
        return isinstance(self.task, Classification) and not extras

    def bind(
        self, work: Work, out: NDArray[Any], history_at: Callable[[np.void], History]
    ) -> Callable[[], Decided]:
        """`advance`, for a stage that only classifies."""
        decide, observe = self.task.bind(work, out), None

        def advance() -> Decided:
            nonlocal observe
            made = decide()
            observe = observe or self._drift.bind(made.is_wrong, made.errors)
            found = observe()
            return Decided(made, None, None, None, (), _drifts(found, made, history_at) if found else [])

        return advance

    def _act(self, work: Work, predictions: Predictions, spends: bool) -> tuple[Flags | None, Structs | None]:
        """By operation: whether its record went to review, and all that was done with it."""
        if not (self.review or self.actions):
            return None, None
        operations, is_score = work.operations, work.operations["kind"] == SCORE
        scores = predictions.results[is_score[_has_result(operations)], POSITIVE_SCORE]
        times = operations["time"][is_score]
        times = np.where((times > -np.inf) & (self._config.time is not None), times, np.nan)
        if not self.actions:
            assert self.review
            reviewed = self.review.choose(scores, times, spends)
            return self.review.by_operation(operations, reviewed) if spends else reviewed, None
        assert isinstance(self.task, Classification)
        serials = operations["serial"][is_score]
        is_proven = self.actions.is_proven(predictions, self.task.positive_code())
        broken = {field: flags[is_score] for field, flags in work.broken.items()}
        scored = Scored(serials if spends else serials[:1], scores, times, is_proven, broken)
        chosen = self.actions.choose(scored, spends)
        actions = self.actions.by_operation(operations, chosen)
        if self.review:  # it also knows of reviews from before actions were kept
            return self.review.by_operation(operations, chosen["action"] == REVIEW), actions
        return actions["action"] == REVIEW if self._config.reviews else None, actions

    def _explain(
        self,
        work: Work,
        out: NDArray[Any],
        flagged: Flags | None,
        tracer: Tracer | None,
        unseen: Features | None,
    ) -> list[Sequence[Contribution]]:
        """Where records are reviewed or blocked, only those."""
        if not (self.explainer and tracer):
            return []
        is_score = work.operations["kind"] == SCORE
        is_chosen = is_score if flagged is None else is_score & flagged
        found = iter(self.explainer.explain(work, np.flatnonzero(is_chosen), out, tracer, unseen))
        return [next(found) if each else () for each in is_chosen[is_score].tolist()]

    def fields(self, pieces: list[Decided], records: Columns, is_new: Flags, times: Floats | None) -> Fields:
        """A record that is not new gets its first answer again, and is not queued a second time."""
        results = [piece.predictions.results for piece in pieces]
        fields = self.task.fields(results[0] if len(pieces) == 1 else np.concatenate(results))
        if self.requests:
            fields["wants_label"] = _false_for_repeats([piece.wanted for piece in pieces], is_new)
        if self._config.reviews:
            fields["review"] = reviewed = _false_for_repeats(
                [each.reviews_of_records() for each in pieces], is_new
            )
            if self._config.predict.case_by is not None:
                fields["case"] = cases_of(records, self._config.predict.case_by, times, reviewed)
        if self.actions:
            has_result = np.concatenate([_has_result(piece.predictions.operations) for piece in pieces])
            scores = np.concatenate(results)[:, POSITIVE_SCORE]
            fields |= self.actions.fields(_all_actions(pieces)[has_result], scores)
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
            if self.actions and isinstance(judged, Judged):
                judged = judged._replace(actions=_all_actions(pieces)[chosen])
            if self._config.reviews and isinstance(judged, Judged):
                return judged._replace(reviewed=np.concatenate([piece.reviewed for piece in pieces])[chosen])
            return judged

        overturned = None if np.isnan(replaced).all() else judged_by(replaced)
        has_arrived = (effects & (COUNTED | ASSUMED) == COUNTED) & (slot != NO_SLOT) & ~np.isnan(label)
        return Verdicts(judged_by(label), overturned, wait[has_arrived].astype(np.int64))

    def check_fields(self, names: Collection[str]) -> None:
        """Refuse a cost or a rule that reads any other field."""
        if self.actions:
            self.actions.costs.check_fields(names)
            for fault in self.actions.rules.faults(names):
                raise ConfigError(fault)

    def describe(self, status: Status) -> Status:
        outcomes = status.label_outcomes
        if self.requests:
            learnt, withheld = (
                outcomes["learnt"] - self.requests.dropped,
                outcomes["withheld"] + self.requests.withheld,
            )
            outcomes = outcomes | {"learnt": learnt, "withheld": withheld}
        if self.blocked:
            unlearnt = self.blocked.unlearnt
            outcomes = outcomes | {name: outcomes[name] - count for name, count in unlearnt.items()}
            outcomes["blocked"] = sum(unlearnt.values())
        known = [
            *(field.name for field in status.fields),
            *self._config.roles.values(),
            *self._config.computed,
        ]
        known += self._config.fields.ignore
        faults = self.actions.rules.faults(known) if self.actions and status.records else ()
        return status._replace(
            warnings=status.warnings + [fault.partition("\n")[0] for fault in faults],
            drifts=self._drift.count,
            review_budget=self.review.earned if self.review else 0,
            review_threshold=self.review.threshold() if self.review else None,
            label_outcomes=outcomes,
        )

    def components(self) -> dict[str, Component]:
        return self.task.components() | {"drift": self._drift}

    def optional_components(self) -> dict[str, Component]:
        """Those whose setting may have been added since a snapshot."""
        own: dict[str, Component | None] = {
            "review": self.review,
            "query": self.requests,
            "blocked": self.blocked,
        }
        actions = self.actions.components() if self.actions else {}
        return {name: each for name, each in own.items() if each} | actions


def _drifts(found: Found, predictions: Predictions, history_at: Callable[[np.void], History]) -> list[Drift]:
    at = predictions.operations
    return [
        Drift(int(at[step]["scored"]), before, lately, moved_features(history_at(at[step])))
        for step, before, lately in found
    ]


def _has_result(operations: Operations) -> Flags:
    return np.asarray((operations["kind"] == SCORE) | having(operations, REPEATED))


def _flagged(reviewed: Flags | None, actions: Structs | None) -> Flags | None:
    return reviewed if reviewed is None or actions is None else actions["action"] > ALLOW


def _all_actions(pieces: list[Decided]) -> Structs:
    actions = [piece.actions for piece in pieces if piece.actions is not None]
    return actions[0] if len(actions) == 1 else np.concatenate(actions)


def _false_for_repeats(pieces: list[Flags | None], is_new: Flags) -> Flags:
    flags = np.zeros(len(is_new), np.bool_)
    flags[is_new] = np.concatenate([piece for piece in pieces if piece is not None])
    return flags
