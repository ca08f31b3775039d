"""A plan must give what a batch gives, to the last bit, and leave the same state."""

import pickle

import numpy as np
import pyarrow as pa
import pytest

from streamens.config.loading import load_config
from streamens.plans import StepPlan
from streamens.run.partitions.engines import Partitioned
from streamens.run.partitions.router import partition_of
from streamens.stream import archive, pending
from tests.contract.streams import engine_for, feed, stored
from tests.erasure.people import orders

PLAIN = {"label": "label", "anomaly": {"enabled": False}, "predict": {"chunk_size": 100}}
CASES = {
    "plain": PLAIN,
    "late labels": PLAIN | {"labels": {"delay": 37, "fraction": 0.5}},
    "a rare positive": PLAIN | {"predict": {"chunk_size": 100, "positive": "rare"}},
    "ids and time": PLAIN | {"id": "key", "time": "at", "labels": {"delay": "1h"}},
}


def readings(count, seed):
    """A field, a class and, at last, an entity turn up on the way."""
    random, records = np.random.default_rng(seed), []
    for row in range(count):
        size, shop = random.normal(), random.integers(5 if row < count - 300 else 400)
        label = "rare" if size > 2 else "late" if row > 600 and size < -1 else "usual"
        record = {"key": row - (row % 97 == 50), "at": 1.7e9 + 60 * row, "size": size, "shop": f"s{shop}"}
        record |= {"label": label if random.random() < 0.9 else None}
        records.append(record | {"extra": random.normal() if row > 400 else None})
    return records


@pytest.fixture
def by_plan(monkeypatch):
    """For each event that was offered to a plan, whether it was taken."""
    run, taken = StepPlan.run, []

    def noting(*arguments):
        taken.append((decided := run(*arguments)) is not None)
        return decided

    monkeypatch.setattr(StepPlan, "run", noting)
    return taken


def assert_one_at_a_time_agrees(settings, records):
    whole, single = engine_for(settings), engine_for(settings)
    expected = whole.step(pa.Table.from_pylist(records), np.arange(len(records))).table.to_pylist()
    assert [single.step_one(record, row) for row, record in enumerate(records)] == expected
    assert stored(single) == stored(whole)


@pytest.mark.parametrize("case", CASES)
def test_one_at_a_time_is_a_batch(case, by_plan):
    assert_one_at_a_time_agrees(CASES[case], readings(1500, seed=len(case)))
    assert sum(by_plan) > 1000 and not all(by_plan)


def test_a_plan_gives_way_where_waiting_records_leave_the_ring(monkeypatch, by_plan):
    for module in (archive, pending):
        monkeypatch.setattr(module, "SEGMENT", 64)
    monkeypatch.setattr(pending, "LARGEST_RING", 4 * 64)
    assert_one_at_a_time_agrees(PLAIN | {"labels": {"delay": 220}}, readings(900, seed=1))
    assert 100 < sum(by_plan) < 400


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_score_follows_what_is_learnt_in_between(task):
    label = {"classification": "label", "regression": "amount"}[task]
    settings = PLAIN | {"label": label, "id": "order", "time": "at", "predict": {"task": task}}
    engine, records = engine_for(settings), orders(3000, 2500, [])
    for start in range(0, 3000, 500):
        probes = [each | {label: None} for each in orders(4, 2500, [], seed=start)]
        probes[1]["note"] = probes[2]["customer"] = probes[3]["at"] = None
        expected = engine.score(pa.Table.from_pylist(probes), np.arange(4))[0].to_pylist()
        assert [engine.score_one(each, row) for row, each in enumerate(probes)] == expected
        assert engine.score_few(probes[:1]) == expected[:1]
        engine.step(pa.Table.from_pylist(records[start : start + 500]), np.arange(500))


def test_a_copy_does_not_work_on_the_arrays_of_its_original():
    engine, records = engine_for(PLAIN), readings(700, seed=0)
    for row in range(300):
        engine.step_one(records[row], row)
    engine.score_one(records[300], 300)
    copy = pickle.loads(pickle.dumps(engine))
    results = [[each.step_one(records[row], row) for row in range(300, 700)] for each in (copy, engine)]
    assert results[0] == results[1]


def test_a_score_follows_what_other_partitions_have_seen():
    fields = {"ignore": ["order", "note", "customer"], "category": ["device"]}
    settings = PLAIN | {"time": "at", "keep": ["device.history.count"], "fields": fields}
    group, records = Partitioned(load_config(None, settings), "shop", 2), orders(9000, 3000, [])
    feed(group, records[:600])
    elsewhere = [
        each | {"label": None}
        for each in records[600:]
        if partition_of(each["shop"], 2) != partition_of("s0", 2)
    ]
    device = next(each["device"] for each in records if each["shop"] == "s0")
    probe = elsewhere[-1] | {"shop": "s0", "device": device}
    elsewhere[-5:] = [each | {"device": device} for each in elsewhere[-5:]]
    feed(group, elsewhere[:300], 600)  # the last labels are shared meanwhile
    before = group.score_one(probe, 0)
    feed(group, elsewhere[300:], 900)  # so many new devices that their table is replaced by a larger one
    expected = group.score(pa.Table.from_pylist([probe] * 2), np.arange(2))[0].to_pylist()[0]
    assert group.score_one(probe, 0) == expected
    assert float(expected["device.history.count"]) >= float(before["device.history.count"]) + 5
