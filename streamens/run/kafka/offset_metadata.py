"""Where a partition stands, and how to rebuild its models to exactly that point.

Every transaction commits this twice: as the metadata of the group's offset, which is what a takeover
reads, and to the state topic, where it outlives the group's offsets.
"""

import msgspec

from streamens.errors import CheckpointError
from streamens_connectors.kafka.interface import TopicPartition

VERSION = 1
# Brokers refuse offset metadata over 4,096 bytes by default; all but the label steps fits in the rest.
LABEL_STEPS_BYTES = 3000


class Position(msgspec.Struct, frozen=True, omit_defaults=True):
    offset: int  # the next to read from the input
    row: int  # the input messages so far; offsets have gaps, so they cannot tell
    label_offset: int  # the next to read from the labels topic
    example_offset: int = 0  # and from the shared examples


class SnapshotPointer(msgspec.Struct, frozen=True):
    start: int  # its pieces lie from this offset of the state topic
    end: int  # to just before this one
    sha256: str
    size: int
    written_at: float
    position: Position


class Progress(msgspec.Struct, frozen=True, array_like=True):
    """In seconds since 1970."""

    time: float  # the partition's clock, at its latest record
    sent: float  # that record's timestamp in Kafka
    resumed: float  # the time since which its records have had no gap
    is_live: bool  # whether they come at the pace of their times, unlike a backfill's


class OffsetMetadata(msgspec.Struct, frozen=True):
    streamens: int  # the version of this format
    topic_ids: dict[str, str]
    position: Position
    snapshot: SnapshotPointer
    # Two topics have no common order, so this is the one that was taken since the snapshot: read so many
    # more offsets of the input, then so many of the labels.
    label_steps: tuple[tuple[int, int], ...]
    # One more than the last commit's, if a single step leads from those models to these. For followers.
    serial: int | None = None
    writes: tuple[int, ...] | None = None  # a digest of each topic's name, for which there is no room
    example_steps: tuple[int, ...] | None = None  # after each label step, so many offsets of the examples
    began_with: int | None = None  # how many partitions the input had when these models began
    progress: Progress | None = None  # for the clocks of the other partitions, with incidents


class _Versioned(msgspec.Struct):
    streamens: int


def read_metadata(text: str | bytes, topic_partition: TopicPartition) -> OffsetMetadata | None:
    """None if it is not ours, such as the empty metadata that resetting an offset leaves."""
    try:
        version = msgspec.json.decode(text, type=_Versioned).streamens
    except msgspec.DecodeError:
        return None
    if version > VERSION:
        raise CheckpointError(
            f"{topic_partition}: a newer streamens has written its state. Upgrade this worker."
        )
    try:
        return msgspec.json.decode(text, type=OffsetMetadata)
    except msgspec.DecodeError as error:
        raise CheckpointError(f"{topic_partition}: damaged offset metadata: {error}") from None
