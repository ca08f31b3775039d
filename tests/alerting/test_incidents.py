"""How incidents open, worsen and close, and the settings that hold them back."""

from datetime import UTC, datetime

import numpy as np
import pytest

from streamens.errors import ConfigError
from tests.anomaly.driving import DAY, START, STEP, gaussian, noise, run, times, watch, watcher
from tests.contract.streams import engine_for, reopened

ROWS, AT = 4500, 3000


def time_of(row):
    return START + STEP * row


def moment(row):
    return datetime.fromtimestamp(time_of(row), UTC)


def shifted(length, size=12, seed=0, rows=ROWS):
    values = 50 + noise(rows, seed)
    values[AT : AT + length] += size
    return values


def hosts(**series):
    """Each host's values, interleaved. One that is infinite is not reported."""
    values = np.column_stack([*series.values()])
    sent = ~np.isinf(values)
    rows, columns = np.nonzero(sent)
    return values[sent], {"at": time_of(rows), "host": np.array([*series])[columns]}


def run_hosts(incidents=None, **series):
    values, cells = hosts(**series)
    return run(watcher(incidents, per="host"), values, **cells)


@pytest.mark.parametrize("seed", range(3))
def test_a_fault_is_one_incident_that_ends_when_it_does(seed):
    found = watch(shifted(200, seed=seed))
    (opened,), (closed,) = found.told("opened"), found.told("closed")
    assert (opened.time, opened.start, opened.end) == (time_of(AT), time_of(AT), None)
    assert (closed.id, closed.resolution, closed.severity) == (opened.id, "ended", "critical")
    assert time_of(AT + 199) <= closed.end <= time_of(AT + 215)
    assert set(found.ids[AT : AT + 200]) == {opened.id}
    assert set(found.ids[:AT] + found.ids[AT + 320 :]) == {None}
    assert closed.peak_score == np.nanmax(found.score) == found.score[closed.peak_record["row"]]
    ((field, observed, expected, low, high, _),) = opened.fields
    assert (field, observed) == ("x0", shifted(200, seed=seed)[AT])
    assert 46 < low < 49.5 < expected < 50.5 < high < 54


@pytest.mark.parametrize("columns", [1, 4])
def test_a_lasting_fault_stays_open_until_it_is_accepted(columns):
    values = gaussian(8000, columns)
    values[AT:, 0] += 80
    found = watch(values)
    (closed,) = [event for event in found.told("closed") if event.start == time_of(AT)]
    assert (closed.resolution, closed.time) == ("accepted", time_of(AT + DAY))
    assert set(found.ids[AT : AT + DAY]) == {closed.id}
    assert set(found.ids[AT + DAY : AT + 3 * DAY]) == {None}
    assert found.alert[AT + 2500 :].mean() < 0.002


def test_a_fault_that_grows_clearly_worse_says_so():
    values = shifted(100, size=6)
    values[AT + 50 : AT + 100] += 200
    found = watch(values)
    assert time_of(AT + 50) in [event.time for event in found.told("worse")]
    assert len({event.id for event in found.events}) == 1


@pytest.mark.parametrize("least", [10, "45m"])
def test_a_fault_must_last_for_the_minimum_duration(least):
    assert watch(shifted(6), {"min_duration": least}).events == []
    (opened,) = watch(shifted(40), {"min_duration": least}).told("opened")
    assert (opened.start, opened.time) == (time_of(AT), time_of(AT + 9))


@pytest.mark.parametrize(("direction", "sign"), [("up", 1), ("down", -1)])
def test_only_the_wanted_direction_pages(direction, sign):
    settings = {"direction": {"x0": direction}}
    assert watch(shifted(100, 12 * sign), settings).pages() == [AT]
    assert watch(shifted(100, -12 * sign), settings).pages() == []


def test_a_mute_holds_for_its_keys_and_its_time():
    mute = {"mute": [{"key": "db-*", "start": moment(AT - 5), "end": moment(AT + 50)}]}
    found = run_hosts(mute, **{"db-1": shifted(10), "db-2": shifted(200), "web": shifted(10)})
    opened = {event.key: (event.start, event.time) for event in found.told("opened")}
    assert opened == {"web": (time_of(AT), time_of(AT)), "db-2": (time_of(AT), time_of(AT + 50))}


