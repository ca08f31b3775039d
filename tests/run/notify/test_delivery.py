"""From messages to receivers, with no broker."""

import json
import ssl
import time
from base64 import b64encode
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from streamens.config.loading import load_config
from streamens.config.notify import NotifySettings
from streamens.errors import ConfigError
from streamens.run import backoff
from streamens.run.delivery import backlog as backlogs
from streamens.run.delivery import sink as sinks
from streamens.run.delivery.alertmanager import Alertmanager
from streamens.run.delivery.backlog import Backlog
from streamens.run.delivery.events import key_of
from streamens.run.delivery.webhook import Webhook
from streamens.run.notify.notifier import Notifier
from streamens.run.notify.pages import Choices, Pages, readable
from streamens.state.envelope import pack, unpack
from streamens_connectors.kafka.interface import Messages
from tests.broker.server import make_certificate
from tests.broker.site import eventually
from tests.run.metrics.scraping import Scrape, tool
from tests.run.notify import receivers
from tests.run.notify.receivers import Hook, event, fires

SECRET = "hunter2"


@pytest.fixture
def no_grace(monkeypatch):
    monkeypatch.setattr(backlogs, "REFUSAL_SECONDS", 0)


def to_alertmanager(*urls):
    return Backlog(Alertmanager(NotifySettings(alertmanager=urls), "hosts"))


def to_webhook(**settings):
    return Backlog(Webhook(NotifySettings(**settings), "hosts"))


def read(backlog, keys, values):
    messages = Messages([*range(len(keys))], keys, values, [0] * len(keys), len(keys))
    Pages(backlog, (), {0: Choices()}).take([readable(0, messages)])


def tell(backlog, *events):
    """Until nothing is left, or for many attempts."""
    read(backlog, [*map(key_of, events)], [json.dumps(each).encode() for each in events])
    for _ in range(20):
        if backlog.waiting(0):
            backlog.deliver()


def test_a_change_of_severity_or_kind_leaves_one_alert_and_a_close_none(alertmanager):
    backlog = to_alertmanager(alertmanager.url)
    tell(backlog, event("a"))
    assert alertmanager.firing("kind", "severity") == [("anomaly", "warning")]
    tell(backlog, event("a", "worse", severity="critical"))
    assert alertmanager.firing("kind", "severity") == [("anomaly", "critical")]
    tell(backlog, event("a", "worse", kind="frozen"), event("a", "worse", kind="absent"))
    assert alertmanager.firing("kind", "severity") == [("absent", "warning")]
    tell(backlog, event("a", "closed", kind="empty"))
    assert alertmanager.alerts() == []


@pytest.mark.parametrize("time", [0.0, 4e9, None])
def test_an_alert_fires_and_resolves_whatever_its_event_time(alertmanager, time):
    backlog = to_alertmanager(alertmanager.url + "/")
    tell(backlog, event("a", time=time, start=time))
    assert alertmanager.firing("incident") == [("a",)]
    tell(backlog, event("a", "closed", time=time, start=time, end=time))
    assert alertmanager.alerts() == []


def test_text_stays_text_and_partitions_stay_apart(alertmanager):
    key = '", severity="none\r\nX: {{ .Labels }} <b>é\x00'
    tell(to_alertmanager(alertmanager.url), event("a", key=key), event("a", partition=1, key="k" * 5000))
    first, second = sorted(alertmanager.alerts(), key=lambda alert: alert["labels"]["partition"])
    assert first["labels"] == {
        "alertname": "StreamensIncident",
        "pipeline": "hosts",
        "incident": "a",
        "partition": "0",
        "key": key,
        "kind": "anomaly",
        "severity": "warning",
    }
    assert first["annotations"]["summary"] == f"{key}: load is 500"
    assert first["annotations"]["start"].startswith("2014-05-13T16:53:20")
    assert json.loads(first["annotations"]["fields"])[0]["expected"] == 20
    assert second["labels"]["key"] == "k" * 1000


