"""Where a partition stands, and how to rebuild its models to exactly that point.

Every transaction commits the bookmark twice: as the metadata of the group's offset, which is what a
takeover reads, and to the state topic, where it outlives the group's offsets.
"""

import msgspec

from streamens.runtime.checkpoint import CheckpointError
from streamens_connectors.kafka.interface import Place

VERSION = 1
# Brokers refuse offset metadata over 4,096 bytes by default; all but the label steps fits in the rest.
LABEL_STEPS_BYTES = 3400


class Position(msgspec.Struct, frozen=True):
    offset: int  # the next to read from the input
    row: int  # the input messages so far; offsets have gaps, so they cannot tell
    label_offset: int  # the next to read from the labels topic


class Snapshot(msgspec.Struct, frozen=True):
    start: int  # its pieces lie from this offset of the state topic
    end: int  # to just before this one
    sha256: str
    size: int
    written_at: float
    position: Position


class Bookmark(msgspec.Struct, frozen=True):
    streamens: int  # the version of this format
    topic_ids: dict[str, str]
    position: Position
    snapshot: Snapshot
    # Two topics have no common order, so this is the one that was taken since the snapshot: read so many
    # more offsets of the input, then so many of the labels.
    label_steps: tuple[tuple[int, int], ...]


class _Versioned(msgspec.Struct):
    streamens: int


def read_bookmark(text: str | bytes, place: Place) -> Bookmark | None:
    """None if it is not ours, such as the empty metadata that resetting an offset leaves."""
    try:
        version = msgspec.json.decode(text, type=_Versioned).streamens
    except msgspec.DecodeError:
        return None
    if version > VERSION:
        raise CheckpointError(f"{place}: a newer streamens has written its state. Upgrade this worker.")
    try:
        return msgspec.json.decode(text, type=Bookmark)
    except msgspec.DecodeError as error:
        raise CheckpointError(f"{place}: damaged bookmark: {error}") from None
