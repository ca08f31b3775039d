"""The client interface on confluent-kafka."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from threading import Thread
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka import TopicPartition as LibraryPartition

from streamens.errors import ConfigError
from streamens_connectors.kafka.interface import (
    MOST_BYTES_A_FETCH,
    MOST_MESSAGES_A_POLL,
    NO_OFFSET,
    OFFSET_WAIT_SECONDS,
    RETRY_BACKOFF_MS,
    AbortedError,
    Assignment,
    Connection,
    FatalError,
    Messages,
    Offset,
    RetriableError,
    Sasl,
    TopicPartition,
)

Handle = TypeVar("Handle", Consumer, Producer)

JOIN_POLL_SECONDS = 0.1
LEADER_WAIT_SECONDS = 0.1
# How long to wait for a group's coordinator. It grows with each stall, so a slow one is heard in the end.
STALL_SECONDS, STALL_GROWTH = 2.5, 1.2
REFUSALS = {
    KafkaError._AUTHENTICATION,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.INVALID_RECORD,
}
CONSUMER_SETTINGS = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
}


@contextmanager
def translated(doing: str) -> Iterator[None]:
    try:
        yield
    except KafkaException as exception:
        error = exception.args[0]
        if error.code() in REFUSALS:
            raise FatalError(f"the brokers refused {doing}: {error.str()}") from None
        raise RetriableError(f"{doing}: {error.str()}") from None


def _settings(connection: Connection, particular: Mapping[str, Any]) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "bootstrap.servers": ",".join(connection.brokers),
        "client.id": "streamens",
        "security.protocol": connection.protocol,
        "topic.metadata.refresh.interval.ms": int(connection.session_seconds * 1000),
        "retry.backoff.ms": RETRY_BACKOFF_MS,
        "reconnect.backoff.max.ms": 1000,
        "socket.nagle.disable": True,
        "allow.auto.create.topics": False,
        "enable.metrics.push": False,
        "logger": logging.getLogger("kafka.confluent"),
        **particular,
        **connection.properties,
    }
    if tls := connection.tls:
        settings["ssl.ca.location"] = tls.ca_file
        settings["ssl.crl.location"] = tls.crl_file
        settings["ssl.certificate.location"] = tls.cert_file
        settings["ssl.key.location"] = tls.key_file
        settings["ssl.key.password"] = tls.key_password
    if sasl := connection.sasl:
        settings["sasl.mechanism"] = sasl.mechanism
        if sasl.token:
            settings["oauth_cb"] = partial(_token, sasl)
        else:
            settings["sasl.username"] = sasl.username
            settings["sasl.password"] = sasl.password
    return {key: value for key, value in settings.items() if value is not None}


def _token(sasl: Sasl, config: str | None) -> tuple[str, float, str, dict[str, str]]:
    assert sasl.token is not None
    token = sasl.token()
    return token.value, token.expires_at, "streamens", dict(sasl.extensions)


def _open(kind: type[Handle], connection: Connection, particular: Mapping[str, Any]) -> Handle:
    with translated("connecting"):
        try:
            return kind(_settings(connection, particular))
        except KafkaException as exception:
            if (error := exception.args[0]).code() == KafkaError._INVALID_ARG:
                raise ConfigError(f"kafka: confluent-kafka refuses a setting: {error.str()}") from None
            raise


class ConfluentClient:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def member(self, group: str, topic: str) -> "ConfluentMember":
        return ConfluentMember(self._connection, group, topic)

    def reader(self) -> "ConfluentReader":
        return ConfluentReader(self._connection)

    def producer(self, transactional_id: str | None) -> "ConfluentProducer":
        return ConfluentProducer(self._connection, transactional_id)


class ConfluentMember:
    def __init__(self, connection: Connection, group: str, topic: str) -> None:
        self._group = group
        self._assignment: Assignment | None = None
        membership = {
            "group.id": group,
            "group.protocol": "classic",
            "partition.assignment.strategy": "range",
            "session.timeout.ms": int(connection.session_seconds * 1000),
            "heartbeat.interval.ms": int(connection.session_seconds * 100),
            "max.poll.interval.ms": int(connection.stall_seconds * 1000),
        }
        self._consumer = _open(Consumer, connection, CONSUMER_SETTINGS | membership)
        self._consumer.subscribe([topic], on_assign=self._assigned, on_revoke=self._revoked)

    def _assigned(self, consumer: Consumer, topic_partitions: list[LibraryPartition]) -> None:
        partitions = sorted(each.partition for each in topic_partitions)
        self._assignment = Assignment(partitions, consumer.consumer_group_metadata())
        consumer.assign([])  # the reader does the fetching

    def _revoked(self, consumer: Consumer, topic_partitions: list[LibraryPartition]) -> None:
        self._assignment = None

    def poll(self) -> Assignment | None:
        with translated(f"joining the group {self._group}"):
            event = self._consumer.poll(0 if self._assignment else JOIN_POLL_SECONDS)
            if event is not None:
                raise KafkaException(event.error())
        return self._assignment

    def committed(self, topic_partition: TopicPartition) -> Offset | None:
        with translated(f"reading the offsets of the group {self._group}"):
            try:
                (kept,) = self._consumer.committed([LibraryPartition(*topic_partition)], OFFSET_WAIT_SECONDS)
                if kept.error:
                    raise KafkaException(kept.error)
            except KafkaException as exception:
                if exception.args[0].code() in (KafkaError._TIMED_OUT, KafkaError.UNSTABLE_OFFSET_COMMIT):
                    return None
                raise
        try:
            return NO_OFFSET if kept.offset < 0 else Offset(kept.offset, kept.metadata or "")
        except UnicodeDecodeError:  # another program's metadata, with no NUL to stop the library's read
            return Offset(kept.offset, "")

    def close(self) -> None:
        with suppress(KafkaException):
            self._consumer.close()


class ConfluentReader:
    def __init__(self, connection: Connection) -> None:
        self._timeout = connection.timeout
        self._positions: dict[TopicPartition, int] = {}
        reading = {
            "group.id": connection.group,  # demanded by the library, and never joined
            "enable.partition.eof": True,  # the one way to learn of markers after the last message
            "check.crcs": True,
            "fetch.wait.max.ms": 100,
            "max.partition.fetch.bytes": MOST_BYTES_A_FETCH,
            "fetch.queue.backoff.ms": 10,  # the default second would starve a reader that is behind
        }
        self._consumer = _open(Consumer, connection, CONSUMER_SETTINGS | reading)

    def assign(self, offsets: Mapping[TopicPartition, int]) -> None:
        self._positions = dict(offsets)
        with translated("reading"):
            self._consumer.assign([LibraryPartition(*each, offset) for each, offset in offsets.items()])

    def poll(self, seconds: float) -> dict[TopicPartition, Messages]:
        gathered: dict[tuple[str, int], list[Any]] = defaultdict(list)
        ends: dict[tuple[str, int], int] = {}
        with translated("reading"):
            events: list[Any] = self._consumer.consume(MOST_MESSAGES_A_POLL, seconds)
            for event in events:
                if (error := event.error()) is None:
                    gathered[event.topic(), event.partition()].append(event)
                elif error.code() == KafkaError._PARTITION_EOF:
                    ends[event.topic(), event.partition()] = event.offset()
                else:
                    raise KafkaException(error)
        arrived = {}
        for topic_partition, position in self._positions.items():
            events = gathered[topic_partition]
            end = max(ends.get(topic_partition, position), events[-1].offset() + 1 if events else position)
            if end > position:
                self._positions[topic_partition] = end
                arrived[topic_partition] = Messages(
                    [event.offset() for event in events],
                    [event.key() for event in events],
                    [event.value() for event in events],
                    [event.timestamp()[1] for event in events],
                    end,
                )
        return arrived

    def bounds(self, topic_partition: TopicPartition) -> tuple[int, int]:
        """The library asks the leader that it last knew of, once."""
        asked, deadline = LibraryPartition(*topic_partition), time.monotonic() + self._timeout
        while True:
            try:
                with translated(f"finding the ends of {topic_partition}"):
                    return self._consumer.get_watermark_offsets(asked, self._timeout)
            except RetriableError:
                if time.monotonic() > deadline:
                    raise
            time.sleep(LEADER_WAIT_SECONDS)
            with suppress(KafkaException):
                self._consumer.list_topics(topic_partition.topic, OFFSET_WAIT_SECONDS)

    def high_offset(self, topic_partition: TopicPartition) -> int | None:
        with translated(f"finding the end of {topic_partition}"):
            _, high = self._consumer.get_watermark_offsets(LibraryPartition(*topic_partition), cached=True)
        return high if high >= 0 else None

    def close(self) -> None:
        with suppress(KafkaException):
            self._consumer.close()


class ConfluentProducer:
    def __init__(self, connection: Connection, transactional_id: str | None) -> None:
        self._timeout = connection.timeout
        self._failures: list[KafkaError] = []
        # A lost message fails its transaction, so only a plain producer needs a call for each delivery.
        self._on_delivery = None if transactional_id else self._note_failure
        writing = {
            "enable.idempotence": True,
            "transactional.id": transactional_id,
            # With several in flight, a change of leader can repeat a batch, unless a transaction aborts it.
            "max.in.flight": 5 if transactional_id else 1,
            "transaction.timeout.ms": int(connection.timeout * 1000),
            "message.timeout.ms": int(connection.timeout * 1000),
            "queue.buffering.max.messages": 0,  # no limit: a step is bounded by its poll
            "message.max.bytes": 1024 * 1024,
            "compression.type": connection.compression,
        }
        self._connection, self._writing, self._id = connection, writing, transactional_id
        self._stalls = 0  # in a row
        self._connect()

    def _connect(self) -> None:
        self._producer = _open(Producer, self._connection, self._writing)
        if self._id is not None:
            with translated(f"the transactional id {self._id}"):
                self._producer.init_transactions(self._timeout)

    def _note_failure(self, error: KafkaError | None, message: object) -> None:
        if error is not None:
            self._failures.append(error)

    def begin(self) -> None:
        with translated("a transaction"):
            self._producer.begin_transaction()

    def send(
        self, topic_partition: TopicPartition, keys: Sequence[bytes | None], values: Sequence[bytes | None]
    ) -> None:
        produce, on_delivery, (topic, partition) = self._producer.produce, self._on_delivery, topic_partition
        with translated(f"writing to {topic_partition}"):
            for key, value in zip(keys, values, strict=True):
                produce(topic, value, key, partition, on_delivery)

    def deliver(
        self, topic_partition: TopicPartition, keys: Sequence[bytes], values: Sequence[bytes]
    ) -> list[int]:
        offsets: list[int] = []

        def note_offset(error: KafkaError | None, message: Any) -> None:
            self._note_failure(error, message)
            offsets.append(message.offset())

        with translated(f"writing to {topic_partition}"):
            for key, value in zip(keys, values, strict=True):
                self._producer.produce(
                    topic_partition.topic, value, key, topic_partition.partition, note_offset
                )
        self.flush()
        return offsets

    def flush(self) -> None:
        with translated("writing"):
            unsent = self._producer.flush(self._timeout)
            if self._failures:
                raise KafkaException(self._failures[0])
        if unsent:
            raise RetriableError(f"writing: {unsent} messages had no answer in {self._timeout:g} s")

    def commit(self, offsets: Mapping[TopicPartition, Offset], assignment: Assignment) -> None:
        self.flush()
        positions = [LibraryPartition(*each, *offset) for each, offset in offsets.items()]
        # If the group's coordinator has left the cluster, this call ignores its time limit, and hangs.
        sending = _in_thread(
            self._producer.send_offsets_to_transaction, positions, assignment.generation, self._timeout
        )
        if not wait([sending], patience := STALL_SECONDS * STALL_GROWTH**self._stalls).done:
            self._stalls += 1
            self._connect()  # fences the stuck producer, and aborts its transaction
            raise AbortedError(f"committing: the group's coordinator did not answer in {patience:.1f} s")
        self._stalls = 0
        with translated("committing"):
            sending.result()
            self._producer.commit_transaction(self._timeout)

    def close(self) -> None:
        self._producer.purge(blocking=False)
        del self._producer  # the library's own close() would wait for brokers that may be gone


def _in_thread(call: Callable[..., None], *arguments: Any) -> Future[None]:
    """Not an executor's thread, which Python would wait for as it exits."""
    future: Future[None] = Future()

    def run() -> None:
        try:
            call(*arguments)
            future.set_result(None)
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, name="streamens-offsets", daemon=True).start()
    return future
