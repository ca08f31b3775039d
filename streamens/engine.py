"""Events in, results out. No I/O happens here."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamens.anomaly.detector import Alerting, Detector
from streamens.anomaly.rules import Rules
from streamens.arrays import Ints
from streamens.cluster.stage import ClusterStage
from streamens.compiled.kernel import clock
from streamens.config.schema import Config
from streamens.decisions.explain.because import explanation_fields
from streamens.decisions.predictor import PREFIX, Predictor
from streamens.decisions.warm_start import SourceReader
from streamens.decisions.work import Progress, Work
from streamens.errors import ConfigError, suggest
from streamens.features.derived import Derived
from streamens.features.encoder import Encoder
from streamens.features.parts import Part, cut
from streamens.features.windows import Windows
from streamens.methods.choice import DEFAULT_METHOD, make_model
from streamens.models.model import ModelMaker
from streamens.outcome import Insight, Outcome, Status
from streamens.output import Fields, as_dict, as_dicts, as_table, kept, output_schema
from streamens.state import checks
from streamens.state.components import Component, Snapshot, restore, snapshot_of, within
from streamens.state.state import State, refuse_change
from streamens.stream.events import Events
from streamens.stream.intake import Admitted, Intake, Screened
from streamens.stream.operations import SELF_CONTAINED
from streamens.stream.parsing.columns import Columns, DictColumns, TableColumns
from streamens_connectors.batch import Rejection, declared_kinds

FEWEST_FOR_THREADS = 2000  # a smaller batch is mostly Python, which one thread runs at a time


class _Step(NamedTuple):
    fields: Fields
    records: Columns  # with the windows' values
    admitted: Admitted
    progress: Progress
    seconds: dict[str, float]
    alerting: Alerting


class Engine:
    """The core that replay, the daemon and `Pipeline` all run.

    Its output is a function of the configuration and the sequence of events alone: neither the way that
    they are batched nor a `snapshot` and `restore` in between changes a bit of it.
    """

    def __init__(self, config: Config, make_model: ModelMaker = make_model) -> None:
        self.config = config
        self.output_schema = output_schema(config)
        self._names: list[str] = self.output_schema.names
        self._records = 0
        self._intake = Intake(config)
        self._windows = Windows(config)
        self._derived = Derived(config)
        self._encoder = Encoder(config)
        self._predictor = Predictor(config, self._intake.classes, make_model) if config.predicts else None
        self._detector = Detector(config) if config.anomaly.enabled else None
        self._clusters = ClusterStage(config) if config.clusters.count else None
        self._unused: Snapshot = {}
        if not (self._predictor or self._detector or self._clusters):
            raise ConfigError(
                "nothing to do: name a label (--label), ask for --clusters, or leave anomaly detection on"
            )

    def step(self, table: pa.Table, rows: Ints, shares: bool = False) -> Outcome:
        """Take a batch of events. `rows` says where each stands in the input. `shares` asks for examples."""
        self._encoder.declare(declared_kinds(table))
        screened = self._intake.screen(TableColumns(table, self._intake.cells), rows)
        fields, records, admitted, progress, seconds, alerting = self._advance(screened, shares)
        assert isinstance(records, TableColumns)
        judged, waits = None, np.empty(0, np.int64)
        if self._predictor:
            judged, waits = self._predictor.judged(progress, admitted.labels[admitted.is_record])
        truth = None if self.config.anomaly.truth is None else records.numbers(self.config.anomaly.truth)
        table = as_table(fields, self.output_schema)
        return Outcome(
            table,
            screened.rejections,
            judged,
            progress.drifts,
            waits,
            truth,
            seconds,
            records.table,
            *alerting,
            times=None if admitted.times is None else admitted.times[admitted.is_record],
            examples=progress.examples or (),
        )

    def learn_shared(self, examples: pa.Table) -> None:
        """Learn what other partitions' steps have offered. Unlike events, they must be batched alike."""
        if self._predictor and examples.num_rows and self._encoder.layout:
            self._predictor.learn_shared(examples, self._encoder.adopt(examples))

    def step_one(self, record: dict[str, Any], row: int) -> dict[str, Any] | Rejection:
        """Take one flat event. One that is not a record gives an empty dict."""
        screened = self._intake.screen(DictColumns([record], self._intake.cells), np.array([row]))
        if screened.rejections:
            return screened.rejections[0]
        return as_dict(self._advance(screened).fields, self._names)

    def score(self, table: pa.Table, rows: Ints) -> tuple[pa.Table, list[Rejection]]:
        """What each record would get if it came next. Changes nothing.

        So no label is released by a record's time, no field's kind is reviewed, and a class that is first
        named in the record's `predict.predictions` is not predicted.
        """
        screened = self._intake.screen(TableColumns(table, self._intake.cells), rows)
        return as_table(self._score(screened), self.output_schema), screened.rejections

    def score_one(self, record: dict[str, Any], row: int) -> dict[str, Any] | Rejection:
        screened = self._intake.screen(DictColumns([record], self._intake.cells), np.array([row]))
        return screened.rejections[0] if screened.rejections else as_dict(self._score(screened), self._names)

    def score_few(self, records: list[dict[str, Any]]) -> list[dict[str, Any] | Rejection]:
        """`score_one` for each, with its place as its row. A few cost little more than one."""
        screened = self._intake.screen(DictColumns(records, self._intake.cells), np.arange(len(records)))
        results: list[dict[str, Any] | Rejection] = [{} for _ in records]
        for result in as_dicts(self._score(screened), self._names):
            results[result["row"]] = result
        for rejection in screened.rejections:
            results[rejection.row] = rejection
        return results

    def _score(self, screened: Screened) -> Fields:
        config, (records, rows) = self.config, screened.records()
        times = None if config.time is None else self._intake.times.transform(records, config.time)
        now = self._intake.clock.transform(np.full(records.rows, np.nan) if times is None else times)
        if config.windows:
            records = records.beside(self._windows.transform(records, now.elapsed, now.lag))
        records = self._derived.added_to(records)
        features, fields = self._encoder.transform(records, times), self._identify(records, rows)
        if self._predictor:
            progress = self._predictor.preview(features, now.elapsed, lambda: self._encoder.unseen(records))
            fields |= self._predicted(progress, records)
        if self._detector:
            fields |= self._detector.score(features, records, times, now)
        return fields | self._clusters.score(features) if self._clusters else fields

    def _advance(self, screened: Screened, shares: bool = False) -> _Step:
        began = clock()
        admitted = self._intake.admit(screened)
        events = None
        if self._predictor:
            events = self._predictor.join.match(admitted, admitted.labels, admitted.is_complete)
        records, rows = screened.records()
        records, parts = self._encode(screened, admitted, records, events)
        self._records += records.rows
        identity = self._identify(records, rows)
        step = _Step(dict(identity), records, admitted, Progress.none(shares), {}, Alerting([], {}))
        detected = admitted, records, parts, identity, step.alerting
        step.seconds["encode"] = clock() - began

        def timed(name: str, stage: Callable[..., Fields], *arguments: Any) -> None:
            began = clock()
            step.fields.update(stage(*arguments))
            step.seconds[name] = clock() - began

        if self._detector and self._is_worth_two_threads(records):
            with ThreadPoolExecutor(1) as second_core:
                detecting = second_core.submit(timed, "detect", self._detector.advance, *detected)
                timed("predict", self._predict, admitted, events, parts, records, step.progress)
                detecting.result()
        else:
            if self._predictor:
                timed("predict", self._predict, admitted, events, parts, records, step.progress)
            if self._detector:
                timed("detect", self._detector.advance, *detected)
        if self._clusters:
            timed("cluster", self._clusters.advance, parts)
        return step

    def _encode(
        self, screened: Screened, admitted: Admitted, records: Columns, events: Events | None
    ) -> tuple[Columns, list[Part]]:
        """The records with their computed fields; and their features, among those of any examples."""
        is_record, times, windows = admitted.is_record, admitted.times, {}
        if self.config.windows:
            now = admitted.clock.at(is_record)
            needs_labels = self._windows.needs_labels
            due = self._predictor.due_labels(events) if self._predictor and events and needs_labels else None
            windows = self._windows.observe(records, now.elapsed, now.lag, due)
            records = records.beside(windows)
        records = self._derived.added_to(records)
        encoded, is_encoded = records, is_record
        if screened.kinds is not None and events and (events.joined == SELF_CONTAINED).any():
            is_encoded = is_record | (events.joined == SELF_CONTAINED)
            places = np.where(is_record, np.cumsum(is_record) - 1, -1)[is_encoded]
            spread = {name: np.append(values, np.nan)[places] for name, values in windows.items()}
            encoded = self._derived.added_to(screened.columns.where(is_encoded).beside(spread))
        layout = self._encoder.layout
        segments = self._encoder.observe(encoded, None if times is None else times[is_encoded])
        return records, cut(is_record, is_encoded, segments, layout)

    def _predict(
        self, admitted: Admitted, events: Events, parts: list[Part], records: Columns, progress: Progress
    ) -> Fields:
        predictor, foreign = self._predictor, admitted.foreign
        assert predictor
        predictor.warm_start.watch(admitted.labels)
        for part in parts:
            work = Work(events if len(parts) == 1 else events.at(part.events), part.features, part.examples)
            predictor.advance(
                work, part.features.layout, None if foreign is None else foreign[part.events], progress
            )
            predictor.watch(part.features, admitted.labels[part.events][work.events.is_record])
        return self._predicted(progress, records)

    def _predicted(self, progress: Progress, records: Columns) -> Fields:
        assert self._predictor
        fields = self._predictor.fields(progress)
        if self.config.predict.explain:
            unread = [*self.config.roles.values(), *self.config.fields.ignore]
            fields |= explanation_fields(progress.contributions, records, unread)
        return fields

    def _identify(self, records: Columns, rows: Ints) -> Fields:
        copied = {name: name for name in kept(self.config)} | (
            {} if self.config.id is None else {"id": self.config.id}
        )
        return {"row": rows, **{name: records.texts(field) for name, field in copied.items()}}

    def _is_worth_two_threads(self, records: Columns) -> bool:
        """The stages share nothing. But members set BLAS's thread count, which is the whole process's."""
        predict = self.config.predict
        is_default = predict.method == DEFAULT_METHOD and not predict.members and not predict.warm_start
        return bool(is_default and self._predictor and records.rows >= FEWEST_FOR_THREADS)

    def warm_start(self, read: SourceReader) -> None:
        """Begin from the checkpoints of `predict.warm_start`. A restored engine reads none."""
        if self._predictor:
            self._predictor.begin(read)

    def read_time(self, value: object) -> float:
        """In seconds, as the time field's next value would be read, or NaN. Changes nothing."""
        return copy(self._intake.times).second(value)

    def divide_budget(self, partitions: int) -> bool:
        """Take a partition's share of the review budget. Returns whether that share has changed."""
        return bool(self._predictor and self._predictor.review and self._predictor.review.divide(partitions))

    def check_sources(self, ended: bool = False) -> None:
        """Refuse a warm start that shares no field or no class with the stream so far."""
        if self._predictor:
            for fault in self._predictor.warm_start.faults(self._encoder.layout, self._records, ended):
                raise ConfigError(fault)

    def check_fields(self, names: Iterable[str]) -> None:
        """Refuse a configuration that names a field which is not among `names`."""
        config = self.config
        given = list(names)
        self._windows.check_fields(given)
        self._derived.check_fields(given, config.computed)
        known = [*given, *config.computed]
        listed = {key: getattr(config.fields, key) for key in ("category", "number", "text", "ignore")}
        wanted = [
            *config.roles.items(),
            ("anomaly.per", config.anomaly.per),
            *(("keep", name) for name in config.keep),
            *(("incidents.direction", name) for name in config.incidents.direction),
            *(("predict.predictions", name) for name in config.predict.predictions),
            *(("predict.cluster_ids", name) for name in config.predict.cluster_ids),
            *(("predict.views", name) for view in config.predict.views for name in view),
            *((f"fields.{key}", name) for key, fields in listed.items() for name in fields),
        ]
        for key, name in wanted:
            if name is not None and name not in known:
                raise ConfigError(f"{key}: there is no field {name!r}. {suggest(name, known)}")
        Rules(config).check_fields(known)

    def status(self) -> Status:
        over_cap = self._intake.over_cap() | self._encoder.over_cap() | self._windows.over_cap()
        warnings = self._intake.warnings()
        status = Status(self._records, self._encoder.status(), {}, {}, 0, [], {}, {}, over_cap, warnings)
        for stage in (self._predictor, self._clusters, self._detector):
            status = stage.describe(status) if stage else status
        return status

    def insight(self) -> Insight | None:
        """None if nothing is predicted. It takes a moment, and changes nothing."""
        return self._predictor.insight() if self._predictor else None

    def snapshot(self) -> Snapshot:
        """It shares arrays with the engine, so it must be packed before the next step."""
        return self._unused | snapshot_of(self._components())

    def restore(self, snapshot: Snapshot) -> None:
        """A stage that the snapshot lacks starts afresh. A component that is not in use is kept as it is."""
        restore(self._front(), snapshot)
        layout = self._encoder.layout
        if self._predictor and within(PREFIX, snapshot):
            self._predictor.restore(snapshot, layout)
        elif self._predictor:
            self._predictor.grow(layout)
        for name, stage in {"anomaly": self._detector, "clusters": self._clusters}.items():
            if stage and name in snapshot:
                stage.layout = layout
                restore({name: stage}, snapshot)
        if self._detector and self._detector.incidents and "incidents" in snapshot:
            restore({"incidents": self._detector.incidents}, snapshot)
        self._intake.clock.start(
            max(self._windows.time, self._predictor.join.time if self._predictor else -np.inf)
        )
        used = self._components()
        self._unused = {name: stored for name, stored in snapshot.items() if name not in used}

    def _front(self) -> dict[str, Component]:
        return {
            "records": _Header(self),
            "intake": self._intake,
            "windows": self._windows,
            "encoder": self._encoder,
        }

    def _components(self) -> dict[str, Component]:
        incidents = self._detector.incidents if self._detector else None
        stages = {"anomaly": self._detector, "incidents": incidents, "clusters": self._clusters}
        predictor = self._predictor.components() if self._predictor else {}
        return self._front() | predictor | {name: stage for name, stage in stages.items() if stage}


class _Header(NamedTuple):
    """The engine's own state."""

    engine: Engine

    def state(self) -> State:
        return {"records": self.engine._records, "label": self.engine.config.label}

    def restore(self, state: State) -> None:
        refuse_change("label", self.engine.config.label, state["label"] or self.engine.config.label)
        self.engine._records = checks.count(state, "records")
