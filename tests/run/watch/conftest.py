"""A fleet's last hours in a real Prometheus, and a watch whose clock the test sets."""

import json
import threading
import time
from contextlib import closing

import pytest

from streamens.config.loading import load_config, merged
from streamens.evaluation.times import iso_time
from streamens.run import backoff, logs
from streamens.run.delivery import sink
from streamens.run.prometheus import source
from streamens.run.watch import outages, watcher
from tests.broker.site import eventually
from tests.run.metrics.scraping import get
from tests.run.prometheus.servers import Prometheus, Proxy
from tests.run.watch.story import QUERIES, START, fleet


class Clock:
    """Stands in for the module `time`."""

    now, waited = START, 0

    def time(self):
        return self.now

    def monotonic(self):
        return self.waited + time.monotonic()


class Running(threading.Thread):
    def __init__(self, config, clock):
        super().__init__(daemon=True)
        self.watcher, self._clock, self._stopping = watcher.Watcher(config), clock, False
        self.url = self.watcher.server.local_url
        self.start()

    def run(self):
        with closing(self.watcher):
            self.watcher.run(lambda: self._stopping)

    def until(self, condition):
        value = eventually(lambda: not self.is_alive() or condition(), seconds=60)
        assert self.is_alive()
        return value

    def at(self, now):
        """Set the clock, and wait until it has read so far."""
        self._clock.now = now
        self.until(lambda: self.watcher.has_caught_up and self.watcher.condition().behind == 0)
        return self

    def incidents(self):
        return json.loads(get(f"{self.url}incidents.json")[1])

    def close(self):
        self._stopping = True
        self.join()


@pytest.fixture(autouse=True)
def no_proxy_and_short_waits(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(backoff, "LONGEST_SECONDS", 0.05)
    monkeypatch.setattr(sink, "FIRING_SECONDS", 0)
    monkeypatch.setattr(logs, "warn", lambda event, **fields: None)


@pytest.fixture(scope="session")
def prometheus(tmp_path_factory):
    with closing(Prometheus(tmp_path_factory.mktemp("prometheus"), fleet().lines())) as server:
        yield server


@pytest.fixture
def proxy(prometheus):
    with closing(Proxy(prometheus.url)) as server:
        yield server


@pytest.fixture
def clock(monkeypatch):
    own = Clock()
    for module in (source, outages, watcher):
        monkeypatch.setattr(module, "time", own)
    return own


@pytest.fixture
def start(prometheus, hook, clock, tmp_path):
    """Starts a watch at a time. It pages the hook, unless the settings say otherwise."""
    started = []

    def start(now, notify=None, **table):
        clock.now = now
        usual = {"url": prometheus.url, "queries": QUERIES, "step": "15s", "lag": "0s", "listen": {"port": 0}}
        usual |= {"since": iso_time(START), "checkpoint": str(tmp_path / "state")}
        settings = {"prometheus": merged(usual, table), "notify": notify or {"webhook": hook.url}}
        config = load_config(
            None, settings | {"incidents": {"enabled": True}, "metrics": {"stuck_after": "1d"}}
        )
        started.append(Running(config, clock))
        return started[-1]

    yield start
    for each in started:
        each.close()
