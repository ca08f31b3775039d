"""What both clients promise, on a real broker."""

import time
from contextlib import suppress

import pytest
from kafka import TopicPartition as LibraryPartition

from streamens_connectors.kafka.interface import (
    NO_OFFSET,
    FatalError,
    Offset,
    RetriableError,
    Sasl,
    Tls,
    TopicPartition,
)
from tests.broker.clients import joined, read_to, settled_offset
from tests.broker.server import PASSWORD, USERNAME
from tests.broker.site import eventually


@pytest.fixture
def topic_partition(either):
    either.create(partitions=2)
    return TopicPartition(either.input, 0)


def test_a_topic_can_be_used_as_soon_as_it_is_created(either):
    reader = either.closing(either.client().reader())
    either.create(partitions=30)
    assert {reader.bounds(TopicPartition(either.input, number)) for number in range(30)} == {(0, 0)}


def test_asking_for_a_topic_does_not_create_it(either):
    """The brokers would, by default: with one partition, and without compaction."""
    client, absent = either.client(session_seconds=1), TopicPartition(either.input, 0)
    member, reader, producer = map(
        either.closing, (client.member(either.group, either.input), client.reader(), client.producer(None))
    )
    reader.assign({absent: 0})
    for ask in (member.poll, lambda: reader.poll(0.1)):
        with suppress(RetriableError):
            ask()
    with pytest.raises(RetriableError):
        producer.send(absent, [None], [b"value"])
        producer.flush()
    with either.admin() as admin:
        assert either.input not in admin.list_topics()


def test_bytes_come_back_as_they_were_sent(either, topic_partition):
    keys, values = [b"a", None, b"\xff", b"gone"], [b"1", b"\xff\xfe{", b"", None]
    producer, began = either.closing(either.client().producer(None)), time.time()
    producer.send(topic_partition, keys, values)
    producer.flush()

    read = read_to(either.closing(either.client().reader()), topic_partition, 4)
    assert (read.offsets, read.keys, read.values) == ([0, 1, 2, 3], keys, values)
    assert all(began - 1 < timestamp / 1000 < time.time() for timestamp in read.timestamps)


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_reads_whichever_codec_the_producers_chose(either, codec):
    either.create(settings={"compression.type": codec})
    either.send([b"x" * 500] * 20)
    assert (
        read_to(either.closing(either.client().reader()), TopicPartition(either.input, 0), 20).values
        == [b"x" * 500] * 20
    )


def test_assigning_again_goes_back(either, topic_partition):
    either.send([b"0", b"1", b"2"])
    reader = either.closing(either.client().reader())
    read_to(reader, topic_partition, 3)
    assert read_to(reader, topic_partition, 3, start=1).values == [b"1", b"2"]
    assert reader.bounds(topic_partition) == (0, 3)


def test_messages_and_offsets_commit_together(either, topic_partition):
    member, assignment = joined(either)
    assert (assignment.partitions, settled_offset(member, topic_partition)) == ([0, 1], NO_OFFSET)
    producer = either.closing(either.client().producer(either.group))
    producer.begin()
    assert producer.deliver(topic_partition, [b"0", b"1"], [b"a", b"b"]) == [0, 1]
    producer.commit({topic_partition: Offset(7, "pointer")}, assignment)

    assert settled_offset(member, topic_partition) == Offset(7, "pointer")
    assert member.poll() is assignment
    for either.client_name in ("kafka-python", "confluent-kafka"):
        assert settled_offset(
            either.closing(either.client().member(either.group, either.input)), topic_partition
        ) == Offset(7, "pointer")


def test_the_end_passes_aborted_messages_and_markers(either, topic_partition):
    _, assignment = joined(either)
    for value in (b"aborted", b"kept"):
        producer = either.closing(either.client().producer(either.group))
        producer.begin()
        (offset,) = producer.deliver(topic_partition, [b"key"], [value])
    producer.commit({topic_partition: Offset(0, "")}, assignment)

    reader = either.closing(either.client().reader())
    read = read_to(reader, topic_partition, offset + 2)
    assert (read.offsets, read.values) == ([2], [b"kept"])
    assert reader.high_offset(topic_partition) == read.end == 4


