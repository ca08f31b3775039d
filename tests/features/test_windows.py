import copy
import math
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from streamens.config.loading import load_config
from streamens.config.reading import FieldSettings
from streamens.errors import ConfigError
from streamens.features.windows import Windows, shelf, window
from streamens.state.state import size_in_bytes
from streamens.stream.clock import Clock, ClockTimes
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.classes import Classes
from streamens.stream.parsing.columns import DictColumns, TableColumns

CELLS = Cells(FieldSettings())
AGGREGATES = ["count", "sum", "mean", "distinct"]


def windows(aggregate="count", over=10, **settings):
    if aggregate != "count":
        settings.setdefault("field", "amount")
    named = {"w": {"aggregate": aggregate, "over": over, **settings}}
    return Windows(
        load_config(overrides={"time": "at", "label": "fraud", "windows": named}), Classes(CELLS), 0
    )


def run(subject, seconds=None, **columns):
    table = pa.table(columns)
    clock = clock_at(np.full(len(table), np.nan) if seconds is None else np.array(seconds, dtype=float))
    return [None if np.isnan(value) else value for value in observe(subject, table, clock)]


def clock_at(seconds):
    """[record, (elapsed, lag, lead)]"""
    clock = Clock().observe(seconds, np.arange(len(seconds)))
    return np.column_stack([clock.elapsed, clock.lag, clock.lead])


def observe(subject, table, clock):
    return subject.observe(TableColumns(table, CELLS), times_of(clock), np.ones(len(table), bool), None)["w"]


def times_of(clock):
    return ClockTimes(clock[:, 0], clock[:, 0], clock[:, 1], clock[:, 2].copy(), None)


def payments(rows=1200):
    rng = np.random.default_rng(0)
    amounts = rng.choice(rng.normal(size=9) * 100, rows)
    table = pa.table(
        {
            "card": pa.array(rng.zipf(1.3, rows) % 90, mask=rng.random(rows) < 0.05),
            "amount": pa.array(amounts, mask=rng.random(rows) < 0.1),
            "ok": rng.random(rows) < 0.8,
        }
    )
    return table, np.cumsum(rng.geometric(0.5, rows) - 1.0)


@pytest.mark.parametrize("over", [1, 70, "90s"])
@pytest.mark.parametrize("aggregate", AGGREGATES)
def test_agrees_with_looking_back(aggregate, over):
    table, seconds = payments()
    subject = windows(aggregate, over, per="card", where="ok")
    clock = clock_at(seconds)
    got = [observe(subject, table.slice(at, 20), clock[at : at + 20]) for at in range(0, len(table), 20)]
    card, amount, ok = (column.to_numpy() for column in table.columns)
    rows = np.arange(len(table))
    stamps, span = (seconds, 90) if over == "90s" else (rows, over)
    expected = []
    for row in rows:
        inside = amount[(rows <= row) & (stamps > stamps[row] - span) & (card == card[row]) & ok]
        known = inside[~np.isnan(inside)]
        mean = known.mean() if len(known) else np.nan
        values = {"count": len(inside), "sum": known.sum(), "mean": mean, "distinct": len(set(known))}
        expected.append(np.nan if np.isnan(card[row]) else values[aggregate])
    np.testing.assert_allclose(np.concatenate(got), expected, atol=1e-9)


@pytest.mark.parametrize("max_keys", [7, 1000])
@pytest.mark.parametrize("aggregate", AGGREGATES)
def test_batches_and_restores_change_no_bit(aggregate, max_keys, monkeypatch):
    monkeypatch.setattr(shelf, "BLOCK", 8)
    table, seconds = payments()
    seconds += np.random.default_rng(1).choice([0, -50, -500, np.nan], len(table), p=[0.7, 0.1, 0.1, 0.1])
    seconds[[600, 700]] = 1e12, 5000
    clock = clock_at(seconds)

    def fresh():
        return windows(aggregate, "90s", per="card", max_keys=max_keys)

    whole, subject, parts = fresh(), fresh(), []
    cuts = [0, 0, *sorted(np.random.default_rng(2).integers(0, len(table), 80)), len(table)]
    for start, stop in pairwise(cuts):
        parts.append(observe(subject, table.slice(start, stop - start), clock[start:stop]))
        if stop % 2:
            state, subject = copy.deepcopy(subject.state()), fresh()
            subject.restore(state)
    np.testing.assert_array_equal(np.concatenate(parts), observe(whole, table, clock))
    assert subject.over_cap() == whole.over_cap()


@pytest.mark.parametrize("max_keys", [7, 1000])
@pytest.mark.parametrize("over", [1, 70, "90s"])
@pytest.mark.parametrize("aggregate", AGGREGATES)
def test_a_transform_changes_nothing_and_foretells_every_bit(aggregate, over, max_keys, monkeypatch):
    monkeypatch.setattr(window, "MAX_WINDOW_RECORDS", 70)
    table, seconds = payments(400)
    seconds += np.random.default_rng(1).choice([0, -50, -500, np.nan], len(table), p=[0.7, 0.1, 0.1, 0.1])
    seconds[[200, 300]] = 5000, 1e12
    clock = clock_at(seconds)
    subject = windows(aggregate, over, per="card", where="ok", max_keys=max_keys)
    everyone, foretold, observed = TableColumns(table, CELLS), [], []
    for row, record in enumerate(table.to_pylist()):
        before = repr(subject.state()) if row % 50 == 0 else None
        foretold.append(subject.transform(everyone, times_of(clock))["w"][row])
        assert before is None or repr(subject.state()) == before
        observed.extend(
            subject.observe(
                DictColumns([record], CELLS), times_of(clock[row : row + 1]), np.ones(1, bool), None
            )["w"]
        )
    np.testing.assert_array_equal(foretold, observed)


