"""`streamens notify` on a real broker."""

import json
import threading
from contextlib import closing

import pytest

from streamens.config.loading import load_config
from streamens.run.delivery import backlog
from streamens.run.delivery.events import key_of
from streamens.run.notify import notifier
from streamens.run.notify.subscription import Subscription
from streamens_connectors.kafka.interface import RetriableError, TopicPartition
from tests.broker.site import PATIENCE, eventually
from tests.broker.stream import Run
from tests.run.notify.receivers import event, fires

INCIDENTS = "[incidents]\nenabled = true\n"


class Notifying(threading.Thread):
    def __init__(self, site, **receiver):
        super().__init__(daemon=True)
        self.notifier = notifier.Notifier(load_config(site.write_config(INCIDENTS), {"notify": receiver}))
        site.closing(self).start()

    def run(self):
        self.notifier.run()

    def until(self, condition):
        eventually(lambda: not self.is_alive() or condition())
        assert self.is_alive()
        return self

    def close(self):
        self.notifier.stop()
        self.join(PATIENCE)


@pytest.fixture
def write(site):
    site.create(f"{site.group}.incidents", partitions=2)

    def send(*events):
        site.send(events, [*map(key_of, events)], events[0]["partition"], f"{site.group}.incidents")

    return send


def test_a_fault_pages_and_resolves_and_sigterm_stops_cleanly(site, alertmanager):
    rule = '[rules.overload]\nwhen = "load > 100"\nalways_alert = true\n'
    config = site.write_config(f'{INCIDENTS}{rule}[notify]\nalertmanager = ["{alertmanager.url}"]')
    site.create()
    command = site.spawn("notify", config)
    eventually(lambda: command.poll() or command.logged("interrupted"))
    assert "does not exist yet" in command.errors_text
    site.send([{"load": 500}])
    Run(site, config).scored(1)
    (alert,) = eventually(alertmanager.alerts)
    assert alert["labels"]["incident"] == site.read(site.results)[0].json["incident"]
    site.send([{"load": 1}] * 100)
    eventually(lambda: not alertmanager.alerts())
    command.terminate()
    assert command.wait(PATIENCE) == 0 and command.logged("stopped")


def test_a_restart_repeats_nothing_and_misses_nothing(either, write, hook):
    write(event("old"), event("old", "closed"), event("open"))
    Notifying(either, webhook=hook.url).until(hook.taken).close()
    write(event("open", "closed"), event("brief"), event("brief", "closed"))
    running = Notifying(either, webhook=hook.url).until(lambda: len(hook.taken()) >= 4)
    aborted = either.closing(either.client().producer(f"{either.group}.aborted"))
    aborted.begin()
    aborted.deliver(
        TopicPartition(f"{either.group}.incidents", 1), [b"1:x"], [json.dumps(event("x")).encode()]
    )
    either.closing(either.client().producer(f"{either.group}.aborted"))
    write(event("last", partition=1))
    running.until(lambda: len(hook.taken()) >= 5)
    assert hook.taken() == [
        ("open", "opened"),
        ("open", "closed"),
        ("brief", "opened"),
        ("brief", "closed"),
        ("last", "opened"),
    ]


def test_open_alerts_are_refreshed_after_either_side_restarts(site, write, alertmanager, monkeypatch):
    monkeypatch.setattr(backlog, "REMINDER_SECONDS", 0.1)
    write(event("a"), event("b"))
    Notifying(site, alertmanager=[alertmanager.url]).until(alertmanager.alerts).close()
    write(event("b", "worse", severity="critical"))
    running = Notifying(site, alertmanager=[alertmanager.url])
    expected = [("a", "warning"), ("b", "critical")]
    running.until(lambda: alertmanager.firing("incident", "severity") == expected)

    alertmanager.close()  # it keeps alerts only in memory
    alertmanager.start()
    running.until(lambda: alertmanager.firing("incident", "severity") == expected)
    write(event("a", "closed"))
    running.until(lambda: alertmanager.firing("incident") == [("b",)])

    def fail(*arguments):
        raise RetriableError("the brokers are away")

    monkeypatch.setattr(Subscription, "__init__", fail)
    monkeypatch.setattr(Subscription, "check_topic", fail)
    for _ in range(2):
        expiry = alertmanager.alerts()[0]["endsAt"]
        running.until(lambda expiry=expiry: alertmanager.alerts()[0]["endsAt"] > expiry)


def test_an_incident_that_closed_while_it_was_away_does_not_fire_again(site, write, hook):
    write(event("a"))
    Notifying(site, alertmanager=[hook.url]).until(lambda: hook.requests).close()
    hook.requests.clear()
    write(event("a", "closed"))
    Notifying(site, alertmanager=[hook.url]).until(lambda: hook.requests).close()
    assert [fires(alert) for each in hook.requests for alert in each.json] == [False]


def test_an_outage_leaves_events_in_kafka_even_across_a_restart(site, write, hook, monkeypatch):
    monkeypatch.setattr(backlog, "MOST_NOTICES", 1)
    hook.answer = lambda body: 503
    write(event("a"))
    with closing(Notifying(site, webhook=hook.url).until(lambda: hook.requests)) as running:
        write(event("a", "closed"), event("b"))
        attempts = len(hook.requests)
        running.until(lambda: len(hook.requests) > attempts + 2)
        assert running.notifier._backlog.waiting(0) == [None]
    running = Notifying(site, webhook=hook.url)
    hook.answer = lambda body: 200
    running.until(lambda: len(hook.taken()) >= 3)
    assert hook.taken() == [("a", "opened"), ("a", "closed"), ("b", "opened")]
