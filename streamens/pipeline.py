"""Events in, results out. No I/O happens here."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamens.cluster.branch import ClusterBranch
from streamens.config.schema import Config
from streamens.detect.branch import AnomalyBranch
from streamens.detect.rules import Rules
from streamens.kernel import clock
from streamens.outcome import Insight, Outcome, Status
from streamens.predict.branch import PredictBranch
from streamens.predict.class_branch import ClassBranch
from streamens.predict.method import MethodMaker
from streamens.predict.registry import make_method
from streamens.predict.regression.branch import NumberBranch
from streamens.predict.transfer.start import SourceReader
from streamens.records.encoder import Encoder
from streamens.records.events import Events, Intake, column
from streamens.records.join import Schedule
from streamens.records.parts import Part, cut, split
from streamens.records.windows import Windows
from streamens.state import State, refuse_change
from streamens_connectors.errors import ConfigError, suggest

FEWEST_FOR_THREADS = 2000  # a smaller batch is mostly Python, which one thread runs at a time


class Engine:
    """The core that replay, the daemon and `Pipeline` all run.

    Its output is a function of the configuration and the sequence of events alone: neither the way that
    they are batched nor a `state` and `restore` in between changes a bit of it.
    """

    def __init__(self, config: Config, make_method: MethodMaker = make_method) -> None:
        self.config = config
        self.output_schema = _output_schema(config)
        self._records = 0
        self._intake = Intake(config)
        self._windows = Windows(config)
        self._encoder = Encoder(config)
        self._predict: PredictBranch[Any] | None = None
        if config.predicts and config.predict.is_regression:
            self._predict = NumberBranch(config, make_method)
        elif config.predicts:
            self._predict = ClassBranch(
                config, self._intake.classes, make_method, lambda: self._encoder.layout
            )
        self._detect = AnomalyBranch(config) if config.anomaly.enabled else None
        self._cluster = ClusterBranch(config) if config.clusters.count else None
        if not (self._predict or self._detect or self._cluster):
            raise ConfigError(
                "nothing to do: name a label (--label), ask for --clusters, or leave anomaly detection on"
            )

    def warm_start(self, read: SourceReader) -> None:
        """Begin from the checkpoints of `predict.warm_start`. A restored engine reads none."""
        if isinstance(self._predict, ClassBranch):
            self._predict.warm_start.begin(read)

    def check_sources(self, ended: bool = False) -> None:
        """Refuse a warm start that shares no field or no class with the stream so far."""
        if isinstance(self._predict, ClassBranch):
            for fault in self._predict.warm_start.faults(self._records, ended):
                raise ConfigError(fault)

    def check_fields(self, names: Iterable[str]) -> None:
        """Refuse a configuration that names a field which is not among `names`."""
        config = self.config
        given = list(names)
        self._windows.check_fields(given)
        known = [*given, *config.windows]
        listed = {key: getattr(config.fields, key) for key in ("category", "number", "ignore")}
        wanted = [
            *config.roles.items(),
            ("anomaly.per", config.anomaly.per),
            *(("predict.predictions", name) for name in config.predict.predictions),
            *(("predict.cluster_ids", name) for name in config.predict.cluster_ids),
            *(("predict.views", name) for view in config.predict.views for name in view),
            *((f"fields.{key}", name) for key, fields in listed.items() for name in fields),
        ]
        for key, name in wanted:
            if name is not None and name not in known:
                raise ConfigError(f"{key}: there is no field {name!r}. {suggest(name, known)}")
        Rules(config).check_fields(known)

    def step(self, table: pa.Table, rows: NDArray[np.int64]) -> Outcome:
        """Take a batch of events. `rows` says where each stands in the input."""
        config, cells = self.config, self._intake.cells
        began = clock()
        events, rejections = self._intake.admit(table, rows)
        records = events.table if events.is_record.all() else events.table.filter(events.is_record)
        records = self._windows.extend(records, events.record_seconds)
        schedule = self._predict.schedule(events) if self._predict else None
        parts = self._encode(events, records, schedule)
        self._records += records.num_rows

        fields = {"row": events.rows[events.is_record]}
        if config.id is not None:
            fields["id"] = cells.texts(column(records, config.id))
        truth = None if config.anomaly.truth is None else cells.numbers(column(records, config.anomaly.truth))
        outcome = Outcome(table, rejections, None, [], np.empty(0, dtype=np.int64), truth, {}, records)
        outcome.seconds["encode"] = clock() - began

        def detect() -> dict[str, pa.Array]:
            if not self._detect:
                return {}
            with _timed(outcome.seconds, "detect"):
                return self._detect.run(events, records, parts)

        with ThreadPoolExecutor(1) as second_core:  # it starts no thread until it is given work
            detected = second_core.submit(detect).result if self._is_worth_two_threads(records) else detect
            if self._predict and schedule:
                with _timed(outcome.seconds, "predict"):
                    predicted, outcome = self._predict.run(events, schedule, parts, outcome)
                fields |= predicted
            fields |= detected()
        if self._cluster:
            with _timed(outcome.seconds, "cluster"):
                fields |= self._cluster.run(parts)
        return outcome._replace(table=pa.table(fields, schema=self.output_schema))

    def _is_worth_two_threads(self, records: pa.Table) -> bool:
        """The stages share nothing. But members set BLAS's thread count, which is the whole process's."""
        predict = self.config.predict
        is_default = predict.method == "adaptive" and not predict.members and not predict.warm_start
        return bool(is_default and self._predict and self._detect and records.num_rows >= FEWEST_FOR_THREADS)

    def _encode(self, events: Events, records: pa.Table, schedule: Schedule | None) -> list[Part]:
        """Encode the records, and among them the labels that bring their own features."""
        table, wanted = records, events.is_record
        if schedule and len(schedule.carried_events):
            wanted = wanted.copy()
            wanted[schedule.carried_events] = True
            table = events.table.filter(wanted)
            places = pa.array(np.cumsum(events.is_record)[wanted] - 1, mask=~events.is_record[wanted])
            for name in self.config.windows:
                table = table.append_column(name, records[name].take(places))
        layout = self._encoder.layout
        segments = self._encoder.encode(table, None if events.seconds is None else events.seconds[wanted])
        if isinstance(self._predict, ClassBranch) and events.named is not None:
            segments = split(segments, self._predict.first_to_name(events.named[wanted]), layout)
        return list(cut(events.is_record, np.flatnonzero(wanted), segments, layout))

    def status(self) -> Status:
        over_cap = self._intake.over_cap() | self._encoder.over_cap() | self._windows.over_cap()
        status = Status(self._records, self._encoder.status(), {}, {}, 0, [], {}, {}, over_cap, [])
        if self._predict:
            status = self._predict.describe(status, self._encoder.layout)
        if self._cluster:
            status = self._cluster.describe(status)
        return self._detect.describe(status) if self._detect else status

    def insight(self) -> Insight | None:
        """None if nothing is predicted. It takes a moment, and changes nothing."""
        return self._predict.stage.insight(self._encoder.layout) if self._predict else None

    def state(self) -> State:
        return {
            "records": self._records,
            "label": self.config.label,
            "intake": self._intake.state(),
            "windows": self._windows.state(),
            "encoder": self._encoder.state(),
            "predict": self._predict.state() if self._predict else None,
            "anomaly": self._detect.state() if self._detect else None,
            "clusters": self._cluster.state() if self._cluster else None,
        }

    def restore(self, state: State) -> None:
        """Continue from `state`. A stage that has been turned on since then starts afresh."""
        refuse_change("label", self.config.label, state["label"] or self.config.label)
        if self._predict and state["predict"]:
            self._predict.stage.check(state["predict"]["stage"])
        self._records = state["records"]
        self._intake.restore(state["intake"])
        self._windows.restore(state["windows"])
        self._encoder.restore(state["encoder"])
        if self._predict and state["predict"]:
            self._predict.restore(state["predict"])
        if self._detect and state["anomaly"]:
            self._detect.restore(state["anomaly"])
        if self._cluster and state["clusters"]:
            self._cluster.restore(state["clusters"])


@contextmanager
def _timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    began = clock()
    yield
    seconds[stage] = clock() - began


def _output_schema(config: Config) -> pa.Schema:
    fields = [("row", pa.int64())]
    if config.id is not None:
        fields += [("id", pa.string())]
    if config.predicts and config.predict.is_regression:
        fields += [(name, pa.float64()) for name in ("prediction", "lower", "upper")]
    elif config.predicts:
        fields += [("prediction", pa.string()), ("probability", pa.float64())]
        if config.predict.positive is not None:
            fields += [("score", pa.float64())]
        if config.labels.ask_rate is not None:
            fields += [("wants_label", pa.bool_())]
    if config.anomaly.enabled:
        fields += [("anomaly_score", pa.float64()), ("alert", pa.bool_()), ("reasons", pa.string())]
    if config.clusters.count:
        fields += [("cluster", pa.int64())]
    return pa.schema(fields)
