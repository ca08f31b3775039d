"""A partition's models, fed with Kafka's messages. Scoring and replay share it, so they cannot differ."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamens.config.duration import seconds
from streamens.config.schema import Config
from streamens.engine import Engine
from streamens.outcome import Outcome, Status
from streamens.run.kafka.codecs import decoder_for
from streamens.run.kafka.connection import kafka_settings
from streamens.run.kafka.cooldown import Alert, Cooldown
from streamens.run.kafka.offset_metadata import Position
from streamens.run.sources.label_events import as_label_events
from streamens.run.warm_start import read_sources
from streamens.state.components import restore, restoring, snapshot_of
from streamens.state.envelope import Checkpoint, Packed, pack_apart
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import column
from streamens_connectors.batch import Rejection
from streamens_connectors.kafka.interface import Messages, no_messages


class Scored(NamedTuple):
    """What came of some messages."""

    messages: Messages
    outcome: Outcome
    sources: NDArray[np.int64]  # for each result, its message's index
    rejections: list[Rejection]  # by message index
    alerts: list[int]  # the indices of the results that go to the alerts topic
    alerts_held: int
    label_requests: list[int]  # likewise, for their topic
    reviews: list[int]
    decode_seconds: float


class Scorer:
    def __init__(self, config: Config) -> None:
        settings = kafka_settings(config)
        self._config = config
        self._cells = Cells(config.fields)
        self.engine = Engine(config)
        self._records, self._labels = decoder_for(config), decoder_for(config, "labels")
        self.emptied = 0  # envelopes with no record in them, so far
        self.unknown_schemas = 0  # messages whose schema the registry lacked, so far
        self._cooldown = Cooldown(seconds(settings.alert_cooldown, "alert_cooldown"))
        self._sends_alerts = settings.alerts is not None
        self._sends_requests = settings.label_requests is not None

    @classmethod
    def new(cls, config: Config) -> "Scorer":
        """For a partition with no stored models."""
        scorer = cls(config)
        scorer.engine.warm_start(read_sources)
        return scorer

    def score(self, messages: Messages, first_row: int, shares: bool = False) -> list[Scored]:
        """Take messages of the input topic."""
        return list(self._steps(messages, first_row, answers=False, shares=shares))

    def learn(self, messages: Messages, shares: bool = False) -> list[Scored]:
        """Take messages of the labels topic."""
        return list(self._steps(messages, 0, answers=True, shares=shares))

    def pass_time(self, now: float, gap: float, position: Position) -> Scored:
        assert self.engine.incidents
        events, nothing = (
            self.engine.incidents.pass_time(now, gap, position.row).events,
            np.empty(0, np.int64),
        )
        table = self.engine.output_schema.empty_table()
        outcome = Outcome(table, [], None, [], nothing, None, {}, incidents=events)
        return Scored(no_messages(position.offset), outcome, nothing, [], [], 0, [], [], 0.0)

    def _steps(self, messages: Messages, first_row: int, answers: bool, shares: bool) -> Iterator[Scored]:
        began = time.perf_counter()
        decoded = (self._labels if answers else self._records).decode(messages.values, first_row)
        self.emptied += decoded.emptied
        self.unknown_schemas += decoded.unknown
        for events in decoded.batches:
            table = as_label_events(events.table, self._config, self._cells) if answers else events.table
            decode_seconds = time.perf_counter() - began
            outcome = self.engine.step(table, events.rows, shares)
            sources = outcome.table["row"].to_numpy() - first_row
            rejected = sorted(events.rejections + outcome.rejections)
            rejections = [Rejection(row - first_row, cause) for row, cause in rejected]
            raised = _marked(outcome.table, "alert") if self._sends_alerts else []
            requests = _marked(outcome.table, "wants_label") if self._sends_requests else []
            sent = [
                result for result in raised if self._may_alert(messages, sources[result], outcome, result)
            ]
            yield Scored(
                messages,
                outcome,
                sources,
                rejections,
                sent,
                len(raised) - len(sent),
                requests,
                _marked(outcome.table, "review"),
                decode_seconds,
            )
            began = time.perf_counter()

    def _may_alert(self, messages: Messages, index: int, outcome: Outcome, result: int) -> bool:
        score, own_time = column(outcome.table, "anomaly_score")[result].as_py(), np.nan
        if outcome.records is not None and self._config.time is not None:
            (text,) = self._cells.texts(
                column(outcome.records.slice(result, 1), self._config.time)
            ).to_pylist()
            own_time = self.engine.read_time(text)
        alert = Alert(messages.timestamps[index], own_time, np.nan if score is None else score)
        return self._cooldown.allows(messages.keys[index], alert)

    def status(self) -> Status:
        status = self.engine.status()
        return status._replace(over_cap=status.over_cap | {"cooldown_keys": self._cooldown.forgotten})

    def pack(self) -> Packed:
        return pack_apart([self.engine.snapshot()], snapshot_of({"cooldown": self._cooldown}), self._config)

    def restore(self, checkpoint: Checkpoint, place: str) -> None:
        with restoring(place):
            (snapshot,) = checkpoint.engines
            self.engine.restore(snapshot)
            restore({"cooldown": self._cooldown}, checkpoint.run)
        self.engine.warm_start(read_sources)  # if prediction has been turned on since


def _marked(results: pa.Table, field: str) -> list[int]:
    if field not in results.column_names or not len(results):
        return []
    return list(pc.indices_nonzero(results[field]).to_pylist())
