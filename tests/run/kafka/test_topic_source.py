"""`replay kafka:CONFIG` and `init kafka:CONFIG`."""

import json

from streamens.config.loading import load_config
from streamens.run.inputs import open_source
from tests.broker.raw import send_copies
from tests.broker.serializers import as_avro, avro_record
from tests.broker.site import Message
from tests.broker.stream import ROLES, payments, replayed, split_labels
from tests.cli.running import refusal, run, summary_of


def test_a_topic_gives_what_its_messages_give_in_order_of_time(site, tmp_path):
    site.create(partitions=3)
    values = [json.dumps(record).encode() for record in payments(600)]
    values[7], values[9] = b"[]", None
    messages = [Message(0, 0, None, value, 1_700_000_000_000 + at) for at, value in enumerate(values)]
    send_copies(site, site.input, messages[::2], partition=2)
    send_copies(site, site.input, messages[1::2], partition=0)
    config, output = site.write_config('label = "fraud"\nid = "id"'), tmp_path / "results.jsonl"

    summary = summary_of(f"kafka:{config}", "--output", output)
    assert list(map(json.loads, output.read_text().splitlines())) == replayed(config, values)
    assert [each["place"] for each in summary["rejections"]] == [f"{site.input}, partition 0, offset 3"]
    with site.admin() as admin:
        assert site.group not in repr(admin.list_groups()) + repr(admin.list_topics())


def test_a_labels_topic_gives_what_label_events_in_the_input_would(site, registry, tmp_path):
    topic, output = f"{site.input}.labels", tmp_path / "results.jsonl"
    site.create(), site.create(topic)
    records, labels = split_labels(payments(400))
    schema = avro_record(id="string", **dict.fromkeys(records[0].keys() - {"id"}, "double"))
    values = [json.dumps(each).encode() for each in records[:200]] + as_avro(registry, schema, records[200:])
    answers = [json.dumps({"id": each["id"], "fraud": each["fraud"]}).encode() for each in labels]
    for name, sent, start in ((site.input, values, 1000), (topic, answers, 1030)):
        send_copies(site, name, [Message(0, 0, None, value, at) for at, value in enumerate(sent, start)])
    keys = {"labels": topic, "registry": {"url": registry.url}}

    summary_of(f"kafka:{site.write_config(ROLES, **keys)}", "--output", output)
    timed = sorted([*enumerate(records), *enumerate(labels, 30)], key=lambda pair: pair[0])
    expected = replayed(site.write_config(ROLES), [event for _, event in timed])
    assert list(map(json.loads, output.read_text().splitlines())) == expected and expected[-1]["prediction"]


def test_a_replay_resumes_in_a_topic_that_has_grown_and_refuses_another(site, tmp_path, monkeypatch):
    monkeypatch.setattr("streamens.run.kafka.topic_source.BATCH_ROWS", 40)
    site.create(partitions=2)
    records, output = payments(300), tmp_path / "results.jsonl"
    messages = [Message(0, 0, None, json.dumps(each).encode(), at) for at, each in enumerate(records, 1)]
    send_copies(site, site.input, messages[100:200], partition=1)
    flags = "--id", "id", "--checkpoint", tmp_path / "saved", "--output", output
    source = f"kafka:{site.write_config()}"
    summary_of(source, *flags, "--limit", 50)
    send_copies(site, site.input, messages[:100], partition=0)  # earlier in time than those already read
    summary_of(source, *flags)
    send_copies(site, site.input, messages[200:], partition=1)
    summary_of(source, *flags)

    ids = [json.loads(line)["id"] for line in output.read_text().splitlines()]
    assert ids == [each["id"] for each in [*records[100:200], *records[:100], *records[200:]]]
    site.create(other := f"{site.input}.other")
    site.send(records, topic=other)
    assert "made from other topics" in refusal("replay", f"kafka:{site.write_config(input=other)}", *flags)
    assert f"made from {source}" in refusal("replay", "river:SEA", *flags[2:])


def test_it_stops_at_the_end_that_it_found(site):
    site.create()
    site.send(payments(5))
    source, _ = open_source([f"kafka:{site.write_config()}"], load_config())
    site.send(payments(5))
    assert sum(len(batch.rows) for batch in source) == 5


def test_init_reads_avro_and_prints_a_configuration_that_runs(site, registry, tmp_path):
    site.create()
    records = [{"zip": f"{at % 40:05}", "x": at * 37 % 101 / 8} for at in range(300)]
    site.send(as_avro(registry, avro_record(zip="string", x="double"), records))
    config = site.write_config(registry={"url": registry.url}, properties={"client.id": "a"})
    printed = run("init", f"kafka:{config}").out
    assert "zip  category" in printed
    (written := tmp_path / "written.toml").write_text(printed)
    assert load_config(written).kafka == load_config(config).kafka


def test_a_topic_that_is_absent_or_empty_is_named(site, tmp_path):
    assert "does not exist" in refusal("replay", f"kafka:{site.write_config()}")
    site.create()
    assert f"{site.input} is empty" in refusal("replay", f"kafka:{site.write_config()}")
    (tmp_path / "bare.toml").touch()
    assert "no [kafka] table" in refusal("init", f"kafka:{tmp_path / 'bare.toml'}")