def test_a_past_generation_cannot_commit(either, topic_partition):
    first, stale = joined(either)
    second = either.closing(either.client().member(either.group, either.input))

    def shares():
        assignments = first.poll(), second.poll()
        return all(assignments) and sorted(each.partitions for each in assignments) == [[0], [1]]

    eventually(shares)
    producer = either.closing(either.client().producer(either.group))
    producer.begin()
    producer.send(topic_partition, [None], [b"from a zombie"])
    with pytest.raises(RetriableError):
        producer.commit({topic_partition: Offset(1, "")}, stale)

    # Nor do its offsets ride with the next transaction.
    other = TopicPartition(either.input, 1)
    producer = either.closing(either.client().producer(either.group))
    producer.begin()
    producer.commit({other: Offset(5, "")}, first.poll())
    assert (settled_offset(first, topic_partition), settled_offset(first, other)) == (
        NO_OFFSET,
        Offset(5, ""),
    )
    assert either.read(either.input) == []


def test_a_member_that_stalled_cannot_commit(either, topic_partition):
    _, assignment = joined(either, session_seconds=2, stall_seconds=2)
    eventually(lambda: not either.members())
    producer = either.closing(either.client().producer(either.group))
    producer.begin()
    with pytest.raises(RetriableError):
        producer.commit({topic_partition: Offset(1, "")}, assignment)


def test_a_producer_that_was_replaced_cannot_commit(either, topic_partition):
    member, assignment = joined(either)
    replaced = either.closing(either.client().producer(either.group))
    replaced.begin()
    replaced.deliver(topic_partition, [b"key"], [b"before"])
    either.closing(either.client().producer(either.group))
    with pytest.raises(RetriableError):
        replaced.send(topic_partition, [b"key"], [b"after"])
        replaced.commit({topic_partition: Offset(1, "")}, assignment)
    assert (settled_offset(member, topic_partition), either.read(either.input)) == (NO_OFFSET, [])


@pytest.mark.parametrize("transactional", [False, True])
def test_a_message_that_the_broker_turns_down_is_not_lost_in_silence(either, transactional):
    either.create(settings={"max.message.bytes": "200"})
    topic_partition, (member, assignment) = TopicPartition(either.input, 0), joined(either)
    producer = either.closing(either.client().producer(either.group if transactional else None))
    with pytest.raises(FatalError, match=r"(?i)large"):
        if transactional:
            producer.begin()
        producer.send(topic_partition, [None], [bytes(range(256))])
        producer.commit({topic_partition: Offset(1, "")}, assignment) if transactional else producer.flush()
    assert settled_offset(member, topic_partition) == NO_OFFSET


def test_a_commit_has_a_time_limit(either, topic_partition):
    _, assignment = joined(either)
    producer = either.closing(either.client(session_seconds=2).producer(either.group))
    producer.begin()
    producer.deliver(topic_partition, [b"key"], [b"value"])
    with either.broker.frozen(), pytest.raises(RetriableError):
        producer.commit({topic_partition: Offset(1, "")}, assignment)


def test_reading_what_was_deleted_is_an_error(either, topic_partition):
    either.send([b"0", b"1", b"2"])
    with either.admin() as admin:
        admin.delete_records({LibraryPartition(*topic_partition): 2})
    reader = either.closing(either.client().reader())
    assert reader.bounds(topic_partition) == (2, 3)
    with pytest.raises(RetriableError):
        read_to(reader, topic_partition, 3)


def test_new_partitions_are_assigned_even_between_slow_polls(either, topic_partition):
    member, _ = joined(either, session_seconds=2)
    with either.admin() as admin:
        admin.create_partitions({either.input: 3})
    grown = eventually(lambda: (now := member.poll()) and len(now.partitions) == 3 and now)
    assert member.poll() is grown


def test_scram_over_tls(either, topic_partition):
    client = either.client(
        brokers=(either.broker.secure_address,),
        tls=Tls(ca_file=str(either.broker.certificate)),
        sasl=Sasl("SCRAM-SHA-512", USERNAME, PASSWORD),
    )
    assignment = eventually(either.closing(client.member(either.group, either.input)).poll)
    producer = either.closing(client.producer(either.group))
    producer.begin()
    producer.send(topic_partition, [None], [b"secret"])
    producer.commit({topic_partition: Offset(1, "")}, assignment)
    assert read_to(either.closing(client.reader()), topic_partition, 1).values == [b"secret"]
