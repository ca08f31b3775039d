"""Messages as Confluent's own serializers write them."""

import json

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

CONTEXT = SerializationContext("payments", MessageField.VALUE)
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


def client_of(registry):
    return SchemaRegistryClient({"url": registry.url})


def avro_record(name="Payment", /, **types):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in types.items()]}


def as_avro(registry, schema, records, references=()):
    schema = Schema(json.dumps(schema), "AVRO", list(references))
    serializer = AvroSerializer(client_of(registry), schema, conf=BY_TOPIC)
    return [serializer(record, CONTEXT) for record in records]


def as_json(registry, schema, records):
    serializer = JSONSerializer(
        json.dumps({"title": "Payment", **schema}), client_of(registry), conf=BY_TOPIC
    )
    return [serializer(record, CONTEXT) for record in records]


def as_protobuf(registry, message):
    return ProtobufSerializer(type(message), client_of(registry), BY_TOPIC)(message, CONTEXT)
