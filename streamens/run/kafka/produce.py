"""Sending a file's rows to the input topic, or to the labels topic."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamens.config.kafka import KafkaSettings
from streamens.config.schema import Config
from streamens.errors import ConfigError, InputError, suggest
from streamens.run.kafka.connection import connection_for, first_contact, kafka_settings
from streamens.run.kafka.labels import with_label_events
from streamens.run.kafka.produce_progress import Progress, Written
from streamens.run.kafka.topics import creation_settings
from streamens.run.partitions.router import NO_PARTITION, partitions_of
from streamens.run.sources.read_ahead import read_ahead
from streamens.run.sources.source import Source
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import column
from streamens_connectors.batch import Batch, Rejection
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
    already: int  # rows that an unfinished run had sent


def produce(
    source: Source,
    config: Config,
    key: str | None,
    partitions: int | None,
    rate: int | None,
    progress: Progress,
    stopped: Callable[[], bool] = lambda: False,
) -> Sent:
    """Each row as a JSON message, in the partition that Java's producer would choose for its key."""
    settings = kafka_settings(config)
    if key is not None and source.fields is not None and key not in source.fields:
        raise ConfigError(f"no field {key!r} to key the messages by. {suggest(key, source.fields)}")
    return _send_all(
        source, config, "input", key, ensure_input(settings, partitions), rate, progress, stopped
    )


def check_labels(source: Source, config: Config, key: str | None) -> None:
    """Refuse a file that `produce_labels` could make no use of."""
    if kafka_settings(config).labels is None:
        raise ConfigError("--labels: name the topic to send them to, with kafka.labels")
    with_label_events(config)
    for name in (config.id, key):
        if name and source.fields is not None and name not in source.fields:
            raise ConfigError(
                f"--labels: no field {name!r}, and a label finds its record by the id and the key. "
                f"{suggest(name, source.fields)}"
            )


def produce_labels(
    source: Source,
    config: Config,
    key: str | None,
    partitions: int | None,
    rate: int | None,
    progress: Progress,
    stopped: Callable[[], bool] = lambda: False,
) -> Sent:
    """Each row to the partition of the labels topic that matches its record's."""
    settings = kafka_settings(config)
    with first_contact(settings) as admin:
        if partitions is None and (found := admin.describe([settings.input]).get(settings.input)):
            partitions = found.partitions
    if partitions is None:
        raise FatalError(f"the topic {settings.input} does not exist, so send the records first")
    count = _ensure_topic(settings, settings.topics["labels"], ensure_input(settings, partitions))
    return _send_all(source, config, "labels", key, count, rate, progress, stopped)


def _send_all(
    source: Source,
    config: Config,
    role: str,
    key: str | None,
    partitions: int,
    rate: int | None,
    progress: Progress,
    stopped: Callable[[], bool],
) -> Sent:
    settings, cells = kafka_settings(config), Cells(config.fields)
    read = read_ahead(source, stopped)
    batches = read if role == "input" else (_keyed(batch, cells, key) for batch in read)
    burst = min(rate // BURSTS_A_SECOND + 1, MOST_MESSAGES_A_POLL) if rate else MOST_MESSAGES_A_POLL
    sent = rejected = already = 0
    written = progress.begin(settings.topics[role], partitions)
    try:
        with closing(open_client(settings.client, connection_for(settings)).producer(None)) as producer:
            began = time.monotonic()
            for table, rows, rejections in _bursts(batches, burst):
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
                new = 0
                for partition in np.unique(chosen).tolist():
                    own, place = chosen == partition, TopicPartition(settings.topics[role], partition)
                    new += _send(producer, place, keys.filter(own), table.filter(own), written)
                producer.flush()
                sent, already = sent + new, already + len(rows) - new
    except (RetriableError, FatalError, InputError) as error:
        raise type(error)(
            f"{error}. At least the first {sent + already:,} messages were sent. "
            "Give the same command again to send the rest."
        ) from None
    return Sent(sent, rejected, already)


def _send(
    producer: Producer, place: TopicPartition, keys: pa.StringArray, table: pa.Table, written: Written
) -> int:
    values = encode(table) if table.num_columns else [b"{}"] * len(keys)
    names = keys.cast(pa.binary()).to_pylist()
    is_new = (~written.take(names, values)).tolist()
    producer.send(place, [*compress(names, is_new)], [*compress(values, is_new)])
    return sum(is_new)


def _bursts(batches: Iterable[Batch], size: int) -> Iterator[Batch]:
    for table, rows, rejections in batches:
        for start in range(0, max(len(rows), 1), size):
            yield Batch(
                table.slice(start, len(rows[start : start + size])),
                rows[start : start + size],
                [] if start else rejections,
            )


def _keyed(labels: Batch, cells: Cells, key: str | None) -> Batch:
    """A label with no key would go to any partition, and be lost there."""
    table, rows, rejections = labels
    has_key = cells.present(column(table, key))
    keyless = [Rejection(row, f"no value in {key!r}, the key") for row in rows[~has_key].tolist()]
    return Batch(table.filter(has_key), rows[has_key], sorted([*rejections, *keyless]))


def ensure_input(settings: KafkaSettings, wanted: int | None) -> int:
    """How many partitions the input has, once it exists."""
    return _ensure_topic(settings, settings.input, wanted)


def _ensure_topic(settings: KafkaSettings, name: str, wanted: int | None) -> int:
    with first_contact(settings) as admin:
        if (topic := admin.describe([name]).get(name)) is None:
            if not settings.create_topics:
                raise FatalError(f"the topic {name} does not exist, and kafka.create_topics is false")
            topic = admin.create(
                name, wanted or 1, creation_settings(settings, "input"), settings.replication_factor
            )
    found = topic.partitions
    if wanted not in (None, found):
        asked = f"--partitions {wanted}" if name == settings.input else f"the input has {wanted} partitions"
        raise FatalError(f"{asked}: the topic {name} exists already, with {found}")
    return found
