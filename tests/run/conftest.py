"""The receivers that `notify` and `watch` both page."""

from contextlib import closing

import pytest

from tests.run.notify.receivers import Alertmanager, Hook


@pytest.fixture
def hook():
    with closing(Hook()) as server:
        yield server


@pytest.fixture
def alertmanager(tmp_path):
    with closing(Alertmanager(tmp_path)) as server:
        yield server
