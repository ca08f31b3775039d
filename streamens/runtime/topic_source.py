"""A pipeline's input topic as a source: from its beginning to its present end, with no group or writes."""

import heapq
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from itertools import islice, repeat

from msgspec.structs import replace

from streamens.config.loading import load_config
from streamens.config.schema import Config
from streamens.errors import ConfigError, InputError
from streamens.runtime.daemon.codecs import decoder_for
from streamens.runtime.daemon.connection import connection_for, first_contact
from streamens.runtime.daemon.topics import no_input
from streamens_connectors.batch import Batch
from streamens_connectors.files import PLACED_BATCHES
from streamens_connectors.formats.source import BATCH_ROWS
from streamens_connectors.kafka.interface import RetriableError, TopicPartition
from streamens_connectors.kafka.python_client import PythonReader

POLL_SECONDS = 0.05

Message = tuple[int, int, int, bytes | None]  # timestamp, partition, offset, value


class TopicSource:
    """Partitions are merged by timestamp, each in its own order, so a second reading gives the same rows.

    It reads with kafka-python, because confluent-kafka's readers need permission for a group.
    """

    fields = None

    def __init__(self, path: str, config: Config) -> None:
        if (settings := load_config(path).kafka) is None:
            raise ConfigError(f"{path}: no [kafka] table says which topic to read")
        self._topic, self._connection = settings.input, connection_for(settings)
        self._decoder = decoder_for(replace(config, kafka=settings))
        with first_contact(settings) as admin:
            if (found := admin.describe([self._topic]).get(self._topic)) is None:
                raise no_input(settings, admin)
        with closing(PythonReader(self._connection)) as reader:
            partitions = [TopicPartition(self._topic, number) for number in range(found.partitions)]
            self._bounds = {each: reader.bounds(each) for each in partitions}
        self._size = sum(end - first for first, end in self._bounds.values())
        if not self._size:
            raise InputError(f"the topic {self._topic} is empty")
        self.progress = 0.0
        self.notes = [f"kafka.labels: {settings.labels} was not read"] if settings.labels else []
        self._recent: deque[tuple[int, list[tuple[int, int]]]] = deque(maxlen=PLACED_BATCHES)

    def place(self, row: int) -> str:
        for first_row, positions in self._recent.copy():  # the reading thread may add to it
            if first_row <= row < first_row + len(positions):
                partition, offset = positions[row - first_row]
                return f"{self._topic}, partition {partition}, offset {offset}"
        return f"{self._topic}, message {row + 1}"

    def __iter__(self) -> Iterator[Batch]:
        with closing(PythonReader(self._connection)) as reader:
            merged, row = heapq.merge(*(self._messages(reader, each) for each in self._bounds)), 0
            while messages := list(islice(merged, BATCH_ROWS)):
                self._recent.append((row, [(partition, offset) for _, partition, offset, _ in messages]))
                self.progress = (row + len(messages)) / self._size
                yield from self._decoder.decode([value for *_, value in messages], row).batches
                row += len(messages)

    def _messages(self, reader: PythonReader, topic_partition: TopicPartition) -> Iterator[Message]:
        """The partitions take turns with the one reader."""
        offset, end = self._bounds[topic_partition]
        while offset < end:
            reader.assign({topic_partition: offset})
            deadline = time.monotonic() + 2 * self._connection.timeout
            while not (arrived := reader.poll(POLL_SECONDS).get(topic_partition)):
                if time.monotonic() > deadline:
                    raise RetriableError(f"reading {topic_partition}: nothing came from offset {offset}")
            offsets, _, values, timestamps, offset = arrived.split(end)[0]
            yield from zip(timestamps, repeat(topic_partition.partition), offsets, values)
