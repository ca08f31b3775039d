"""The client interface on kafka-python, with a guard for each defect of the pinned release."""

import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer, KafkaProducer, errors
from kafka import TopicPartition as LibraryPartition
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.structs import OffsetAndMetadata

from streamens.errors import ConfigError
from streamens_connectors.kafka.interface import (
    MOST_BYTES_A_FETCH,
    MOST_MESSAGES_A_POLL,
    NO_OFFSET,
    OFFSET_WAIT_SECONDS,
    RETRY_BACKOFF_MS,
    Assignment,
    Connection,
    Messages,
    Offset,
    RetriableError,
    TopicPartition,
)
from streamens_connectors.kafka.python_base import METADATA_END, connect, translated
from streamens_connectors.kafka.python_records import TolerantRecords

# A join that ends between two polls is thrown away, so polls must be long beside the gaps between them.
JOIN_POLL_MS = 1000
LEAVE_MS = 2000
# Each fetch costs about a millisecond of Python, so let a trickle gather between them.
BETWEEN_FETCHES_SECONDS = 0.01
CONSUMER_SETTINGS = {
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "isolation_level": "read_committed",
    "metrics_enabled": False,
}


class PythonClient:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        known = KafkaConsumer.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG
        if unknown := [name for name in connection.properties if name.replace(".", "_") not in known]:
            raise ConfigError(f"kafka.properties: kafka-python has no property {unknown[0]!r}")

    def member(self, group: str, topic: str) -> "PythonMember":
        return PythonMember(self._connection, group, topic)

    def reader(self) -> "PythonReader":
        return PythonReader(self._connection)

    def producer(self, transactional_id: str | None) -> "PythonProducer":
        return PythonProducer(self._connection, transactional_id)


class PythonMember(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, connection: Connection, group: str, topic: str) -> None:
        self._group, self._topic = group, topic
        self._assignment: Assignment | None = None
        self._consumer = connect(
            KafkaConsumer,
            connection,
            **CONSUMER_SETTINGS,
            group_id=group,
            partition_assignment_strategy=[RangePartitionAssignor],
            session_timeout_ms=int(connection.session_seconds * 1000),
            heartbeat_interval_ms=int(connection.session_seconds * 100),
            max_poll_interval_ms=int(connection.stall_seconds * 1000),
        )
        self._consumer.subscribe([topic], listener=self)

    def on_partitions_revoked(self, revoked: Collection[LibraryPartition]) -> None:
        self._assignment = None
        # A rebalance that new metadata began would otherwise never be seen through.
        self._consumer._coordinator.request_rejoin()

    def on_partitions_assigned(self, assigned: Collection[LibraryPartition]) -> None:
        # Asked any later, the library may give generation -1, which the broker does not fence.
        generation = self._consumer.group_metadata()
        self._assignment = Assignment(sorted(each.partition for each in assigned), generation)

    def poll(self) -> Assignment | None:
        # The library joins without waiting to hear of the topic, and as the leader would then share out
        # no partitions, and rebalance the whole group again.
        if not self._consumer._cluster.partitions_for_topic(self._topic):
            self._consumer._cluster.request_update()
            time.sleep(RETRY_BACKOFF_MS / 1000)
            return None
        with translated(f"joining the group {self._group}"):
            # The group's half of KafkaConsumer.poll: it fetches nothing, and waits only for a join.
            settled = self._consumer._coordinator.poll(timeout_ms=JOIN_POLL_MS)
        return self._assignment if settled else None

    def committed(self, topic_partition: TopicPartition) -> Offset | None:
        # The late answer to an earlier call may be out of date.
        self._consumer._coordinator._offset_fetch_futures.clear()
        asked = LibraryPartition(*topic_partition)
        with translated(f"reading the offsets of the group {self._group}"):
            try:
                kept = self._consumer.committed(asked, metadata=True, timeout_ms=OFFSET_WAIT_SECONDS * 1000)
            except errors.KafkaTimeoutError:
                return None
        return NO_OFFSET if kept is None else Offset(kept.offset, (kept.metadata or "").rstrip(METADATA_END))

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=LEAVE_MS)


