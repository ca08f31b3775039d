"""Messages and group offsets exactly as Kafka holds them."""

import json

from confluent_kafka import Producer
from kafka import TopicPartition
from kafka.structs import OffsetAndMetadata

from tests.broker.site import PATIENCE, eventually


def send_copies(site, topic, messages, partition=0):
    """With the keys, values and timestamps that they had."""
    settings = {"bootstrap.servers": site.broker.address, "max.in.flight": 1, "message.max.bytes": 1 << 20}
    producer, errors = Producer(settings), []
    for each in messages:
        producer.produce(
            topic,
            each.value,
            each.key,
            partition,
            lambda error, _: errors.append(error),
            timestamp=each.timestamp,
        )
    assert producer.flush(PATIENCE) == 0 and not any(errors), errors


def group_offsets(site):
    """The offset and the metadata that the group has committed for partition 0, by topic."""
    with site.admin() as admin:
        found = admin.list_group_offsets(site.group)[site.group]
    return {partition.topic: (each.offset, each.metadata) for partition, each in found.items()}


def split_metadata(metadata):
    """The JSON object, and what follows it: clients end a group's offset metadata with a NUL."""
    fields, end = json.JSONDecoder().raw_decode(metadata)
    return fields, metadata[end:]


def set_group_offsets(site, offsets):
    with site.admin() as admin:
        admin.alter_group_offsets(
            site.group,
            {TopicPartition(topic, 0): OffsetAndMetadata(*each) for topic, each in offsets.items()},
        )


def await_commit(site, daemon, topic, offset):
    """Until the spawned daemon has taken the topic's messages before this offset."""

    def is_committed():
        assert daemon.poll() is None, daemon.errors_text
        return group_offsets(site).get(topic, (0, ""))[0] >= offset

    eventually(is_committed)
