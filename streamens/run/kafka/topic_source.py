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
from streamens.errors import CheckpointError, ConfigError, InputError
from streamens.run.kafka.codecs import decoder_for
from streamens.run.kafka.connection import connection_for, first_contact
from streamens.run.kafka.labels import with_label_events
from streamens.run.kafka.topics import no_input
from streamens.run.sources.label_events import as_label_events
from streamens.run.sources.source import Source, reach, without
from streamens.run.sources.tables import stacked
from streamens.state.state import State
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


class TopicSource(Source):
    """Partitions are merged by timestamp, each in its own order, so a second reading gives the same rows.

    It reads with kafka-python, because confluent-kafka's readers need permission for a group.
    """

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
        self._topic_ids, partitions = self._describe()
        with closing(PythonReader(self._connection)) as reader:
            self._bounds = {each: reader.bounds(each) for each in partitions}
        self._size = sum(end - first for first, end in self._bounds.values())
        if not self._size:
            raise InputError(f"the topic {settings.input} is empty")
        self.progress, self._row = 0.0, 0
        self._offsets = {str(each): first for each, (first, _) in self._bounds.items()}  # the next to read
        # Where each reading ended. An earlier one is finished first, or new messages would change its order.
        self._ends = [{str(each): end for each, (_, end) in self._bounds.items()}]
        self._recent: deque[tuple[int, list[tuple[TopicPartition, int]]]] = deque(maxlen=PLACED_BATCHES)

    def _describe(self) -> tuple[dict[str, str], list[TopicPartition]]:
        settings = self._settings
        with first_contact(settings) as admin:
            found = admin.describe([*filter(None, (settings.input, settings.labels))])
            if settings.input not in found:
                raise no_input(settings, admin)
        if settings.labels and settings.labels not in found:
            raise InputError(f"kafka.labels: the topic {settings.labels!r} does not exist")
        partitions = [
            TopicPartition(name, at) for name, topic in found.items() for at in range(topic.partitions)
        ]
        return {name: topic.id for name, topic in found.items()}, partitions

    def place(self, row: int) -> str:
        for first_row, positions in self._recent.copy():  # the reading thread may add to it
            if first_row <= row < first_row + len(positions):
                source, offset = positions[row - first_row]
                return f"{source}, offset {offset}"
        return f"{self._settings.input}, message {row + 1}"

    def seek(self, position: State | None, may_grow: bool = True) -> None:
        if position is not None:
            if position["topic_ids"] != self._topic_ids:
                names = " and ".join(position["topic_ids"])
                raise CheckpointError(f"it was made from other topics, or from {names} before a deletion")
            self._row, self._offsets = position["row"], self._offsets | position["offsets"]
            for each, (first, _) in self._bounds.items():
                if (offset := self._offsets[str(each)]) < first:
                    raise CheckpointError(f"{each}: offsets {offset} to {first - 1} have been deleted unread")
            self._ends = position["ends"] + (self._ends if may_grow else [])
        self._mark()

    def _mark(self) -> None:
        offsets = dict(self._offsets)
        unread = [ends for ends in self._ends if any(offsets[each] < end for each, end in ends.items())]
        self.position = {"topic_ids": self._topic_ids, "row": self._row, "offsets": offsets, "ends": unread}

    def __iter__(self) -> Iterator[Batch]:
        with closing(PythonReader(self._connection)) as reader:
            for ends in self._ends:
                own = (self._messages(reader, each, ends.get(str(each), 0)) for each in self._bounds)
                merged = heapq.merge(*own)
                while messages := list(islice(merged, BATCH_ROWS)):
                    yield from self._read(messages)
                self._offsets |= {each: max(end, self._offsets[each]) for each, end in ends.items()}

    def _read(self, messages: list[_Message]) -> Iterator[Batch]:
        """The position moves on with the last of their batches."""
        self._recent.append((self._row, [(each.source, each.offset) for each in messages]))
        batches = list(self._batches(messages, self._row))
        yield from batches[:-1]
        self._row += len(messages)
        self._offsets |= {str(at): offset + 1 for at, offset in dict(self._recent[-1][1]).items()}
        self.progress = min(self._row / self._size, 1)
        self._mark()
        yield from batches[-1:]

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

    def _messages(
        self, reader: PythonReader, topic_partition: TopicPartition, end: int
    ) -> Iterator[_Message]:
        """The partitions take turns with the one reader."""
        offset = self._offsets[str(topic_partition)]
        is_label = topic_partition.topic == self._settings.labels
        while offset < end:
            reader.assign({topic_partition: offset})
            deadline = time.monotonic() + 2 * self._connection.timeout
            while not (arrived := reader.poll(POLL_SECONDS).get(topic_partition)):
                if time.monotonic() > deadline:
                    raise RetriableError(f"reading {topic_partition}: nothing came from offset {offset}")
            offsets, _, values, timestamps, offset = arrived.split(end)[0]
            yield from map(_Message, timestamps, repeat(is_label), repeat(topic_partition), offsets, values)
