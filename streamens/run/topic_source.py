"""A pipeline's input and labels topics as a source, up to their present ends, with no group or writes."""

import heapq
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from functools import reduce
from itertools import islice, repeat
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamens.config.loading import load_config
from streamens.config.schema import Config
from streamens.errors import ConfigError, InputError
from streamens.run.kafka.codecs import decoder_for
from streamens.run.kafka.connection import connection_for, first_contact
from streamens.run.kafka.labels import as_label_events, with_label_events
from streamens.run.kafka.topics import no_input
from streamens.run.source import reach, without
from streamens.run.stacking import stacked
from streamens.stream.parsing.cells import Cells
from streamens_connectors.batch import Batch, declared_kinds, with_kinds
from streamens_connectors.files import PLACED_BATCHES
from streamens_connectors.formats.source import BATCH_ROWS
from streamens_connectors.kafka.interface import RetriableError, TopicPartition
from streamens_connectors.kafka.python_client import PythonReader

POLL_SECONDS = 0.05


class _Message(NamedTuple):
    """In the order of merging."""

    timestamp: int
    is_label: bool
    source: TopicPartition
    offset: int
    value: bytes | None


class TopicSource:
    """Partitions are merged by timestamp, each in its own order, so a second reading gives the same rows.

    It reads with kafka-python, because confluent-kafka's readers need permission for a group.
    """

    fields = None
    notes = ()

    def __init__(self, path: str, config: Config) -> None:
        if (settings := load_config(path).kafka) is None:
            raise ConfigError(f"{path}: no [kafka] table says which topic to read")
        if config.label is None and config.anomaly.feedback is None:
            settings = replace(settings, labels=None)  # nothing would learn from them
        reading = with_label_events(replace(config, kafka=settings))
        self.config = replace(config, event=reading.event)
        self._settings, self._connection = settings, connection_for(settings)
        self._records, self._labels = decoder_for(reading), decoder_for(reading, "labels")
        self._cells = Cells(config.fields)
        partitions = self._partitions()
        with closing(PythonReader(self._connection)) as reader:
            self._bounds = {each: reader.bounds(each) for each in partitions}
        self._size = sum(end - first for first, end in self._bounds.values())
        if not self._size:
            raise InputError(f"the topic {settings.input} is empty")
        self.progress = 0.0
        self._recent: deque[tuple[int, list[tuple[TopicPartition, int]]]] = deque(maxlen=PLACED_BATCHES)

    def _partitions(self) -> list[TopicPartition]:
        settings = self._settings
        with first_contact(settings) as admin:
            found = admin.describe([*filter(None, (settings.input, settings.labels))])
            if settings.input not in found:
                raise no_input(settings, admin)
        if settings.labels and settings.labels not in found:
            raise InputError(f"kafka.labels: the topic {settings.labels!r} does not exist")
        return [TopicPartition(name, at) for name, topic in found.items() for at in range(topic.partitions)]

    def place(self, row: int) -> str:
        for first_row, positions in self._recent.copy():  # the reading thread may add to it
            if first_row <= row < first_row + len(positions):
                source, offset = positions[row - first_row]
                return f"{source}, offset {offset}"
        return f"{self._settings.input}, message {row + 1}"

    def __iter__(self) -> Iterator[Batch]:
        with closing(PythonReader(self._connection)) as reader:
            merged, row = heapq.merge(*(self._messages(reader, each) for each in self._bounds)), 0
            while messages := list(islice(merged, BATCH_ROWS)):
                self._recent.append((row, [(each.source, each.offset) for each in messages]))
                self.progress = (row + len(messages)) / self._size
                yield from self._batches(messages, row)
                row += len(messages)

    def _batches(self, messages: list[_Message], row: int) -> Iterator[Batch]:
        """Each decoder takes the other's messages for tombstones, which keep their rows."""
        records = self._records.decode([None if each.is_label else each.value for each in messages], row)
        if not any(each.is_label for each in messages):
            yield from records.batches
            return
        decoded = self._labels.decode([each.value if each.is_label else None for each in messages], row)
        labels = [
            batch._replace(table=as_label_events(batch.table, self.config, self._cells))
            for batch in decoded.batches
        ]
        batches, end = list(records.batches), row + len(messages)
        for batch in batches:
            stop = end if batch is batches[-1] else reach(batch, row, row)[1]
            due = [without(without(each, 0, row), stop, end) for each in labels]
            yield reduce(self._joined, due, batch)
            row = stop

    def _joined(self, first: Batch, second: Batch) -> Batch:
        order = np.argsort(rows := np.concatenate([first.rows, second.rows]))
        table = with_kinds(stacked(first.table, second.table, self._cells), declared_kinds(first.table))
        return Batch(table.take(order), rows[order], sorted(first.rejections + second.rejections))

    def _messages(self, reader: PythonReader, topic_partition: TopicPartition) -> Iterator[_Message]:
        """The partitions take turns with the one reader."""
        offset, end = self._bounds[topic_partition]
        is_label = topic_partition.topic == self._settings.labels
        while offset < end:
            reader.assign({topic_partition: offset})
            deadline = time.monotonic() + 2 * self._connection.timeout
            while not (arrived := reader.poll(POLL_SECONDS).get(topic_partition)):
                if time.monotonic() > deadline:
                    raise RetriableError(f"reading {topic_partition}: nothing came from offset {offset}")
            offsets, _, values, timestamps, offset = arrived.split(end)[0]
            yield from map(_Message, timestamps, repeat(is_label), repeat(topic_partition), offsets, values)
