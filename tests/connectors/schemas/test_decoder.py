"""Messages in Confluent's wire format, and envelopes."""

import io
import json
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import pytest
from confluent_kafka.schema_registry import SchemaReference
from confluent_kafka.schema_registry.confluent.type.decimal_pb2 import DESCRIPTOR as DECIMAL
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from google.protobuf.any_pb2 import DESCRIPTOR as ANY
from google.protobuf.timestamp_pb2 import DESCRIPTOR as TIMESTAMP
from google.protobuf.wrappers_pb2 import DESCRIPTOR as WRAPPERS
from google.type.date_pb2 import DESCRIPTOR as DATE

from streamens.config.loading import load_config
from streamens.engine import Engine
from streamens.run.kafka.codecs import decoder_for
from streamens_connectors.batch import declared_kinds
from streamens_connectors.files import read as read_files
from streamens_connectors.kafka.interface import FatalError, RetriableError
from streamens_connectors.schemas.decoder import frame
from tests.broker.serializers import as_avro, as_json, as_protobuf, avro_record
from tests.broker.server import make_certificate
from tests.broker.services import SchemaRegistry

MOMENT = datetime(2024, 1, 31, 14, 5, tzinfo=UTC)
CARD = """
name: "card.proto" syntax: "proto3"
message_type { name: "Card" field { name: "zip" number: 1 type: TYPE_STRING } }
"""
PAYMENT = """
name: "payment.proto" package: "shop" syntax: "proto3"
dependency: ["card.proto", "google/protobuf/timestamp.proto", "google/protobuf/wrappers.proto"]
enum_type { name: "Channel" value { name: "WEB" number: 0 } value { name: "TILL" number: 1 } }
message_type {
  name: "Verdict"
  field { name: "id" number: 1 type: TYPE_STRING }
  field { name: "fraud" number: 2 type: TYPE_BOOL }
  field { name: "kind" number: 3 type: TYPE_STRING }
  field { name: "confirmed" number: 4 type: TYPE_BOOL }
}
message_type { name: "First" field { name: "n" number: 1 type: TYPE_INT32 } }
message_type {
  name: "Outer"
  nested_type {
    name: "Payment"
    field { name: "net_amount" number: 1 type: TYPE_DOUBLE }
    field { name: "channel" number: 2 type: TYPE_ENUM type_name: ".shop.Channel" }
    field { name: "card" number: 3 type: TYPE_MESSAGE type_name: ".Card" }
    field { name: "at" number: 4 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
    field { name: "tip" number: 5 type: TYPE_MESSAGE type_name: ".google.protobuf.DoubleValue" }
    field { name: "refunds" number: 6 type: TYPE_MESSAGE type_name: ".shop.Outer.Payment" }
  }
}
"""
CHANGE = """
name: "change.proto" dependency: ["google/protobuf/any.proto"]
message_type {
  name: "Row"
  field { name: "limit" number: 1 type: TYPE_INT32 default_value: "500" }
  field { name: "fraud" number: 2 type: TYPE_BOOL default_value: "false" }
  field { name: "extra" number: 3 type: TYPE_MESSAGE type_name: ".google.protobuf.Any" }
}
message_type {
  name: "Change"
  field { name: "after" number: 1 type: TYPE_MESSAGE type_name: ".Row" }
  field { name: "op" number: 2 type: TYPE_STRING }
}
"""
ORDER = """
name: "order.proto" syntax: "proto3" dependency: ["confluent/type/decimal.proto", "google/type/date.proto"]
message_type {
  name: "Order"
  nested_type {
    name: "VariableScaleDecimal"
    field { name: "scale" number: 1 type: TYPE_INT32 }
    field { name: "value" number: 2 type: TYPE_BYTES }
  }
  field { name: "amount" number: 1 type: TYPE_MESSAGE type_name: ".confluent.type.Decimal" }
  field { name: "rates" number: 2 label: LABEL_REPEATED type_name: ".Order.VariableScaleDecimal" }
  field { name: "due" number: 3 type: TYPE_MESSAGE type_name: ".google.type.Date" }
}
"""


