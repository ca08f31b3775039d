import pytest

from streamens.run import backoff, logs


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