def test_each_member_is_told_and_one_that_is_down_holds_up_nothing(alertmanager, hook, logged, monkeypatch):
    monkeypatch.setattr(backoff, "monotonic", lambda: 0.0)
    backlog = to_alertmanager(hook.url, alertmanager.url)
    tell(backlog, event("a"))
    hook.answer = lambda body: 503
    tell(backlog, event("b"))
    tell(backlog, event("c"))
    assert alertmanager.firing("incident") == [("a",), ("b",), ("c",)]
    assert [(each.path, each.status) for each in hook.requests] == [
        ("/api/v2/alerts", 200),
        ("/api/v2/alerts", 503),
    ]
    assert [(line["event"], line["receiver"]) for line in logged] == [("receiver_failed", hook.url)]


def test_an_incident_that_is_already_over_does_not_fire(hook):
    others = [event(str(number)) for number in range(100)]
    tell(to_alertmanager(hook.url), event("over"), *others, event("over", "closed"))
    sent = [alert for each in hook.requests for alert in each.json]
    assert {fires(alert) for alert in sent if alert["labels"]["incident"] == "over"} == {False}
    assert sum(map(fires, sent)) == 100


def test_a_refused_batch_loses_only_the_alert_at_fault(hook, logged, no_grace):
    hook.answer = lambda alerts: 400 if "bad" in [alert["labels"]["incident"] for alert in alerts] else 200
    tell(to_alertmanager(hook.url), event("a"), event("bad"), event("b"))
    assert [each.json[0]["labels"]["incident"] for each in hook.requests if each.status == 200] == ["a", "b"]
    assert [(line["event"], line["incident"], line["offset"]) for line in logged if "incident" in line] == [
        ("event_refused", "bad", 1)
    ]


@pytest.mark.parametrize("status", [400, 403, 404, 422])
def test_events_that_alone_are_refused_are_logged_and_passed(hook, logged, status, no_grace):
    hook.answer = lambda body: status if body["id"].startswith("bad") else 200
    backlog = to_webhook(webhook=hook.url)
    tell(backlog, event("bad1"), event("bad2"), event("a"), event("a", "closed"))
    assert hook.taken() == [("a", "opened"), ("a", "closed")]
    assert [line["incident"] for line in logged if line["event"] == "event_refused"] == ["bad1", "bad2"]
    assert not backlog.waiting(0)


@pytest.mark.parametrize("status", [302, 400, 401, 404, 413, 422, 429, 500])
def test_nothing_is_lost_or_reordered_while_everything_is_refused(hook, logged, status, no_grace):
    hook.answer = lambda body: status
    backlog = to_webhook(webhook=hook.url)
    tell(backlog, event("a"), event("b"), event("a", "closed"))
    hook.answer = lambda body: 200
    tell(backlog)
    assert [what for name, what in hook.taken() if name == "a"] == ["opened", "closed"]
    assert len(hook.taken()) == len({each.headers["Idempotency-Key"] for each in hook.requests}) == 3
    assert {each.path for each in hook.requests} == {"/"}
    assert [line["event"] for line in logged] == ["receiver_failed", "receiver_recovered"]


def test_a_receiver_that_refuses_every_other_request_loses_nothing(hook):
    hook.answer = lambda body: 400 if len(hook.requests) % 3 else 200
    tell(to_webhook(webhook=hook.url), *map(event, "abcde"))
    assert sorted(hook.taken()) == [(name, "opened") for name in "abcde"]


def test_a_refused_event_does_not_delay_the_next_page(hook, monkeypatch):
    monkeypatch.setattr(backoff, "monotonic", lambda: 0.0)
    hook.answer = lambda body: 400 if body["id"] == "bad" else 200
    tell(backlog := to_webhook(webhook=hook.url), event("bad"))
    assert not backlog.is_due
    backlog.add(0, b"0:a", event("a"))
    backlog.deliver_due()
    assert hook.taken() == [("a", "opened")]


