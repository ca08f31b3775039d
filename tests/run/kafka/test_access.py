"""Tokens, client certificates and ACLs on a real broker, and what `streamens check` says of them."""

import subprocess
from contextlib import closing

import pytest
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ConfigResource,
    ResourcePattern,
    ResourceType,
)
from kafka.record import MemoryRecords

from streamens.config.loading import load_config
from streamens.errors import ConfigError
from streamens.run.kafka.connection import connection_for
from streamens_connectors.kafka.admin import Admin
from streamens_connectors.kafka.interface import FatalError, RetriableError
from tests.broker.server import PASSWORD, USERNAME
from tests.broker.services import TokenEndpoint, unsigned_token
from tests.broker.site import eventually
from tests.broker.stream import ROLES, Run, payments, split_labels
from tests.cli.running import run, summary_of


def managed(site, **sasl):
    tls = {"ca_file": site.broker.certificate}
    return site.write_config(ROLES, brokers=[site.broker.managed_address], tls=tls, sasl=sasl)


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setenv("TEST_SECRET", "a secret&more")
    with TokenEndpoint(credentials="scorer:a+secret%26more") as running:
        yield running


def with_client_credentials(site, endpoint):
    keys = {"username": "scorer", "password_env": "TEST_SECRET", "scope": "kafka"}
    return managed(site, mechanism="OAUTHBEARER", token_url=f"{endpoint.url}/{site.input}", **keys)


def test_client_credentials_outlast_their_first_token(either, endpoint):
    either.create()
    either.send(payments(10))
    endpoint.lifetime = 8
    worker = Run(either, with_client_credentials(either, endpoint))
    worker.scored(10).until(lambda: len(endpoint.requests) >= 3)  # by when the first has expired
    either.send(payments(10, prefix="q"))
    worker.scored(20).stop()
    assert len(either.read(either.results)) == 20


def test_a_token_endpoint_s_refusal_stops_and_its_outage_is_retried(site, endpoint, monkeypatch):
    settings = load_config(with_client_credentials(site, endpoint)).kafka
    endpoint.failure = 503
    with pytest.raises(RetriableError, match="token_url: HTTP 503"):
        connection_for(settings)
    endpoint.failure = None
    monkeypatch.setenv("TEST_SECRET", "hunter2")
    with pytest.raises(FatalError, match="HTTP 401") as refused:
        connection_for(settings)
    assert "hunter2" not in str(refused.value)


def test_a_token_callback_with_extensions(either):
    either.create()
    either.send(payments(10))
    callback, extensions = "tests.broker.services:unsigned_token", {"logicalCluster": "lkc-1"}
    config = managed(either, mechanism="OAUTHBEARER", token_callback=callback, extensions=extensions)
    Run(either, config).scored(10).stop()
    assert len(either.read(either.results)) == 10
    assert unsigned_token()[0][:20] not in repr(connection_for(load_config(config).kafka))


@pytest.mark.parametrize(("callback", "cause"), [("absent:token", "No module"), ("time:time", "must return")])
def test_a_wrong_token_callback_is_named(site, callback, cause):
    with pytest.raises(ConfigError, match=f"token_callback.*{cause}"):
        connection_for(load_config(managed(site, mechanism="OAUTHBEARER", token_callback=callback)).kafka)


def test_plain_over_tls(either, monkeypatch):
    monkeypatch.setenv("TEST_SECRET", PASSWORD)
    either.create()
    either.send(payments(10))
    checked = run("check", managed(either, mechanism="PLAIN", username=USERNAME, password_env="TEST_SECRET"))
    assert checked.status == 0 and f"10 read with {either.client_name}" in checked.out


class Holder:
    """Of a client certificate, with no permissions at first."""

    def __init__(self, site):
        self._site, folder, authority = site, site.directory, site.broker.certificate
        subprocess.run(
            [
                *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={site.input}"),
                *("-CA", authority, "-CAkey", site.broker.key, "-keyout", folder / "k", "-out", folder / "c"),
            ],
            check=True,
            capture_output=True,
        )
        tls = {"ca_file": authority, "cert_file": folder / "c", "key_file": folder / "k"}
        self.keys = {"brokers": [site.broker.certificate_address], "tls": tls}

    def allow(self, kind, name, *operations):
        """A name that ends in a dot is a prefix."""
        pattern = ACLResourcePatternType["PREFIXED" if name.endswith(".") else "LITERAL"]
        resource, principal = (
            ResourcePattern(ResourceType[kind], name, pattern),
            f"User:CN={self._site.input}",
        )
        acls = [
            ACL(principal, "*", ACLOperation[each], ACLPermissionType.ALLOW, resource) for each in operations
        ]
        with self._site.admin() as admin:
            assert not admin.create_acls(acls)["failed"]
            eventually(lambda: all(admin.describe_acls(acl)[0] for acl in acls))


