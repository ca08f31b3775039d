"""Snapshots and offset metadata in the compacted topic that follows the input partition for partition."""

import hashlib
import time

from streamens.errors import CheckpointError
from streamens.run.kafka.offset_metadata import OffsetMetadata, Position, SnapshotPointer, read_metadata
from streamens.run.kafka.range_reader import RangeReader, Sliced
from streamens.run.kafka.state_blocks import PIECE_BYTES
from streamens_connectors.kafka.interface import Producer, TopicPartition

METADATA_KEY = b"bookmark"  # state topics already hold this key


def write_snapshot(
    producer: Producer, topic_partition: TopicPartition, blob: bytes, position: Position
) -> SnapshotPointer:
    """Pieces are keyed by their number, so compaction drops the last snapshot once this one commits."""
    pieces = [blob[start : start + PIECE_BYTES] for start in range(0, len(blob), PIECE_BYTES)]
    offsets = producer.deliver(topic_partition, [b"%d" % number for number in range(len(pieces))], pieces)
    digest = hashlib.sha256(blob).hexdigest()
    return SnapshotPointer(min(offsets), max(offsets) + 1, digest, len(blob), round(time.time(), 3), position)


def read_snapshot(
    range_reader: RangeReader, topic_partition: TopicPartition, snapshot: SnapshotPointer
) -> Sliced[bytes]:
    pieces: list[bytes] = []
    for messages in range_reader.read(topic_partition, snapshot.start, snapshot.end):
        keyed = zip(messages.keys, messages.values, strict=True)  # another worker's blocks may lie between
        pieces += [value for key, value in keyed if key and key.isdigit() and value]
        yield
    blob = b"".join(pieces)
    if hashlib.sha256(blob).hexdigest() != snapshot.sha256:
        raise CheckpointError(
            f"{topic_partition}: the snapshot at offsets {snapshot.start} to {snapshot.end - 1} "
            f"is missing or damaged ({len(blob):,} of its {snapshot.size:,} bytes are there)"
        )
    return blob


def last_metadata(
    range_reader: RangeReader, topic_partition: TopicPartition
) -> Sliced[OffsetMetadata | None]:
    latest = None
    for messages in range_reader.read(topic_partition, *range_reader.bounds(topic_partition)):
        latest = dict(zip(messages.keys, messages.values, strict=True)).get(METADATA_KEY, latest)
        yield
    return read_metadata(latest, topic_partition) if latest else None
