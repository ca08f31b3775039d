"""When a worker's partitions send their examples, and when they learn the others'."""

import time

from streamens.models.examples import MOST_A_ROUND
from streamens.run import logs
from streamens.run.kafka.outbox import Outbox
from streamens.run.kafka.partition import Partition
from streamens.run.kafka.range_reader import RangeReader
from streamens.run.kafka.topics import Topics
from streamens.run.sharing.incoming import MOST_OFFSETS, Incoming
from streamens_connectors.kafka.interface import Messages

ROUND_SECONDS = 0.25
MOST_MESSAGES_A_SECOND = 64  # from all partitions; with more partitions, rounds are longer and larger
SHARE_OF_TIME = 0.15  # that a worker gives to learning the others' examples
MOST_SAVED_SECONDS = 0.05


def incoming_for(topics: Topics, range_reader: RangeReader) -> Incoming:
    """One that begins as far back as any partition would take from."""
    first, end = range_reader.bounds(topics.locate("examples", 0))
    incoming = Incoming(0 if end - MOST_OFFSETS <= first else end - MOST_OFFSETS)
    incoming.end = max(incoming.end, first)
    return incoming


class Sharing:
    """It can go by the clock: what a partition sends is not state, and what it takes is recorded."""

    def __init__(self, topics: Topics, range_reader: RangeReader) -> None:
        self.incoming = incoming_for(topics, range_reader)
        self._round = max(ROUND_SECONDS, topics.partitions / MOST_MESSAGES_A_SECOND)
        self.quota = round(MOST_A_ROUND * self._round / ROUND_SECONDS / topics.partitions)
        self._allowance, self._allowed_at = 0.0, time.monotonic()
        self._send_at: dict[int, float] = {}
        self._take_at: dict[int, float] = {}

    def receive(self, messages: Messages | None) -> None:
        """Call it once a step."""
        now, was_clean = time.monotonic(), not self.incoming.unreadable
        earned, self._allowed_at = SHARE_OF_TIME * (now - self._allowed_at), now
        self._allowance = min(self._allowance + earned, max(earned, MOST_SAVED_SECONDS))
        if messages:
            self.incoming.add(messages)
            self._allowance -= time.monotonic() - now
        if was_clean and self.incoming.unreadable:
            logs.warn("examples_unreadable", cause="something else writes to kafka.examples; it is skipped")

    def take(self, partition: Partition) -> None:
        """Let it learn all that has come, if its round is over and the worker has the time."""
        now, start, end = time.monotonic(), partition.position.example_offset, self.incoming.end
        if self._allowance <= 0 or now < self._take_at.get(partition.number, 0):
            return
        if self.incoming.covers(start, end) and (
            examples := self.incoming.between(start, end, partition.number)
        ):
            partition.learn_shared(examples, end)
            self._take_at[partition.number] = now + ROUND_SECONDS
        self._allowance -= time.monotonic() - now

    def send(self, partition: Partition, outbox: Outbox) -> None:
        if (now := time.monotonic()) >= self._send_at.get(partition.number, 0) and (
            examples := partition.outgoing.take(self.quota)
        ):
            outbox.add_examples(partition.number, examples)
            self._send_at[partition.number] = now + self._round