def mends(config):
    checked = run("check", config)
    found = dict(line.split(None, 2)[1:] for line in checked.out.splitlines() if line.startswith("MEND"))
    assert checked.status == (2 if found else 0), checked
    return found


def test_check_names_each_documented_permission_and_they_are_enough(either):
    site, holder, labels = either, Holder(either), f"{either.input}.labels"
    records, answers = split_labels(payments(20))
    site.create(partitions=2), site.create(labels, partitions=1)
    site.send(records), site.send(answers, topic=labels)
    config = site.write_config(ROLES + "[incidents]\nenabled = true", labels=labels, **holder.keys)
    found = mends(config)
    assert found["input"] == f"allow Read on the topic {site.input}"
    assert found["group"] == f"allow Read on the group {site.group}"
    assert found["state"] == f"allow Read and Write on the topic {site.state}"
    assert found.keys() == {
        "input",
        "labels",
        "output",
        "incidents",
        "dead_letters",
        "state",
        "group",
        "transactions",
    }

    holder.allow("TOPIC", site.input, "READ")
    holder.allow("TOPIC", labels, "READ")
    assert summary_of(f"kafka:{config}")["records"] == 20  # needs no other
    holder.allow("TOPIC", f"{site.group}.", "WRITE")
    holder.allow("TOPIC", f"{site.group}.incidents", "READ")
    holder.allow("TOPIC", site.state, "READ", "DESCRIBE_CONFIGS")
    holder.allow("GROUP", site.group, "READ")
    holder.allow("TRANSACTIONAL_ID", f"{site.group}.", "WRITE")
    found = mends(config)
    assert found["labels"] == f"allow Alter on the topic {labels}" and "refused to create" in found["state"]

    holder.allow("TOPIC", f"{site.group}.", "CREATE")
    holder.allow("TOPIC", labels, "ALTER")
    assert mends(config) == {}
    with site.admin() as admin:
        assert not [name for name in admin.list_topics() if name.startswith(site.group)]
        assert site.group not in [group["group_id"] for group in admin.list_groups()]
        assert not [each for each in admin.list_transactions().values() if site.group in repr(each)]

    worker = Run(site, config).scored(20)
    worker.until(lambda: worker.learnt() == 20).stop()
    assert mends(config) == {}


def test_check_says_what_is_wrong_with_messages_and_topics(site):
    site.create(), site.create(site.state)
    site.send(payments(5))
    found = mends(site.write_config('id = "idd"'))
    assert "cleanup.policy=delete" in found["topics"] and "Did you mean 'id'" in found["messages"]
    site.send([b"\0\0\0\0\1avro"] * 6)
    found = mends(site.write_config(replication_factor=3))
    assert "offset 5" in found["messages"] and "kafka.registry.url" in found["messages"]
    assert "InvalidReplicationFactor" in found["output"]


def test_topics_are_created_and_written_as_configured(either):
    either.create()
    either.send(payments(200))
    keys = {"compression": "zstd", "replication_factor": 1, "topic_settings": {"segment.ms": 7_200_000}}
    Run(either, either.write_config(properties={"client.id": "fraud"}, **keys)).scored(200).stop()
    with closing(Admin(either.connection)) as admin:
        assert admin.cleanup_policy(either.state) == "compact"
    with either.admin() as admin:
        described = admin.describe_configs([ConfigResource("topic", either.state)], config_filter="all")
    assert described["topic"][either.state]["segment.ms"]["value"] == "7200000"
    (log,) = (either.broker.directory / "data" / f"{either.results}-0").glob("*.log")
    assert MemoryRecords(log.read_bytes()).next_batch().compression_type == 4  # zstd


def test_a_property_reaches_the_library_and_an_unknown_one_is_named(either):
    either.create()
    worker = Run(either, either.write_config(properties={"client.id": "fraud"}))
    worker.until(lambda: worker.restored)
    with either.admin() as admin:
        assert admin.describe_groups([either.group])[either.group]["members"][0]["client_id"] == "fraud"
    assert "client.rak" in Run(either, either.write_config(properties={"client.rak": "a"})).refusal()
