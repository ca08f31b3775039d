"""What must cross partitions: the clock, and the check that the topic is keyed as the settings need."""

import numpy as np
import pytest

from streamens.run.kafka import group_clock
from streamens.run.kafka.offset_metadata import Progress
from tests.broker.site import eventually
from tests.broker.stream import Run
from tests.run.notify.test_notifier import Notifying

FLEET = 'time = "time"\n[anomaly]\nper = "host"\n[incidents]\nenabled = true\n'
WINDOW = '[windows.n]\naggregate = "count"\nover = 100\nper = "host"\n'
HOSTS = "web", "db"
START = 1_700_000_000


@pytest.fixture(autouse=True)
def quick_looks(monkeypatch):
    monkeypatch.setattr(group_clock, "LOOK_SECONDS", 0.3)


def readings(host, minutes):
    noise = np.random.default_rng(minutes[0]).normal(size=len(minutes)).round(3).tolist()
    return [
        {"time": START + 60 * minute, "host": host, "load": 20 + own}
        for minute, own in zip(minutes, noise, strict=True)
    ]


def report(site, minutes, hosts=HOSTS):
    for host in hosts:
        site.send(readings(host, minutes), [host.encode()] * len(minutes), HOSTS.index(host))


def told(site):
    return [
        (each.json["key"], each.json["event"], each.json["kind"])
        for each in site.read(f"{site.group}.incidents")
    ]


def test_a_lone_host_pages_when_it_dies_whoever_has_the_other_partition_and_a_crash_repeats_nothing(either):
    config = either.write_config(FLEET, snapshot_interval="1h")
    either.create(partitions=2)
    report(either, range(200))
    runs = [Run(either, config), Run(either, config)]
    eventually(lambda: either.members() == 2 and all(run.statuses for run in runs))
    eventually(lambda: sum(run.total("results") for run in runs) == 400)
    report(either, range(200, 230), ["web"])
    assert eventually(lambda: told(either)) == [("db", "opened", "absent")]
    eventually(
        lambda: any(outcome.incidents for run in runs for step in run.steps for outcome in step.outcomes)
    )

    for run in runs:
        run.crash()
    run = Run(either, config).until(lambda: either.members() == 1)
    run.until(lambda: len(run.statuses) == 2)
    assert [each.key for each in run.statuses[1].incidents] == ["db"]
    report(either, range(230, 330), reversed(HOSTS))
    run.scored(200)
    assert told(either) == [("db", "opened", "absent"), ("db", "closed", "absent")]


def test_a_fault_in_two_partitions_reaches_the_receiver_as_one_page(site, hook):
    site.create(partitions=2)
    report(site, range(300))
    run = Run(site, site.write_config(FLEET)).scored(600)
    notifying = Notifying(site, webhook=hook.url)
    notifying.until(lambda: notifying.notifier._has_caught_up)
    for number, host in enumerate(HOSTS):
        broken = [each | {"load": 200 + each["load"]} for each in readings(host, range(300, 304))]
        site.send(broken, [host.encode()] * len(broken), number)
    run.scored(608)
    notifying.until(lambda: any(each.json["series_total"] == 2 for each in hook.requests))
    assert [event for _, event, _ in told(site)].count("opened") == 2
    assert [event for _, event in hook.taken()].count("opened") == 1


def test_an_outage_of_the_whole_topic_is_no_one_s_absence(site):
    site.create(partitions=2)
    report(site, range(200))
    run = Run(site, site.write_config(FLEET)).scored(400)
    run.until(lambda: run.snapshots == 2)
    report(site, range(500, 503), ["web"])
    run.until(lambda: run.snapshots > 2)
    assert not told(site)
    report(site, range(503, 520), ["web"])
    assert eventually(lambda: told(site)) == [("db", "opened", "absent")]


@pytest.mark.parametrize(("is_live", "sent", "moves"), [(True, 60, 0), (True, 600, 1), (False, 60, 1)])
def test_a_live_source_that_runs_behind_goes_by_kafka_s_timestamps(is_live, sent, moves):
    class Incidents:
        def waiting(self):
            return 1000, 1400, 100

    own, other = Progress(1000, 0, 0, is_live), Progress(5000, sent, 0, True)
    assert len(group_clock.moves(Incidents(), own, [other])) == moves


@pytest.mark.parametrize(("settings", "cause"), [(FLEET, "anomaly.per"), (WINDOW, "windows.n")])
@pytest.mark.parametrize("has_keys", [True, False])
def test_a_topic_that_spreads_one_host_stops_the_worker(site, settings, cause, has_keys):
    site.create(partitions=2)
    for number, record in enumerate(readings("web", range(6))):
        site.send([record], [b"%d" % number if has_keys else None], number % 2)
    refusal = Run(site, site.write_config(settings)).refusal()
    assert f"{cause}: partitions 0 and 1 of {site.input} both have records with the same host" in refusal
    assert not site.read(site.results)


def test_a_rare_value_under_two_keys_is_enough(site):
    site.create(partitions=2)
    for number, record in enumerate(readings("web", range(2))):
        site.send([record], [b"%d" % number], number)
    assert "windows.n: partitions 0 and 1" in Run(site, site.write_config(WINDOW)).refusal()


def test_a_misspelt_key_field_stops_the_worker_before_any_result(site):
    site.create(partitions=2)
    report(site, range(5))
    refusal = Run(site, site.write_config(FLEET.replace('"host"', '"hosts"'))).refusal()
    assert "Did you mean 'host'" in refusal and not site.read(site.results)


def test_a_producer_may_choose_partitions_itself_and_a_host_may_move_once(site):
    site.create(partitions=2)
    site.send(readings("web", range(5)) + readings("db", range(5)), partition=0)
    site.send(readings("db", range(5, 10)), partition=1)
    Run(site, site.write_config(FLEET + WINDOW)).scored(15).stop()
