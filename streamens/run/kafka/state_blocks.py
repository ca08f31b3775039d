"""Blocks of waiting records in the state topic. Each is written once, and deleted when no snapshot needs it.

A block's keys are made of its hash, so writing it again, even from a worker that has lost its partition, does
no harm. Deleting one would, so that is done only in the transaction of the snapshot that no longer needs it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from streamens.errors import CheckpointError
from streamens.run.kafka.range_reader import RangeReader, Sliced
from streamens.state.blocks import Block
from streamens_connectors.kafka.interface import Producer, TopicPartition

PIECE_BYTES = 512 << 10  # half of the brokers' default limit on a message
PREFIX = b"block:"
MOST_AT_ONCE = 16 << 20  # bytes. More would hold a transaction open for too long, or fill a producer's queue


class BlockChanges(NamedTuple):
    """What leads from the keys that a partition of the topic holds to those that a snapshot needs."""

    added: dict[str, Block]
    dropped: list[bytes]
    keys: frozenset[bytes]

    @classmethod
    def between(cls, held: frozenset[bytes], blocks: Mapping[str, Block]) -> "BlockChanges":
        keys = {name: _keys(name, block.size) for name, block in blocks.items()}
        needed = frozenset(key for own in keys.values() for key in own)
        added = {name: block for name, block in blocks.items() if not held.issuperset(keys[name])}
        return cls(added, sorted(held - needed), needed)

    @property
    def is_large(self) -> bool:
        return sum(block.size for block in self.added.values()) > MOST_AT_ONCE


def write_blocks(producer: Producer, place: TopicPartition, blocks: Mapping[str, Block]) -> Iterator[None]:
    """Yields after each flush."""
    unflushed = 0
    for name, block in blocks.items():
        data = block.read()
        pieces = [data[start : start + PIECE_BYTES] for start in range(0, block.size, PIECE_BYTES)]
        producer.send(place, _keys(name, block.size), pieces)
        if (unflushed := unflushed + block.size) > MOST_AT_ONCE:
            producer.flush()
            unflushed = 0
            yield


def read_blocks(
    range_reader: RangeReader, place: TopicPartition, sizes: Mapping[str, int]
) -> Sliced[tuple[dict[str, Block], frozenset[bytes]]]:
    """Those with these names, and the keys of all that the partition holds.

    Compaction keeps a key's latest copy, which may lie after the snapshot, so the whole partition is read.
    """
    owners = {key: name for name, size in sizes.items() for key in _keys(name, size)}
    pieces: defaultdict[str, dict[bytes, bytes]] = defaultdict(dict)
    blocks: dict[str, Block] = {}
    held: set[bytes] = set()
    for messages in range_reader.read(place, *range_reader.bounds(place)):
        for key, value in zip(messages.keys, messages.values, strict=True):
            if not (key and key.startswith(PREFIX)):
                continue
            (held.add if value else held.discard)(key)
            if value and (name := owners.get(key)) and name not in blocks:
                pieces[name][key] = value
                if len(pieces[name]) == len(keys := _keys(name, sizes[name])):
                    block = Block(b"".join(map(pieces.pop(name).__getitem__, keys)))
                    blocks |= {name: block} if block.name == name else {}
        yield
    if lacking := sizes.keys() - blocks.keys():
        raise CheckpointError(
            f"{place}: {len(lacking):,} of the snapshot's {len(sizes):,} blocks of waiting records "
            "are missing or damaged"
        )
    return blocks, frozenset(held)


def _keys(name: str, size: int) -> list[bytes]:
    return [b"%s%s:%d" % (PREFIX, name.encode(), number) for number in range(-(-size // PIECE_BYTES))]
