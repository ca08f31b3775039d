"""Events in, results out. No I/O happens here."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamens.alerting.tracker import Incidents
from streamens.anomaly.detector import Alerting, Detector
from streamens.anomaly.rules import Rules
from streamens.arrays import Flags, Ints
from streamens.cluster.stage import ClusterStage
from streamens.compiled.kernel import clock
from streamens.config.predict import DEFAULT_METHOD
from streamens.config.schema import Config
from streamens.decisions.rules import Rulebook
from streamens.decisions.task import Predictions, in_order
from streamens.erasure.events import with_erasures
from streamens.erasure.person import blank_records
from streamens.erasure.traces import remove_traces
from streamens.errors import ConfigError, suggest
from streamens.features.entities.sightings import Sightings
from streamens.features.matrix import Features
from streamens.features.stage import FeatureStage, Part
from streamens.methods.choice import make_model
from streamens.methods.transfer.warm_start import SourceReader
from streamens.models.model import ModelMaker
from streamens.outcome import Band, Erasure, IncidentEvent, Insight, Outcome, Status
from streamens.output import Fields, as_dict, as_dicts, as_table, kept, output_schema, spread
from streamens.plans import EventPlan
from streamens.prediction import PREFIX, Prediction, Results
from streamens.state import checks
from streamens.state.components import Component, Snapshot, restore, snapshot_of, within
from streamens.state.regrouping import regrouped
from streamens.state.state import State, refuse_change
from streamens.stream.hashing import NOTHING
from streamens.stream.intake import Admitted, Intake, Screened
from streamens.stream.join import Join, Joined, JoinRules
from streamens.stream.operations import LEARN, Operations, scoring, taken
from streamens.stream.parsing.columns import Columns, DictColumns, TableColumns
from streamens.version import COMPONENT as VERSION
from streamens.version import ModelVersion
from streamens_connectors.batch import Rejection, declared_kinds

FEWEST_FOR_THREADS = 2000  # a smaller batch is mostly Python, which one thread runs at a time
_ALL, _NO_TIME = slice(None), np.full(1, np.nan)


class Step(NamedTuple):
    """What a batch led to, before it is made a table. There is an entry for each record, repeats too."""

    fields: Fields
    records: Columns  # with their computed fields
    is_new: Flags
    parts: list[Part]  # the new records' features
    results: Results
    alerting: Alerting
    seconds: dict[str, float]


class Engine:
    """The core that replay, the daemon, `Pipeline` and the river estimators all run.

    Its output is a function of the configuration and the sequence of events alone: neither the way that
    they are batched nor a `snapshot` and `restore` in between changes a bit of it.

    With `by_labels_alone`, records do not bring a training forward, and it is for the caller to show
    the labelled ones to the encoder.
    """

    def __init__(
        self, config: Config, make_model: ModelMaker = make_model, by_labels_alone: bool = False
    ) -> None:
        self.config, self._make_model, self._by_labels_alone = config, make_model, by_labels_alone
        self.output_schema = output_schema(config)
        self._names: list[str] = self.output_schema.names
        self._copied = {name: name for name in kept(config)} | ({"id": config.id} if config.id else {})
        # Only a class is asked for, and no event can be anything but a record.
        self._is_plain = (
            {*config.roles} <= {"label", "id", "time"}
            and {"probability"} <= {*self._names} <= {"row", "id", "prediction", "probability", "score"}
            and not (config.computed or config.predict.predictions or config.keep)
        )
        self._partitions = 1
        self._blocks_as: int | None = None
        self._build_stages()

    def _build_stages(self) -> None:
        config, make_model, by_labels_alone = self.config, self._make_model, self._by_labels_alone
        self._records = 0
        self._plan: EventPlan | None = None
        self.version = ModelVersion(config)
        self.intake = Intake(config)
        classes, detects = self.intake.classes, config.anomaly.enabled
        self._join = Join(config, JoinRules.for_labels(config), classes)
        has_feedback = detects and config.anomaly.feedback is not None
        self._feedback = Join(config, JoinRules.for_feedback(config), classes) if has_feedback else None
        self.features = FeatureStage(config, classes, self._join.span, by_labels_alone)
        self.prediction = (
            Prediction(config, classes, self._join.span, make_model, by_labels_alone)
            if config.predicts
            else None
        )
        self._detector = (
            Detector(config, self._feedback.span + 1 if self._feedback else 0) if detects else None
        )
        self._clusters = ClusterStage(config) if config.clusters.count else None
        self.unused: Snapshot = {}  # restored components that these settings have no use for
        if not (self.prediction or self._detector or self._clusters):
            raise ConfigError(
                "nothing to do: name a label (--label), ask for --clusters, or leave anomaly detection on"
            )

    def step(
        self, table: pa.Table, rows: Ints, shares: bool = False, seen: Sightings | None = None
    ) -> Outcome:
        """Take a batch of events. `rows` says where each stands in the input.

        `shares` asks for examples, and `seen` has the other partitions' records that lie among these events.
        """

        def take(run: slice) -> Outcome:
            return self._step(table[run], rows[run], shares, seen and seen.between(run.start, run.stop))

        erasures = self.intake.erasures(TableColumns(table, self.intake.cells))
        return with_erasures(erasures, len(rows), take, self.erase)

    def _step(self, table: pa.Table, rows: Ints, shares: bool, seen: Sightings | None) -> Outcome:
        self.features.encoder.declare(declared_kinds(table))
        screened = self.intake.screen(TableColumns(table, self.intake.cells), rows)
        admitted = self.intake.admit(screened)
        if seen and self.prediction:
            events_before = np.append(0, np.cumsum(np.isin(rows, screened.rows)))
            self.prediction.entities.expect(seen._replace(places=events_before[seen.places]))
        fields, records, is_new, _, results, alerting, seconds = self.advance(screened, admitted, shares)
        assert isinstance(records, TableColumns)
        judged, overturned, waits = None, None, np.empty(0, np.int64)
        if self.prediction:
            self.prediction.entities.catch_up()
            judged, overturned, waits = self.prediction.decisions.verdicts(results.pieces)
        truth = None if self.config.anomaly.truth is None else records.numbers(self.config.anomaly.truth)
        return Outcome(
            as_table(fields, self.output_schema),
            screened.rejections,
            judged,
            [drift for piece in results.pieces for drift in piece.drifts],
            waits,
            truth,
            seconds,
            records.table,
            alerting.incidents,
            alerting.bands,
            notices=alerting.notices,
            times=None if admitted.times is None else admitted.times[admitted.is_record],
            examples=results.examples or (),
            overturned=overturned,
            is_new=is_new,
        )

    def step_one(self, record: dict[str, Any], row: int) -> dict[str, Any] | Rejection:
        """Take one flat event. One that is not a record gives an empty dict."""
        has_roles = self.config.id or self.config.time
        if self._is_plain and not (has_roles or self.features.has_addresses(record)):
            return self._step_plainly(record, row)
        screened = self.intake.screen(DictColumns([record], self.intake.cells), np.array([row]))
        if screened.rejections:
            return screened.rejections[0]
        if screened.kinds is not None and (erasures := self.intake.erasures(screened.columns)):
            self.erase(erasures[0])
            return {}
        return as_dict(self.advance(screened, self.intake.admit(screened)).fields, self._names)

    def _step_plainly(self, record: dict[str, Any], row: int) -> dict[str, Any]:
        label, features = self.intake.class_in(record), self.features.encoder.observe_record(record, None)
        return self._plain_result([row], self.advance_one(features, label))

    def _plain_result(self, identity: list[Any], predictions: Predictions) -> dict[str, Any]:
        code, probability, score = predictions.results[0].tolist()
        found = (None,) * 3 if code != code else (self.intake.classes.names[int(code)], probability, score)
        return dict(zip(self._names, (*identity, *found), strict=False))

    def advance_one(
        self, features: Features, label: float, id_: int = NOTHING, is_record: bool = True
    ) -> Predictions:
        """The join and the prediction alone, for a new record or a label whose features are known."""
        assert self.prediction
        plan = self._plan = self._plan or EventPlan(self._join)
        joined, results, none = plan.run(id_, label, is_record), Results([]), features.none()
        self._records += is_record
        self.version.advance(plan.admitted)
        own = (features, none) if is_record else (none, features if joined.is_example[0] else none)
        self.prediction.advance(plan.admitted, joined, [Part(_ALL, _ALL, *own)], results)
        return in_order([piece.predictions for piece in results.pieces])

    def advance(self, screened: Screened, admitted: Admitted, shares: bool = False) -> Step:
        """The stages after intake: the join, the features, and then the three that give results."""
        began, self._plan = clock(), None
        joined = self._join.advance(admitted, admitted.labels)
        records, parts = self.features.advance(screened.columns, admitted, joined)
        is_new, results = joined.is_new[admitted.is_record], Results([], [] if shares else None)
        self._records += int(np.count_nonzero(is_new))
        step = Step({}, records, is_new, parts, results, Alerting([], {}, []), {"encode": clock() - began})
        rows = screened.rows[admitted.is_record]
        self.version.advance(admitted)
        if self.config.model_version:
            step.fields["model_version"] = self.version.of_latest(admitted.is_record, is_new)

        def timed(name: str, stage: Callable[..., Fields], *arguments: Any) -> None:
            began = clock()
            step.fields.update(stage(*arguments))
            step.seconds[name] = clock() - began

        if self._detector and self._is_worth_two_threads(records):
            with ThreadPoolExecutor(1) as second_core:
                detecting = second_core.submit(timed, "detect", self._detect, admitted, joined, step, rows)
                timed("predict", self._predict, admitted, joined, step, rows)
                detecting.result()
        else:
            if self.prediction:
                timed("predict", self._predict, admitted, joined, step, rows)
                step = step._replace(records=self.prediction.entity_fields.added_to(records))
            if self._detector:
                timed("detect", self._detect, admitted, joined, step, rows)
        if self._clusters:
            timed("cluster", lambda clusters: spread(clusters.advance(parts), is_new), self._clusters)
        step.fields.update(self._identify(step.records, rows))
        return step

    def _predict(self, admitted: Admitted, joined: Joined, step: Step, rows: Ints) -> Fields:
        assert self.prediction
        decisions = self.prediction.decisions
        if decisions.actions:
            decisions.actions.expect(step.records.where(step.is_new), rows[step.is_new])
        self.prediction.advance(admitted, joined, step.parts, step.results)
        times = None if admitted.times is None else admitted.times[admitted.is_record]
        return decisions.fields(step.results.pieces, step.records, step.is_new, times)

    def _detect(self, admitted: Admitted, joined: Joined, step: Step, rows: Ints) -> Fields:
        """It sees no repeats."""
        assert self._detector
        admitted, is_new = admitted._replace(is_record=joined.is_new, truth=None), step.is_new
        records = step.records if is_new.all() else step.records.where(is_new)
        identity = self._identify(records, rows[is_new])
        fields = self._detector.advance(
            admitted, records, step.parts, self._first_verdicts(admitted), identity, step.alerting
        )
        for name, band in step.alerting.bands.items():
            step.alerting.bands[name] = Band(**spread(band._asdict(), is_new))  # type: ignore[arg-type]
        return spread(fields, is_new)

    def _first_verdicts(self, admitted: Admitted) -> Operations:
        if not self._feedback or admitted.feedback is None:
            return scoring(0)
        operations = self._feedback.advance(admitted, admitted.feedback).operations
        return taken(operations, (operations["kind"] == LEARN) & np.isnan(operations["replaced"]))

    def erase(self, erasure: Erasure) -> tuple[Erasure, list[IncidentEvent]]:
        """Forget a person. Gives the erasure with its count of records, and any incidents that it closes.

        Components that these settings have no use for cannot be searched, so they are dropped.
        """
        snapshot, layout = deepcopy(snapshot_of(self._components())), self.features.encoder.layout
        person = blank_records(snapshot, layout, self.config, erasure.field, erasure.key)
        values = person.keys(layout)
        remove_traces(snapshot, layout, self.config, person)
        self._build_stages()
        self.divide_budget(self._partitions)
        if self._blocks_as is not None:
            self.take_blocks_as(self._blocks_as)
        self.restore(snapshot)
        self.version.count_erasure()
        now = self.intake.clock.transform(np.full(1, np.nan)).now.item()
        closed = self._detector.erase(values, now) if self._detector else []
        return erasure._replace(
            records=person.records, values=tuple(sorted(key for _, key in values))
        ), closed

    def learn_shared(self, examples: pa.Table) -> None:
        """Learn what other partitions' steps have offered. Unlike events, they must be batched alike."""
        encoder = self.features.encoder
        if self.prediction and examples.num_rows and encoder.layout:
            self.prediction.learn_shared(examples, encoder.adopt(examples), self._join)
            self.version.events += examples.num_rows

    def score(self, table: pa.Table, rows: Ints) -> tuple[pa.Table, list[Rejection]]:
        """What each record would get if it came next, and were new. Changes nothing.

        So no label is released by a record's time, no field's kind is reviewed, and a class that is first
        named in the record's `predict.predictions` is not predicted.
        """
        screened = self.intake.screen(TableColumns(table, self.intake.cells), rows)
        return as_table(self._score(screened), self.output_schema), screened.rejections

    def score_one(self, record: dict[str, Any], row: int) -> dict[str, Any] | Rejection:
        if self._is_plain and not self.features.has_addresses(record):
            return self._score_plainly(record, row)
        screened = self.intake.screen(DictColumns([record], self.intake.cells), np.array([row]))
        return screened.rejections[0] if screened.rejections else as_dict(self._score(screened), self._names)

    def _score_plainly(self, record: dict[str, Any], row: int) -> dict[str, Any]:
        assert self.prediction
        config, intake, encoder = self.config, self.intake, self.features.encoder
        times, seconds = None, _NO_TIME
        if config.time is not None:
            now = intake.clock.transform(times := np.array([intake.times.preview(record.get(config.time))]))
            seconds = now.elapsed + now.lead
        features = encoder.transform_record(record, times)
        decided = self.prediction.score(
            features, seconds, lambda: encoder.unseen(DictColumns([record], intake.cells))
        )
        identity = [row] if config.id is None else [row, intake.cells.text(record.get(config.id))]
        return self._plain_result(identity, decided.predictions)

    def score_few(self, records: list[dict[str, Any]]) -> list[dict[str, Any] | Rejection]:
        """`score_one` for each, with its place as its row. A few cost little more than one."""
        screened = self.intake.screen(DictColumns(records, self.intake.cells), np.arange(len(records)))
        results: list[dict[str, Any] | Rejection] = [{} for _ in records]
        for result in as_dicts(self._score(screened), self._names):
            results[result["row"]] = result
        for rejection in screened.rejections:
            results[rejection.row] = rejection
        return results

    def _score(self, screened: Screened) -> Fields:
        config, (given, rows), fields = self.config, screened.records(), Fields()
        times = None if config.time is None else self.intake.times.transform(given, config.time)
        now = self.intake.clock.transform(np.full(given.rows, np.nan) if times is None else times)
        records, features = self.features.score(given, times, now)
        if prediction := self.prediction:
            if prediction.decisions.actions:
                prediction.decisions.actions.expect(records, rows)
            decided = prediction.score(
                features, now.elapsed + now.lead, lambda: self.features.encoder.unseen(records)
            )
            fields |= prediction.decisions.fields([decided], records, np.ones(records.rows, np.bool_), times)
            records = prediction.entity_fields.added_to(records)
        if self._detector:
            fields |= self._detector.score(features, records, times, now)
        if self._clusters:
            fields |= self._clusters.score(features)
        if config.model_version:
            fields["model_version"] = [str(self.version)] * records.rows
        return fields | self._identify(records, rows)

    def _identify(self, records: Columns, rows: Ints) -> Fields:
        fields: Fields = {"row": rows}
        for name, field in self._copied.items():
            fields[name] = records.texts(field)
        return fields

    def _is_worth_two_threads(self, records: Columns) -> bool:
        """Not if rules read entity features; nor with members, which set the whole process's BLAS threads."""
        predict, prediction = self.config.predict, self.prediction
        is_default = predict.method == DEFAULT_METHOD and not predict.members and not predict.warm_start
        return bool(
            is_default
            and prediction
            and not prediction.entity_fields.entities
            and records.rows >= FEWEST_FOR_THREADS
        )

    def warm_start(self, read: SourceReader) -> None:
        """Begin from the checkpoints of `predict.warm_start`. A restored engine reads none."""
        if self.prediction:
            self.prediction.begin(read)

    def read_time(self, value: object) -> float:
        """In seconds, as the time field's next value would be read, or NaN. Changes nothing."""
        return self.intake.times.preview(value)

    def divide_budget(self, partitions: int) -> bool:
        """Take a partition's share of the budgets for reviews and pages. Returns whether it has changed."""
        self._partitions = partitions
        review = self.prediction.decisions.review if self.prediction else None
        incidents = self._detector.incidents if self._detector else None
        changes = [each.divide(partitions) for each in (review, incidents) if each]
        return any(changes)

    @property
    def reads_recent_records(self) -> bool:
        """Whether a record's features depend on those just before it, by a window or an entity's history."""
        return bool(self.config.windows or (self.prediction and self.prediction.entities.fields))

    def rulebook(self) -> Rulebook:
        """The lists and rules in force."""
        actions = self.prediction.decisions.actions if self.prediction else None
        return actions.rules.book if actions else Rulebook({}, {}, {})

    def follow_rules(self, book: Rulebook) -> bool:
        """Decide by these lists and rules from the next record on. Returns whether they are any different."""
        actions = self.prediction.decisions.actions if self.prediction else None
        return bool(actions and actions.follow(book))

    def take_blocks_as(self, fate: int) -> None:
        """For a history, in which nothing was really blocked. `fate` is one of `decisions/blocked.py`."""
        self._blocks_as = fate
        if self.prediction and self.prediction.decisions.actions:
            self.prediction.decisions.actions.after_block = fate

    @property
    def incidents(self) -> Incidents | None:
        """For a group of partitions, whose clock must reach one that has no records."""
        return self._detector.incidents if self._detector else None

    def judge_incident(self, name: str, verdict: str) -> list[IncidentEvent]:
        """A person's word on an open incident, `not-a-problem` or `accept-as-normal`. Gives its closing."""
        return self._detector.judge_incident(name, verdict) if self._detector else []

    def check_sources(self, ended: bool = False) -> None:
        """Refuse a warm start that shares no field or no class with the stream so far."""
        if self.prediction:
            for fault in self.prediction.warm_start.faults(
                self.features.encoder.layout, self._records, ended
            ):
                raise ConfigError(fault)

    def check_fields(self, names: Iterable[str]) -> None:
        """Refuse a configuration that names a field which is not among `names`."""
        config = self.config
        known = self.features.check_fields(given := list(names))
        known += (history := self.prediction.entity_fields.known_among(known) if self.prediction else [])
        listed = {key: getattr(config.fields, key) for key in ("category", "number", "text", "ignore")}
        wanted = [
            *config.roles.items(),
            *(("anomaly.per", name) for name in config.anomaly.key_fields),
            *(("keep", name) for name in config.keep),
            *config.metric_fields(given),
            *config.decision_fields(),
            *(("predict.predictions", name) for name in config.predict.predictions),
            *(("predict.cluster_ids", name) for name in config.predict.cluster_ids),
            *(("predict.views", name) for view in config.predict.views for name in view),
            *((f"fields.{key}", name) for key, fields in listed.items() for name in fields),
        ]
        for key, name in wanted:
            if name is not None and name not in known:
                raise ConfigError(f"{key}: there is no field {name!r}. {suggest(name, known)}")
        Rules(config).check_fields(known)
        if self.prediction:
            self.prediction.decisions.check_fields([name for name in known if name not in history])

    def status(self) -> Status:
        encoder, join = self.features.encoder, self._join
        over_cap = self.intake.over_cap() | encoder.over_cap() | self.features.windows.over_cap()
        status = Status(
            records=self._records,
            fields=encoder.status(),
            expert_weights={},
            member_weights={},
            drifts=0,
            voters=[],
            label_outcomes=join.outcomes if self.prediction else {},
            feedback_outcomes=self._feedback.outcomes if self._feedback else {},
            over_cap=over_cap | join.over_cap(),
            warnings=self.intake.warnings() + join.warnings() + self.features.windows.warnings(),
            repeats=join.repeats,
            silence=join.silence(),
        )
        for stage in (self.prediction, self._clusters, self._detector):
            status = stage.describe(status) if stage else status
        return status

    def insight(self) -> Insight | None:
        """None if nothing is predicted. It takes a moment, and changes nothing."""
        return self.prediction.insight() if self.prediction else None

    def snapshot(self) -> Snapshot:
        """It shares arrays with the engine, so it must be packed before the next step."""
        return self.unused | snapshot_of(self._components())

    def restore(self, snapshot: Snapshot) -> None:
        """A stage that the snapshot lacks starts afresh. A component that is not in use is kept as it is."""
        snapshot, self._plan = regrouped(snapshot), None
        restore(self._front(), snapshot)
        layout, has_predicted = self.features.encoder.layout, bool(within(PREFIX, snapshot))
        if self._join_name in snapshot or (self.prediction and has_predicted):
            restore({self._join_name: self._join}, snapshot)
        if self.prediction and has_predicted:
            self.prediction.restore(snapshot, layout, self._join)
        elif self.prediction:
            self.prediction.grow(layout)
        for name, stage in {"anomaly": self._detector, "clusters": self._clusters}.items():
            if stage and name in snapshot:
                stage.layout = layout
                restore({name: stage}, snapshot)
        if self._detector and self._detector.incidents and "incidents" in snapshot:
            restore({"incidents": self._detector.incidents}, snapshot)
        if self._detector and self._feedback:
            self._feedback.resume(snapshot, "feedback", self._detector.records)
        self.intake.clock.start(max(self.features.windows.time, self._join.time))
        self.version.events = self._records  # all that a checkpoint from before versions can say
        if VERSION in snapshot:
            restore({VERSION: self.version}, snapshot)
        used = self._components()
        self.unused = {name: stored for name, stored in snapshot.items() if name not in used}

    @property
    def _join_name(self) -> str:
        """It counts records with the prediction stage, and so is set aside with it."""
        return f"{PREFIX}/join" if self.prediction else "join"

    def _front(self) -> dict[str, Component]:
        return {
            "records": _Header(self),
            "intake": self.intake,
            "windows": self.features.windows,
            "encoder": self.features.encoder,
        }

    def _components(self) -> dict[str, Component]:
        incidents = self._detector.incidents if self._detector else None
        stages: dict[str, Component | None] = {
            self._join_name: self._join,
            "feedback": self._feedback,
            "anomaly": self._detector,
        }
        stages |= {"incidents": incidents, "clusters": self._clusters, VERSION: self.version}
        prediction = self.prediction.components() if self.prediction else {}
        return self._front() | prediction | {name: stage for name, stage in stages.items() if stage}


class _Header(NamedTuple):
    """The engine's own state."""

    engine: Engine

    def state(self) -> State:
        return {"records": self.engine._records, "label": self.engine.config.label}

    def restore(self, state: State) -> None:
        refuse_change("label", self.engine.config.label, state["label"] or self.engine.config.label)
        self.engine._records = checks.count(state, "records")