def test_plain_http_to_a_tls_alertmanager_is_named_and_loses_nothing(tmp_path, logged, no_grace):
    tool("openssl", package="openssl")
    certificate, key = make_certificate(tmp_path)
    with closing(receivers.Alertmanager(tmp_path, tls=(certificate, key))) as server:
        tell(backlog := to_alertmanager(server.url), event("a"), event("b"))
        assert logged[0]["cause"].endswith("it speaks TLS, begin the URL with https://")
        assert backlog.waiting(0) == [0, 1]
        secure = NotifySettings(alertmanager=(server.url.replace("http", "https"),), ca_file=str(certificate))
        backlog.receiver = Alertmanager(secure, "hosts")
        tell(backlog)
        assert not backlog.waiting(0) and not backlog.dropped


def test_a_member_that_missed_a_resolution_gets_it_when_it_answers_again(alertmanager, hook):
    backlog = to_alertmanager(hook.url, alertmanager.url)
    tell(backlog, event("a"))
    backlog.remind_if_due()
    hook.answer = lambda body: 503
    tell(backlog, event("a", "closed"))
    hook.answer = lambda body: 200
    eventually(lambda: backlog.remind_if_due() or backlog.deliver_due() or hook.requests[-1].status == 200)
    assert [(alert["labels"]["incident"], fires(alert)) for alert in hook.requests[-1].json] == [("a", False)]


@pytest.mark.parametrize(("age", "repeats"), [(60, 1), (3600, 0)])
def test_a_recent_resolution_is_repeated_after_a_restart(hook, age, repeats):
    backlog = to_alertmanager(hook.url)
    backlog.recall(0, b"0:a", event("a", "closed", time=time.time() - age))
    backlog.remind_if_due()
    backlog.deliver_due()
    assert [fires(alert) for each in hook.requests for alert in each.json] == [False] * repeats


def test_an_alert_has_the_shared_labels_and_keeps_them_as_it_grows(alertmanager):
    shared = {"team": "pay", "pod": "a", "__name__": "up", "severity": "low", "1 é": "x"}
    backlog = to_alertmanager(alertmanager.url)
    tell(backlog, event("a") | {"labels": shared, "url": "http://localhost/incidents/a"})
    (first,) = alertmanager.alerts()
    expected = {"team": "pay", "metric": "up", "severity": "warning", "exported_severity": "low", "_1__": "x"}
    assert expected.items() <= first["labels"].items()
    assert first["generatorURL"] == "http://localhost/incidents/a"
    tell(backlog, event("a", "worse") | {"labels": {"team": "pay"}})
    (grown,) = alertmanager.alerts()
    assert (grown["fingerprint"], grown["startsAt"]) == (first["fingerprint"], first["startsAt"])
    tell(backlog, event("a", "closed") | {"labels": {}})
    assert alertmanager.alerts() == []


def test_the_shipped_route_sends_a_short_incident_while_another_is_open(tmp_path, hook):
    routes = yaml.safe_load((Path(__file__).parents[3] / "deploy/alertmanager/alertmanager.yml").read_text())
    routes["route"]["routes"][0] |= {"group_wait": "0s", "group_interval": "1h"}
    routes["receivers"][0]["webhook_configs"] = [{"url": hook.url}]
    with closing(receivers.Alertmanager(tmp_path, yaml.safe_dump(routes))) as server:
        backlog = to_alertmanager(server.url)
        for count, name in enumerate("ab", 1):
            tell(backlog, event(name))
            eventually(lambda count=count: len(hook.requests) == count)
    assert [each.json["commonLabels"]["incident"] for each in hook.requests] == ["a", "b"]


