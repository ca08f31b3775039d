"""One set of Kafka clients: which messages are new, and how far delivery has come."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace

from streamens.config.kafka import KafkaSettings
from streamens.run import logs
from streamens.run.delivery.backlog import Backlog
from streamens.run.kafka.connection import connection_for
from streamens.run.kafka.incidents_topic import decode
from streamens.run.kafka.range_reader import RangeReader
from streamens_connectors.kafka import open_client
from streamens_connectors.kafka.admin import Admin, are_unchanged
from streamens_connectors.kafka.interface import (
    NO_OFFSET,
    Assignment,
    Messages,
    Offset,
    RetriableError,
    TopicPartition,
)

# An offset's metadata, until the incidents that were already open at that offset have been delivered.
UNANNOUNCED = "unannounced"


class Subscription:
    def __init__(self, settings: KafkaSettings, group: str, transactional_id: str) -> None:
        self._topic = settings.topics["incidents"]
        self._connection = connection = replace(connection_for(settings), group=group)
        client = open_client(settings.client, connection)
        with ExitStack() as opened:
            self._admin = opened.enter_context(closing(Admin(connection)))
            self._found = self._admin.describe([self._topic])
            if not self._found:
                raise RetriableError(
                    f"the topic {self._topic} does not exist yet; `streamens run` creates it"
                )
            # Its transactions hold only offsets, which the broker refuses from a member that was replaced.
            self._producer = opened.enter_context(closing(client.producer(transactional_id)))
            self._reader = opened.enter_context(closing(client.reader()))
            self.member = opened.enter_context(closing(client.member(group, self._topic)))
            self._opened = opened.pop_all()
        self._check_at = 0.0
        self._committed: dict[TopicPartition, Offset] = {}
        self._positions: dict[TopicPartition, int] = {}
        self._ends: dict[TopicPartition, int] = {}  # as they were at the assignment

    @property
    def has_caught_up(self) -> bool:
        return all(self._positions[each] >= end for each, end in self._ends.items())

    def check_topic(self) -> None:
        """Notices a topic that has grown or been recreated, and brokers that left while all was quiet."""
        if time.monotonic() >= self._check_at:
            if not are_unchanged(self._found, self._admin.describe([self._topic])):
                raise RetriableError(f"{self._topic} was deleted, recreated or given more partitions")
            self._check_at = time.monotonic() + self._connection.session_seconds

    def load(self, assignment: Assignment, backlog: Backlog) -> Iterator[None]:
        """Read what was delivered before, a slice at a time, to learn which incidents are open."""
        self._committed, self._positions, self._ends = {}, {}, {}
        history = RangeReader(self._reader, 2 * self._connection.timeout)
        for number in assignment.partitions:
            each = TopicPartition(self._topic, number)
            while (committed := self.member.committed(each)) is None:
                yield
            self._committed[each], (first, end) = committed, history.bounds(each)
            is_new = committed == NO_OFFSET or committed.offset > end
            if not is_new and committed.offset < first:
                cause = f"offsets {committed.offset} to {first - 1} were deleted before they were read"
                logs.warn("records_lost", topic=self._topic, partition=number, cause=cause)
            self._positions[each], self._ends[each] = end if is_new else max(committed.offset, first), end
            for messages in history.read(each, first, self._positions[each]):
                take(backlog, number, messages, is_new=False)
                yield
            if is_new or committed.metadata == UNANNOUNCED:
                # Before anything is sent, or a crash might leave an incident firing that closed meanwhile.
                self._commit({each: Offset(self._positions[each], UNANNOUNCED)}, assignment)
                backlog.announce(number)
        self._reader.assign(self._positions)

    def read(self, backlog: Backlog, seconds: float) -> None:
        for each, messages in self._reader.poll(seconds).items():
            take(backlog, each.partition, messages, is_new=True)
            self._positions[each] = messages.end

    def commit(self, backlog: Backlog, assignment: Assignment) -> None:
        """Up to the first event that is still to be delivered."""
        offsets = {}
        for each, position in self._positions.items():
            waiting = backlog.waiting(each.partition)
            if None not in waiting or self._committed[each].metadata != UNANNOUNCED:
                offsets[each] = Offset(min([position, *(at for at in waiting if at is not None)]), "")
        self._commit(offsets, assignment)

    def _commit(self, offsets: dict[TopicPartition, Offset], assignment: Assignment) -> None:
        if moved := {each: offset for each, offset in offsets.items() if offset != self._committed[each]}:
            self._producer.begin()
            self._producer.commit(moved, assignment)
            self._committed |= moved

    def close(self) -> None:
        self._opened.close()


def take(backlog: Backlog, partition: int, messages: Messages, is_new: bool) -> None:
    """Messages that are not new only say which incidents are open."""
    for offset, key, value in zip(messages.offsets, messages.keys, messages.values, strict=True):
        try:
            event = None if value is None else decode(value)
        except ValueError as error:
            if is_new:
                logs.warn("event_unreadable", partition=partition, offset=offset, cause=str(error))
            continue
        if is_new:
            backlog.add(partition, key, event, offset)
        else:
            backlog.recall(partition, key, event)
