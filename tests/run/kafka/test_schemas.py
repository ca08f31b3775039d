"""The daemon on a real broker, with a stand-in for the schema registry."""

import json
from base64 import b64decode

from confluent_kafka.schema_registry.avro import AvroDeserializer

from streamens.run.kafka.codecs import registry_for
from streamens_connectors.schemas.decoder import frame
from tests.broker.serializers import BY_TOPIC, CONTEXT, as_avro, avro_record, client_of
from tests.broker.stream import FEATURES, ROLES, Run, payments, replayed, without_position

FIELDS = {"id": "string", **{f"x{index}": "double" for index in range(FEATURES)}, "fraud": "string"}


def test_evolving_avro_equals_its_json_through_a_crash_and_an_outage(site, registry):
    site.create()
    config, records = site.write_config(ROLES, registry={"url": registry.url}), payments(900)
    records[600:] = [record | {"fee": record["x3"]} for record in records[600:]]
    site.send(as_avro(registry, avro_record(**FIELDS), records[:300]))
    first = Run(site, config).scored(300)
    site.send(as_avro(registry, avro_record(**FIELDS), records[300:600]))
    first.scored(600).crash()

    registry_for.cache_clear()  # as in a new process
    later = as_avro(registry, avro_record(**FIELDS, fee=["null", "double"]), records[600:])
    registry.failure, asked = 503, len(registry.requests)
    second = Run(site, config).until(lambda: len(registry.requests) > asked)  # while it restores
    registry.failure = None
    second.until(lambda: second.restored)
    assert second.restored[0].replayed >= 300

    registry.failure, asked = 503, len(registry.requests)
    site.send(later)
    second.until(lambda: len(registry.requests) > asked)  # while it runs
    registry.failure = None
    second.scored(300).stop()
    assert second.restored[0].replayed == 0
    assert without_position(site.read(site.results)) == replayed(config, records)
    assert site.read(site.dead_letters) == []


def test_a_schema_that_is_registered_too_late_changes_no_result(site, registry):
    site.create()
    config, records = (
        site.write_config(ROLES, registry={"url": registry.url}, quote_dead_letters=True),
        payments(600),
    )
    early = frame(1) + json.dumps(records[0] | {"id": "early"}).encode()
    site.send(records[:200])
    first = Run(site, config).scored(200)
    site.send([early, *records[200:400]])
    first.scored(400).crash()

    assert registry.add("late", {"schema": "{}", "schemaType": "JSON"}) == 1
    site.send(records[400:])
    Run(site, config).scored(200).stop()
    expected = replayed(config, [*records[:200], b"rejected", *records[200:]])
    assert without_position(site.read(site.results)) == expected
    (letter,) = site.read(site.dead_letters)
    assert "no such schema" in letter.json["cause"] and b64decode(letter.json["value_base64"]) == early


def test_change_events_go_in_and_avro_comes_out(site, registry):
    site.create()
    keys = {"registry": {"url": registry.url}, "envelope": "after", "output_format": "avro"}
    config = site.write_config(
        ROLES + 'keep = ["card.zip"]\npredict.explain = true', alerts=f"{site.input}.alerts", **keys
    )
    records = [record | {"card": {"zip": "02139"}} for record in payments(50)]
    site.send([{"after": record} for record in records] + [{"after": None}, None])
    run = Run(site, config).scored(50)
    run.until(lambda: run.total("tombstones") == 2).stop()

    deserialize = AvroDeserializer(client_of(registry), conf=BY_TOPIC)
    results = [deserialize(each.value, CONTEXT) for each in site.read(site.results)]
    assert results == [
        {name.replace(".", "_"): value for name, value in each.items()}
        | {"partition": 0, "offset": each["row"]}
        for each in replayed(config, records)
    ]
    assert any(each["contributions"] for each in results)
    assert set(registry.subjects) == {f"{site.results}-value", f"{site.input}.alerts-value"}
