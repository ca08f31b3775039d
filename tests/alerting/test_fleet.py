"""Many series: one page for each fault, the likely cause first, and one budget for them all."""

import numpy as np
import pytest

from streamens import labelsets
from streamens.alerting.budget import PLAIN, WEEK, Budget
from streamens.errors import ConfigError
from streamens.run.partitions.engines import Partitioned
from tests.anomaly.metrics import (
    HOUR,
    MINUTE,
    day_of,
    days,
    during,
    engine,
    events,
    noisy,
    paged_at,
    pages,
    step,
)
from tests.contract.streams import reopened

LABELS = {"per": ["service", "metric"]}
LEVELS = {"cpu": 30, "memory": 60, "latency": 100}


def fleet(day, count=6):
    return {
        (f"s{service}", metric): noisy(level, day, seed=10 * service + number)
        for service in range(count)
        for number, (metric, level) in enumerate(LEVELS.items())
    }


def samples(day, series, names=("service", "metric")):
    """One a row. An infinite value is not reported."""
    values = np.column_stack([*series.values()])
    rows, columns = np.nonzero(~np.isinf(values))
    labels = {name: own[columns] for name, own in zip(names, np.array([*series]).T, strict=True)}
    return {"day": day[rows], **labels, "value": values[rows, columns]}


def scraped(day, series):
    keys = {
        (labelsets.text({"__name__": metric, "instance": host}),): own
        for (host, metric), own in series.items()
    }
    return samples(day, keys, ["series"])


def with_a_shared_cause(day):
    series = fleet(day)
    series["s4", "cpu"][during(day, 3, HOUR)] *= 4
    for service in ("s0", "s1", "s2", "s3"):
        series[service, "latency"][during(day, 3 + 5 * MINUTE, 55 * MINUTE)] *= 2
    return series


def test_a_shared_cause_is_one_page_that_names_it_first():
    day = days(3.5)
    found = events(anomaly=LABELS, **samples(day, with_a_shared_cause(day)))
    assert paged_at(found) == [3]
    closed = found[-1]
    assert closed.summary == "s4: cpu 4 times usual since 00:00; then latency on 4 other services"
    assert (closed.series_total, closed.labels, closed.key) == (5, {}, found[0].key)
    first = closed.series[0]
    assert (first.labels, day_of(first.since)) == ({"service": "s4", "metric": "cpu"}, 3)
    assert first.observed == pytest.approx(4 * first.expected, rel=0.1)
    assert max(each.series_total for each in found if each.event == "worse") >= 4


def test_there_is_an_event_when_another_cause_comes_first():
    day = days(3.5)
    series = fleet(day)
    series["s0", "latency"][during(day, 3, HOUR)] *= 2
    series["s1", "cpu"][during(day, 3 + 5 * MINUTE, HOUR)] *= 3
    firsts = [each.series[0].labels["service"] for each in events(anomaly=LABELS, **samples(day, series))]
    assert (firsts[0], firsts[-2]) == ("s0", "s1")


def test_wide_rows_and_a_metric_field_that_per_leaves_out_give_the_same_incidents():
    day = days(3.5)
    series = with_a_shared_cause(day)
    services = sorted({service for service, _ in series})
    wide = {metric: np.column_stack([series[each, metric] for each in services]).ravel() for metric in LEVELS}
    runs = (
        events(anomaly=LABELS, **samples(day, series)),
        events(anomaly={"per": "service"}, **samples(day, series)),
        events(day.repeat(len(services)), {"per": "service"}, service=np.tile(services, len(day)), **wide),
    )
    told = [[(each.event, each.start, each.summary) for each in run if each.event != "worse"] for run in runs]
    assert told[0] == told[1] == told[2] != []


def test_faults_that_merely_overlap_stay_apart_and_a_long_one_does_not_swallow_the_next():
    day = days(4)
    series = fleet(day)
    series["s0", "memory"][during(day, 3, 12 * HOUR)] *= 2
    series["s0", "latency"][during(day, 3, HOUR) | during(day, 3.25, HOUR)] *= 3
    series["s1", "latency"][during(day, 3.125, HOUR)] *= 3
    assert paged_at(events(anomaly=LABELS, **samples(day, series))) == [3, 3.125, 3.25]


def test_two_teams_never_share_an_incident():
    day = days(3.5)
    series = {
        (team, "cpu"): noisy(30, day, seed=seed) * (1 + 2 * during(day, 3, HOUR))
        for seed, team in enumerate("ab")
    }
    rows = samples(day, series, ("team", "metric"))
    assert [each.labels["team"] for each in pages(events(anomaly={"per": "team"}, **rows))] == ["a", "b"]
    assert len(pages(events(anomaly={"per": "team"}, incidents={"apart": []}, **rows))) == 1


def test_a_dead_target_is_one_page_with_a_capped_list():
    day = days(1)
    series = {(host, f"m{each}x"): noisy(50, day, seed=each) for host in "ab" for each in range(40)}
    for each in range(40):
        series["a", f"m{each}x"][day >= 0.75] = np.inf
    (opened,) = events(anomaly=LABELS, **samples(day, series))
    assert (opened.kind, opened.series_total, len(opened.series)) == ("absent", 40, 20)
    assert (opened.labels, opened.summary) == ({"service": "a"}, "a: no report since 17:55")