def protobuf_class(name):
    pool = descriptor_pool.DescriptorPool()
    for known in (ANY, TIMESTAMP, WRAPPERS, DECIMAL, DATE):
        pool.AddSerializedFile(known.serialized_pb)
    for text in (CARD, PAYMENT, CHANGE, ORDER):
        pool.Add(text_format.Parse(text, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def config_for(registry=None, access=None, top=None, **kafka):
    table = {"registry": {"url": registry.url, **(access or {})}} if registry else {}
    return load_config(None, {"kafka": {"brokers": ["b:1"], "input": "t", **table, **kafka}, **(top or {})})


def read(config, values):
    """The records less their nulls, the causes by row, and the declared kinds."""
    batches = list(decoder_for(config).decode(values, 0).batches)
    records = [record for batch in batches for record in batch.table.to_pylist()]
    records = [{name: value for name, value in each.items() if value is not None} for each in records]
    causes = {row: cause for batch in batches for row, cause in batch.rejections}
    return records, causes, declared_kinds(batches[-1].table)


def test_avro_with_logical_types_and_a_reference(registry):
    registry.add("card", {"schema": json.dumps(avro_record("Card", zip="string"))})
    schema = avro_record(
        amount={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        at={"type": "long", "logicalType": "timestamp-micros"},
        due=["null", {"type": "int", "logicalType": "date"}],
        channel={"type": "enum", "name": "Channel", "symbols": ["web", "till"]},
        card="Card",
        items={"type": "array", "items": "long"},
    )
    given = {"amount": Decimal("12.50"), "at": MOMENT, "due": date(2024, 2, 1), "channel": "till"}
    given |= {"card": {"zip": "02139"}, "items": [7]}
    values = as_avro(registry, schema, [given], [SchemaReference("Card", "card", 1)])
    records, _, kinds = read(config_for(registry), values)
    times = {"at": "2024-01-31T14:05:00Z", "due": "2024-02-01"}
    assert records == [{"amount": 12.5, **times, "channel": "till", "card.zip": "02139", "items.0": 7}]
    assert kinds == {
        "amount": "number",
        "at": "time",
        "due": "time",
        "channel": "category",
        "card.zip": "string",
    }


def test_protobuf_with_nested_types_an_import_and_zeros(registry):
    payment = protobuf_class("shop.Outer.Payment")(card={"zip": "02139"}, at=MOMENT, tip={"value": 1.5})
    values = [as_protobuf(registry, payment), as_protobuf(registry, protobuf_class("shop.First")(n=3))]
    records, causes, kinds = read(config_for(registry), values)
    expected = {
        "net_amount": 0,
        "channel": "WEB",
        "card.zip": "02139",
        "at": "2024-01-31T14:05:00Z",
        "tip": 1.5,
    }
    assert (records, causes) == ([expected, {"n": 3}], {})
    assert [kinds[name] for name in expected] == ["number", "category", "string", "time", "number"]


def test_connect_s_decimals_and_dates_in_protobuf(registry):
    order = protobuf_class("Order")
    amount, rates = {"value": (-1250).to_bytes(2, signed=True), "scale": 2}, [{"value": b"\7"}]
    messages = [
        order(amount=amount, rates=rates, due={"year": 2024, "month": 2, "day": 1}),
        order(amount={"value": b"\0"}, due={"month": 2, "day": 1}),
    ]
    records, causes, kinds = read(config_for(registry), [as_protobuf(registry, each) for each in messages])
    assert records == [{"amount": -12.5, "rates.0": 7, "due": "2024-02-01"}, {"amount": 0}]
    assert not causes and kinds == {"amount": "number", "due": "time"}


def test_a_variable_scale_decimal_needs_no_schema():
    after = {"amount": {"scale": 2, "value": "BOI="}, "map": {"scale": 2, "value": 5}}
    records, _, _ = read(config_for(envelope="after"), [json.dumps({"op": "c", "after": after}).encode()])
    assert records == [{"amount": 12.5, "map.scale": 2, "map.value": 5}]


def test_an_unset_proto3_label_is_no_label_unless_the_message_is_one(registry):
    top = {"label": "fraud", "id": "id", "event": "kind", "anomaly": {"feedback": "confirmed"}}
    config, verdict = config_for(registry, top=top), protobuf_class("shop.Verdict")

    def given(topic, **fields):
        (batch,) = decoder_for(config, topic).decode([as_protobuf(registry, verdict(**fields))], 0).batches
        return [batch.table.to_pylist()[0].get(name) for name in ("fraud", "confirmed")]

    assert given("input", id="p1") == [None, None]
    assert given("input", id="p1", fraud=True) == [True, None]
    assert given("input", id="p1", kind="label") == [False, None]
    assert given("input", id="p1", kind="feedback") == [None, False]
    assert given("labels", id="p1") == [False, None]
    assert given("labels", id="p1", confirmed=True) == [None, True]


def test_an_update_needs_an_id_to_be_told_from_a_new_row():
    values = [json.dumps({"op": op, "after": {"n": 1}}).encode() for op in "cu"]
    records, causes, _ = read(config_for(envelope="after"), values)
    assert records == [{"n": 1}] and "set `id`" in causes[1]
    assert read(config_for(envelope="after", top={"id": "n"}), values)[:2] == ([{"n": 1}] * 2, {})


def test_json_schema_beside_plain_json(registry):
    properties = {
        "amount": {"oneOf": [{"type": "null"}, {"type": "number"}]},
        "at": {"type": "string", "format": "date-time"},
        "grade": {"enum": [1, 2, 3]},
        "card": {"$ref": "#/definitions/card"},
    }
    card = {"properties": {"zip": {"type": ["string", "null"]}}}
    values = as_json(registry, {"properties": properties, "definitions": {"card": card}}, [{"amount": 2}])
    records, _, kinds = read(config_for(registry), [b'{"amount": 1}', *values])
    assert records == [{"amount": 1}, {"amount": 2}]
    assert kinds == {"amount": "number", "at": "time", "grade": "category", "card.zip": "string"}


def evolving(registry):
    """Plain JSON, then two versions of a schema side by side, as while producers are upgraded."""
    draw = random.Random(0)
    rows = [
        {"early": str(draw.randrange(50)), "zip": str(draw.randrange(10, 40)), "x": draw.random(), "n": at}
        for at in range(900)
    ]
    first = as_avro(registry, avro_record(early="string", x="float"), rows)
    second = as_avro(registry, avro_record(early="string", x="double", zip="string", n="long"), rows)
    plain = [json.dumps({"early": row["early"]}).encode() for row in rows[:30]]
    return plain + first[30:100] + [draw.choice(pair) for pair in zip(first[100:], second[100:], strict=True)]


def scored(config, values, size, restarts=False):
    engine, decoder, results = Engine(config), decoder_for(config), []
    for start in range(0, len(values), size):
        if restarts:
            snapshot, engine, decoder = engine.snapshot(), Engine(config), decoder_for(config)
            engine.restore(snapshot)
        for table, rows, _ in decoder.decode(values[start : start + size], start).batches:
            results += engine.step(table, rows).table.to_pylist()
    return results, {field.name: field.kind for field in engine.status().fields}


def test_a_schema_decides_the_kinds_of_new_fields_whatever_the_batches(registry):
    config, values = config_for(registry), evolving(registry)
    results, kinds = scored(config, values, len(values))
    assert kinds == {"early": "number", "x": "number", "zip": "category", "n": "number"}
    assert len(results) == 900 and results[-1]["anomaly_score"] is not None
    assert scored(config, values, 17) == scored(config, values, 101, restarts=True) == (results, kinds)
    assert len(list(decoder_for(config).decode(values, 0).batches)) == 3


def test_the_configuration_overrides_a_schema(registry):
    config = config_for(registry, top={"fields": {"number": ["ZIP"]}})
    assert scored(config, evolving(registry), 1000)[1]["ZIP"] == "number"


def test_each_bad_message_gets_its_cause(registry):
    (good,) = as_avro(registry, avro_record(name="string"), [{"name": "abc"}])
    looped = registry.add("a", {"schema": json.dumps(avro_record("Node", next=["null", "Node"]))})
    endless = registry.add("b", {"schema": json.dumps(avro_record(x={"type": "array", "items": "null"}))})
    broken = registry.add("c", {"schema": "{"})
    proto = as_protobuf(registry, protobuf_class("shop.First")(n=3))[:5]
    bad = {
        good[:-1]: "schema 1: not Avro of this schema",
        good + b"xy": "2 bytes are left over",
        frame(99) + b"x": "schema 99: the registry has no such schema",
        frame(looped) + b"\2" * 500_000: "Node contains itself",
        frame(endless) + b"\xfe" * 8 + b"\1": "items that take no bytes",
        frame(broken): "not an Avro schema",
        proto + b"\2\x0a": "no message type at [5]",
        proto + b"\xff": "message indexes are damaged",
        proto + b"\0\xff": "not Protobuf of this schema",
        b"\0\0": "not a JSON object",
        good + bytes(5 << 20): "longer than the limit",
    }
    records, causes, _ = read(config_for(registry), [*bad, None, good])
    assert records == [{"name": "abc"}] and list(causes) == list(range(len(bad)))
    for cause, expected in zip(causes.values(), bad.values(), strict=True):
        assert expected in cause


def test_damage_gives_a_record_or_a_rejection(registry):
    schema = avro_record(
        at={"type": "long", "logicalType": "timestamp-millis"},
        tags={"type": "map", "values": ["null", "string", "double"]},
        grade={"type": "enum", "name": "Grade", "symbols": ["a", "b"]},
    )
    sound = as_avro(registry, schema, [{"at": MOMENT, "tags": {"a": "b", "c": 1.5}, "grade": "b"}])
    sound.append(as_protobuf(registry, protobuf_class("shop.Outer.Payment")(card={"zip": "1"}, at=MOMENT)))
    draw, values = random.Random(0), []
    for value in sound * 1000:
        at = draw.randrange(5, len(value))
        values.append(value[:at] + draw.randbytes(draw.randrange(9)) + value[at + draw.randrange(3) :])
    records, causes, _ = read(config_for(registry), values)
    assert records and causes and len(records) + len(causes) == len(values)


def test_without_a_registry_the_cause_says_to_name_one(registry):
    assert "kafka.registry.url" in read(config_for(), as_json(registry, {}, [{"x": 1}]))[1][0]


@pytest.mark.parametrize("status", [404, 429, 500, 503, 200])
def test_an_outage_is_never_a_rejection(registry, status):
    config, values = config_for(registry), as_avro(registry, avro_record(x="long"), [{"x": 1}])
    registry.failure = status
    with pytest.raises(RetriableError, match="the schema registry, fetching the schema 1"):
        read(config, values)
    registry.failure = None
    assert read(config, values)[0] == [{"x": 1}]
    registry.failure = status
    assert read(config, values)[0] == [{"x": 1}]


def test_a_registry_over_tls_with_a_password_that_is_rotated(tmp_path):
    certificate, key = make_certificate(tmp_path)
    (secret := tmp_path / "secret").write_text("stale-secret")
    access = {"username": "key", "password_file": str(secret)}
    with SchemaRegistry(credentials="key:fresh", certificate_and_key=(certificate, key)) as registry:
        values = [frame(registry.add("s", {"schema": "{}", "schemaType": "JSON"})) + b'{"x": 1}']
        with pytest.raises(RetriableError, match="certificate verify failed"):
            read(config_for(registry, access), values)
        config = config_for(registry, access | {"tls": {"ca_file": str(certificate)}})
        with pytest.raises(FatalError, match="HTTP 401") as refused:
            read(config, values)
        assert "stale-secret" not in str(refused.value)
        secret.write_text("fresh")
        assert read(config, values)[0] == [{"x": 1}]


def test_an_envelope_of_kafka_connect_around_one_of_debezium():
    changes = [{"op": "c", "after": {"x": 1}}, {"op": "d", "after": None}, None, {"x": 2}, {"after": 3}]
    values = [json.dumps({"schema": {}, "payload": change}).encode() for change in changes] + [b"{", None]
    config = config_for(envelope="payload.after")
    records, causes, _ = read(config, values)
    assert records == [{"x": 1}] and decoder_for(config).decode(values, 0).emptied == 2
    assert list(causes) == [3, 4, 5] and "no 'after'" in causes[3]


def test_kinds_are_those_inside_the_envelope(registry):
    schema = avro_record("Envelope", before=["null", avro_record(zip="string")], after=["null", "Payment"])
    values = as_avro(registry, schema, [{"before": {"zip": "1"}, "after": {"zip": "2"}}])
    assert read(config_for(registry, envelope="after"), values) == ([{"zip": "2"}], {}, {"zip": "string"})


def test_protobuf_changes_with_a_delete_a_default_and_an_unknown_any(registry):
    change = protobuf_class("Change")
    rows = [{"extra": {"type_url": "shop/Unknown", "value": b"1"}}, {"limit": 3, "fraud": False}]
    values = [as_protobuf(registry, each) for each in (change(op="d"), *(change(after=row) for row in rows))]
    config = config_for(registry, envelope="after", top={"label": "fraud"})
    assert read(config, values)[:2] == ([{"limit": 500}, {"limit": 3, "fraud": False}], {})


def test_an_avro_value_that_cannot_be_converted_is_missing_in_a_topic_and_in_a_file(registry, tmp_path):
    schema = avro_record(until=["null", {"type": "long", "logicalType": "timestamp-millis"}], n="long")
    rows = [{"until": 2**63 - 1, "n": 1}]
    assert read(config_for(registry), as_avro(registry, schema, rows))[:2] == ([{"n": 1}], {})
    fastavro.writer(file := io.BytesIO(), schema, rows * 2)
    (tmp_path / "a.avro").write_bytes(file.getvalue())
    assert [batch.table["n"].to_pylist() for batch in read_files([tmp_path / "a.avro"])] == [[1, 1]]


def test_the_types_of_debezium_in_avro_and_in_json(registry):
    variable, day = "io.debezium.data.VariableScaleDecimal", "io.debezium.time.Date"
    expected = {"rate": -1.5, "born": "1970-01-11"}
    schema = avro_record(
        rate=["null", avro_record("Variable", scale="int", value="bytes") | {"connect.name": variable}],
        born={"type": "int", "connect.name": day},
    )
    values = as_avro(registry, schema, [{"rate": {"scale": 1, "value": b"\xf1"}, "born": 10}])
    assert read(config_for(registry), values) == ([expected], {}, {"rate": "number", "born": "time"})

    fields = [{"field": "rate", "name": variable}, {"field": "born", "name": day}]
    fields += [
        {"field": "sum", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
    ]
    row = {"rate": {"scale": 1, "value": "8Q=="}, "born": 10, "sum": "BOI="}
    message = {"schema": {"fields": [{"field": "after", "fields": fields}]}, "payload": {"after": row}}
    records, _, _ = read(config_for(envelope="payload.after"), [json.dumps(message).encode()])
    assert records == [expected | {"sum": 12.5}]


def test_a_schema_is_fetched_in_the_context_of_its_topic(registry, monkeypatch):
    as_avro(registry, avro_record(wrong="long"), [{"wrong": 1}])
    (value,) = as_avro(registry, avro_record(right="long"), [{"right": 1}])
    answer = registry.answer

    def in_context(path, query, body):
        return answer("/schemas/ids/2" if query.get("subject") == ["t-value"] else path, query, body)

    monkeypatch.setattr(registry, "answer", in_context)
    assert read(config_for(registry), [frame(1) + value[5:]])[0] == [{"right": 1}]
