"""The daemon's loop: poll, score, commit; and on any error, new clients and a restore."""

import random
import time
import uuid
from contextlib import closing

from streamens.config.duration import seconds
from streamens.config.schema import Config
from streamens.run import logs
from streamens.run.kafka.advice import Advice
from streamens.run.kafka.clients import Clients
from streamens.run.kafka.codecs import ResultFormat, decoder_for
from streamens.run.kafka.connection import kafka_settings
from streamens.run.kafka.group_clock import GroupClock
from streamens.run.kafka.keying import Keying
from streamens.run.kafka.labels import with_label_events
from streamens.run.kafka.ownership import Ownership
from streamens.run.kafka.partition import Partition, PendingStep
from streamens.run.kafka.sharing import Sharing
from streamens.run.kafka.transaction import commit
from streamens.run.metrics.observer import Observer
from streamens.run.rule_files import RuleFiles
from streamens_connectors.kafka.interface import (
    Assignment,
    Messages,
    RetriableError,
    TopicPartition,
    no_messages,
)

# From one step to the next: short beside the latency that people expect, long beside a commit.
STEP_SECONDS = 0.05
# Messages gather at the broker during a step too, so after a long one it is enough to wait for a fetch.
FETCH_SECONDS = 0.015
# Partitions fall due for snapshots together, and a record should not wait behind two of them.
BETWEEN_SNAPSHOTS_SECONDS = 0.5
FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS = 0.2, 10
QUIET_SECONDS = 60  # between warnings of one outage; clients that last this long end the outage


