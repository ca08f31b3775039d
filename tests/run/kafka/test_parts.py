"""The daemon's parts that need no broker."""

import json
import random
from types import SimpleNamespace

import msgspec
import pytest

from streamens.config.kafka import KafkaSettings
from streamens.config.loading import load_config
from streamens.errors import ConfigError
from streamens.run import logs
from streamens.run.kafka import advice, cooldown
from streamens.run.kafka.connection import connection_for
from streamens.run.kafka.labels import HeldLabels
from streamens.run.kafka.offset_metadata import (
    VERSION,
    OffsetMetadata,
    Position,
    SnapshotPointer,
    read_metadata,
)
from streamens.run.kafka.partition import Partition
from streamens.run.kafka.topics import POINTED_INTO, creation_settings
from streamens_connectors.kafka.interface import Messages, TopicPartition, no_messages

KAFKA = {"brokers": ["127.0.0.1:9"], "input": "payments"}


def messages(values, keys=None, timestamps=None):
    count = len(values)
    payloads = [json.dumps(value).encode() for value in values]
    return Messages(list(range(count)), keys or [None] * count, payloads, timestamps or [0] * count, count)


@pytest.fixture
def warnings(monkeypatch):
    given = []
    monkeypatch.setattr(logs, "warn", lambda event, **fields: given.append({"event": event, **fields}))
    return given


def test_a_cooldown_ends_and_a_wrong_clock_does_not_prolong_it():
    minute = cooldown.Cooldown(60)
    times = [0, 59_999, 60_000, 10**15, 61_000, 62_000]
    assert [minute.allows(b"key", cooldown.Alert(at)) for at in times] == [
        True,
        False,
        True,
        True,
        True,
        False,
    ]


def test_a_cooldown_goes_by_the_records_times_and_lets_a_worse_alert_through():
    minute = cooldown.Cooldown(60)
    backfill = [(0, 5), (30, 6), (3600, 5), (3610, 40), (3620, 50)]
    allowed = [minute.allows(b"key", cooldown.Alert(0, *each)) for each in backfill]
    assert allowed == [True, False, True, True, False]


def test_a_topic_setting_can_be_left_out():
    settings = KafkaSettings(brokers=("b:1",), input="t", topic_settings={"segment.bytes": ""})
    assert creation_settings(settings, "state").keys() == {"cleanup.policy", "segment.ms"}


def test_a_cooldown_is_bounded_and_a_restore_changes_nothing(monkeypatch):
    monkeypatch.setattr(cooldown, "MOST_KEYS", 5)
    unbroken, broken, draw = cooldown.Cooldown(1), cooldown.Cooldown(1), random.Random(0)
    for at in range(0, 50_000, 50):
        state, broken, key = broken.state(), cooldown.Cooldown(1), b"%d" % draw.randrange(9)
        broken.restore(state)
        alert = cooldown.Alert(at, at / 1000, draw.uniform(1, 3))
        assert broken.allows(key, alert) == unbroken.allows(key, alert)
    assert len(broken.state()["sent_at"]) == 5
    assert broken.forgotten == unbroken.forgotten > 0


def test_labels_wait_for_the_input_to_reach_their_time():
    held = HeldLabels(0)
    held.add(messages([{}] * 3, timestamps=[10, 20, 30]))
    assert held.release(no_messages(0), caught_up=False).end == 0
    assert held.release(messages([{}], timestamps=[20]), caught_up=False).offsets == [0, 1]
    assert held.release(no_messages(1), caught_up=True).offsets == [2]


def test_the_largest_offset_metadata_fits_the_brokers_limit():
    far = Position(*[2**63 - 1] * 4)
    partition = Partition(0, None, far)
    partition.note_snapshot(SnapshotPointer(2**63 - 2, 2**63 - 1, "f" * 64, 2**32, 1e10 + 0.001, far))
    while not partition.needs_snapshot():
        partition.steps.taken.append((0, 1, 1))
    ids, (labels, examples) = dict.fromkeys(POINTED_INTO, "f" * 36), partition.steps.stored()
    metadata = OffsetMetadata(
        VERSION, ids, far, partition.snapshot, labels, 2**49, (2**32,) * 8, examples, 10**4
    )
    assert len(text := msgspec.json.encode(metadata)) <= 4096
    assert read_metadata(text, TopicPartition("payments", 0)) == metadata


