"""The five promises, for everything that the registries name."""

import copy

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from streamens.engine import FEWEST_FOR_THREADS
from streamens.state.components import within
from streamens.state.state import size_in_bytes
from streamens_connectors.messages import table_from_dicts
from tests.contract.cases import CASES, RECORDS, events_for, unbroken
from tests.contract.streams import awkward_records, engine_for, feed, run

every_case = pytest.mark.parametrize("case", CASES)
BY_RECORD = ("logs", "pending", "favoured")


def random_cuts(case, count):
    """Some empty batches and some of one row among them."""
    cuts = np.random.default_rng(len(case) + count).integers(len(events_for(case)), size=count)
    return sorted([*cuts.tolist(), *(cuts[:3] + 1).tolist(), *cuts[:2].tolist(), 0, 1, 2, 275, 276])


@every_case
def test_any_split_into_batches_gives_the_same_answer(case):
    assert run(CASES[case], events_for(case), random_cuts(case, 25))[0] == unbroken(case)


@pytest.mark.parametrize("case", ["delay in time", "events", "incidents of one number", "entities in events"])
def test_one_event_at_a_time_gives_the_same_answer(case):
    assert run(CASES[case], events_for(case), range(1, 700))[0] == unbroken(case)


def test_a_batch_large_enough_for_two_threads_gives_the_same_answer():
    events = awkward_records(2 * FEWEST_FOR_THREADS + 100)
    whole, pieces = (
        run(CASES["delay in time"], events, cuts)[0] for cuts in ((), range(900, len(events), 900))
    )
    assert whole == pieces


@every_case
def test_restarts_from_a_checkpoint_give_the_same_answer(case):
    assert run(CASES[case], events_for(case), random_cuts(case, 4), restart=True)[0] == unbroken(case)


@every_case
def test_later_events_change_no_earlier_output(case):
    events = events_for(case)
    cut = len(events) * 2 // 3
    other = [{**event, "x": 1e6, "label": 1234.5, "novel": 1} for event in events[cut:]]
    output = run(CASES[case], events[:cut] + other)[0]["output"]
    expected = unbroken(case)["output"]
    assert [row for row in output if row["row"] < cut] == [row for row in expected if row["row"] < cut]


@pytest.mark.parametrize(
    "case", [case for case in CASES if "label" in CASES[case] and "event" not in CASES[case]]
)
def test_a_label_changes_nothing_before_it_is_due(case):
    wait = 7 if CASES[case].get("labels", {}).get("delay") else 0
    records = events_for(case)
    changed = [*records[:500], records[500] | {"label": 1234.5}, *records[501 : 501 + wait]]
    assert run(CASES[case], changed)[0]["output"] == unbroken(case)["output"][: 501 + wait]


def what_was_learnt(engine):
    """The models, less what they keep about each record that has been scored."""

    def pruned(state):
        if not isinstance(state, dict):
            return state
        return {key: pruned(item) for key, item in state.items() if key not in BY_RECORD}

    models = within("predict/model", engine.snapshot())
    assert models
    learnt = {name: pruned(each.state) for name, each in models.items() if not name.endswith("recent")}
    learnt.get("stacker", {}).pop("classes", None)
    return learnt


@pytest.mark.parametrize("case", [case for case in CASES if case.startswith(("method", "member"))])
def test_an_unlabelled_record_leaves_the_models_unchanged(case):
    """Within a chunk, that is. A method that learns from unlabelled records refits at each 100th."""
    _, engine = run(CASES[case] | {"labels": {"delay": 0}}, events_for(case)[:620])
    before = copy.deepcopy(what_was_learnt(engine))
    unlabelled = [record | {"label": None, "key": None} for record in RECORDS[620:650]]
    first, again = (feed(engine, unlabelled).table for _ in range(2))
    assert first == again
    np.testing.assert_equal(what_was_learnt(engine), before)


@every_case
def test_every_record_gives_one_output_or_one_rejection(case):
    events, result = events_for(case), unbroken(case)
    rows = [row["row"] for row in result["output"]]
    rejected = [rejection.row for rejection in result["rejections"]]
    assert rows == [row for row, event in enumerate(events) if "kind" not in event]
    assert rejected == [
        row for row, event in enumerate(events) if event.get("kind") == "label" and event["label"] is None
    ]


@every_case
def test_warm_up_is_empty_rather_than_zero_and_then_ends(case):
    output = unbroken(case)["output"]
    for field in {"prediction", "probability", "lower", "upper", "anomaly_score"} & {*output[0]}:
        has_a_start = (field != "anomaly_score" and case.startswith(("warm", "opinions"))) or case.endswith(
            "warm"
        )
        assert (output[0][field] is not None) == has_a_start
        assert output[-1][field] is not None


def with_even_forests(state):
    """A fitted forest's size varies by chance. Here each has one size, so that only their number counts."""
    if isinstance(state, dict):
        if state.keys() >= {"forest", "shares"}:
            state = state | {"forest": np.zeros(1000), "shares": None}
        return {key: with_even_forests(value) for key, value in state.items()}
    return [*map(with_even_forests, state)] if isinstance(state, list) else state


@every_case
def test_state_levels_off(case, monkeypatch):
    """No component may gain a byte for each record."""
    monkeypatch.setattr("streamens.models.long_term.sample.SIZE", 2000)  # these would take more laps to fill
    monkeypatch.setattr("streamens.models.history.FEWEST_KEPT", 1000)
    settings, laps = copy.deepcopy(CASES[case]), 72 if case.startswith("scarce") else 36
    if case.startswith(("method", "member")):
        settings["predict"]["chunk_size"], laps = 900, 12  # fewer chunks to train
    settings["labels"] = {"max_waiting": 500} | settings.get("labels", {})
    engine, snapshots, steady = engine_for(settings), [], []
    table = table_from_dicts(events_for(case))
    for lap in range(laps):
        later = table.set_column(table.column_names.index("at"), "at", pc.add(table["at"], lap * 10**5))
        keys = pc.binary_join_element_wise(table["key"], str(lap), " ")
        engine.step(later.set_column(table.column_names.index("key"), "key", keys), np.arange(table.num_rows))
        states = {name: each.state for name, each in engine.snapshot().items()}
        snapshots.append({name: size_in_bytes(state) for name, state in states.items()})
        steady.append({name: size_in_bytes(with_even_forests(state)) for name, state in states.items()})
    third = laps // 3
    for name in snapshots[-1]:
        # Most fill and empty with each block, so compare troughs. Trees' nodes get an earlier peak.
        for measured, earlier in ((steady, min), (snapshots, max)):
            sizes = [each.get(name, 0) for each in measured]
            growth = min(sizes[-third:]) - earlier(sizes[third:-third])
            assert growth / (third * len(RECORDS)) < 1, (name, sizes)
    assert max(sum(each.values()) for each in snapshots) < 6_000_000


@pytest.mark.parametrize("case", ["defaults", "delay in time"])
def test_the_callers_arrays_are_untouched(case):
    random = np.random.default_rng(0)
    arrays = {"x": random.normal(size=700), "y": random.normal(size=700), "at": np.arange(700.0) * 60}
    arrays["x"][[5, 600]], arrays["y"][650] = np.inf, 1e300
    arrays["label"] = (arrays["y"] > 0).astype(np.float64)
    before = copy.deepcopy(arrays)
    rows = np.arange(700)
    engine_for(CASES[case]).step(pa.table(arrays), rows)  # Arrow shares the arrays' memory
    np.testing.assert_equal(arrays, before)
    np.testing.assert_equal(rows, np.arange(700))
