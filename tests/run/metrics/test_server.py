import re
import socket
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest

from streamens.config.loading import load_config
from streamens.engine import Engine
from streamens.errors import ConfigError
from streamens.run.metrics import health
from streamens.run.metrics.catalogue import METRICS
from streamens.run.metrics.observer import Restored, Step
from streamens.run.metrics.server import serve
from streamens.run.metrics.store import Metric
from streamens.run.serve import metrics as serve_metrics
from streamens_connectors.messages import table_from_dicts
from tests.run.metrics.scraping import Scrape, get, promtool, route

CONFIG = load_config(None, {"label": "fraud", "anomaly": {"enabled": False}, "metrics": {"port": 0}})


def on(**metrics):
    return serve(load_config(None, {"metrics": metrics}))


def test_readiness_follows_the_group_and_the_restores_while_health_does_not():
    with serve(CONFIG) as (monitor, url):

        def readiness():
            assert get(route(url, "healthz")) == (200, "ok\n")
            status, text = get(route(url, "readyz"))
            assert Scrape.of(url).total("ready") == (status == 200)
            return status, text.strip()

        assert readiness() == (503, "waiting to join the consumer group")
        monitor.restoring(3)
        monitor.restoring(1)
        monitor.joined(4)
        assert readiness() == (503, "restoring partitions: 1, 3")
        monitor.owned(1, Engine(CONFIG).status, Restored(0.0, 0, 0, 0))
        monitor.revoked(3)
        assert readiness() == (200, "ok")
        monitor.disconnected()
        assert readiness()[0] == 503


def test_health_fails_while_the_loop_is_stuck(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(health, "monotonic", lambda: now[0])
    with on(port=0, stuck_after="1m") as (monitor, url):
        monitor.joined(1)
        now[0] = 59
        assert get(route(url, "healthz"))[0] == 200
        now[0] = 61
        stuck = (503, "stuck: the loop last came round 61 s ago\n")
        assert get(route(url, "healthz")) == get(route(url, "readyz")) == stuck
        assert Scrape.of(url).total("healthy") == 0
        monitor.heartbeat()
        assert get(route(url, "healthz"))[0] == 200


def test_the_default_is_loopback_and_an_unknown_path_is_not_echoed():
    with serve(CONFIG) as (_, url):
        assert urlsplit(url).hostname == "127.0.0.1"
        assert get(route(url, "<b>")) == (404, "try /metrics, /healthz or /readyz\n")


def test_a_port_in_use_is_refused_and_is_free_again_at_once():
    with on(port=0) as (_, url):
        port = urlsplit(url).port
        get(url)
        with pytest.raises(ConfigError, match=f"port {port}: Address already in use"), on(port=port):
            pass
    with on(port=port) as (_, again):
        assert get(again)[0] == 200


def test_a_silent_client_holds_up_neither_a_scrape_nor_the_exit():
    with socket.socket() as silent, serve(CONFIG) as (_, url):
        silent.connect(("127.0.0.1", urlsplit(url).port))
        assert get(url)[0] == 200


@pytest.mark.parametrize("text", ["0s", "soon"])
def test_stuck_after_is_checked(text):
    with pytest.raises(ConfigError, match="stuck_after"):
        load_config(None, {"metrics": {"stuck_after": text}})


def test_any_class_name_stays_one_short_printable_value():
    plain = ['say "hi"} 1', "back\\slash", "naïve 詐欺"]
    names = [*plain, "a\nb", "a\rb", "\x1b[2J", "x" * 900 + "1", "x" * 900 + "2", "(other)"]
    engine = Engine(CONFIG)
    outcome = engine.step(table_from_dicts({"x": 1, "fraud": name} for name in names), np.arange(len(names)))
    with serve(CONFIG) as (monitor, url):
        monitor.committed({0: Step([outcome], len(names), 0, 0, 0, 0, np.empty(0), {})}, 0.1)
        text, exported = get(url)[1], Scrape.of(url).by("class", "class_results_total")

    assert len(exported) == len(names)
    assert exported.keys() > set(plain) and "(other)" not in exported
    assert all(len(name) < 100 and name.isprintable() for name in exported)
    promtool("check", "metrics", text=text)


def test_a_scrape_can_ask_for_one_metric():
    with serve(CONFIG) as (monitor, url):
        monitor.joined(4)
        text = get(f"{url}?name[]=streamens_assignments_total")[1]
    assert re.findall(r"^\w+", text, re.MULTILINE) == ["streamens_assignments_total"]


def test_the_docs_list_every_metric_with_its_type_and_labels():
    page = (Path(__file__).parents[3] / "docs" / "metrics.md").read_text()
    rows = re.findall(r"^\| `(streamens_\w+)` \| (\w+) \|(.*?)\|", page, re.MULTILINE)
    listed = [(name, kind, tuple(re.findall(r"`(\w+)`", labels))) for name, kind, labels in rows]
    metrics = [*METRICS, *(each for each in vars(serve_metrics).values() if isinstance(each, Metric))]
    assert sorted(listed) == sorted({(metric.name, metric.kind, metric.labels) for metric in metrics})
