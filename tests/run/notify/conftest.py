from contextlib import closing

import pytest

from streamens.run import backoff, logs
from tests.run.notify.receivers import Alertmanager, Hook


@pytest.fixture(autouse=True)
def no_proxy_and_short_waits(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(backoff, "LONGEST_SECONDS", 0.05)


@pytest.fixture
def logged(monkeypatch):
    lines = []
    for level in ("info", "warn"):
        monkeypatch.setattr(logs, level, lambda event, **fields: lines.append({"event": event} | fields))
    return lines


@pytest.fixture
def hook():
    with closing(Hook()) as server:
        yield server


@pytest.fixture
def alertmanager(tmp_path):
    with closing(Alertmanager(tmp_path)) as server:
        yield server
