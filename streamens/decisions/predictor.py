"""The prediction stage: events in, output fields out."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, cast

import numpy as np
import pyarrow as pa

from streamens.arrays import Floats, Ints
from streamens.config.budget import budget_of
from streamens.config.schema import Config
from streamens.decisions import opening
from streamens.decisions.classification import Classification
from streamens.decisions.decision import POSITIVE_SCORE
from streamens.decisions.drift import DriftDetector, moved_features
from streamens.decisions.examples import IS_EXTRA, Offerer, labels_in, recalled_in
from streamens.decisions.explain.explainer import Explainer
from streamens.decisions.importance import importance
from streamens.decisions.query import QueryStrategy
from streamens.decisions.regression import Regression
from streamens.decisions.review import ReviewBudget
from streamens.decisions.shape import Shape
from streamens.decisions.task import Predictions, Task
from streamens.decisions.warm_start import SourceReader, WarmStart
from streamens.decisions.work import Progress, Work
from streamens.errors import CheckpointError
from streamens.features.matrix import Feature, Features
from streamens.features.portable import numbers_in
from streamens.features.windows.labels import DueLabels
from streamens.methods.choice import DEFAULT_METHOD
from streamens.models.history import History, HistoryBuffer
from streamens.models.long_term.switch import MemorySwitch
from streamens.models.long_term.trace import Tracer
from streamens.models.model import ModelBatch, ModelMaker
from streamens.outcome import NO_CLASS, Drift, Insight, Judged, JudgedNumbers, Status
from streamens.output import Fields
from streamens.state import checks
from streamens.state.components import Component, Snapshot, prefixed, restore
from streamens.stream.events import NO_EVENTS, Events
from streamens.stream.join import Join, has_own_label
from streamens.stream.operations import LEARN, NO_SLOT, SCORE, SELF_CONTAINED, Operations, learning, scoring
from streamens.stream.parsing.classes import Classes
from streamens.stream.pending import Pending

if TYPE_CHECKING:
    from streamens.methods.transfer.mixture import WarmStarted

PREFIX = "predict"  # of its components' names
MEMORY = f"{PREFIX}/long memory"
LOOK_AHEAD = 3  # in mean gaps between label requests: records scored past the next request are scored in vain
LONGEST_LOOK = 1024  # events


class Predictor:
    """Scores records and learns labels in exactly the order of the events, however they are batched."""

    def __init__(
        self, config: Config, classes: Classes, make_model: ModelMaker, by_labels_alone: bool = False
    ) -> None:
        settings, labels = config.predict, config.labels
        self.join = Join(labels, config.event is not None, config.seed, labels.fraction)
        self._pending = Pending(self.join.span)
        self._history = HistoryBuffer(settings.chunk_size, by_labels_alone)
        self._config, self._classes, self._shape = config, classes, Shape(settings)
        self._classification = (
            None if settings.is_regression else Classification(settings, classes, self._pending)
        )
        self._task: Task = self._classification or Regression(self._pending)
        self._drift = DriftDetector(self._task.least_growth)
        self._query = None if labels.ask_rate is None else QueryStrategy(labels.ask_rate, config.seed)
        rate = settings.review_rate
        self.review = None if rate is None else ReviewBudget(budget_of(rate), self._pending)
        self.warm_start = WarmStart(config, classes, self._pending)
        self._new_model = partial(make_model, settings, config.seed, self._pending)
        self.model = self._new_model()
        self.memory = MemorySwitch(config, self._pending) if settings.method == DEFAULT_METHOD else None
        self._explainer = (
            Explainer(self.model, self._pending, settings.positive) if settings.explain else None
        )
        self._grow((), 0)

    def begin(self, read: SourceReader) -> None:
        """Begin from the models of `predict.warm_start`, unless that is done."""
        if self._classification:
            before, layout = self.model, self.model.schema.layout
            self.model = self.warm_start.begin(self.model, self._classification, read)
            self.grow(layout)
            if self.model is not before:
                self._freeze(self._history.now())

    def score(
        self,
        features: Features,
        seconds: Floats,
        unseen: Features | None = None,
        tracer: Tracer | None = None,
    ) -> Predictions:
        """Each record as if it came next. Changes nothing. `unseen` is for a warm start's sources."""
        values = features.values
        operations = scoring(len(values), self._pending.scored)
        out = self._task.prior(operations)
        if unseen:
            cast("WarmStarted", self.model).score_with(operations, values, unseen, out)
        elif self.model.schema.outputs:
            self.model.score(operations, values, out)
        if self.memory:
            self.memory.score(operations, features, seconds, out, tracer)
        return self._task.decide(operations, out, len(values))

    def preview(self, features: Features, seconds: Floats, unseen: Callable[[], Features]) -> Progress:
        """What the records would lead to, if each came next. Changes nothing."""
        tracer = self._explainer.tracer() if self._explainer else None
        predictions = self.score(features, seconds, unseen() if self.warm_start.has_sources else None, tracer)
        progress = Progress.none()._replace(pieces=[predictions])
        if self._query:
            progress.requests.append(self._query.would_choose(predictions.out))
        if self.review:
            progress.reviews.append(self.review.would_choose(predictions.results[:, POSITIVE_SCORE], seconds))
        if tracer:
            self._explain(features.values, tracer, progress)
        return progress

    def advance(
        self, work: Work, layout: tuple[Feature, ...], foreign: Ints | None, progress: Progress
    ) -> None:
        """Take the work. `foreign` is [event, field]: the classes that other systems predicted."""
        if len(layout) != len(self.model.schema.layout):
            self.grow(layout)
        for piece in (work,) if foreign is None else self._opening_classes(work, foreign):
            if self._query:
                self._advance_asking(self._query, piece, progress)
            else:
                self._advance(piece, progress)

    def learn_shared(self, examples: pa.Table, features: Features) -> None:
        """Extra positives would skew the stack, so only the long memory learns those."""
        scored, has_time = self._pending.scored, self._config.time is not None
        recalled = recalled_in(examples, max(self.join.time, 0) if has_time else scored, has_time)
        work = Work(NO_EVENTS, features, features.at(slice(0)), recalled)
        operations = learning(labels_in(examples, self._classes if self._classification else None), scored)
        is_labelled, is_extra = ~np.isnan(operations["label"]), numbers_in(examples, IS_EXTRA) == 1
        if self.memory and self._classification and len(extra := operations[is_labelled & is_extra]):
            extra["target"] = self._classification.numbering.numbers[extra["label"].astype(np.int64)]
            extra["learnt"] = self._history.learnt
            batch = ModelBatch(extra[extra["target"] != NO_CLASS], features.values, self._history)
            self.memory.advance(
                batch, features, np.empty(0), self._task.prior(batch.operations), None, recalled
            )
        self._take_all(operations[is_labelled & ~is_extra], features.values, work, 0, Progress.none())

    def due_labels(self, events: Events) -> DueLabels:
        """The labels that these events will bring, less those that have no record. Changes nothing."""
        operations = self.join.preview(events)
        operations = operations[operations["serial"] != SELF_CONTAINED]
        is_record, values = operations["kind"] == SCORE, operations["label"].copy()
        if self._classification:
            values[~is_record] = values[~is_record] == self._classification.positive_code()
        return DueLabels(is_record, operations["serial"] - self.join.records, values, self.join.span)

    def watch(self, features: Features, labels: Floats) -> None:
        self._task.watch(features, labels)

    def _opening_classes(self, work: Work, foreign: Ints) -> Iterator[Work]:
        """Another system's class can be predicted from the first record that names it."""
        assert self._classification
        numbering, start = self._classification.numbering, 0
        codes, places = np.unique(foreign, return_index=True)
        for place, code in sorted(zip(places.tolist(), codes.tolist(), strict=True)):
            if code >= 0 and numbering.numbers[code] == NO_CLASS:
                event = place // foreign.shape[1]
                head, work = work.split(event - start)
                yield head
                numbering.open(code)
                self._grow(self.model.schema.layout, numbering.count)
                start = event
        yield work

    def _advance(self, work: Work, progress: Progress) -> None:
        records = len(work.records.values)
        planned = self.join.plan(work.events, records)
        operations, values = self._pending.resolve(planned, work.records.values, work.examples.values)
        if lost := len(planned) - len(operations):
            self.join.outcomes.update(learnt=-lost, expired=lost)
        self._take_all(operations, values, work, records, progress)

    def _take_all(
        self, operations: Operations, values: Floats, work: Work, records: int, progress: Progress
    ) -> None:
        while not self._classification and (due := opening.until_review(operations, self._history.learnt)):
            scored = _records_in(operations[:due])
            self._take(operations[:due], values, work, scored, progress)
            if opening.tame(self._history.now().targets):
                self._start_again(int(operations["scored"][due - 1]))
            operations, records = operations[due:], records - scored
        if len(operations):
            self._take(operations, values, work, records, progress)

    def _start_again(self, scored: int) -> None:
        """A model that has learnt a wild label would not recover, so a new one learns the history."""
        cast(Regression, self._task).start_again(self._history.relearning())
        layout, self.model = self.model.schema.layout, self._new_model()
        self._drift = DriftDetector(self._task.least_growth)
        self.grow(layout)
        self._relearn()
        if self.memory:
            self.memory.start_again(scored, self._history.now())
        self._freeze(self._history.now())

    def _take(
        self, operations: Operations, values: Floats, work: Work, records: int, progress: Progress
    ) -> None:
        self._task.prepare(operations)
        self._history.append(operations, values, labels=len(operations) - records)
        if self._task.outputs == self.model.schema.outputs:
            self._run_in_turn(operations, values, work, records, progress)
            return
        changes = np.flatnonzero(np.diff(operations["outputs"])) + 1
        for start, stop in pairwise([0, *changes.tolist(), len(operations)]):
            stretch = operations[start:stop]
            self._grow(self.model.schema.layout, int(stretch["outputs"][0]), self._history.at(stretch[0]))
            self._run_in_turn(stretch, values, work, _records_in(stretch), progress)

    def _run_in_turn(
        self, operations: Operations, values: Floats, work: Work, records: int, progress: Progress
    ) -> None:
        """Pauses wherever the explainer is to copy the model."""
        if not self._explainer:
            self._run(operations, values, work, records, progress)
        while self._explainer and len(operations):
            stop, freezes = self._explainer.next_run(operations)
            run, operations = operations[:stop], operations[stop:]
            self._run(run, values, work, _records_in(run), progress)
            if freezes:
                self._freeze(self._history.at(run[-1]))

    def _run(
        self, operations: Operations, values: Floats, work: Work, records: int, progress: Progress
    ) -> None:
        batch, out = ModelBatch(operations, values, self._history), self._task.prior(operations)
        self.model.advance(batch, out)
        tracer = self._explainer.tracer() if self._explainer and records else None
        if progress.examples is not None:
            tracer = tracer or Tracer(None)
        if self.memory:
            given = work.records.followed_by(work.examples)
            self.memory.advance(batch, given, work.seconds, out, tracer, work.recalled)
        if tracer and progress.examples is not None:
            progress.examples.extend(self._offerer().offer(operations, values, work.records.layout, tracer))
        predictions = self._task.decide(operations, out, records)
        progress.pieces.append(predictions)
        if self.review:
            times = work.seconds[operations["row"][operations["kind"] == SCORE]]
            chosen = self.review.choose(predictions.results[:, POSITIVE_SCORE], times)
            progress.reviews.append(self.review.by_operation(operations, chosen))
        if tracer and self._explainer and records:
            self._explain(values, tracer, progress)
        for step, before, lately in self._drift.observe(predictions.is_wrong, predictions.errors):
            moved = moved_features(self._history.at(operations[step]))
            progress.drifts.append(Drift(int(operations["scored"][step]), before, lately, moved))

    def _explain(self, values: Floats, tracer: Tracer, progress: Progress) -> None:
        """The records of the latest piece. Under a review budget, only those that went to review."""
        assert self._explainer
        operations, out = progress.pieces[-1][:2]
        is_record = operations["kind"] == SCORE
        is_chosen = is_record & progress.reviews[-1] if self.review else is_record
        found = iter(self._explainer.explain(operations, np.flatnonzero(is_chosen), values, out, tracer))
        progress.contributions.extend([next(found) if each else () for each in is_chosen[is_record].tolist()])

    def _offerer(self) -> Offerer:
        config, task = self._config, self._classification
        classes, positive = (self._classes, task.positive_code()) if task else (None, NO_CLASS)
        return Offerer(classes, positive, config.time is not None, config.seed)

    def _freeze(self, history: History) -> None:
        if self._explainer:
            self._explainer.freeze(self.model, history)

    def _advance_asking(self, query: QueryStrategy, work: Work, progress: Progress) -> None:
        """A record's own label is learnt only if it is asked for, which depends on the labels before it.

        So records are scored ahead, and taken as far as the first label that could change their scores.
        """
        if not has_own_label(work.events).any():
            done = len(progress.pieces)
            self._advance(work, progress)
            for piece in progress.pieces[done:]:
                progress.requests.append(query.choose(piece.out[piece.operations["kind"] == SCORE]))
            return
        while len(work.events.labels):
            if (tick := self.join.tick(work.events)) is not None:
                self._advance(work.split(0)[0]._replace(events=tick), progress)
            look = min(int(LOOK_AHEAD / query.rate), self.model.records_until_refit() or LONGEST_LOOK)
            ahead, _ = work.split(self.join.events_before_label(work.events.at(slice(look))))
            records = np.flatnonzero(ahead.events.is_record)
            wanted = query.choose(
                self.score(ahead.records, ahead.seconds).out, has_own_label(ahead.events)[records]
            )
            is_cut = len(wanted) < len(records)
            taken, work = work.split(
                int(records[len(wanted) - 1]) + 1 if is_cut else len(ahead.events.labels)
            )
            unwanted = taken.events.is_record.copy()
            unwanted[records[: len(wanted)]] = ~wanted
            self._advance(taken._replace(events=self.join.withhold(taken.events, unwanted)), progress)
            progress.requests.append(wanted)

    def grow(self, layout: tuple[Feature, ...]) -> None:
        self._grow(layout, self._task.outputs)

    def _grow(self, layout: tuple[Feature, ...], outputs: int, history: History | None = None) -> None:
        """`history` is needed in the middle of a batch, where the buffer is ahead of the model."""
        schema = self._task.schema(layout, outputs)
        self._pending.features.grow(len(layout))
        for part in (self._history, self._task, self.model):
            part.grow(schema)
        if self.memory:
            self.memory.grow(schema)
        if self._explainer:
            self._explainer.grow(self.model, history or self._history.now())

    def fields(self, progress: Progress) -> Fields:
        pieces = progress.pieces or [self._score_nothing()]
        results = pieces[0].results if len(pieces) == 1 else np.concatenate([each.results for each in pieces])
        fields = self._task.fields(results)
        if self._query:
            fields["wants_label"] = np.concatenate([np.empty(0, np.bool_), *progress.requests])
        if self.review:
            of_records = zip(progress.reviews, progress.pieces, strict=True)
            chosen = (flags[piece.operations["kind"] == SCORE] for flags, piece in of_records)
            fields["review"] = np.concatenate([np.empty(0, np.bool_), *chosen])
        return fields

    def _score_nothing(self) -> Predictions:
        return self.score(Features(self._pending.features.values[:0], self.model.schema.layout), np.empty(0))

    def judged(self, progress: Progress, own_labels: Floats) -> tuple[Judged | JudgedNumbers, Ints]:
        """Every truth that the batch told, beside what had been predicted; and how long each label waited."""
        pieces = progress.pieces or [self._score_nothing()]
        kind, label, by_id, slot, wait = (
            np.concatenate([piece.operations[name] for piece in pieces])
            for name in ("kind", "label", "by_id", "slot", "wait")
        )
        found_record = (kind == LEARN) & (slot != NO_SLOT)
        truth = np.where(found_record & by_id, label, np.nan)
        truth[kind == SCORE] = own_labels
        chosen = ~np.isnan(truth)
        judged = self._task.judged(pieces, chosen, truth[chosen])
        if self.review and isinstance(judged, Judged):
            judged = judged._replace(reviewed=np.concatenate([chosen[:0], *progress.reviews])[chosen])
        return judged, wait[found_record].astype(np.int64)

    def describe(self, status: Status) -> Status:
        faults = self.warm_start.faults(self.model.schema.layout, status.records, ended=False)
        return status._replace(
            expert_weights=self.model.expert_weights() | (self.memory.weights() if self.memory else {}),
            over_cap=status.over_cap | (self.memory.over_cap() if self.memory else {}),
            member_weights=self.model.member_weights(),
            drifts=self._drift.count,
            review_budget=self.review.earned if self.review else 0,
            review_threshold=self.review.threshold() if self.review else None,
            label_outcomes=dict(self.join.outcomes),
            warnings=status.warnings
            + self._task.warnings(self._history.now())
            + self.join.warnings()
            + faults
            + self.model.warnings(),
        )

    def insight(self) -> Insight:
        history = self._history.now()
        slots, truth = self._task.labelled()
        members = self.model.past_predictions(slots) if history.learnt else {}
        predictions = np.array([*members.values()], truth.dtype).reshape(len(members), len(slots)).T
        shares = importance(history.latest(history.learnt), history.schema.layout)
        return Insight(shares, list(members), self._task.as_labels(predictions), truth)

    def components(self) -> dict[str, Component]:
        memory: dict[str, Component] = {MEMORY: self.memory} if self.memory else {}
        return self._outline() | self._bookkeeping() | self._model_components() | memory | self._explaining()

    def _explaining(self) -> dict[str, Component]:
        return prefixed(f"{PREFIX}/explainer", self._explainer.components()) if self._explainer else {}

    def _model_components(self) -> dict[str, Component]:
        return prefixed(f"{PREFIX}/model", self.model.components())

    def _outline(self) -> dict[str, Component]:
        """What the shapes of the rest follow from."""
        parts: dict[str, Component] = {"shape": self._shape}
        if self._classification:
            parts |= {"classes": self._classification.numbering, "warm start": self.warm_start}
        return prefixed(PREFIX, parts)

    def _bookkeeping(self) -> dict[str, Component]:
        parts: dict[str, Component] = {"join": self.join, "pending": self._pending, "history": self._history}
        parts |= self._task.components() | {"drift": self._drift}
        parts |= {"review": self.review} if self.review else {}
        return prefixed(PREFIX, parts | {"query": self._query} if self._query else parts)

    def restore(self, snapshot: Snapshot, layout: tuple[Feature, ...]) -> None:
        restore(self._outline(), snapshot)
        self.model = self.warm_start.mixed_with(self.model)
        self.grow(layout)
        bookkeeping = self._bookkeeping()
        for optional in {f"{PREFIX}/query", f"{PREFIX}/review"} - snapshot.keys():
            bookkeeping.pop(optional, None)
        restore(bookkeeping, snapshot)
        self.grow(layout)
        if self.join.records != self._pending.scored or (self._history.learnt and not self._task.outputs):
            raise CheckpointError("its components disagree on how far the stream had come")
        if self._classification:
            checks.within("labels", self.join.waiting_labels(), below=len(self._classes.names))
        self._restore_model(snapshot)
        if self.memory and MEMORY in snapshot:
            restore({MEMORY: self.memory}, snapshot)
        self._freeze(self._history.now())
        if (explaining := self._explaining()).keys() <= snapshot.keys():
            restore(explaining, snapshot)

    def _restore_model(self, snapshot: Snapshot) -> None:
        """A component that the snapshot lacks learns the history, beside a copy of those that it has."""
        components = self._model_components()
        stored = {name: component for name, component in components.items() if name in snapshot}
        if len(stored) < len(components) and self._history.learnt:
            restore(stored, deepcopy({name: snapshot[name] for name in stored}))
            self._relearn()
        restore(stored, snapshot)

    def _relearn(self) -> None:
        operations = self._history.relearning()
        out = np.zeros((len(operations), self._task.outputs), self._task.prior(operations[:0]).dtype)
        self.model.advance(ModelBatch(operations, self._history.values, self._history), out)


def _records_in(operations: Operations) -> int:
    return int(np.count_nonzero(operations["kind"] == SCORE))
