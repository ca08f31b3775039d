"""A fleet that is split over partitions pages as it does in one."""

import numpy as np
import pyarrow as pa
import pytest

from streamens.config.loading import load_config
from streamens.run.partitions.engines import Partitioned
from streamens.run.partitions.router import partition_of
from streamens.state.components import restore, snapshot_of
from streamens.state.envelope import pack_apart, unpack
from streamens.stream.clock import RUN_AHEAD
from tests.alerting.test_fleet import LABELS, fleet, samples, with_a_shared_cause
from tests.anomaly.driving import START
from tests.anomaly.metrics import HOUR, SECONDS_A_DAY, by_host, days, during, events, noisy, paged_at, step

LONE = "d", "b", "e"
PARTITIONS = 4


def split(anomaly, key, incidents=None):
    settings = {"time": "at", "anomaly": anomaly, "incidents": {"enabled": True, **(incidents or {})}}
    return Partitioned(load_config(None, settings), key, PARTITIONS)


def lone_hosts(day, **away):
    assert len({partition_of(host, PARTITIONS) for host in LONE}) == len(LONE)
    series = {host: noisy(50, day, seed=seed) for seed, host in enumerate(LONE)}
    return by_host(
        day, **{host: np.where(away.get(host, False), np.inf, own) for host, own in series.items()}
    )


@pytest.mark.parametrize("key", ["service", "metric"])
def test_a_shared_cause_is_one_page_that_names_it_first(key):
    day = days(3.5)
    columns = samples(day, with_a_shared_cause(day))
    whole, outcome = events(anomaly=LABELS, **columns), step(split(LABELS, key), **columns)
    assert paged_at(outcome.incidents) == [3]
    same = {"strength": 0, "standing": None}
    assert outcome.incidents[-1]._replace(**same) == whole[-1]._replace(**same)
    named = outcome.table.filter(outcome.table["incident"].is_valid())
    assert {*named["incident"].to_pylist()} == {whole[0].id} and len(named["partition"].unique()) > 1


def test_other_teams_and_later_faults_page_for_themselves():
    day = days(3.5)
    series = fleet(day)
    for service, start in (("s0", 3), ("s1", 3), ("s2", 3 + HOUR)):
        series[service, "cpu"][during(day, start, 2 * HOUR)] *= 4
    for apart, count in (([], 2), (["service"], 3)):
        outcome = step(split(LABELS, "service", {"apart": apart}), **samples(day, series))
        assert len(paged_at(outcome.incidents)) == count


@pytest.mark.parametrize("seconds", [15, 300])
def test_a_host_that_is_alone_in_its_partition_pages_when_it_dies(seconds):
    day = days(seconds / 100, seconds)
    columns = lone_hosts(day, b=during(day, day[500], day[100]), e=during(day, day[800]))
    found, whole = (
        step(split({"per": "host"}, "host"), **columns).incidents,
        events(**columns, anomaly={"per": "host"}),
    )
    assert [(each.key, each.kind) for each in found if each.event == "opened"] == [
        ("b", "absent"),
        ("e", "absent"),
    ]
    # Alone, it takes a few readings to show that its return is no wrong time.
    doubt = {"opened": 0, "closed": (RUN_AHEAD - 1) * seconds}
    assert {(each.id, each.event): each.time for each in found} == {
        (each.id, each.event): each.time + doubt[each.event] for each in whole
    }


def test_a_gap_that_every_partition_shares_pages_nobody():
    day = days(3)
    away = {host: during(day, 2, (3 + late / 6) * HOUR) for late, host in enumerate(LONE)}
    assert not step(split({"per": "host"}, "host"), **lone_hosts(day, **away)).incidents


def test_a_source_that_runs_behind_the_others_is_not_absent():
    day = days(3)
    columns = lone_hosts(day)
    columns["day"] = columns["day"] - HOUR * (columns["host"] == "b")
    assert not step(split({"per": "host"}, "host"), **columns).incidents


@pytest.mark.parametrize("seed", range(3))
def test_batches_and_restarts_change_nothing(seed):
    random, day = np.random.default_rng(seed), days(3)
    away = {host: during(day, random.uniform(1, 2.5), random.uniform(0, 0.3)) for host in LONE}
    columns = lone_hosts(day, **away)
    columns["cpu"][during(columns["day"], random.uniform(1, 2.5), HOUR)] *= 5
    table = pa.table({"at": np.round(START + columns.pop("day") * SECONDS_A_DAY), **columns})
    rows, engine, found, results = np.arange(len(table)), split({"per": "host"}, "host"), [], []
    whole = split({"per": "host"}, "host").step(table, rows)
    for own in np.split(rows, np.unique(random.integers(1, len(rows), 40))):
        outcome = engine.step(table.take(own), own)
        found, results = [*found, *outcome.incidents], [*results, *outcome.table["incident"].to_pylist()]
        if random.random() < 0.3:
            engines, run = [each.snapshot() for each in engine.engines], snapshot_of({"partitions": engine})
            stored = unpack(b"".join(pack_apart(engines, run, engine.config).whole()), "a test")
            engine = split({"per": "host"}, "host")
            restore({"partitions": engine}, stored.run)
            for each, snapshot in zip(engine.engines, stored.engines, strict=True):
                each.restore(snapshot)
    assert {each.kind for each in found} >= {"absent", "anomaly"}
    assert (found, results) == (whole.incidents, whole.table["incident"].to_pylist())