def test_an_incident_that_came_and_went_in_an_outage_still_fires(hook, monkeypatch):
    def sink():
        return sinks.IncidentSink(Alertmanager(NotifySettings(alertmanager=(hook.url,)), "hosts"))

    before, after = sink(), sink()
    hook.answer = lambda body: 503
    for name, ended in {"recent": time.time() - 600, "stale": time.time() - 86_400}.items():
        before.add(event(name))
        before.add(event(name, "closed", time=ended))
    before.deliver()
    hook.answer = lambda body: 200
    after.restore(json.loads(json.dumps(before.state())))
    after.deliver()
    after.deliver()
    assert {each["labels"]["incident"]: fires(each) for each in hook.requests[-1].json} == {
        "recent": True,
        "stale": False,
    }
    monkeypatch.setattr(sinks, "FIRING_SECONDS", 0)
    after.deliver()
    assert [(each["labels"]["incident"], fires(each)) for each in hook.requests[-1].json] == [
        ("recent", False)
    ]


def test_a_sink_that_is_full_drops_its_oldest_events_and_counts_them(hook, logged, monkeypatch):
    monkeypatch.setattr(backlogs, "MOST_NOTICES", 2)
    sink = sinks.IncidentSink(Webhook(NotifySettings(webhook=hook.url), "hosts"))
    for name in "abc":
        sink.add(event(name))
    sink.deliver()
    assert (hook.taken(), sink.backlog.dropped) == ([("b", "opened"), ("c", "opened")], 1)


def test_a_chat_gets_text_that_holds_no_markup(hook):
    tell(to_webhook(webhook=hook.url), event("a", key="<!channel>"))
    assert hook.requests[0].json["text"] == "[firing] &lt;!channel&gt;: load is 500"


def test_the_notifier_serves_metrics(hook, logged):
    kafka = {"brokers": ["localhost:9092"], "input": "in"}
    settings = {"kafka": kafka, "incidents": {"enabled": True}, "notify": {"webhook": hook.url}}
    notifier = Notifier(load_config(None, settings))
    notifier.serve_metrics("127.0.0.1", 0)
    hook.answer = lambda body: 200 if body["id"] == "a" else 503
    tell(notifier._backlog, event("a"), event("b"))
    scrape = Scrape.of(f"http://127.0.0.1:{logged[0]['port']}/metrics")
    assert scrape.by("outcome", "delivery_requests_total") == {"taken": 1, "refused": 0, "failed": 19}
    assert (scrape.total("delivery_waiting"), scrape.total("delivery_open_incidents")) == (1, 2)


def test_waits_double_up_to_a_limit(monkeypatch):
    now, waits, pause = [0.0], [], backoff.Backoff()
    monkeypatch.setattr(backoff, "monotonic", lambda: now[0])
    monkeypatch.setattr(backoff, "LONGEST_SECONDS", 3)
    for _ in range(5):
        pause.fail()
        began = now[0]
        while not pause.is_due:
            now[0] += 0.5
        waits.append(now[0] - began)
    assert waits == [0.5, 1, 2, 3, 3]


def test_a_foreign_message_is_skipped_and_a_tombstone_resolves(hook, logged):
    backlog = to_webhook(webhook=hook.url)
    tell(backlog, event("a"))
    read(backlog, [b"0:a", None, b"x", b"0:unknown", b"0:a"], [b"\xff", b"[]", b'{"id": 1}', None, None])
    tell(backlog)
    assert [each.json["status"] for each in hook.requests] == ["firing", "resolved"]
    assert hook.requests[0].json == {
        "status": "firing",
        "pipeline": "hosts",
        "text": "[firing] web: load is 500",
    } | event("a")
    assert [(line["event"], line["offset"]) for line in logged] == [
        ("event_unreadable", at) for at in range(3)
    ]


