"""The promises, for every method in the registry."""

from functools import cache

import numpy as np
import pytest

from streamens.cluster.registry import METHODS
from streamens.cluster.stage import WARM_UP
from streamens.state.state import size_in_bytes
from streamens_connectors.messages import table_from_dicts
from tests.contract.streams import as_events, awkward_records, check_scores, engine_for, run

RECORDS = awkward_records(450)
COMMON = {"id": "key", "time": "at", "fields": {"ignore": ["seen"]}, "anomaly": {"enabled": False}}
CASES = {
    **{name: COMMON | {"clusters": {"count": 3, "method": name, "chunk_size": 200}} for name in METHODS},
    "auto": COMMON | {"clusters": {"count": "auto", "chunk_size": 128, "horizon": 100}},
    "selected": COMMON | {"clusters": {"count": 3, "candidates": 14, "chunk_size": 200}},
    "events": COMMON | {"label": "label", "event": "kind", "clusters": {"count": 4, "chunk_size": 150}},
}
every_case = pytest.mark.parametrize("case", CASES)


def events_for(case):
    return as_events(RECORDS) if case == "events" else RECORDS


@cache
def unbroken(case):
    return run(CASES[case], events_for(case))[0]


@every_case
def test_batches_and_restarts_change_nothing(case):
    cuts = [0, 1, 127, 128, 128, 129, 275, 276, 390, 401]
    assert run(CASES[case], events_for(case), cuts, restart=True)[0] == unbroken(case)


def test_one_record_at_a_time_gives_the_same_answer():
    assert run(CASES["auto"], RECORDS, range(1, len(RECORDS)))[0] == unbroken("auto")


@every_case
def test_a_score_is_what_the_record_gets_next_and_changes_nothing(case):
    check_scores(CASES[case], events_for(case), [1, 127, 128, 199, 200, 256, 300, 449])


@every_case
def test_later_events_change_no_earlier_output(case):
    events, cut = events_for(case), 330
    output = run(CASES[case], events[:cut] + [event | {"x": 1e6, "novel": 1} for event in events[cut:]])[0]
    earlier = [row for row in unbroken(case)["output"] if row["row"] < cut]
    assert output["output"][: len(earlier)] == earlier


@every_case
def test_ids_are_empty_in_warm_up_and_then_within_the_count(case):
    ids, count = [row["cluster"] for row in unbroken(case)["output"]], CASES[case]["clusters"]["count"]
    assert len(ids) == len(RECORDS) and set(ids[:WARM_UP]) == {None}
    assert set(ids[WARM_UP:]) <= set(range(64 if count == "auto" else count))
    assert sum(each.records for each in unbroken(case)["status"].clusters) == len(RECORDS) - WARM_UP


@pytest.mark.parametrize("name", METHODS)
def test_state_levels_off(name):
    """Keeping every record would add over 80 bytes for each."""
    engine, table, sizes = engine_for(CASES[name]), table_from_dicts(RECORDS[:400]), []
    for _ in range(4):
        engine.step(table, np.arange(table.num_rows))
        sizes.append(size_in_bytes(engine.snapshot()["clusters"].state))
    assert (sizes[-1] - sizes[0]) / (3 * table.num_rows) < 8, sizes


def test_another_count_starts_afresh_and_another_method_goes_on():
    _, engine = run(CASES["hbgf"], RECORDS)
    for case, goes_on in (("vote", True), ("auto", False)):
        successor = engine_for(CASES[case])
        successor.restore(engine.snapshot())
        assert bool(successor.status().clusters) == goes_on