class Worker:
    def __init__(self, config: Config, observer: Observer) -> None:
        self._settings = kafka_settings(config)
        self._observer = observer
        self._ownership = Ownership(with_label_events(config), observer)
        self._advice, self._keying, self._rule_files = Advice(config), Keying(config), RuleFiles(config)
        self._decoder, self._results = decoder_for(config), ResultFormat(config)
        self._snapshot_interval = seconds(self._settings.snapshot_interval, "snapshot_interval")
        self._transactional_id = f"{self._settings.group_id}.{uuid.uuid4()}"
        self._sharing: Sharing | None = None
        self._clock: GroupClock | None = None
        self._reading: set[TopicPartition] | None = None
        self._step_at = self._snapshot_at = 0.0  # the earliest for the next of each
        self._failures = 0
        self._stopping = False

    def stop(self) -> None:
        """Finish the step, write snapshots, and leave. Safe in a signal handler."""
        self._stopping = True

    def run(self) -> None:
        """Until `stop`. Raises StreamensError for what waiting cannot mend."""
        warned_at = 0.0
        while not self._stopping:
            began = time.monotonic()
            try:
                self._results.register()
                with closing(Clients(self._settings, self._transactional_id)) as clients:
                    try:
                        self._serve(clients)
                    finally:
                        self._ownership.release()
            except RetriableError as error:
                self._observer.disconnected()
                self._failures = 1 if time.monotonic() - began > QUIET_SECONDS else self._failures + 1
                if self._failures == 1 or time.monotonic() - warned_at > QUIET_SECONDS:
                    warned_at = time.monotonic()
                    logs.warn("interrupted", cause=str(error), failures=self._failures)
                self._back_off()
        logs.info("stopped")

    def _back_off(self) -> None:
        pause = min(FIRST_BACKOFF_SECONDS * 2 ** min(self._failures - 1, 10), LONGEST_BACKOFF_SECONDS)
        deadline = time.monotonic() + pause * random.uniform(0.5, 1)  # so workers do not return in step
        while not self._stopping and time.monotonic() < deadline:
            self._observer.heartbeat()
            time.sleep(STEP_SECONDS)

    def _serve(self, clients: Clients) -> None:
        assignment, topics = None, clients.topics
        is_shared = "examples" in topics.names and topics.partitions > 1
        self._sharing = Sharing(topics, clients.range_reader) if is_shared else None
        while not self._stopping:
            self._observer.heartbeat()
            clients.check_topics()
            previous, assignment = assignment, clients.member.poll()
            if assignment is None:
                continue
            if assignment is not previous:
                self._take(clients, assignment)
            self._ownership.make_progress(clients)
            if self._ownership.ready or not self._ownership.is_restoring:
                self._step(clients, assignment)
        if assignment is not None:
            for partition in self._ownership.ready.values():
                if partition.wants_snapshot(interval=0):  # so that its next owner has nothing to replay
                    snapshots = {partition: partition.scorer.pack()}
                    commit(clients, assignment, {partition: PendingStep.nothing()}, snapshots, self._observer)

    def _take(self, clients: Clients, assignment: Assignment) -> None:
        clients.check_topics(now=True)
        logs.info("assigned", partitions=assignment.partitions)
        self._ownership.assign(assignment.partitions)
        self._reading, topics = None, clients.topics
        is_timed = "incidents" in topics.names and topics.partitions > 1
        self._clock = GroupClock(topics, clients.member.committed) if is_timed else None
        self._observer.joined(clients.topics.partitions)

    def _step(self, clients: Clients, assignment: Assignment) -> None:
        arrived = self._poll(clients)
        if self._sharing:
            self._sharing.receive(arrived.pop(clients.topics.locate("examples", 0), None))
        for messages in arrived.values():  # before any model moves, so a registry's outage costs no restore
            self._decoder.fetch_schemas(messages.values)
        steps: dict[Partition, PendingStep] = {}
        # The furthest behind the others' examples goes first, since there may not be time for all.
        for partition in sorted(
            self._ownership.ready.values(), key=lambda each: each.position.example_offset
        ):
            partition.follow(self._rule_files)
            if work := self._advance(clients, partition, arrived):
                steps[partition] = work
        if self._clock:
            for partition, now, gap in self._clock.look(self._ownership.ready):
                partition.pass_time(now, gap, steps.setdefault(partition, PendingStep.nothing()))
        snapshots = {partition: partition.scorer.pack() for partition in self._due_snapshots()}
        if steps or snapshots:
            steps = dict.fromkeys(snapshots, PendingStep.nothing()) | steps
            commit(clients, assignment, steps, snapshots, self._observer)
            for partition in snapshots:
                self._advice.pass_on(partition.number, partition.scorer.status())
            if self._failures:
                logs.info("recovered", failures=self._failures)
                self._failures = 0

    def _poll(self, clients: Clients) -> dict[TopicPartition, Messages]:
        wanted = {}
        for number, partition in self._ownership.ready.items():
            wanted[clients.topics.locate("input", number)] = partition.position.offset
            if self._settings.labels and not partition.labels.is_full:
                wanted[clients.topics.locate("labels", number)] = partition.labels.end
        if self._sharing and wanted:
            wanted[clients.topics.locate("examples", 0)] = self._sharing.incoming.end
        if wanted.keys() != self._reading:
            clients.reader.assign(wanted)
            self._reading = set(wanted)
        arrived = clients.reader.poll(max(self._step_at - time.monotonic(), FETCH_SECONDS))
        self._step_at = time.monotonic() + STEP_SECONDS
        return arrived

    def _advance(
        self, clients: Clients, partition: Partition, arrived: dict[TopicPartition, Messages]
    ) -> PendingStep | None:
        input_partition, position = clients.topics.locate("input", partition.number), partition.position
        messages = arrived.get(input_partition) or no_messages(position.offset)
        high_offset, high_label = clients.reader.high_offset(input_partition), 0
        if self._settings.labels:
            labels_partition = clients.topics.locate("labels", partition.number)
            if labels_partition in arrived:
                partition.labels.add(arrived[labels_partition])
            high_label = max(clients.reader.high_offset(labels_partition) or 0, partition.labels.end)
        is_caught_up = high_offset is not None and messages.end >= high_offset
        labels = partition.labels.release(messages, is_caught_up)
        if self._clock and (messages.offsets or not is_caught_up):
            self._clock.note_unread(partition.number)
        if high_offset is not None:
            self._observer.lag(partition.number, max(high_offset - messages.end, 0), high_label - labels.end)
        work, sharing = PendingStep.nothing(), self._sharing
        if (messages.end, labels.end) != (position.offset, position.label_offset):
            self._advice.look_at(messages, partition.scorer.status)
            if clients.topics.partitions > 1:
                self._keying.look_at(messages)
                if not self._ownership.is_restoring:  # a restore has the reader
                    self._keying.settle(clients.topics, clients.range_reader, partition.number)
            work = partition.advance(
                clients.topics, messages, labels, self._results, sharing.quota if sharing else 0
            )
        if sharing:
            sharing.take(partition)
            sharing.send(partition, work.outbox)
        if partition.position == position:
            return work if work.outbox.values else None
        partition.steps.note(partition.position)
        return work

    def _due_snapshots(self) -> list[Partition]:
        """Those that cannot wait, or else at most one."""
        partitions = self._ownership.ready.values()
        due = [partition for partition in partitions if partition.needs_snapshot()]
        if not due and time.monotonic() >= self._snapshot_at:
            due = [each for each in partitions if each.wants_snapshot(self._snapshot_interval)]
            due = sorted(due, key=lambda partition: partition.unsaved)[-1:]
        if due:
            self._snapshot_at = time.monotonic() + BETWEEN_SNAPSHOTS_SECONDS
        return due
