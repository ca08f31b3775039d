"""The defects of kafka-python that the contract suite does not reach."""

import subprocess
import threading
from contextlib import closing

import pytest
from kafka import KafkaConsumer
from kafka import TopicPartition as LibraryPartition

from streamens.errors import ConfigError
from streamens_connectors.kafka.admin import Admin
from streamens_connectors.kafka.interface import (
    Assignment,
    Connection,
    FatalError,
    Offset,
    RetriableError,
    Sasl,
    Tls,
    TopicPartition,
)
from streamens_connectors.kafka.python_base import ssl_context
from tests.broker.clients import joined, read_to
from tests.broker.server import PASSWORD, USERNAME, free_ports
from tests.broker.site import eventually


def test_a_negative_generation_is_refused(site):
    site.create()
    _, assignment = joined(site)
    unfenced = Assignment([0], assignment.generation._replace(generation_id=-1, member_id=""))
    producer = site.closing(site.client().producer(site.group))
    producer.begin()
    with pytest.raises(RetriableError, match="no longer in its group"):
        producer.commit({TopicPartition(site.input, 0): Offset(1, "")}, unfenced)


def test_a_member_does_not_join_until_it_has_heard_of_its_topic(site):
    member = site.closing(site.client().member(site.group, site.input))
    assert [member.poll() for _ in range(20)] == [None] * 20
    site.create(partitions=2)
    assert eventually(member.poll).partitions == [0, 1]


def test_a_join_for_new_partitions_that_ends_between_polls_is_seen_through(site):
    site.create()
    member, _ = joined(site, session_seconds=2)
    coordinator = member._consumer._coordinator
    with site.admin() as admin:
        admin.create_partitions({site.input: 2})
    eventually(lambda: len(coordinator._metadata_snapshot.get(site.input, ())) == 2)
    coordinator.poll(timeout_ms=0)
    eventually(lambda: coordinator._join_task is None or coordinator._join_task.is_done)
    assert eventually(member.poll).partitions == [0, 1]


def test_reads_past_the_empty_control_batch_that_compaction_leaves(site):
    eager = {"segment.ms": "50", "delete.retention.ms": "50", "min.cleanable.dirty.ratio": "0"}
    site.create(settings={"cleanup.policy": "compact", **eager})
    topic_partition, producer = (
        TopicPartition(site.input, 0),
        site.closing(site.client().producer(site.group)),
    )
    producer.begin()
    producer.deliver(topic_partition, [b"key"], [b"aborted"])
    site.closing(site.client().producer(site.group))

    def library_raises():
        site.send([b"new"], [b"key"])
        with KafkaConsumer(bootstrap_servers=site.broker.address, isolation_level="read_committed") as bare:
            bare.assign([LibraryPartition(*topic_partition)])
            bare.seek(LibraryPartition(*topic_partition), 0)
            try:
                bare.poll(1000)
            except RuntimeError:
                return True

    eventually(library_raises)
    reader = site.closing(site.client().reader())
    assert set(read_to(reader, topic_partition, reader.bounds(topic_partition)[1]).values) == {b"new"}


def test_a_revocation_list_is_honoured(broker, tmp_path):
    (tmp_path / "index").touch()
    (tmp_path / "ca.conf").write_text("[ca]\ndefault_ca=own\n[own]\ndatabase=index\ndefault_md=sha256\n")
    authority = ["openssl", "ca", "-config", "ca.conf", "-cert", broker.certificate]
    authority += ["-keyfile", broker.directory / "key.pem"]

    def connect_with_new_list(seconds):
        subprocess.run([*authority, "-gencrl", "-crldays", "1", "-out", "crl.pem"], cwd=tmp_path, check=True)
        tls = Tls(ca_file=str(broker.certificate), crl_file=str(tmp_path / "crl.pem"))
        sasl = Sasl("SCRAM-SHA-512", USERNAME, PASSWORD)
        Admin(Connection((broker.secure_address,), seconds, tls, sasl)).close()

    connect_with_new_list(10)
    subprocess.run([*authority, "-revoke", broker.certificate], cwd=tmp_path, check=True)
    with pytest.raises(RetriableError, match="certificate revoked"):
        connect_with_new_list(1.5)


@pytest.mark.parametrize("key", ["ca_file", "crl_file", "cert_file"])
def test_a_missing_tls_file_is_named(key, tmp_path):
    with pytest.raises(ConfigError, match=rf"kafka\.tls\.{key}: cannot load .*absent\.pem"):
        ssl_context(Tls(**{key: str(tmp_path / "absent.pem")}))


def test_a_failed_connection_leaves_no_thread():
    before = set(threading.enumerate())
    with pytest.raises(RetriableError), closing(Admin(Connection((f"127.0.0.1:{free_ports(1)[0]}",), 0.2))):
        pass
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize(("mechanism", "password"), [("SCRAM-SHA-512", "wrong"), ("PLAIN", PASSWORD)])
def test_a_refused_sign_in_is_not_taken_for_an_outage(broker, mechanism, password):
    tls, sasl = Tls(ca_file=str(broker.certificate)), Sasl(mechanism, USERNAME, password)
    with pytest.raises(FatalError, match="refused the sign-in"):
        Admin(Connection((broker.secure_address,), 10, tls, sasl))


def test_a_property_that_the_library_refuses_is_not_retried(site):
    with pytest.raises(ConfigError, match="kafka-python refuses a setting"):
        site.client(properties={"request.timeout.ms": 10}).reader()
