"""Snapshots and bookmarks in the compacted topic that follows the input partition for partition."""

import hashlib
import time

from streamens.runtime.checkpoint import CheckpointError
from streamens.runtime.daemon.bookmark import Bookmark, Position, Snapshot, read_bookmark
from streamens.runtime.daemon.history import History, Sliced
from streamens_connectors.kafka.interface import Place, Producer

PIECE_BYTES = 512 << 10  # half of the brokers' default limit on a message
BOOKMARK_KEY = b"bookmark"


def write_snapshot(producer: Producer, place: Place, blob: bytes, position: Position) -> Snapshot:
    """Pieces are keyed by their number, so compaction drops the last snapshot once this one commits."""
    pieces = [blob[start : start + PIECE_BYTES] for start in range(0, len(blob), PIECE_BYTES)]
    offsets = producer.deliver(place, [b"%d" % number for number in range(len(pieces))], pieces)
    digest = hashlib.sha256(blob).hexdigest()
    return Snapshot(min(offsets), max(offsets) + 1, digest, len(blob), round(time.time(), 3), position)


def read_snapshot(history: History, place: Place, snapshot: Snapshot) -> Sliced[bytes]:
    pieces: list[bytes] = []
    for messages in history.read(place, snapshot.start, snapshot.end):
        pieces += filter(None, messages.values)
        yield
    blob = b"".join(pieces)
    if hashlib.sha256(blob).hexdigest() != snapshot.sha256:
        raise CheckpointError(
            f"{place}: the snapshot at offsets {snapshot.start} to {snapshot.end - 1} is missing or damaged "
            f"({len(blob):,} of its {snapshot.size:,} bytes are there)"
        )
    return blob


def last_bookmark(history: History, place: Place) -> Sliced[Bookmark | None]:
    latest = None
    for messages in history.read(place, *history.bounds(place)):
        latest = dict(zip(messages.keys, messages.values, strict=True)).get(BOOKMARK_KEY, latest)
        yield
    return read_bookmark(latest, place) if latest else None