def test_version_1_offset_metadata_still_opens():
    position = '{"offset": 9, "row": 8, "label_offset": 7}'
    snapshot = (
        f'{{"start": 1, "end": 2, "sha256": "ab", "size": 3, "written_at": 4.0, "position": {position}}}'
    )
    positions = f'"position": {position}, "snapshot": {snapshot}'
    text = f'{{"streamens": 1, "topic_ids": {{}}, {positions}, "label_steps": [[1, 2]]}}'
    assert read_metadata(text, TopicPartition("payments", 0)).snapshot.position == Position(9, 8, 7)
    assert read_metadata("another program's note", TopicPartition("payments", 0)) is None


def advised(settings, records, known=()):
    adviser = advice.Advice(load_config(None, settings | {"kafka": KAFKA}))
    fields = [SimpleNamespace(name=name) for name in known]
    adviser.look_at(messages(records), lambda: SimpleNamespace(fields=fields, records=len(fields)))


@pytest.mark.parametrize(
    ("settings", "count", "cause"),
    [
        ({"id": "orderid"}, 1, "'orderid'.*Did you mean 'order_id'"),
        ({"anomaly": {"per": "host"}}, advice.SAMPLE, "'host'"),
        ({"label": "frauds"}, advice.SAMPLE, "Did you mean 'fraud'"),
        ({"windows": {"n": {"aggregate": "sum", "field": "amout", "over": 9}}}, advice.SAMPLE, "'amount'"),
    ],
)
def test_a_field_that_is_surely_misnamed_stops_the_worker(settings, count, cause):
    with pytest.raises(ConfigError, match=cause):
        advised(settings, [{"order_id": 1, "fraud": 0, "amount": 5}] * count)


@pytest.mark.parametrize(
    ("settings", "known", "warned"),
    [
        ({"id": "order_id", "label": "comes_later", "keep": ["email.domain"]}, [], 0),
        ({"id": "order_id", "label": "emails", "event": "kind"}, [], 0),
        ({"fields": {"category": ["email2"]}}, [], 1),
        ({"fields": {"category": ["email2"]}}, ["email2"], 0),
    ],
)
def test_a_field_that_may_only_be_rare_does_not(warnings, settings, known, warned):
    advised(settings, [{"order_id": 1, "email": "a@b.example"}] * advice.SAMPLE, known)
    assert len(warnings) == warned


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"brokers": ["user:hunter2@localhost:9092"]}, "host:port"),
        ({"output": "payments"}, "input and output are both"),
        ({"alerts": "two words"}, "a topic's name"),
        ({"session_timeout": "1h"}, "from 1s to 5m"),
        ({"alert_cooldown": "soon"}, "alert_cooldown"),
        ({"sasl": {"username": "ann"}}, "password_env"),
        ({"sasl": {"username": "ann", "password": "hunter2"}}, "password_env"),
        ({"sasl": {"username": "ann", "password_env": "hunter2"}}, "unset or empty"),
        ({"sasl": {"username": "ann", "password_file": "hunter2"}}, "No such file"),
        ({"tls": {"cert_file": "client.pem"}}, "key_file"),
    ],
)
def test_a_wrong_setting_is_named_and_no_password_is_repeated(change, cause):
    with pytest.raises(ConfigError, match=cause) as raised:
        connection_for(load_config(None, {"kafka": KAFKA | change}).kafka)
    assert "hunter2" not in str(raised.value)


def test_a_connection_does_not_show_its_password(monkeypatch):
    monkeypatch.setenv("TEST_KAFKA_PASSWORD", "hunter2")
    sasl = {"username": "ann", "password_env": "TEST_KAFKA_PASSWORD"}
    connection = connection_for(msgspec.convert(KAFKA | {"sasl": sasl, "tls": {}}, KafkaSettings))
    assert (connection.sasl.password, connection.protocol) == ("hunter2", "SASL_SSL")
    assert "hunter2" not in repr(connection)