def test_a_huge_value_leaves_no_trace():
    assert run(windows("sum", 2), amount=[1, 1e30, 1, 1, math.inf, 1]) == [1, 1e30, 1e30, 2, 1, 1]


def test_a_key_of_several_fields():
    assert run(windows(per=["a", "b"]), a=["x", "xy", "x", "yz"], b=["yz", "z", "yz", "x"]) == [1, 1, 2, 1]


def test_a_key_means_the_same_in_any_column_type():
    subject = windows(per="card")
    assert [run(subject, card=[card]) for card in (7, "7", 7.0, None)] == [[1], [2], [3], [None]]
    assert run(subject, other=[7]) == [None]


def test_late_and_untimed_records():
    subject = windows(over="10s")
    seconds = [np.nan, 100, 95, np.nan, 90, 109, 110]
    assert run(subject, seconds, x=seconds) == [None, 1, 2, 3, None, 4, 2]
    assert subject.over_cap()["windows.w.late"] == 1


def test_a_time_far_ahead_counts_as_now():
    seconds = [*range(20), 4e9, *range(20, 40)]
    assert run(windows(over="10s"), seconds, x=seconds)[19:23] == [10, 11, 11, 11]


def test_a_wrong_time_within_days_does_not_empty_it():
    seconds = [*range(20), 3600, *range(20, 40)]
    assert run(windows(over="10s"), seconds, x=seconds)[19:] == [10, 1, *[11] * 10, *[10] * 10]


@pytest.mark.parametrize("over", [10, 3605])
def test_after_a_pause_it_is_exact_at_once(over):
    seconds = [*range(20), *range(3600, 3620)]
    expected = [sum(now - over < each <= now for each in seconds) for now in seconds]
    assert run(windows(over=f"{over}s"), seconds, x=seconds) == expected


def test_by_default_it_holds_millions_of_records_and_keys():
    subject, cards = windows(over="1h", per="card"), np.arange(1_200_000) % 200_000
    assert run(subject, np.zeros(len(cards)), card=cards)[-1] == 6
    assert not subject.warnings()


def test_a_snapshot_repeats_the_blocks_of_the_last():
    subject, blocks = windows("sum", 200_000, per="card"), []
    for rows in (250_000, 20_000):
        run(subject, card=np.arange(rows) % 999, amount=np.random.default_rng(rows).random(rows))
        blocks.append({each.name for each in subject.state()["w"]["queue"]["entries"]["blocks"]})
    assert len(blocks[1]) >= 11 and len(blocks[1] - blocks[0]) <= 2


def test_past_the_cap_on_keys_the_oldest_records_leave():
    subject = windows(over=1000, per="card", max_keys=2)
    assert run(subject, card=list("aabbcbca")) == [1, 2, 1, 2, 1, 3, 2, 1]
    assert subject.over_cap() == {"windows.w.keys": 6, "windows.w.records": 0, "windows.w.late": 0}
    assert "'w' has reached its `max_keys`" in subject.warnings()[0]


def test_the_cap_on_records_bounds_a_window_of_time(monkeypatch):
    monkeypatch.setattr(window, "MAX_WINDOW_RECORDS", 100)
    subject, sizes = windows(over="1h"), []
    for _ in range(3):
        assert run(subject, np.zeros(150), x=np.zeros(150))[-1] == 100
        sizes.append(size_in_bytes(subject.state()))
    assert len(set(sizes)) == 1
    assert subject.over_cap()["windows.w.records"] == 350


@pytest.mark.parametrize(
    ("change", "expected"),
    [({"over": 20}, 4), ({"over": 3}, 2), ({"max_keys": 1}, 1), ({"where": "card"}, 1)],
)
def test_a_restore_keeps_what_the_change_allows(change, expected):
    before, after = windows(per="card"), windows(per="card", **change)
    run(before, card=[1, 1, 1, 2])
    after.restore(before.state())
    assert run(after, card=[1]) == [expected]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"over": 0}, "windows.w.over: expected 1 to 16,000,000 records"),
        ({"over": "5 minutes"}, "windows.w.over: '5 minutes' is neither"),
        ({"over": "0s"}, "windows.w.over: a window of no time"),
        ({"field": "amount"}, "windows.w.field: a count takes no field"),
        ({"aggregate": "sum", "field": None}, "windows.w: the aggregate 'sum' needs a `field`"),
        ({"aggregate": "mean", "field": "fraud"}, "windows.w.field: a window over labels counts one class"),
        ({"aggregate": "distinct", "field": "fraud"}, "windows.w.field: a window over labels is a `sum`"),
        ({"per": "w"}, "windows.w.per: 'w' is a window"),
        ({"per": "crad"}, "windows.w.per: unknown field 'crad'. Did you mean 'card'?"),
        ({"where": "amount >"}, "windows.w.where, at character 9"),
        ({"where": "amont > 1"}, "windows.w.where, at character 1: unknown field 'amont'"),
        ({}, "windows.w: the input already has a field of this name"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(ConfigError) as refusal:
        windows(**settings).check_fields(["card", "amount", *([] if settings else ["w"])])
    assert message in str(refusal.value)


def test_a_span_of_time_needs_a_time_field():
    with pytest.raises(ConfigError, match="name the time field"):
        Windows(
            load_config(overrides={"windows": {"w": {"aggregate": "count", "over": "5m"}}}), Classes(CELLS), 0
        )
