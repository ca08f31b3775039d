"""The service learns how the input's producer chooses partitions."""

import io
import json
from zlib import crc32

import fastavro
import pytest
from kafka.partitioner import murmur2

from streamens.run.partitions.routing import Routing, RoutingLearner


def avro(kind, value):
    fastavro.schemaless_writer(stream := io.BytesIO(), kind, value)
    return b"\0\0\0\0\7" + stream.getvalue()


KEYS = {
    "text": lambda n: b"%d" % n,
    "Debezium": lambda n: json.dumps({"schema": {"name": "db1.Key"}, "payload": {"card": n}}).encode(),
    "Avro string": lambda n: avro("string", str(n)),
    "Avro long": lambda n: avro("long", n),
    "Java long": lambda n: n.to_bytes(8),
}


@pytest.mark.parametrize("hashed", [lambda key: murmur2(key) & 0x7FFFFFFF, crc32], ids=["murmur2", "crc32"])
@pytest.mark.parametrize("key_of", KEYS.values(), ids=KEYS)
def test_keys_that_it_has_not_seen_go_where_the_producer_sends_them(key_of, hashed):
    learner = RoutingLearner(6)
    for card in range(1, 400, 7):
        learner.add(str(card), key_of(card), hashed(key_of(card)) % 6)
    for card in range(10**6, 10**6 + 40):
        assert learner.best().partition(str(card), 6) == hashed(key_of(card)) % 6


def test_it_has_no_routing_for_records_that_are_keyed_by_something_else():
    learner = RoutingLearner(6)
    assert learner.best() == Routing()
    for card in range(60):
        learner.add(f"card{card}", b"shop", 3)
    assert learner.best() is None
