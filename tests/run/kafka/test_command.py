"""`streamens run` and `streamens produce`, as a user starts and stops them."""

import json
import os
import signal
from contextlib import closing
from unittest.mock import patch

import pytest
from kafka.partitioner import murmur2

from streamens.config.loading import load_config
from streamens.errors import StreamensError
from streamens.run import logs
from streamens.run.kafka.processes import run_daemon
from streamens.state.envelope import unpack
from streamens_connectors.kafka.admin import Admin
from tests.broker.server import PASSWORD, USERNAME, free_ports, make_certificate
from tests.broker.site import eventually
from tests.broker.stream import ROLES, payments


def secure(site, password=None, **changes):
    keys = {
        "brokers": [site.broker.secure_address],
        "tls": {"ca_file": site.broker.certificate},
        "sasl": {"username": USERNAME, **(password or {"password_env": "TEST_KAFKA_PASSWORD"})},
    }
    return site.write_config(ROLES, **keys | changes)


def refusal(config):
    # The daemon would take over this process's loggers for good.
    with patch.object(logs, "start_logging"), pytest.raises(StreamensError) as raised:
        run_daemon(load_config(config), workers=2, verbose=False)
    return str(raised.value)


def test_a_file_is_produced_and_scored_over_tls_and_the_password_stays_secret(either, tmp_path):
    source = tmp_path / "payments.jsonl"
    source.write_text("".join(json.dumps(record) + "\n" for record in payments(300)) + "not json\n")
    (tmp_path / "password").write_text(PASSWORD + "\n")
    config = secure(either, {"password_file": tmp_path / "password"})
    producer = either.spawn("produce", source, "--config", config, "--partitions", 3)
    assert producer.wait() == 0
    assert "301" in producer.errors_text and "Sent 300 messages" in producer.errors_text
    sent = either.read(either.input)
    assert all(each.partition == (murmur2(each.json["id"].encode()) & 0x7FFFFFFF) % 3 for each in sent)

    daemon = either.spawn(
        "run", secure(either), "--verbose", env=os.environ | {"TEST_KAFKA_PASSWORD": PASSWORD}
    )
    eventually(lambda: daemon.poll() or len(either.read(either.results)) == 300)
    daemon.terminate()
    assert daemon.wait() == 0

    assert len(daemon.logged("stopped")) == 1 and not daemon.logged("interrupted")
    assert all(map(json.loads, daemon.errors_text.splitlines()))
    assert either.members() == 0
    state = [each for each in either.read(either.state) if each.partition == 0]
    pointer = state[-1].json["snapshot"]
    blob = b"".join(each.value for each in state if pointer["start"] <= each.offset < pointer["end"])
    assert pointer["position"] == state[-1].json["position"]
    assert PASSWORD not in repr(unpack(blob, "state")) + daemon.errors_text + producer.errors_text


def test_a_wrong_password_gets_one_message(site):
    daemon = site.spawn(
        "run", secure(site), "--workers", 3, env=os.environ | {"TEST_KAFKA_PASSWORD": "hunter2"}
    )
    assert daemon.wait() == 2
    (line,) = daemon.errors_text.splitlines()
    assert "refused the sign-in" in line and "hunter2" not in line


def test_a_wrong_address_is_named(site):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    message = refusal(site.write_config(brokers=[address], session_timeout="1s"))
    assert "cannot reach Kafka" in message and address in message


def test_a_certificate_that_is_not_trusted_is_named(site, tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_KAFKA_PASSWORD", PASSWORD)
    config = secure(site, tls={"ca_file": make_certificate(tmp_path)[0]}, session_timeout="1s")
    assert "certificate verify failed" in refusal(config)


def test_a_misspelt_input_is_not_created(site):
    site.create()
    assert f"Did you mean {site.input!r}" in refusal(site.write_config(input=site.input + "s"))


def test_topics_that_it_may_not_create_are_listed(site):
    site.create(partitions=3)
    site.create(site.results)
    lines = refusal(site.write_config(create_topics=False)).splitlines()[1:]
    assert len(lines) == 2
    assert f"--create --topic {site.dead_letters} --partitions 3" in lines[0]
    assert f"--create --topic {site.state} --partitions 3 --config cleanup.policy=compact" in lines[1]
    with closing(Admin(site.connection)) as admin:
        assert admin.describe([site.state]) == {}


def test_topics_that_would_lose_models_or_labels_are_refused(site):
    site.create()
    site.create(site.state)
    assert "cleanup.policy=delete" in refusal(site.write_config())
    site.create(f"{site.input}.labels", partitions=2)
    assert "has 2 partitions" in refusal(site.write_config(ROLES, labels=f"{site.input}.labels"))


def test_workers_share_the_partitions_and_a_killed_one_is_replaced(site):
    site.create(partitions=2)
    daemon = site.spawn("run", site.write_config(session_timeout="3s"), "--workers", 2)

    def holders():
        latest = {line["pid"]: line["partitions"] for line in daemon.logged("assigned")}
        return {pid for pid, partitions in latest.items() if len(partitions) == 1}

    eventually(lambda: len(holders()) == 2)
    os.kill(min(holders()), signal.SIGKILL)
    eventually(lambda: len(holders()) == 3)
    for partition in (0, 1):
        site.send(payments(10), partition=partition)
    eventually(lambda: len(site.read(site.results)) == 20)
    daemon.terminate()
    assert daemon.wait() == 0
    assert (len(daemon.logged("worker_restarted")), len(daemon.logged("stopped"))) == (1, 2)
