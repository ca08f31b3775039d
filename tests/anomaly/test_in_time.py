"""A series is judged in time, on a scale that suits it, whatever its step."""

import numpy as np
import pytest

from streamens.anomaly.wording import readable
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
    traffic,
)


@pytest.mark.parametrize("seconds", [15, 60, 300, 3600])
def test_every_step_is_quiet_when_healthy_and_finds_a_stop_at_once(seconds):
    day = days(15, seconds)
    values = np.where(during(day, 14.5, 2 * HOUR), noisy(5, day), traffic(day))
    *false, last = paged_at(events(day, requests=values), after=7)
    assert len(false) <= 1
    assert last == 14.5


@pytest.mark.parametrize("seconds", [1, 300, 86_400])
def test_scoring_starts_after_a_few_dozen_values(seconds):
    day = np.arange(70) * seconds / 86_400
    values = noisy(50, day)
    values[55] *= 6
    outcome = step(engine(), day, load=values)
    assert outcome.table["anomaly_score"].null_count == 32
    assert paged_at(outcome.incidents) == [round(day[55], 6)]


@pytest.mark.parametrize("phase", [0, 0.25, 0.5, 0.75])
def test_the_first_daily_cycle_does_not_page(phase):
    day = days(4, 60)
    assert events(day, requests=traffic(day + phase)) == []


def test_a_lone_error_does_not_page_and_a_burst_does():
    day = days(20)
    errors = np.random.default_rng(0).poisson(np.where(during(day, 18, 20 * MINUTE), 25, 0.003))
    assert paged_at(events(day, errors=errors)) == [18]


def test_a_flat_series_pages_for_a_change_that_matters():
    day = days(12)
    values = 100 - 0.02 * during(day % 3, 2.5, 5 * MINUTE) - 15 * during(day, 11, 10 * MINUTE)
    assert paged_at(events(day, availability=values)) == [11]
    assert paged_at(events(day, up=1 - during(day, 11, HOUR))) == [11]


def test_a_least_change_can_raise_or_lower_the_bar():
    day = days(6)
    slight, large = (noisy(100, day, 0.0001) - size * during(day, 5, HOUR) for size in (0.5, 20))
    assert events(day, ratio=slight) == []
    assert paged_at(events(day, incidents={"min_change": {"ratio": 0.1}}, ratio=slight)) == [5]
    assert paged_at(events(day, ratio=large)) == [5]
    assert events(day, incidents={"min_change": {"rat*": 30}}, ratio=large) == []


@pytest.mark.parametrize("idle", [21, 23])
def test_a_weekday_that_looks_like_a_weekend_pages(idle):
    day = days(25)
    busy = np.sin(np.pi * day) ** 4 * (day % 7 < 5) * ~during(day, idle, 1)
    (page,) = paged_at(events(day, orders=noisy(30 + 400 * busy, day)), after=7)
    assert idle < page < idle + 0.35


def test_a_fault_is_not_the_next_days_expectation():
    day = days(5)
    assert paged_at(events(day, requests=traffic(day) * np.where(during(day, 1.5, 3 * HOUR), 40, 1))) == [1.5]


@pytest.mark.parametrize("later", [0.5, 3])
def test_a_lasting_shift_does_not_hide_the_next_fault(later):
    day = days(12)
    values = noisy(100, day) * np.where(day >= 7, 3, 1) * np.where(during(day, 7 + later, HOUR), 1.6, 1)
    told = [(each.event, day_of(each.time)) for each in events(day, latency=values)]
    assert ("worse" if later < 1 else "opened", 7 + later) in told


def test_a_named_counter_is_a_rate_from_its_first_value():
    day = days(3, 60)
    rates = noisy(2e6, day) * np.where(during(day, 2.5, HOUR), 5, 1)
    totals = np.concatenate([part.cumsum() for part in np.split(60 * rates, [20, 1500, 3000])])
    (page,) = pages(events(day, sent_bytes_total=totals))
    assert day_of(page.time) == 2.5
    assert page.fields[0].expected == pytest.approx(2e6, rel=0.02)
    assert " MB/s (usual 1." in page.reasons


