"""One broker for the whole test session, and a site on it for each test."""

import os

import pytest


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    from tests.broker.server import Broker, what_to_install

    if advice := what_to_install():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(advice)
    with Broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running


@pytest.fixture
def site(broker, tmp_path):
    """On kafka-python."""
    from tests.broker.site import Site

    with Site(broker, tmp_path) as made:
        yield made


@pytest.fixture(params=["kafka-python", "confluent-kafka"])
def either(site, request):
    """A site on each client in turn."""
    site.client_name = request.param
    return site


@pytest.fixture
def registry():
    from streamens.run.kafka.codecs import registry_for
    from tests.broker.services import SchemaRegistry

    registry_for.cache_clear()  # an earlier test's may have had this port
    with SchemaRegistry() as running:
        yield running
