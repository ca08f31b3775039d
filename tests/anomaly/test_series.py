"""What one metric pages for, and what it does not."""

import numpy as np
import pytest
from scipy.signal import lfilter

from tests.anomaly.driving import DAY, START, STEP, daily, noise, run, times, watch, watcher

ROWS, AT = 14 * DAY, 12 * DAY
SEEDS = range(3)
TIME = np.arange(ROWS)

CLEAN = {
    "gaussian": lambda rng, rows: rng.normal(size=rows),
    "autocorrelated": lambda rng, rows: lfilter([1], [1, -0.9], rng.normal(size=rows)),
    "lognormal": lambda rng, rows: rng.lognormal(size=rows),
    "counts": lambda rng, rows: rng.poisson(3, rows) * 1.0,
    "daily": lambda rng, rows: daily(rows, rng),
    "trend": lambda rng, rows: rng.normal(size=rows) + np.arange(rows) / 100,
    "counter": lambda rng, rows: rng.poisson(50, rows).cumsum() * 1.0,
}
# Each gives a series, and what a fault puts in its place.
FAULTS = {
    "spike": (1, lambda seed: (noise(ROWS, seed), noise(ROWS, seed) + 10)),
    "short shift": (8, lambda seed: (noise(ROWS, seed), noise(ROWS, seed) + 4)),
    "long slight shift": (150, lambda seed: (noise(ROWS, seed), noise(ROWS, seed) - 2)),
    "more noise": (150, lambda seed: (noise(ROWS, seed), 3 * noise(ROWS, seed))),
    "the season stops": (150, lambda seed: (daily(ROWS, seed), 100 + noise(ROWS, seed))),
    "a beat stops": (150, lambda seed: (noise(ROWS, seed) + 20 * (TIME % 12 == 0), noise(ROWS, seed))),
    "another shape": (
        150,
        lambda seed: tuple(10 * np.sin(TIME / period) + noise(ROWS, seed) / 2 for period in (7, 2)),
    ),
    "a counter speeds up": (
        50,
        lambda seed: (
            (10 + noise(ROWS, seed)).cumsum(),
            (10 + noise(ROWS, seed) + 10 * (TIME >= AT)).cumsum(),
        ),
    ),
}


@pytest.mark.parametrize("name", CLEAN)
def test_a_clean_metric_stays_within_the_budget(name):
    alerts = sum(watch(CLEAN[name](np.random.default_rng(seed), 10_000)).alert.sum() for seed in SEEDS)
    assert alerts <= 15 * len(SEEDS)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_pages_once(name, seed):
    length, make = FAULTS[name]
    values, faulty = make(seed)
    values[AT : AT + length] = faulty[AT : AT + length]
    (page,) = [row for row in watch(values[: AT + length]).pages() if row >= AT - 64]
    assert AT <= page < AT + 64


def test_an_alert_ends_with_its_spike():
    values = noise(ROWS)
    values[AT] = 100
    assert np.flatnonzero(watch(values).alert).tolist() == [AT]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_season_follows_the_time_through_gaps_and_uneven_steps(seed):
    rng = np.random.default_rng(seed)
    at = START + np.sort(rng.uniform(0, ROWS * STEP, ROWS))
    at = at[(at - START) // (STEP * 100) % 11 != 5]
    values = 100 + 30 * np.sin(2 * np.pi * (at - START) / (DAY * STEP)) + noise(len(at), seed)
    peak = np.searchsorted(at, START + STEP * (AT + DAY // 4))
    values[peak] = 100
    found = run(watcher(), values, at=at)
    assert [row for row in found.pages() if row > len(at) // 2] == [peak]
    assert found.told("opened")[-1].fields[0].expected == pytest.approx(130, abs=3)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_nightly_job_is_learnt_and_the_same_at_noon_pages(seed):
    late = np.random.default_rng(seed).integers(3, size=ROWS // DAY)[TIME // DAY]
    values = noise(ROWS, seed) + 40 * np.isin(TIME % DAY - late, range(24, 30))
    pages = [row for row in watch(values).pages() if row > 4 * DAY]
    assert all(late[row] not in late[DAY : row // DAY * DAY] for row in pages)  # a new start time may page
    values[AT + DAY // 2 : AT + DAY // 2 + 6] += 80
    assert [row for row in watch(values).pages() if row > 4 * DAY] == [*pages, AT + DAY // 2]


def test_a_weekly_job_is_learnt():
    rows = 6 * 7 * DAY
    values = noise(rows) + 40 * np.isin(np.arange(rows) % (7 * DAY), range(600, 606))
    pages = watch(values).pages()
    assert [row for row in pages if 590 < row % (7 * DAY) < 620] == [600, 600 + 7 * DAY]
    assert len(pages) <= 3


@pytest.mark.parametrize("seed", SEEDS)
def test_a_number_that_only_rises_is_a_counter_whose_restarts_do_not_page(seed):
    rng = np.random.default_rng(seed)
    runs = [rng.poisson(20, length).cumsum() * 1.0 for length in rng.integers(400, 1500, 8)]
    restarts = np.cumsum([len(each) for each in runs])
    found = watch(np.concatenate(runs))
    assert [row for row in found.pages() if row in restarts] == []
    assert len(found.pages()) <= 3


@pytest.mark.parametrize("hours", [-1, 1])
def test_daylight_saving_pages_on_its_first_three_days_only(hours):
    rows = np.arange(30 * DAY)
    local = rows + 12 * hours * (rows >= 20 * DAY)
    values = 50 + 300 * np.isin(local % DAY, range(96, 216)) + 5 * noise(len(rows))
    pages = [row // DAY for row in watch(values).pages() if row > 4 * DAY]
    assert set(pages) <= {20, 21, 22}
    assert len(pages) <= 4


def test_units_do_not_matter():
    values = daily(3000)
    np.testing.assert_allclose(watch(values * 2.0**40).score, watch(values).score, rtol=1e-9)


@pytest.mark.parametrize("bad", [np.nan, 1e100, -1e100])
@pytest.mark.parametrize("row", [0, 5, 1000])
def test_one_bad_value_spoils_nothing(bad, row):
    values = noise(ROWS)
    values[row], values[AT] = bad, 12
    assert [each for each in watch(values).pages() if each != row] == [AT]


def test_one_bad_time_spoils_nothing():
    values, at = daily(ROWS), times(ROWS)
    at[1000] *= 2
    values[AT + DAY // 4] = 100
    assert run(watcher(), values, at=at).pages() == [AT + DAY // 4]
