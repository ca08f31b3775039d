"""Incidents of several partitions that have one cause, on their way from the topic to a receiver."""

import pytest

from streamens.outcome import IncidentEvent, Member, Opening, Rank, Standing
from streamens.run.delivery.events import key_of
from streamens.run.kafka.incidents_topic import message_of
from tests.broker.site import eventually
from tests.run.notify.receivers import LONG_AGO
from tests.run.notify.test_notifier import Notifying


def event(host, partition, what="opened", at=0, paged=0, weight=1.0, team="shop"):
    labels, time = {"host": host, "team": team}, LONG_AGO + at
    member = Member(labels, host, "load", "anomaly", 9.0, 1.0, 0.0, 2.0, LONG_AGO + paged, 9.0, "high")
    opening = Opening(LONG_AGO + paged, 60.0, labels)
    standing = Standing(0, opening, f"{host}: load", "host", 1, [Rank(host, "load", weight)])
    times = time, LONG_AGO + paged, time if what == "closed" else None
    incident = IncidentEvent(host, what, "anomaly", host, *times, None, "warning", 9.0, time, {}, [], "high")
    own = {"labels": labels, "summary": f"{host}: load", "series": [member], "series_total": 1}
    return message_of(incident._replace(**own, standing=standing), partition)


@pytest.fixture
def write(site):
    site.create(topic := f"{site.group}.incidents", partitions=3)

    def send(*events):
        for each in events:
            site.send([each], [key_of(each)], each["partition"], topic)

    return send


def pages(hook):
    return [each for each in hook.taken() if each[1] != "worse"]


def test_one_cause_is_one_page_across_restarts_whichever_partition_came_first(either, write, hook):
    write(event("web", 2, at=60, paged=60))
    with_web = Notifying(either, webhook=hook.url).until(hook.taken)
    write(event("db", 0, weight=5.0), event("mail", 1, team="post"))  # db paged sooner, but comes later
    with_web.until(lambda: len(hook.taken()) == 3).close()
    (worse,) = (each.json for each in hook.requests if each.json["event"] == "worse")
    assert (worse["id"], worse["key"], worse["labels"]) == ("web", "web", {"team": "shop"})
    assert worse["summary"] == "db: load; then load on 1 other host" and "standing" not in worse

    write(event("web", 2, "closed", 4000, 60), event("late", 1, at=4000, paged=4000))
    Notifying(either, webhook=hook.url).until(lambda: len(hook.taken()) == 4).close()
    write(event("db", 0, "closed", 5000))
    Notifying(either, webhook=hook.url).until(lambda: len(hook.taken()) == 5).close()
    assert pages(hook) == [("web", "opened"), ("mail", "opened"), ("late", "opened"), ("web", "closed")]


def test_a_page_that_was_not_delivered_is_not_lost_because_another_joined_it(site, write, hook):
    write(event("first", 0, team="post"))
    running = Notifying(site, webhook=hook.url).until(hook.taken)
    hook.answer = lambda body: 503
    write(event("web", 1, weight=9.0), event("db", 2, at=1, paged=1), event("app", 0, at=2, paged=2))
    running.until(lambda: len(running.notifier._backlog.waits()) == 2).close()
    hook.answer = lambda body: 200
    write(*(event(host, at, "closed", 4000) for at, host in enumerate(["app", "web", "db"])))
    Notifying(site, webhook=hook.url).until(lambda: ("web", "closed") in hook.taken())
    assert pages(hook) == [("first", "opened"), ("web", "opened"), ("web", "closed")]


def test_a_second_notifier_stands_by_and_alertmanager_has_one_alert(site, write, alertmanager):
    write(event("web", 1), event("db", 2, at=30, paged=30), event("app", 0, at=60, paged=60))
    both = [Notifying(site, alertmanager=[alertmanager.url]) for _ in range(2)]
    assert eventually(lambda: alertmanager.firing("incident", "host")) == [("web", "web")]
    write(event("web", 1, "closed", 4000), event("app", 0, "closed", 4000, 60))
    both[0].close()
    write(event("late", 0, at=4000, paged=4000))
    both[1].until(lambda: alertmanager.firing("incident") == [("late",), ("web",)])
    write(event("db", 2, "closed", 4100, 30))
    both[1].until(lambda: alertmanager.firing("incident") == [("late",)])
