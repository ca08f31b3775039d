"""One input partition while this worker scores it."""

import time
from secrets import randbits
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from streamens.run.kafka.codecs import ResultFormat
from streamens.run.kafka.incidents_topic import message_of
from streamens.run.kafka.labels import HeldLabels
from streamens.run.kafka.offset_metadata import (
    LABEL_STEPS_BYTES,
    VERSION,
    OffsetMetadata,
    Position,
    Progress,
    SnapshotPointer,
)
from streamens.run.kafka.outbox import Outbox
from streamens.run.kafka.progress import progressed
from streamens.run.kafka.scorer import Scored, Scorer
from streamens.run.kafka.steps import Steps
from streamens.run.kafka.topics import Topics
from streamens.run.metrics.observer import Step
from streamens.run.rule_files import RuleFiles
from streamens.run.sharing.outgoing import Outgoing
from streamens_connectors.kafka.interface import Messages, Offset

# Whatever the interval, a takeover should have no more than some seconds of messages to replay.
MOST_UNSAVED_MESSAGES = 500_000
SERIAL_BITS = 48


class PendingStep(NamedTuple):
    """A partition's step, done but not yet committed."""

    outbox: Outbox
    scored: list[Scored]
    tombstones: int
    serialise_seconds: float

    @classmethod
    def nothing(cls) -> "PendingStep":
        return cls(Outbox(), [], 0, 0.0)

    def report(self, committed_at: float) -> Step:
        sent_at = [np.array(part.messages.timestamps, np.float64)[part.sources] for part in self.scored]
        return Step(
            outcomes=[part.outcome for part in self.scored],
            results=self.outbox.count("output"),
            dead_letters=self.outbox.count("dead_letters"),
            tombstones=self.tombstones,
            alerts_sent=self.outbox.count("alerts"),
            alerts_held=sum(part.alerts_held for part in self.scored),
            latencies=np.maximum(committed_at - np.concatenate([[], *sent_at]) / 1000, 0),
            seconds={
                "decode": sum(part.decode_seconds for part in self.scored),
                "serialise": self.serialise_seconds,
            },
        )


class Partition:
    def __init__(self, number: int, scorer: Scorer, position: Position) -> None:
        self.number = number
        self.scorer = scorer
        self.position = position
        self.labels = HeldLabels(position.label_offset)
        self.snapshot: SnapshotPointer | None = None  # None while no snapshot and replay lead to these models
        self.block_keys: frozenset[bytes] = frozenset()  # in the state topic, as of that snapshot
        self.unsaved = 0  # messages since the snapshot
        self.steps = Steps(position)
        self.began_with: int | None = None
        self.progress: Progress | None = None
        self.outgoing = Outgoing()
        self.offered: Offset | None = None  # what the group has committed, if these models are current
        self.corrections = Outbox()  # to go ahead of the next step's messages
        self._serial = randbits(
            SERIAL_BITS
        )  # these models may not be what the last owner's would have become

    def advance(
        self, topics: Topics, messages: Messages, labels: Messages, results: ResultFormat, quota: int = 0
    ) -> PendingStep:
        """Score the messages, then learn the labels. The models are ahead of Kafka until a commit.

        Up to `quota` of its examples wait to be shared.
        """
        self.offered = None
        if self.scorer.engine.divide_budget(topics.partitions):
            self._break_with_snapshot()
        parts, emptied, unknown = [], self.scorer.emptied, self.scorer.unknown_schemas
        if messages.offsets:
            parts += [
                (scored, "input") for scored in self.scorer.score(messages, self.position.row, quota > 0)
            ]
        for scored, _ in parts:
            self.progress = progressed(self.progress, self.scorer, scored)
            self.outgoing.add_sightings(self.scorer.engine, scored.outcome, quota)
        if labels.offsets:
            parts += [(scored, "labels") for scored in self.scorer.learn(labels, quota > 0)]
        self.outgoing.add([each for scored, _ in parts for each in scored.outcome.examples], quota)
        if any(scored.outcome.erasures for scored, _ in parts):  # the next commit then replaces the snapshot
            self.snapshot, self.outgoing = None, Outgoing()
        if self.scorer.unknown_schemas > unknown:
            # Were that schema registered later, a replay would score what is now a dead letter.
            self.snapshot = None
        row = self.position.row + len(messages.offsets)
        self.position = Position(messages.end, row, labels.end, self.position.example_offset)
        self.unsaved += len(messages.offsets) + len(labels.offsets)

        began, outbox = time.perf_counter(), Outbox()
        for scored, topic in parts:
            outbox.add(scored, topics.locate(topic, self.number), results)
        tombstones = messages.values.count(None) + labels.values.count(None) + self.scorer.emptied - emptied
        return PendingStep(outbox, [scored for scored, _ in parts], tombstones, time.perf_counter() - began)

    def follow(self, files: RuleFiles) -> None:
        """New lists or rules go into a snapshot with the step's commit, so no replay crosses a change."""
        if files.apply_to([self.scorer.engine]):
            self._break_with_snapshot()

    def pass_time(self, now: float, gap: float, work: PendingStep) -> None:
        """The other partitions have reached `now`."""
        self._break_with_snapshot()
        work.scored.append(scored := self.scorer.pass_time(now, gap, self.position))
        for incident in scored.outcome.incidents:
            work.outbox.add_incident(message_of(incident, self.number))

    def _break_with_snapshot(self) -> None:
        """For a change that no message holds, and that a replay or a follower would therefore miss."""
        self.offered, self.snapshot, self._serial = None, None, randbits(SERIAL_BITS)

    def learn_shared(self, examples: pa.Table, end: int) -> None:
        """The last thing in a step. `end` is how far the examples topic has been read."""
        self.offered = None
        self.scorer.engine.learn_shared(examples)
        self.position = msgspec.structs.replace(self.position, example_offset=end)
        self.unsaved += len(examples)

    def needs_snapshot(self) -> bool:
        """Whether the next commit would be unsound, or too large, without one."""
        return self.snapshot is None or self.steps.size() > LABEL_STEPS_BYTES

    def wants_snapshot(self, interval: float) -> bool:
        if self.snapshot is None:
            return True
        is_old = abs(time.time() - self.snapshot.written_at) >= interval
        return self.unsaved >= (1 if is_old else MOST_UNSAVED_MESSAGES)

    def note_snapshot(self, snapshot: SnapshotPointer) -> None:
        self.snapshot, self.unsaved, self.steps = snapshot, 0, Steps(self.position)

    def offer(self, topics: Topics) -> Offset:
        """The offset to commit. If the group is later found to hold it, these models are still good."""
        assert self.snapshot is not None
        label_steps, example_steps = self.steps.stored()
        self._serial += 1
        self.began_with = self.began_with or topics.partitions
        more = self._serial, topics.writes, example_steps, self.began_with, self.progress
        metadata = OffsetMetadata(VERSION, topics.ids, self.position, self.snapshot, label_steps, *more)
        self.offered = Offset(self.position.offset, msgspec.json.encode(metadata).decode())
        return self.offered