def test_a_scraped_target_pages_when_it_is_down_and_not_when_it_is_retired_or_idle():
    day = days(1)
    series = fleet(day, 3) | {(f"s{each}", "up"): np.ones(len(day)) for each in range(3)}
    for (host, metric), values in series.items():
        if host != "s2":
            values[day >= (0.5 if host == "s0" else 0.75)] = 0 if (host, metric) == ("s1", "up") else np.inf
    series["s2", "latency"][day >= 0.3] = np.nan
    found = events(anomaly={"per": "series"}, **scraped(day, series))
    assert [(each.labels["instance"], day_of(each.time)) for each in pages(found)] == [("s1", 0.75)]
    assert (found[-1].kind, found[-1].series_total) == ("absent", 4)


@pytest.mark.parametrize(("factor", "paged"), [(1.2, []), (8, ["new"])])
def test_a_replaced_pod_is_not_absent_and_its_successor_pages_if_it_is_born_broken(factor, paged):
    day = days(3, 60)
    series = fleet(day, 5)
    for metric in LEVELS:
        series["new", metric] = np.where(day >= 2, series["s0", metric], np.inf) * (
            factor if metric == "latency" else 1
        )
        series["s0", metric][day >= 2] = np.inf
    found = pages(events(anomaly=LABELS, **samples(day, series)))
    assert [each.labels["service"] for each in found] == paged
    assert all(day_of(each.time) < 2 + 3 * MINUTE and "its peers" in each.reasons for each in found)


def test_one_newcomer_replaces_only_one_target():
    day = days(3)
    series = fleet(day, 5)
    for metric in LEVELS:
        series["new", metric] = np.where(day >= 2, series["s0", metric], np.inf)
        series["s0", metric][day >= 2] = series["s1", metric][day >= 2] = np.inf
    assert [each.kind for each in pages(events(anomaly=LABELS, **samples(day, series)))] == ["absent"]


@pytest.mark.parametrize(("moved", "count"), [(6, 0), (1, 1)])
def test_a_deploy_that_moves_many_a_little_does_not_page_and_one_that_leaves_its_peers_does(moved, count):
    day = days(5)
    series = {(f"s{each}", "memory"): noisy(60, day, 0.005, each) for each in range(8)}
    for each in range(moved):
        series[f"s{each}", "memory"][day >= 4] *= 1.1
    assert len(pages(events(anomaly=LABELS, **samples(day, series)))) == count


@pytest.mark.parametrize("count", [10, 100])
def test_more_series_do_not_mean_more_pages_and_a_plain_fault_still_pages(count):
    day, rng = days(14, 900), np.random.default_rng(count)
    series = {key: 50 * rng.lognormal(0, 0.3, len(day)) for key in fleet(day, count)}
    series["s1", "cpu"][during(day, 13.5, HOUR)] *= 30
    outcome = step(engine(LABELS), **samples(day, series))
    assert 13.5 in paged_at(outcome.incidents)
    assert len(pages(outcome.incidents, after=7)) <= 1 + 3
    assert len(outcome.notices) > count / 10
    assert {*outcome.table["incident"].drop_null().to_pylist()} == {each.id for each in outcome.incidents}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("pages_a_week", "partitions"), [(2, 1), (10, 1), (10, 5)])
def test_the_bar_keeps_the_budget_whatever_the_rate_of_findings(seed, pages_a_week, partitions):
    rng, budget, paged = np.random.default_rng(seed), Budget(pages_a_week, 6.9), 0
    budget.partitions = partitions
    budget.begin(0)
    for time in np.linspace(0, 20 * WEEK, 20 * 200):
        strength = 0.7 + rng.exponential(0.6)
        paged += time > 4 * WEEK and strength >= budget.bar(time, 1000)
        budget.note(strength, time)
    assert 0.3 < paged / 16 / (pages_a_week / partitions) < 1.5
    assert budget.bar(time, 10**9) <= PLAIN


@pytest.mark.parametrize(
    ("verdict", "resolution"), [("not-a-problem", "dismissed"), ("accept-as-normal", "accepted")]
)
def test_a_person_can_close_an_incident_which_then_stays_closed(verdict, resolution):
    day, pipeline = days(4), engine()
    values = noisy(100, day) * np.where(day >= 3, 2, 1) * np.where(day >= 3.75, 4, 1)
    (opened,) = pages(step(pipeline, day[day < 3.1], latency=values[day < 3.1]).incidents)
    assert [(each.id, each.resolution) for each in pipeline.judge_incident(opened.id, verdict)] == [
        (opened.id, resolution)
    ]
    assert pipeline.judge_incident(opened.id, verdict) == []
    assert paged_at(step(pipeline, day[day >= 3.1], latency=values[day >= 3.1]).incidents) == [3.75]


def test_batches_and_restores_change_nothing():
    day = days(3.3)
    series = with_a_shared_cause(day)
    series["new", "latency"] = np.where(day >= 3.1, 900.0, np.inf)
    series["s5", "cpu"][day >= 3.1] = np.inf
    rows = samples(day, series)
    whole = step(engine(LABELS), **rows)
    pipeline, found, ids = engine(LABELS), [], []
    cuts = np.searchsorted(rows["day"], [0.01, 3, 3.003, 3.02, 3.1, 3.103, 3.12]) + 7
    for part in np.split(np.arange(len(rows["day"])), cuts):
        outcome = step(pipeline, **{name: column[part] for name, column in rows.items()})
        found, ids = [*found, *outcome.incidents], ids + outcome.table["incident"].to_pylist()
        pipeline = reopened(pipeline, {"time": "at", "anomaly": LABELS, "incidents": {"enabled": True}})
    assert (found, ids) == (whole.incidents, whole.table["incident"].to_pylist())


def test_partitions_that_would_split_a_series_are_refused():

    with pytest.raises(ConfigError, match=r"Partition by a field of anomaly\.per: service, metric"):
        Partitioned(engine(LABELS).config, "request", 4)