class PythonReader:
    """Takes raw bytes: after a deserializer has raised, the library's next poll spins."""

    def __init__(self, connection: Connection) -> None:
        fetching = {"fetch_max_wait_ms": 100, "max_partition_fetch_bytes": MOST_BYTES_A_FETCH}
        self._consumer = connect(KafkaConsumer, connection, **CONSUMER_SETTINGS, **fetching)
        self._consumer._fetcher.PartitionRecords = TolerantRecords
        self._positions: dict[LibraryPartition, int] = {}

    def assign(self, offsets: Mapping[TopicPartition, int]) -> None:
        self._positions = {LibraryPartition(*each): offset for each, offset in offsets.items()}
        self._consumer.assign(list(self._positions))
        for topic_partition, offset in self._positions.items():
            self._consumer.seek(topic_partition, offset)

    def poll(self, seconds: float) -> dict[TopicPartition, Messages]:
        deadline = time.monotonic() + seconds
        gathered: dict[LibraryPartition, list[Any]] = {each: [] for each in self._positions}
        room = MOST_MESSAGES_A_POLL
        with translated("reading"):
            while room and (left := deadline - time.monotonic()) > 0:
                for topic_partition, records in self._consumer.poll(left * 1000, max_records=room).items():
                    gathered[topic_partition] += records
                    room -= len(records)
                if room and deadline - time.monotonic() > BETWEEN_FETCHES_SECONDS:
                    time.sleep(BETWEEN_FETCHES_SECONDS)
        arrived = {}
        for topic_partition, records in gathered.items():
            # Not position(), which costs a round of the I/O thread and may block.
            end = self._consumer._subscription.position(topic_partition).offset
            if end < self._positions[topic_partition]:
                raise RetriableError(
                    f"reading: {TopicPartition(*topic_partition)} was cut back to offset {end}"
                )
            if end > self._positions[topic_partition]:
                self._positions[topic_partition] = end
                arrived[TopicPartition(*topic_partition)] = Messages(
                    [record.offset for record in records],
                    [record.key for record in records],
                    [record.value for record in records],
                    [record.timestamp for record in records],
                    end,
                )
        return arrived

    def bounds(self, topic_partition: TopicPartition) -> tuple[int, int]:
        asked = LibraryPartition(*topic_partition)
        with translated(f"finding the ends of {topic_partition}"):
            first, end = self._consumer.beginning_offsets([asked]), self._consumer.end_offsets([asked])
        return first[asked], end[asked]

    def high_offset(self, topic_partition: TopicPartition) -> int | None:
        if topic_partition not in self._positions:
            return None
        offset: int | None = self._consumer.highwater(LibraryPartition(*topic_partition))
        return offset

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=LEAVE_MS)


class PythonProducer:
    def __init__(self, connection: Connection, transactional_id: str | None) -> None:
        self._timeout = connection.timeout
        self._sent: list[Any] = []
        self._producer = connect(
            KafkaProducer,
            connection,
            enable_idempotence=True,
            transactional_id=transactional_id,
            # With several in flight, a change of leader can repeat a batch, unless a transaction aborts it.
            max_in_flight_requests_per_connection=5 if transactional_id else 1,
            transaction_timeout_ms=int(connection.timeout * 1000),
            max_block_ms=int(connection.timeout * 1000),
            batch_size=256 * 1024,
            linger_ms=1000,  # a flush ends the wait; until then the sender leaves the interpreter to us
            delivery_timeout_ms=int(connection.timeout * 2000) + 1000,
            compression_type=None if connection.compression == "none" else connection.compression,
            metrics_enabled=False,
        )
        if transactional_id is not None:
            try:
                with translated(f"the transactional id {transactional_id}"):
                    self._producer.init_transactions()
            except BaseException:
                self.close()
                raise

    def begin(self) -> None:
        with translated("a transaction"):
            self._producer.begin_transaction()

    def send(
        self, topic_partition: TopicPartition, keys: Sequence[bytes | None], values: Sequence[bytes | None]
    ) -> None:
        """Not the library's send, which repeats its checks for each message, and wakes the sender for each
        partition. This way a transaction's partitions are added in one request, at the flush."""
        target, now = LibraryPartition(*topic_partition), int(time.time() * 1000)
        with translated(f"writing to {topic_partition}"):
            if topic_partition.partition not in self._producer.partitions_for(topic_partition.topic):
                raise RetriableError(
                    f"writing to {topic_partition}: the producer has not heard of that partition yet"
                )
            if (transaction := self._producer._transaction_manager).is_transactional():
                transaction.maybe_add_partition_to_transaction(target)
            append, messages = self._producer._accumulator.append, zip(keys, values, strict=True)
            self._sent += [append(target, now, key, value, [])[0] for key, value in messages]

    def deliver(
        self, topic_partition: TopicPartition, keys: Sequence[bytes], values: Sequence[bytes]
    ) -> list[int]:
        self.send(topic_partition, keys, values)
        futures = self._sent[-len(values) :]
        self.flush()
        return [future.value.offset for future in futures]

    def flush(self) -> None:
        with translated("writing"):
            self._producer.flush(self._timeout)
            # The library's flush and commit both return normally after a batch has been lost.
            for future in self._sent:
                if not future.succeeded():
                    future.get(self._timeout)
        self._sent.clear()

    def commit(self, offsets: Mapping[TopicPartition, Offset], assignment: Assignment) -> None:
        generation: Any = assignment.generation
        if generation.generation_id < 0:
            raise RetriableError("committing: this worker is no longer in its group")
        self.flush()
        positions = {
            LibraryPartition(*each): OffsetAndMetadata(offset, metadata + METADATA_END)
            for each, (offset, metadata) in offsets.items()
        }
        transaction = self._producer._transaction_manager
        with translated("committing"):
            self._await(transaction.send_offsets_to_transaction(positions, generation))
            self._await(transaction.begin_commit())

    def _await(self, request: Any) -> None:
        """The library's own send-offsets, commit and abort are this, with no time limit."""
        self._producer._sender.wakeup()
        if not request.wait(self._timeout * 1000):
            raise errors.KafkaTimeoutError(f"no answer in {self._timeout:g} s")

    def close(self) -> None:
        # An open transaction is not aborted here: its offsets would ride with the next one. The next
        # producer with this id, or the broker's clock, aborts it.
        with suppress(errors.KafkaTimeoutError):
            self._producer.close(timeout=0)
        self._producer._sender.force_close()  # close() gives up before this if messages are unsent