@pytest.mark.parametrize(("kind", "value"), [("absent", np.inf), ("empty", np.nan), ("frozen", 50.5)])
def test_a_key_that_goes_quiet_opens_an_incident_of_its_kind(kind, value):
    quiet = shifted(0)
    quiet[AT : AT + 100] = value
    found = run_hosts(quiet=quiet, fine=shifted(0, seed=1))
    (opened,), (closed,) = found.told("opened"), found.told("closed")
    assert (opened.key, opened.kind, closed.resolution) == ("quiet", kind, "ended")
    assert time_of(AT - 1) <= opened.start < opened.time <= time_of(AT + 12)
    assert closed.end == pytest.approx(time_of(AT + 100), abs=2 * STEP)


def test_a_key_that_never_comes_back_is_accepted():
    gone = shifted(0)
    gone[AT:] = np.inf
    (closed,) = run_hosts(gone=gone, fine=shifted(0, seed=1)).told("closed")
    assert (closed.kind, closed.resolution) == ("absent", "accepted")


def test_habitual_pauses_and_constants_open_nothing():
    sleepy, sparse = shifted(0), shifted(0, seed=1)
    sleepy[np.arange(ROWS) % 50 > 25] = np.inf
    sparse[np.random.default_rng(0).random(ROWS) < 0.7] = np.nan
    assert run_hosts(sleepy=sleepy, sparse=sparse, constant=np.zeros(ROWS)).events == []


def test_a_pause_of_the_whole_stream_and_a_stray_time_blame_no_key():
    values, cells = hosts(**{f"h{seed}": shifted(0, seed=seed) for seed in range(3)})
    cells["at"][3 * AT :] += 86_400
    cells["at"][5000] *= 2
    assert run(watcher(per="host"), values, **cells).events == []


@pytest.mark.parametrize("columns", [1, 3])
def test_a_noisy_key_does_not_change_anothers_pages(columns):
    rng = np.random.default_rng(0)
    steady = gaussian(ROWS, columns)
    steady[[1500, AT], 0] += 100

    def pages(other):
        values = np.stack([steady, other], axis=1).reshape(-1, columns)
        found = run(watcher(per="host"), values, at=times(ROWS).repeat(2), host=["steady", "other"] * ROWS)
        return {each.since for event in found.events for each in event.series if each.key == "steady"}

    wild = rng.standard_cauchy((ROWS, columns)).cumsum(axis=0)
    assert pages(wild) == pages(gaussian(ROWS, columns, seed=1))
    assert {time_of(1500), time_of(AT)} <= pages(wild)


@pytest.mark.parametrize("columns", [1, 3])
def test_a_dismissed_pattern_pages_again_only_if_it_is_clearly_worse(columns):
    values, starts = gaussian(9000, columns), [3000, 4100, 5700, 7900]
    for start, size in zip(starts, [100, 100, 100, 1000], strict=True):
        values[start : start + 3, 0] += size

    def pages(verdict):
        seen = np.full(len(values), np.nan)
        seen[3001] = verdict
        found = run(watcher(feedback="seen"), values, at=times(len(values)), seen=seen)
        return [row for row in found.pages() if row in starts]

    assert pages(1)[:2] == starts[:2]
    assert pages(0) == [3000, 7900]


def test_without_a_time_field_events_have_no_times():
    found = run(engine_for({"incidents": {"enabled": True}}), shifted(20))
    assert [(each.event, each.start) for each in found.events if each.event != "worse"] == [
        ("opened", None),
        ("closed", None),
    ]


def test_incidents_may_be_turned_on_at_a_restore():
    values, at = shifted(20), times(ROWS)
    engine = engine_for({"time": "at"})
    run(engine, values[: AT - 5], at=at[: AT - 5])
    engine = reopened(engine, {"time": "at", "incidents": {"enabled": True}})
    assert run(engine, values[AT - 5 :], at=at[AT - 5 :]).pages() == [5]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"incidents": {"min_duration": "10m"}}, "name the time field"),
        ({"incidents": {"min_duration": "soon"}, "time": "at"}, "min_duration"),
        ({"incidents": {"direction": {"x0": "sideways"}}}, "direction"),
        ({"incidents": {"mute": [{"start": moment(2), "end": moment(1)}]}, "time": "at"}, "not after"),
        ({"incidents": {"enabled": True}, "anomaly": {"enabled": False}}, "anomaly detection is off"),
        ({"keep": ["alert"]}, "of their own"),
    ],
)
def test_mistakes_are_refused_at_start(settings, message):
    with pytest.raises(ConfigError, match=message):
        engine_for(settings)
