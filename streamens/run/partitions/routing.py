"""How the input's producer turns a key into a partition, learnt from where its records are."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from json import dumps
from typing import Literal, NamedTuple, TypeAlias
from zlib import crc32

Hash: TypeAlias = Literal["murmur2", "CRC32"]

SAMPLE = 50  # distinct keys from each partition
LEAST_AGREEMENT = 0.9  # a few stray messages do not change how the rest are routed


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def _zigzag(number: int) -> bytes:
    return _varint(2 * number if number >= 0 else -2 * number - 1)


# How a serializer writes a value within a key. Each raises ValueError or OverflowError if it cannot.
ENCODINGS: dict[str, Callable[[str], bytes]] = {
    "Avro string": lambda text: _zigzag(len(text.encode())) + text.encode(),
    "Protobuf string": lambda text: _varint(len(text.encode())) + text.encode(),
    "JSON string": lambda text: dumps(text, ensure_ascii=False).encode(),
    "text": str.encode,
    "8-byte integer": lambda text: int(text).to_bytes(8, signed=True),
    "4-byte integer": lambda text: int(text).to_bytes(4, signed=True),
    "Avro integer": lambda text: _zigzag(int.from_bytes(int(text).to_bytes(8, signed=True), signed=True)),
    "Protobuf integer": lambda text: _varint(int.from_bytes(int(text).to_bytes(8, signed=True))),
}


@lru_cache(maxsize=1 << 16)
def murmur2(key: bytes) -> int:
    from kafka import partitioner

    return int(partitioner.murmur2(key)) & 0x7FFFFFFF


# The defaults of Java's producer and of librdkafka.
HASHES: dict[Hash, Callable[[bytes], int]] = {"murmur2": murmur2, "CRC32": crc32}


class Routing(NamedTuple):
    """A message's key is the field's encoded value, between bytes that are always the same."""

    hash: Hash = "murmur2"
    encoding: str = "text"
    before: bytes = b""
    after: bytes = b""

    def partition(self, text: str, partitions: int) -> int | None:
        """None if no such key could be written."""
        try:
            key = self.before + ENCODINGS[self.encoding](text) + self.after
        except (ValueError, OverflowError):
            return None
        return HASHES[self.hash](key) % partitions


AS_PRODUCE = Routing()
NO_ROUTING = "the input's records are not in the partitions that kafka.key leads to by any known partitioner"


class RoutingLearner:
    """Until it is shown otherwise, it routes as `produce` and `bootstrap` do."""

    def __init__(self, partitions: int) -> None:
        self._seen: list[set[str]] = [set() for _ in range(partitions)]
        self._agreed = Counter({AS_PRODUCE: 0})

    @property
    def keys_seen(self) -> int:
        return sum(map(len, self._seen))

    def wants(self, partition: int) -> bool:
        return len(self._seen) > 1 and len(self._seen[partition]) < SAMPLE

    def add(self, text: str, key: bytes | None, partition: int) -> None:
        """A record with this value in the key field was in this partition, under this key."""
        if not self.wants(partition) or text in self._seen[partition]:
            return
        count = len(self._seen)
        for routing in self._agreed:
            self._agreed[routing] += routing.partition(text, count) == partition
        self._seen[partition].add(text)
        if self.best() is None or len(self._agreed) == 1:
            for routing in _candidates(text, key or b""):
                self._agreed[routing] = sum(
                    routing.partition(each, count) == at for at, own in enumerate(self._seen) for each in own
                )
            self._agreed = Counter(dict(self._agreed.most_common(len(ENCODINGS) * len(HASHES))))

    def best(self) -> Routing | None:
        """None if no routing explains where the records are."""
        ((routing, agreed),) = self._agreed.most_common(1)
        return routing if agreed >= LEAST_AGREEMENT * self.keys_seen else None


def _candidates(text: str, key: bytes) -> Iterator[Routing]:
    for encoding, encode in ENCODINGS.items():
        with suppress(ValueError, OverflowError):
            before, found, after = key.rpartition(encode(text))
            yield from (Routing(name, encoding, before, after) for name in HASHES if found)