def test_a_gauge_with_a_counters_name_is_found_out_and_a_type_can_be_stated():
    day = days(3)
    threads = noisy(200, day).round() + 300 * during(day, 2.5, HOUR)
    (page,) = pages(events(day, thread_count=threads))
    assert page.fields[0].observed == threads[day == 2.5]
    rising = noisy(50, day).cumsum() + 1e4 * (day >= 2.5)
    (page,) = pages(events(day, {"types": {"queue*": "gauge"}}, queue_total=rising))
    assert page.fields[0].observed == rising[day == 2.5]


@pytest.mark.parametrize("seconds", [60, 3600])
def test_a_steady_trend_is_normal(seconds):
    day = days(20, seconds)
    assert events(day, size=500 * day + 300 * (noisy(1, day) - 1) * seconds**0.5 / 8) == []


@pytest.mark.parametrize(
    ("name", "settings", "sign"),
    [("disk_percent", {}, 1), ("used", {"limits": {"used": 100}}, 1), ("free_bytes", {}, -1)],
)
def test_a_trend_that_will_reach_its_limit_says_when_and_stays_open_until_it_is_mended(name, settings, sign):
    day = days(18)
    used = np.where(day < 16, np.clip(30 + 10 * (day - 6), 30, 100), 20) - np.abs(noisy(1, day) - 1)
    found = events(day, settings, **{name: used if sign > 0 else 100 - used})
    warning = next(each for each in found if each.kind == "limit")
    left = 13 - day_of(warning.time)
    assert left > 2
    assert f"will reach its limit in about {round(left)} days" in warning.reasons
    assert len(pages(found)) <= 2
    (closed,) = [each for each in found if (each.id, each.event) == (warning.id, "closed")]
    assert (closed.resolution, closed.severity) == ("ended", "critical")
    assert 16 < day_of(closed.time) < 16.1


def test_every_number_is_watched():
    day = days(3, 600)
    columns = {f"m{seed}": noisy(100, day, seed=seed) for seed in range(30)}
    columns["m29"][day >= 2.5] = 100
    frozen = [each for each in pages(events(day, **columns)) if each.kind == "frozen"]
    assert [each.fields[0].field for each in frozen] == ["m29"]


def test_results_carry_bands_on_request():
    day = days(4)
    values = traffic(day)
    bands = step(engine({"bands": True}), day, requests=values).table["bands"].to_pylist()
    assert bands[0] == []
    assert [(each["field"], each["value"]) for (each,) in bands[-2:]] == [
        ("requests", each) for each in values[-2:]
    ]
    assert np.mean([each["low"] <= each["value"] <= each["high"] for (each,) in bands[-288:]]) > 0.9
    assert np.mean([each["high"] - each["low"] for (each,) in bands[-288:]]) < 150


@pytest.mark.parametrize("seed", range(3))
def test_a_reason_never_shows_a_value_inside_its_band_or_a_negative_count(seed):
    day, rng = days(6), np.random.default_rng(seed)
    counts = rng.poisson(np.where(day % 1 < 0.9, 2, rng.choice([0.1, 5, 30], 6)[day.astype(int)]))
    found = events(day, {"alert_rate": 0.05}, queue=counts)
    assert len(found) > 5
    for cause in (cause for each in found if each.kind == "anomaly" for cause in each.fields):
        assert cause.low >= 0
        assert ("(usual" in cause.text) == (not cause.low <= cause.observed <= cause.high)
    assert not any("detectors" in each.reasons for each in found)


@pytest.mark.parametrize(
    ("metric", "values", "texts"),
    [
        ("heap_bytes", (3.2e9, 5e8), ["3.2 GB", "0.5 GB"]),
        ("request_seconds", (0.25, 0.012), ["250 ms", "12 ms"]),
        ("rows", (12_500_000, 12_500_100), ["12.5M", "12.5001M"]),
        ("cpu", (12.3456, 0), ["12.35", "0"]),
    ],
)
def test_numbers_are_shown_in_readable_units(metric, values, texts):
    assert readable(metric, *values) == texts
