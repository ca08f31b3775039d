"""No page is lost, and none is resolved while its fault goes on."""

import numpy as np
import pytest

from streamens.errors import ConfigError
from tests.anomaly.driving import START
from tests.anomaly.metrics import (
    HOUR,
    MINUTE,
    by_host,
    day_of,
    days,
    during,
    engine,
    events,
    noisy,
    paged_at,
    pages,
    step,
    traffic,
)

PER_HOST = {"per": "host"}


def hosts(day, count=3):
    return {f"h{seed}": noisy(40, day, seed=seed) for seed in range(count)}


@pytest.mark.parametrize(("seconds", "stated", "length"), [(15, "1d", 1), (300, "2d", 2)])
def test_an_outage_stays_open_for_the_stated_time_and_then_pages_no_more(seconds, stated, length):
    day = days(4 + length, seconds)
    ratio = noisy(np.where(day >= 2, 0.5, 0.001), day, 0.1)
    found = events(day, {"accept_after": stated}, error_ratio=ratio)
    assert paged_at(found) == [2]
    assert (found[-1].event, found[-1].resolution) == ("closed", "accepted")
    assert day_of(found[-1].time) == pytest.approx(2 + length, abs=MINUTE)


def test_a_change_is_not_accepted_in_under_a_day():
    with pytest.raises(ConfigError, match="a day or more"):
        engine({"accept_after": "6h"})


def test_a_second_fault_pages_while_the_first_is_open():
    day = days(5)
    memory = noisy(40, day) * np.where(during(day, 4, 10 * HOUR), 2, 1)
    latency = noisy(100, day, seed=1) * np.where(during(day, 4.125, HOUR), 3, 1)
    found = pages(events(day, memory=memory, latency=latency), after=3)
    assert [(day_of(each.time), each.fields[0].field) for each in found] == [
        (4, "memory"),
        (4.125, "latency"),
    ]


def test_a_fault_does_not_hide_a_lesser_one_after_it():
    day = days(0.5, 60)
    latency = noisy(100, day) * (1 + 4 * during(day, 0.2, 50 * MINUTE) + 3.5 * during(day, 0.3, 20 * MINUTE))
    assert paged_at(events(day, latency=latency)) == pytest.approx([0.2, 0.3], abs=3 * MINUTE)


def test_the_minimum_duration_must_be_unbroken():
    day, settings = days(3, 60), {"min_duration": "10m"}
    blips = during(day, 2.5, 6 * MINUTE) | during(day, 2.5 + 7 * MINUTE, 6 * MINUTE)
    assert events(day, None, settings, latency=noisy(100, day) + 300 * blips) == []
    lasting = noisy(100, day) + 300 * during(day, 2.5, 13 * MINUTE)
    assert paged_at(events(day, None, settings, latency=lasting)) == [round(2.5 + 10 * MINUTE, 6)]


def test_shared_gaps_and_earlier_outages_do_not_lengthen_the_wait_for_a_dead_key():
    day = days(8, 60)
    fleet = hosts(day)
    for values in fleet.values():
        values[during(day, 1.2, 3 * HOUR) | during(day, 2.4, 3 * HOUR)] = np.inf
    deaths = [3.6, 4.8, 7.1]
    for start in deaths:
        fleet["h0"][during(day, start, 4 * HOUR)] = np.inf
    found = pages(events(anomaly=PER_HOST, **by_host(day, **fleet)))
    assert [(each.key, each.kind) for each in found] == [("h0", "absent")] * 3
    assert [day_of(each.time) for each in found] == pytest.approx(deaths, abs=8 * MINUTE)


def test_a_value_that_is_missing_every_night_is_missed_only_by_day():
    day = days(14, 120)
    values = np.where((day % 1 < 0.25) | (day % 7 >= 5) | during(day, 10.5, HOUR), np.nan, noisy(80, day))
    assert paged_at(events(day, p99=values), after=7) == pytest.approx([10.5], abs=15 * MINUTE)


def test_a_file_that_is_grouped_by_key_gives_the_sorted_files_pages():
    day = days(3, 600)
    fleet = hosts(day, 5)
    fleet["h2"][during(day, 2.5, HOUR)] *= 3
    rows = by_host(day, **fleet)
    grouped = {name: column[np.argsort(rows["host"], kind="stable")] for name, column in rows.items()}
    found = [
        [(each.key, day_of(each.time)) for each in pages(events(anomaly=PER_HOST, **own))]
        for own in (rows, grouped)
    ]
    assert found == [[("h2", 2.5)]] * 2


def test_planned_work_is_kept_out_of_the_past():
    day = days(6)
    values = traffic(day) + 2000 * during(day, 3, 2)
    start, end = (np.datetime64(START + 86_400 * each, "s").item() for each in (3, 5))
    assert events(day, None, {"mute": [{"start": start, "end": end}]}, requests=values) == []


def test_a_dead_host_outranks_one_more_thread():
    day = days(4)
    (thread,) = [each for each in events(day, threads=7 + (day >= 2)) if each.event == "closed"] or [None]
    assert thread is None or thread.severity == "warning"
    fleet = hosts(day)
    fleet["h0"][day >= 3.5] = np.inf
    assert [each.severity for each in events(anomaly=PER_HOST, **by_host(day, **fleet))] == ["critical"]


def test_hundreds_of_hosts_each_have_their_own_past():
    day, names = days(0.25).repeat(400), np.tile([f"h{each}" for each in range(400)], 72)
    level = np.tile(np.arange(400.0) + 100, 72) * np.where((names == "h399") & (day >= 0.125 + HOUR), 0.2, 1)
    columns = {f"m{seed}": noisy(level, day, 0.01, seed) for seed in range(10)}
    assert [each.key for each in pages(events(day, PER_HOST, host=names, **columns))] == ["h399"]


def test_a_key_past_the_cap_is_refused_loudly():
    day = days(1)
    pipeline = engine(PER_HOST | {"max_keys": 2})
    rows = by_host(day, **hosts(day))
    outcome = step(pipeline, **rows)
    assert outcome.table["anomaly_score"].filter(rows["host"] == "h2").null_count == len(day)
    assert [(each.event, each.kind, each.severity) for each in outcome.incidents] == [
        ("opened", "unwatched", "critical")
    ]
    assert "anomaly.max_keys" in pipeline.status().warnings[-1]
    later = step(pipeline, **by_host(day + 1, **hosts(day, 2)))
    assert [each.event for each in later.incidents if each.kind == "unwatched"] == ["closed"]


def test_a_target_that_goes_down_pages_though_an_earlier_incident_is_open():
    day = days(1, 60)
    series = {
        'load{instance="a"}': noisy(100, day) * np.where(day >= 0.8, 5, 1),
        'up{instance="a"}': 1.0 * (day < 0.8 + 20 * MINUTE),
    }
    rows = by_host(day, **series)
    found = paged_at(events(rows["day"], PER_HOST, host=rows["host"], value=rows["cpu"]))
    assert found == pytest.approx([0.8, 0.8 + 20 * MINUTE], abs=3 * MINUTE)
