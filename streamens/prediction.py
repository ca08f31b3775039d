"""The stages of a prediction, in order: waiting records, targets, entity features, model, decisions."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamens.arrays import Floats, Ints, Singles
from streamens.config.predict import DEFAULT_METHOD
from streamens.config.schema import Config
from streamens.decisions.classification import Classification
from streamens.decisions.regression import Regression
from streamens.decisions.stage import Decided, DecisionStage
from streamens.errors import CheckpointError
from streamens.features.entities.fields import EntityFields
from streamens.features.entities.sightings import Sightings, sightings_in
from streamens.features.entities.stage import EntityFeatures
from streamens.features.matrix import Feature, Features
from streamens.features.monitor import NO_SCORES, InputMonitor, warnings_of
from streamens.features.portable import numbers_in
from streamens.features.stage import Part
from streamens.features.work import Work
from streamens.methods.transfer.warm_start import SourceReader, WarmStart
from streamens.models.examples import IS_EXTRA, Offerer, operations_in, recalled_in
from streamens.models.history import HistoryBuffer
from streamens.models.importance import importance
from streamens.models.long_term.trace import Tracer
from streamens.models.model import ModelBatch, ModelMaker
from streamens.models.number_targets import NumberTargets
from streamens.models.shape import Shape
from streamens.models.stage import ModelStage
from streamens.models.targets import ClassTargets
from streamens.outcome import NO_CLASS, Insight, Status
from streamens.plans import ScorePlan, Stages, StepPlan
from streamens.state.components import Component, Snapshot, prefixed, restore
from streamens.stream.intake import Admitted
from streamens.stream.join import Join, Joined
from streamens.stream.operations import (
    LEARN,
    NOTE,
    SCORE,
    SELF_CONTAINED,
    of_events,
    scoring,
    taken,
)
from streamens.stream.parsing.classes import Classes
from streamens.stream.pending import Pending

PREFIX = "predict"  # of its components' names


class Results(NamedTuple):
    """What a batch has led to so far."""

    pieces: list[Decided]
    examples: list[pa.Table] | None = None  # for other partitions, if they are wanted


class Prediction:
    """Each stage may cut the work shorter. A run goes through them all before the next begins."""

    def __init__(
        self, config: Config, classes: Classes, span: int, make_model: ModelMaker, by_labels_alone: bool
    ) -> None:
        settings, self._config, self._classes = config.predict, config, classes
        self._pending = pending = Pending(span)
        self.warm_start, self._shape = WarmStart(config, classes, pending), Shape(settings)
        self._targets = (
            NumberTargets() if settings.is_regression else ClassTargets(classes, settings.positive)
        )
        history = HistoryBuffer(settings.chunk_size, by_labels_alone)
        self.models = ModelStage(partial(make_model, settings, config.seed, pending), history)
        self.entity_fields = EntityFields(config)
        self.entities = EntityFeatures(pending, self.models.model.reads_entities, self.entity_fields.entities)
        if isinstance(self._targets, ClassTargets):
            self.decisions = DecisionStage(
                config, Classification(settings, classes, self._targets, pending), pending
            )
        else:
            self.decisions = DecisionStage(config, Regression(pending), pending)
        self.monitor = InputMonitor({*config.computed, *config.fields.ignore})
        self._layout: tuple[Feature, ...] = ()
        self._scored = self._restarts = 0
        others = (
            settings.members or settings.warm_start or settings.predictions or self.entity_fields.entities
        )
        self._has_plans = settings.method == DEFAULT_METHOD and self.decisions.only_classifies and not others
        self._score_plan: ScorePlan | None = None
        self._step_plan: StepPlan | None = None
        self._grow()

    def advance(self, admitted: Admitted, joined: Joined, parts: list[Part], results: Results) -> None:
        """The results get at least one piece."""
        self._score_plan = None
        if len(joined.is_new) == 1 and self._by_plan(admitted, joined, parts[0], results):
            return
        self._step_plan, requests, blocked = None, self.decisions.requests, self.decisions.blocked
        self.warm_start.watch(admitted.labels)
        for part in parts:
            self.grow(part.features.layout)
            for work in self._with_features(joined, part):
                for asked in (
                    requests.answered(work, self._look_ahead, self._sure_for) if requests else (work,)
                ):
                    for run in blocked.runs(asked) if blocked else (asked,):
                        self._take(run, admitted.foreign, results)
            self.decisions.task.watch(part.features, admitted.labels[part.events][joined.is_new[part.events]])
        if not results.pieces:
            nothing = parts[-1].features.at(slice(0))
            results.pieces.append(self.score(nothing, np.empty(0), lambda: nothing))

    def _by_plan(self, admitted: Admitted, joined: Joined, part: Part, results: Results) -> bool:
        """Take one event, unless it must go the usual way."""
        features = part.features if len(part.features.values) else part.examples
        if not self._has_plans or results.examples is not None or not self.entities.is_idle(features):
            return False
        self._step_plan = self._step_plan or StepPlan(self._stages())
        if decided := self._step_plan.run(joined, features):
            results.pieces.append(decided)
            self._scored = self._pending.scored
            if len(part.features.values):
                self.decisions.task.watch(features, admitted.labels)
        return decided is not None

    def _stages(self) -> Stages:
        stages = self._pending, self._targets, self.entities, self.models, self.monitor, self.decisions
        return Stages(self._layout, *stages, self._positive_number)

    def _with_features(self, joined: Joined, part: Part) -> Iterator[Work]:
        """The part's operations, with the features of its records and of those that were waiting."""
        operations, records, examples = (
            of_events(joined.operations, part.events),
            part.features,
            part.examples,
        )
        is_last = part.events.stop in (None, len(joined.is_new))
        for run in self._pending.runs(operations, joined.oldest if is_last else 0):
            own, carried = records, examples
            if len(run) < len(operations):
                count = np.count_nonzero(run["kind"] == SCORE)
                own, records = records.at(slice(count)), records.at(slice(count, None))
                count = np.count_nonzero(run["serial"] == SELF_CONTAINED)
                carried, examples = examples.at(slice(count)), examples.at(slice(count, None))
            yield Work(run, self._pending.gather(run, own.values, carried.values), own.followed_by(carried))

    def _take(self, whole: Work, foreign: Ints | None, results: Results) -> None:
        for targeted in self._targets.runs(whole, foreign):
            self._keep_up()
            for described in self.entities.runs(targeted):
                self._keep_up()
                self.entity_fields.gather(described, self.models.model.schema)
                self.models.history.append(described.operations, described.values)
                explainer = self.decisions.explainer
                for work in explainer.runs(described, self.models) if explainer else (described,):
                    self._predict(work, results)
        self._keep_up()

    def _predict(self, work: Work, results: Results) -> None:
        out, tracer = self._prior(work), self._tracer(results.examples is not None)
        self.models.advance(work, out, tracer)
        if tracer and results.examples is not None:
            results.examples.extend(self._offerer().offer(work, self._layout, tracer))
        work = self.monitor.advance(work, self._positive_scores(out))
        results.pieces.append(self.decisions.advance(work, out, tracer, self.models.history.at))
        self._scored = work.operations["scored"].item(-1) + (work.operations["kind"].item(-1) == SCORE)

    def score(self, features: Features, seconds: Floats, unseen: Callable[[], Features]) -> Decided:
        """What each record would lead to if it came next. Changes nothing."""
        if len(seconds) == 1 and not (self.decisions.explainer or self.warm_start.has_sources):
            plan = self._score_plan = self._score_plan or ScorePlan(self._stages(), self._scored)
            time = self._scored if self._config.time is None else max(-np.inf, seconds.item())
            predictions = plan.run(features, time)
            self.entity_fields.gather(plan.work, self.models.model.schema)
            return self.decisions.score(self.monitor.score(plan.work), predictions, None, None)
        operations = scoring(len(features.values), self._scored)
        operations["time"] = self._scored if self._config.time is None else np.fmax(seconds, -np.inf)
        work = self.entities.score(self._targets.preview(Work(operations, features.values, features)))
        self.entity_fields.gather(work, self.models.model.schema)
        out, tracer, news = (
            self._prior(work),
            self._tracer(False),
            unseen() if self.warm_start.has_sources else None,
        )
        self.models.score(work, out, tracer, news)
        return self.decisions.score(
            self.monitor.score(work), self.decisions.task.bind(work, out)(), tracer, news
        )

    def _positive_scores(self, out: NDArray[Any]) -> Singles:
        number = self._positive_number
        return NO_SCORES if number == NO_CLASS else np.ascontiguousarray(out[:, number])

    def _look_ahead(self, work: Work) -> NDArray[Any]:
        """The model's predictions, for records that are about to be taken."""
        self.models.score(work := self.entities.score(work), out := self._prior(work), None, None)
        return out

    def _sure_for(self) -> int | None:
        """How many records can be scored before the model changes, if no label comes. None is any number."""
        return 1 if self.entities.is_running else self.models.model.records_until_refit()

    def _prior(self, work: Work) -> NDArray[Any]:
        return self._targets.prior(work, self.models.model.schema.outputs)

    def _tracer(self, shares: bool) -> Tracer | None:
        explainer = self.decisions.explainer
        return explainer.tracer() if explainer else Tracer(None) if shares else None

    def see(self, sightings: Sightings) -> None:
        """Other partitions' records, between batches. They may replace the arrays of the entities' table."""
        self._score_plan = self._step_plan = None
        self.entities.see(sightings)

    def learn_shared(self, examples: pa.Table, features: Features, join: Join) -> None:
        """Extra positives would skew the short term, so it does not get those."""
        now = join.time
        targets, has_time = self._targets, self._config.time is not None
        self.see(sightings_in(examples, has_time))
        recalled = recalled_in(examples, max(now, 0) if has_time else self._scored, has_time)
        classes = None if isinstance(targets, NumberTargets) else self._classes
        operations = operations_in(examples, classes, self._scored)
        operations["time"] = recalled.times
        is_labelled, is_extra = ~np.isnan(operations["label"]), numbers_in(examples, IS_EXTRA) == 1
        is_late = (operations["kind"] == NOTE) | ~np.isnan(operations["replaced"])
        join.hear_of(taken(operations, is_labelled & is_late))
        work = Work(operations, features.values, features, recalled)
        if isinstance(targets, ClassTargets) and len(extra := taken(operations, is_labelled & is_extra)):
            extra["target"] = targets.numbers[extra["label"].astype(np.int64)]
            replaces = ~np.isnan(extra["replaced"])
            extra["replaced_target"][replaces] = targets.numbers[extra["replaced"][replaces].astype(np.int64)]
            for run in self.entities.runs(
                work._replace(operations=taken(extra, extra["target"] != NO_CLASS))
            ):
                self._keep_up()
                if (learns := run.operations["kind"] == LEARN).any():
                    self.models.model.learn_extra(ModelBatch(run.at(learns), self.models.history))
        self._take(work.at(is_labelled & ~is_extra), None, Results([]))

    def _offerer(self) -> Offerer:
        config, targets = self._config, self._targets
        classes, positive = (
            (self._classes, targets.positive_code())
            if isinstance(targets, ClassTargets)
            else (None, NO_CLASS)
        )
        return Offerer(classes, positive, config.time is not None, config.seed)

    def begin(self, read: SourceReader) -> None:
        """Begin from the models of `predict.warm_start`, unless that is done."""
        targets, task = self._targets, self.decisions.task
        if (
            isinstance(targets, ClassTargets)
            and isinstance(task, Classification)
            and (classes := self.warm_start.begin(read))
        ):
            for code, count in classes:
                task.counts[targets.open(code)] += count
            self.models.model = self.warm_start.mixed_with(self.models.model)
            self._grow(afresh=True)

    def grow(self, layout: tuple[Feature, ...]) -> None:
        self.monitor.follow(layout)
        has_grown, self._layout = len(layout) != len(self._layout), layout
        if has_grown:
            self._grow()

    def _keep_up(self) -> None:
        """Shape the later stages to what the earlier ones have found: a class, a focus or an entity."""
        if self._found() == self._shaped_for:
            return
        afresh, self._restarts = self._targets.restarts != self._restarts, self._targets.restarts
        if afresh:
            self.entities.forget_labels()
        if afresh and isinstance(self._targets, NumberTargets):
            self.models.start_again(self._targets.opening)
            self.decisions.start_again()
        self._grow(afresh)

    def _found(self) -> tuple[Any, ...]:
        return self._targets.revision, self.entities.fields, self.entities.has_text

    def _grow(self, afresh: bool = False) -> None:
        self._make_room()
        history = self.models.history.now()
        self.models.model.follow(history, self._scored, afresh)
        if self.decisions.explainer:
            self.decisions.explainer.follow(self.models.model, history, afresh)

    def _make_room(self) -> None:
        self._pending.features.grow(len(self._layout))
        schema = self.entities.grow(self._targets.schema(self._layout))
        self.models.grow(schema)
        self.decisions.task.grow(schema)
        self._shaped_for = self._found()
        positive = schema.class_of(self._config.predict.positive or "")
        self._positive_number = positive if schema.outputs > 1 else NO_CLASS
        self._score_plan = self._step_plan = None

    def describe(self, status: Status) -> Status:
        model, faults = self.models.model, self.warm_start.faults(self._layout, status.records, ended=False)
        warnings = self.decisions.task.warnings(self.models.history.now()) + faults + model.warnings()
        status, broken = self.decisions.describe(status), self.monitor.faults()
        return status._replace(
            expert_weights=model.expert_weights(),
            member_weights=model.member_weights(),
            over_cap=status.over_cap | self.entities.over_cap(),
            warnings=status.warnings + warnings + warnings_of(broken),
            broken_fields=broken,
        )

    def insight(self) -> Insight:
        history, task = self.models.history.now(), self.decisions.task
        slots, truth = task.labelled()
        members = self.models.model.past_predictions(slots) if history.learnt else {}
        predictions = np.array([*members.values()], truth.dtype).reshape(len(members), len(slots)).T
        shares = importance(history.latest(history.learnt), history.schema.layout)
        return Insight(shares, list(members), task.as_labels(predictions), truth)

    def components(self) -> dict[str, Component]:
        parts = self._outline() | {"pending": self._pending} | self._bookkeeping() | self._optional()
        return prefixed(
            PREFIX, parts | prefixed("model", self.models.model.components()) | self._explaining()
        )

    def _outline(self) -> dict[str, Component]:
        """What the shapes of the rest follow from."""
        if isinstance(self._targets, NumberTargets):
            return {"shape": self._shape, "targets": self._targets}
        return {"shape": self._shape, "classes": self._targets, "warm start": self.warm_start}

    def _bookkeeping(self) -> dict[str, Component]:
        return {"entities": self.entities, "history": self.models.history, **self.decisions.components()}

    def _optional(self) -> dict[str, Component]:
        return {"monitor": self.monitor, **self.decisions.optional_components()}

    def _explaining(self) -> dict[str, Component]:
        return (
            prefixed("explainer", self.decisions.explainer.components()) if self.decisions.explainer else {}
        )

    def restore(self, snapshot: Snapshot, layout: tuple[Feature, ...], join: Join) -> None:
        def stored(components: dict[str, Component]) -> dict[str, Component]:
            return prefixed(PREFIX, components)

        self._layout = layout
        self.monitor.follow(layout)
        restore(stored(self._outline()), snapshot)
        self.models.model = self.warm_start.mixed_with(self.models.model)
        self._make_room()
        restore(stored({"pending": self._pending}), snapshot)
        self._make_room()
        optional = {name: each for name, each in stored(self._optional()).items() if name in snapshot}
        restore(stored(self._bookkeeping()) | optional, snapshot)
        self._make_room()
        self._scored = self._pending.scored
        if join.records != self._scored or (
            self.models.history.learnt and not self.models.model.schema.outputs
        ):
            raise CheckpointError("its components disagree on how far the stream had come")
        if isinstance(self._targets, ClassTargets):
            join.check_classes()
        self.models.restore(stored(prefixed("model", self.models.model.components())), snapshot)
        self.models.model.follow(self.models.history.now(), self._scored, afresh=False)
        if self.decisions.explainer:
            self.decisions.explainer.follow(self.models.model, self.models.history.now(), afresh=True)
            if (explaining := stored(self._explaining())).keys() <= snapshot.keys():
                restore(explaining, snapshot)
