"""One set of Kafka clients: which messages are new, and how far delivery has come."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace

import msgspec

from streamens.config.kafka import KafkaSettings
from streamens.run import logs
from streamens.run.delivery.backlog import MOST_NOTICES, Backlog
from streamens.run.kafka.connection import connection_for
from streamens.run.kafka.range_reader import RangeReader
from streamens.run.notify.pages import Choices, Message, Pages, readable
from streamens_connectors.kafka import open_client
from streamens_connectors.kafka.admin import Admin, are_unchanged
from streamens_connectors.kafka.interface import (
    NO_OFFSET,
    Assignment,
    Offset,
    RetriableError,
    TopicPartition,
)

# It begins an offset's metadata until the incidents that were open at that offset have been delivered.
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
        self._unannounced: set[int] = set()
        self._pages: Pages | None = None

    @property
    def has_caught_up(self) -> bool:
        return all(self._positions[each] >= end for each, end in self._ends.items())

    def check_topic(self) -> None:
        """Notices a topic that has grown or been recreated, and brokers that left while all was quiet."""
        if time.monotonic() >= self._check_at:
            if not are_unchanged(self._found, self._admin.describe([self._topic])):
                raise RetriableError(f"{self._topic} was deleted, recreated or given more partitions")
            self._check_at = time.monotonic() + self._connection.session_seconds

    def load(self, assignment: Assignment, backlog: Backlog, apart: tuple[str, ...]) -> Iterator[None]:
        """Read what was delivered before, a slice at a time, to learn which incidents are open.

        One cause can span partitions, so the owner of the first reads them all.
        """
        count = self._found[self._topic].partitions * (0 in assignment.partitions)
        self._committed, self._positions, self._ends = {}, {}, {}
        history, choices, firsts = RangeReader(self._reader, 2 * self._connection.timeout), {}, {}
        self._unannounced = set()
        for number in range(count):
            each = TopicPartition(self._topic, number)
            while (committed := self.member.committed(each)) is None:
                yield
            self._committed[each], (first, end) = committed, history.bounds(each)
            is_new = committed == NO_OFFSET or committed.offset > end
            if not is_new and committed.offset < first:
                cause = f"offsets {committed.offset} to {first - 1} were deleted before they were read"
                logs.warn("records_lost", topic=self._topic, partition=number, cause=cause)
            self._positions[each], self._ends[each] = end if is_new else max(committed.offset, first), end
            firsts[each], choices[number] = first, Choices() if is_new else _choices_in(committed)
            if is_new or committed.metadata.startswith(UNANNOUNCED):
                self._unannounced.add(number)
        self._pages = Pages(backlog, apart, choices)
        for each, first in firsts.items():
            for messages in history.read(each, first, self._positions[each]):
                self._pages.remember(each.partition, messages)
                yield
        self._pages.recall()
        for number in self._unannounced:
            backlog.announce(number)
        undelivered: list[list[Message]] = []
        for each, start in self._positions.items():  # together, so that they are merged by their times
            until = max(choices[each.partition].until, start + MOST_NOTICES // count)
            self._positions[each] = min(until, self._ends[each])
            undelivered.append([])
            for messages in history.read(each, start, self._positions[each]):
                undelivered[-1] += readable(each.partition, messages)
                yield
        self._pages.take(undelivered)
        # Before anything is sent, or a crash might leave an incident firing that closed meanwhile.
        self.commit(backlog, assignment)
        self._reader.assign(self._positions)

    def read(self, seconds: float) -> None:
        if not (self._pages and self._positions):
            time.sleep(seconds)
            return
        arrived = self._reader.poll(seconds)
        self._pages.take(readable(each.partition, messages) for each, messages in arrived.items())
        self._positions |= {each: messages.end for each, messages in arrived.items()}

    def commit(self, backlog: Backlog, assignment: Assignment) -> None:
        """Up to the first event that is still to be delivered, with the pages that later ones have joined."""
        assert self._pages
        self._unannounced = {number for number in self._unannounced if None in backlog.waiting(number)}
        firsts, offsets = self._pages.first_unsettled(), {}
        for each, position in self._positions.items():
            offset, joined = firsts.get(each.partition, position), self._pages.choices[each.partition].joined
            choices = msgspec.json.encode(Choices(position, joined)).decode()
            flag = UNANNOUNCED * (each.partition in self._unannounced)
            offsets[each] = Offset(offset, flag + choices * bool(joined or offset < position))
        self._commit(offsets, assignment)

    def _commit(self, offsets: dict[TopicPartition, Offset], assignment: Assignment) -> None:
        if moved := {each: offset for each, offset in offsets.items() if offset != self._committed[each]}:
            self._producer.begin()
            self._producer.commit(moved, assignment)
            self._committed |= moved

    def close(self) -> None:
        self._opened.close()


def _choices_in(committed: Offset) -> Choices:
    try:
        return msgspec.json.decode(committed.metadata.removeprefix(UNANNOUNCED), type=Choices)
    except msgspec.DecodeError:  # there were none to note
        return Choices(until=committed.offset)
