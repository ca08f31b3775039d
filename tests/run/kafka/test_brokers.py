"""Old brokers, odd batches, and a broker that fails at a bad moment."""

import threading
from contextlib import closing
from unittest.mock import patch

import pytest
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from kafka import KafkaAdminClient
from kafka.protocol.api_key import ApiKey

from streamens.config.loading import load_config
from streamens.run.kafka import processes
from streamens_connectors.kafka import confluent_client
from streamens_connectors.kafka.admin import Admin
from streamens_connectors.kafka.interface import FatalError, RetriableError, TopicPartition
from tests.broker.clients import read_to
from tests.broker.site import eventually
from tests.broker.stream import ROLES, Run, payments, replayed, without_position


def test_an_upgrade_that_gives_topics_ids_is_no_recreation(site):
    describe, records = KafkaAdminClient.describe_topics, payments(40)

    def before_ids(admin, topics):
        return [{key: each[key] for key in each.keys() - {"topic_id"}} for each in describe(admin, topics)]

    site.create()
    site.send(records[:20])
    config = site.write_config(ROLES)
    with patch.object(KafkaAdminClient, "describe_topics", before_ids):
        Run(site, config).scored(20).stop()
    site.send(records[20:])
    Run(site, config).scored(20).stop()
    assert without_position(site.read(site.results)) == replayed(config, records)


def test_brokers_that_cannot_fence_are_refused(site):
    with (
        closing(Admin(site.connection)) as admin,
        patch.object(KafkaAdminClient, "api_versions", return_value={ApiKey.TxnOffsetCommit: (0, 2)}),
        pytest.raises(FatalError, match=r"Kafka 2\.5"),
    ):
        admin.require_fencing()


def test_a_header_s_key_need_not_be_utf8(either):
    either.create()
    producer = Producer({"bootstrap.servers": either.broker.address})
    for value in (b"a", b"b", b"c"):
        producer.produce(either.input, value, headers=[(b"\xff" if value == b"b" else b"k", b"v")])
    assert producer.flush(60) == 0
    read = read_to(either.closing(either.client().reader()), TopicPartition(either.input, 0), 3)
    assert read.values == [b"a", b"b", b"c"]


def test_a_broker_that_dies_during_the_start_does_not_stop_the_daemon(site):
    with (
        patch.object(processes.logs, "start_logging"),
        patch.object(processes, "ensure_topics", side_effect=RetriableError("a broker died")),
        patch.object(processes, "_work") as work,
    ):
        processes.run_daemon(load_config(site.write_config()), workers=1, verbose=False)
    work.assert_called_once()


def test_produce_stops_on_a_signal_and_says_how_far_it_got(site, tmp_path):
    site.create()
    (source := tmp_path / "rows.csv").write_text("x,y\n" + "1,2\n" * 100_000)
    producer = site.spawn("produce", source, "-c", site.write_config(), "--rate", 20)
    eventually(lambda: site.read(site.input))
    producer.terminate()
    assert producer.wait() == 1
    assert f"Sent {len(site.read(site.input)):,} messages" in producer.errors_text


def test_a_transaction_whose_offsets_hang_is_sent_again_once(site, monkeypatch):
    hangs, released = [True, False, False, True], threading.Event()

    class Hanging(Producer):
        def send_offsets_to_transaction(self, *arguments):
            super().send_offsets_to_transaction(*arguments)
            if hangs and hangs.pop():
                released.wait()

    monkeypatch.setattr(confluent_client, "Producer", Hanging)
    site.create()
    config, records = site.write_config(ROLES, client="confluent-kafka"), payments(60)
    worker = Run(site, config)
    for start in (0, 10, 20, 30, 40):
        site.send(records[start : start + 10])
        worker.scored(start + 10)
    assert not hangs and worker.restored[0].replayed == 0
    released.set()
    worker.crash()
    site.send(records[50:])
    Run(site, config).scored(10).stop()
    assert without_position(site.read(site.results)) == replayed(config, records)


def test_the_ends_of_a_partition_are_asked_for_again_of_its_new_leader(site, monkeypatch):
    failures = [KafkaError.NOT_LEADER_FOR_PARTITION] * 2

    class Moved(Consumer):
        def get_watermark_offsets(self, *arguments):
            if failures:
                raise KafkaException(KafkaError(failures.pop()))
            return super().get_watermark_offsets(*arguments)

    monkeypatch.setattr(confluent_client, "Consumer", Moved)
    site.client_name = "confluent-kafka"
    site.create()
    site.send([b"a"])
    assert site.closing(site.client().reader()).bounds(TopicPartition(site.input, 0)) == (0, 1)
