"""The clock survives wrong times, and still follows the stream."""

import copy

import numpy as np
import pytest

from streamens.state.components import Stored
from streamens.stream.clock import RUN_AHEAD, RUN_BEHIND, Clock
from tests.contract.streams import engine_for, feed

START, DAY = 1.7e9, 86_400.0
YEAR_2099, YEAR_1 = 4_070_908_800.0, -62_135_596_800.0
DELAYED = {"label": "y", "time": "at", "labels": {"delay": "5m"}, "anomaly": {"enabled": False}}


def steady(count=600):
    return START + 10.0 * np.arange(count)


def watched(times):
    clock = Clock()
    return clock.observe(times, np.arange(len(times))), clock.warnings()


def records(times):
    values = np.random.default_rng(0).normal(size=len(times))
    return [
        {"at": at, "x": x, "y": int(x > 0)} for at, x in zip(times.tolist(), values.tolist(), strict=True)
    ]


@pytest.mark.parametrize(
    "steps",
    [
        lambda random: random.exponential(10, 2000),
        lambda random: np.where(np.arange(2000) % 300, 1, 3 * DAY),
        lambda random: np.full(2000, 365 * DAY),
        lambda random: DAY * (np.arange(2000) % 100 == 0),
        lambda random: np.diff(60 * np.arange(2001) + random.normal(0, 300, 2001)),
        lambda random: np.diff(np.arange(2001) / 1000 - 20 * (np.arange(2001) // 100 % 2)),
    ],
    ids=["random", "weekends", "yearly", "dates", "jitter", "two fast producers"],
)
def test_on_an_ordinary_stream_it_is_the_latest_time(steps):
    times = START + np.cumsum(steps(np.random.default_rng(0)))
    clock, warnings = watched(times)
    np.testing.assert_array_equal(
        [clock.elapsed + clock.lead, clock.now + clock.lead], [np.maximum.accumulate(times)] * 2
    )
    assert not warnings and not clock.is_stray.any()


@pytest.mark.parametrize("stray", [YEAR_2099, YEAR_1, 0.0, START + 20 * DAY])
def test_strays_do_not_move_it(stray):
    times, rows = steady(), [100, 300, 301, 302]
    times[rows] = stray
    clock, (warning,) = watched(times)
    assert np.flatnonzero(clock.is_stray).tolist() == rows
    np.testing.assert_array_equal(clock.elapsed[~clock.is_stray], times[~clock.is_stray])
    assert "row 100 " in warning


@pytest.mark.parametrize("wrong", [YEAR_2099, YEAR_1, START + DAY])
@pytest.mark.parametrize("rows", [[0], [1], [2], [100], [*range(100, 130)], [*range(100, 500, 50)]], ids=str)
def test_labels_are_learnt_after_wrong_times(wrong, rows):
    times = steady()
    times[rows] = wrong
    engine = engine_for(DELAYED)
    feed(engine, records(times))
    status = engine.status()
    assert status.label_outcomes["learnt"] == len(times) - 30
    if (wrong, rows) != (YEAR_1, [1]):  # too early to be judged, and too far back to move the clock
        assert any(f"row {row} " in " ".join(status.warnings) for row in (rows[0] - 1, *rows))


@pytest.mark.parametrize("ahead", [600, DAY, 3.9 * DAY])
@pytest.mark.parametrize("count", [1, RUN_AHEAD - 1])
def test_wrong_times_release_no_label(ahead, count):
    times = steady(200)
    times[100 : 100 + count] += ahead
    engine, learnt = engine_for(DELAYED), []
    for row, record in enumerate(records(times)):
        feed(engine, [record], row)
        learnt.append(engine.status().label_outcomes["learnt"])
    due = np.maximum(np.arange(200) - 29, 0)
    assert (learnt <= due).all() and learnt[-1] == due[-1]


def test_after_a_pause_the_old_labels_come_and_the_new_ones_wait():
    engine = engine_for(DELAYED)
    events = records(steady(131) + DAY * (np.arange(131) >= 100))
    for start, stop, learnt in [(0, 100 + RUN_AHEAD, 100), (100 + RUN_AHEAD, 130, 100), (130, 131, 101)]:
        feed(engine, events[start:stop], start)
        assert engine.status().label_outcomes["learnt"] == learnt


def test_labels_are_learnt_from_a_file_that_is_newest_first():
    times = steady()[::-1].copy()
    times[300] = YEAR_2099
    engine = engine_for(DELAYED)
    feed(engine, records(times))
    assert engine.status().label_outcomes["learnt"] == len(times) - 30
    assert "newest first" in engine.status().warnings[0]


@pytest.mark.parametrize(
    ("jump", "run"), [(400 * DAY, RUN_AHEAD), (-400 * DAY, RUN_BEHIND), (-3600, RUN_BEHIND)]
)
def test_a_real_jump_is_followed(jump, run):
    times = steady() + jump * (np.arange(600) >= 200)
    clock, warnings = watched(times)
    np.testing.assert_array_equal(clock.now[199 + run :], times[199 + run :])
    assert set(np.diff(clock.elapsed[199 + run :])) == {10} and np.diff(clock.elapsed).min() >= 0
    assert len(warnings) == (jump < 0)


def test_two_sources_that_take_turns_do_not_hurry_it():
    times = steady(4000) - 7200 * (np.arange(4000) // 100 % 2)
    assert (watched(times)[0].elapsed <= steady(4000)).all()


@pytest.mark.parametrize(
    ("order", "words"),
    [(np.flip, "sorted newest first"), (np.random.default_rng(0).permutation, "time order")],
)
def test_a_file_in_the_wrong_order_gets_one_warning(order, words):
    (warning,) = watched(order(steady()))[1]
    assert words in warning


def test_a_restart_or_a_look_changes_nothing():
    times = steady(300) + np.random.default_rng(0).choice([0, np.nan, -DAY, 1e9], 300, p=[0.7, 0.1, 0.1, 0.1])
    times[100:200] -= 5 * DAY
    clock, (whole, warnings) = Clock(), watched(times)
    for row in range(len(times)):
        state, clock = copy.deepcopy(clock.state()), Clock()
        clock.restore(state)
        one = slice(row, row + 1)
        np.testing.assert_array_equal(clock.transform(times).at(one), whole.at(one))
        np.testing.assert_array_equal(clock.observe(times[one], np.array([row])), whole.at(one))
    assert clock.warnings() == warnings


def test_an_old_checkpoint_that_was_stuck_in_the_future_recovers():
    events, engine, successor = records(steady()), engine_for(DELAYED), engine_for(DELAYED)
    feed(engine, events[:100])
    snapshot = copy.deepcopy(engine.snapshot())
    del snapshot["intake"].state["clock"]
    snapshot["intake"] = Stored(1, snapshot["intake"].state)
    snapshot["predict/join"].state["gauges"]["clock"] = YEAR_2099
    successor.restore(snapshot)
    feed(successor, events[100:], 100)
    assert successor.status().label_outcomes["learnt"] == len(events) - 30


@pytest.mark.parametrize("stray", [YEAR_2099, YEAR_1])
def test_a_stray_time_does_not_start_an_incident(stray):
    events = records(steady(1500))
    for event in events[1200:1210]:
        event["x"] += 100
    events[1200]["at"] = stray
    outcome = feed(engine_for({"time": "at", "incidents": {"enabled": True}}), events)
    assert START + 11_990 in [event.start for event in outcome.incidents]
    assert all(START < event.start <= event.time < START + DAY for event in outcome.incidents)


def fleet(rounds):
    """Four hosts report a daily wave and a counter each minute, a second apart."""
    rng, events, sent = np.random.default_rng(0), [], np.zeros(4)
    for minute in range(rounds):
        sent += rng.normal(6000, 60, 4).round()
        loads = 50 + 20 * np.sin(2 * np.pi * minute / 1440) + rng.normal(size=4)
        events += [
            {"at": START + 60 * minute + host, "host": f"h{host}", "load": load, "sent_total": sent[host]}
            for host, load in enumerate(loads)
        ]
    return events


FLEET = {"time": "at", "anomaly": {"per": "host"}, "incidents": {"enabled": True}}


@pytest.mark.parametrize("ahead", [3600, 2.5 * DAY])
def test_a_wrong_time_within_days_neither_pages_nor_hides_a_fault(ahead):
    events = fleet(900)
    events[4 * 600 + 1]["at"] += ahead
    for event in events[4 * 800 + 1 :: 4]:
        event["sent_total"] += 1000 * (event["at"] - START - 60 * 799)
    first = feed(engine_for(FLEET), events).incidents[0]
    assert first.start == START + 60 * 800 + 1


def test_a_pause_does_not_page():
    events = fleet(900)
    assert not feed(engine_for(FLEET), events[: 4 * 600] + events[4 * 660 :]).incidents
