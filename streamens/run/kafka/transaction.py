"""The commit order. Exactly once rests on this file."""

import time
from collections import deque
from collections.abc import Mapping
from contextlib import closing

from streamens.run import logs
from streamens.run.kafka.clients import Clients
from streamens.run.kafka.outbox import Outbox
from streamens.run.kafka.partition import Partition, PendingStep
from streamens.run.kafka.state_blocks import BlockChanges, write_blocks
from streamens.run.kafka.state_topic import METADATA_KEY, write_snapshot
from streamens.run.metrics.observer import Observer
from streamens.state.envelope import Packed
from streamens_connectors.kafka.interface import AbortedError, Assignment, Offset, TopicPartition

MOST_ATTEMPTS = 6  # their waits add up to twice the time in which brokers replace a dead one


def commit(
    clients: Clients,
    assignment: Assignment,
    steps: Mapping[Partition, PendingStep],
    snapshots: Mapping[Partition, Packed],
    observer: Observer,
) -> None:
    """Results, snapshots and offsets, all or none. Scoring and packing are done, so it is short."""
    began = time.perf_counter()
    for partition in snapshots if "examples" in clients.topics.names else ():
        partition.corrections.add_steps(partition.number, partition.steps, partition.position)
    corrections = {partition: partition.corrections for partition in steps}
    for partition in steps:
        partition.corrections = Outbox()  # if the commit fails, the next recovery finds them again
    changes = {
        partition: (packed.blob, _write_ahead(clients, partition, packed, observer))
        for partition, packed in snapshots.items()
    }
    for attempt in range(1, MOST_ATTEMPTS + 1):
        try:
            _transact(clients, assignment, steps, corrections, changes)
            break
        except AbortedError as error:  # sending it again saves restoring the models
            if attempt == MOST_ATTEMPTS:
                raise
            logs.info("transaction_repeated", cause=str(error))
            observer.heartbeat()

    now = time.time()
    reports = {partition.number: work.report(now) for partition, work in steps.items()}
    observer.committed(reports, time.perf_counter() - began)
    for partition in snapshots:
        assert partition.snapshot is not None
        observer.snapshot(partition.number, partition.snapshot.size, partition.snapshot.written_at)


def _write_ahead(clients: Clients, partition: Partition, packed: Packed, observer: Observer) -> BlockChanges:
    """What is left for the transaction, once any blocks that are too many for it have been written."""
    changes = BlockChanges.between(partition.block_keys, packed.blocks)
    if not changes.is_large:
        return changes
    with closing(clients.plain_producer()) as producer:
        for _ in write_blocks(producer, clients.topics.locate("state", partition.number), changes.added):
            observer.heartbeat()
        producer.flush()
    return changes._replace(added={})


def _transact(
    clients: Clients,
    assignment: Assignment,
    steps: Mapping[Partition, PendingStep],
    corrections: Mapping[Partition, Outbox],
    snapshots: Mapping[Partition, tuple[bytes, BlockChanges]],
) -> None:
    producer, topics = clients.producer, clients.topics
    offsets: dict[TopicPartition, Offset] = {}
    producer.begin()
    for partition, work in steps.items():
        for outbox in (corrections[partition], work.outbox):
            for topic, values in outbox.values.items():
                producer.send(topics.locate(topic, partition.number), outbox.keys[topic], values)

        state = topics.locate("state", partition.number)
        if partition in snapshots:
            blob, blocks = snapshots[partition]
            deque(write_blocks(producer, state, blocks.added), 0)
            producer.send(state, blocks.dropped, [None] * len(blocks.dropped))
            partition.note_snapshot(write_snapshot(producer, state, blob, partition.position))
            partition.block_keys = blocks.keys
        offset = offsets[topics.locate("input", partition.number)] = partition.offer(topics)
        producer.send(state, [METADATA_KEY], [offset.metadata.encode()])
        if "labels" in topics.names:  # only so that tools can show this topic's lag; the metadata decides
            offsets[topics.locate("labels", partition.number)] = Offset(partition.position.label_offset, "")
    # The offsets are the one fence: the broker refuses them from a worker that has lost its partitions.
    producer.commit(offsets, assignment)
