"""Sending a file's rows to the input topic."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamens.config.kafka import KafkaSettings
from streamens.config.schema import Config
from streamens.errors import ConfigError, InputError, suggest
from streamens.runtime.daemon.connection import connection_for, first_contact, kafka_settings
from streamens.runtime.partitions import NO_PARTITION, partitions_of
from streamens.runtime.read_ahead import read_ahead
from streamens.runtime.source import BatchSource
from streamens.schema.cells import Cells
from streamens.schema.columns import column
from streamens_connectors.batch import Batch
from streamens_connectors.kafka import open_client
from streamens_connectors.kafka.interface import (
    MOST_MESSAGES_A_POLL,
    FatalError,
    Producer,
    RetriableError,
    TopicPartition,
)
from streamens_connectors.messages import encode

BURSTS_A_SECOND = 20  # under --rate
MOST_WARNINGS = 10

log = logging.getLogger("streamens")


class Sent(NamedTuple):
    messages: int
    rejected: int


def produce(
    source: BatchSource,
    config: Config,
    key: str | None,
    partitions: int | None,
    rate: int | None,
    stopped: Callable[[], bool] = lambda: False,
) -> Sent:
    """Each row as a JSON message, in the partition that Java's producer would choose for its key."""
    settings, cells = kafka_settings(config), Cells(config.fields)
    if key is not None and source.fields is not None and key not in source.fields:
        raise ConfigError(f"no field {key!r} to key the messages by. {suggest(key, source.fields)}")
    partitions = _input_partitions(settings, partitions)
    burst = min(rate // BURSTS_A_SECOND + 1, MOST_MESSAGES_A_POLL) if rate else MOST_MESSAGES_A_POLL
    sent = rejected = 0
    try:
        with closing(open_client(settings.client, connection_for(settings)).producer(None)) as producer:
            began = time.monotonic()
            for table, rows, rejections in _bursts(read_ahead(source, stopped), burst):
                if stopped():
                    break
                for row, cause in rejections[: max(MOST_WARNINGS - rejected, 0)]:
                    log.warning("%s: %s", source.place(row), cause)
                rejected += len(rejections)
                if rate:
                    time.sleep(max(began + sent / rate - time.monotonic(), 0))
                keys = cells.texts(column(table, key))
                chosen = partitions_of(keys, partitions)
                chosen = np.where(chosen == NO_PARTITION, rows % partitions, chosen)
                for partition in np.unique(chosen).tolist():
                    own = chosen == partition
                    _send(
                        producer,
                        TopicPartition(settings.input, partition),
                        keys.filter(own),
                        table.filter(own),
                    )
                producer.flush()
                sent += len(rows)
    except (RetriableError, FatalError, InputError) as error:
        raise type(error)(f"{error}. At least the first {sent:,} messages were sent.") from None
    return Sent(sent, rejected)


def _send(producer: Producer, place: TopicPartition, keys: pa.StringArray, table: pa.Table) -> None:
    values = encode(table) if table.num_columns else [b"{}"] * len(keys)
    producer.send(place, keys.cast(pa.binary()).to_pylist(), values)


def _bursts(batches: Iterable[Batch], size: int) -> Iterator[Batch]:
    for table, rows, rejections in batches:
        for start in range(0, max(len(rows), 1), size):
            yield Batch(
                table.slice(start, len(rows[start : start + size])),
                rows[start : start + size],
                [] if start else rejections,
            )


def _input_partitions(settings: KafkaSettings, wanted: int | None) -> int:
    with first_contact(settings) as admin:
        if (topic := admin.describe([settings.input]).get(settings.input)) is None:
            if not settings.create_topics:
                raise FatalError(
                    f"the topic {settings.input} does not exist, and kafka.create_topics is false"
                )
            topic = admin.create(settings.input, wanted or 1, {})
    found = topic.partitions
    if wanted not in (None, found):
        raise FatalError(f"--partitions {wanted}: the topic {settings.input} exists already, with {found}")
    return found