def test_secrets_are_sent_and_read_again_but_never_logged(hook, logged, tmp_path, monkeypatch):
    monkeypatch.setenv("HOOK", f"{hook.url}/{SECRET}")
    (token := tmp_path / "token").write_text(f"old-{SECRET}\n")
    backlog = to_webhook(webhook_env="HOOK", token_file=str(token))
    hook.answer = lambda body: 401
    tell(backlog, event("a"))
    token.unlink()
    tell(backlog)
    token.write_text(f"new-{SECRET}")
    hook.answer = lambda body: 200
    tell(backlog)
    first, last = hook.requests[0], hook.requests[-1]
    assert (first.path, first.headers["Authorization"]) == (f"/{SECRET}", f"Bearer old-{SECRET}")
    assert last.headers["Authorization"] == f"Bearer new-{SECRET}"
    assert [line.get("cause") for line in logged] == ["HTTP 401 Unauthorized", None]
    assert SECRET not in str(logged)


def test_a_certificate_is_trusted_only_once_its_authority_is_named(logged, tmp_path, monkeypatch):
    tool("openssl", package="openssl")
    certificate, key = make_certificate(tmp_path)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)
    with closing(Hook(tls)) as hook:
        doubting = to_webhook(webhook=hook.url)
        read(doubting, [b"0:a"], [json.dumps(event("a")).encode()])
        doubting.deliver()
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        tell(to_webhook(webhook=hook.url), event("b"))
    assert hook.taken() == [("b", "opened")]
    assert logged[0]["cause"] == "TLS: CERTIFICATE_VERIFY_FAILED"


def test_basic_authentication(hook, monkeypatch):
    monkeypatch.setenv("PASSWORD", "pä:ss\nword")
    tell(to_webhook(webhook=hook.url, username="pager", password_env="PASSWORD"), event("a"))
    assert (
        hook.requests[0].headers["Authorization"]
        == "Basic " + b64encode("pager:pä:ss\nword".encode()).decode()
    )


@pytest.mark.parametrize(
    ("notify", "message"),
    [
        (None, r"needs a \[notify\] table"),
        ({}, "notify: set one of alertmanager, webhook"),
        ({"alertmanager": ["http://localhost"], "webhook": "http://localhost"}, "set one of"),
        ({"alertmanager": ["localhost:9093"]}, "alertmanager: each URL must begin with http"),
        ({"alertmanager": [f"http://me:{SECRET}@localhost"]}, "must hold no name or password"),
        ({"alertmanager": [f"http://localhost?key={SECRET}"]}, "must have no query"),
        ({"webhook": f"http://localhost:{SECRET}"}, "webhook: the URL must have a valid host and port"),
        ({"webhook": f"file:///{SECRET}"}, "must begin with http"),
        ({"webhook_env": "TWO_LINES"}, "notify.webhook_env: the URL must be ASCII"),
        ({"webhook_env": SECRET}, "notify.webhook_env: the environment variable"),
        ({"webhook": "http://localhost", "token_env": "TWO_LINES"}, "notify.token_env: a token is one line"),
        ({"webhook": "http://localhost", "token_file": SECRET}, "notify.token_file: No such file"),
        ({"webhook": "http://localhost", "token_env": "A", "token_file": "b"}, "at most one"),
        ({"webhook": "http://localhost", "username": "pager"}, "username together with"),
    ],
)
def test_a_bad_setting_is_named_and_not_quoted(notify, message, monkeypatch):
    monkeypatch.setenv("TWO_LINES", f"http://localhost/\n{SECRET}")
    kafka = {"brokers": ["localhost:9092"], "input": "in"}
    with pytest.raises(ConfigError, match=message) as refusal:
        Notifier(load_config(None, {"kafka": kafka, "incidents": {"enabled": True}, "notify": notify}))
    assert SECRET not in str(refusal.value)


def test_the_table_is_left_out_of_checkpoints():
    config = load_config(None, {"notify": {"webhook": f"http://localhost/{SECRET}"}})
    assert SECRET not in str(unpack(pack([], {}, config), "here").config)
