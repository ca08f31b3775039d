"""Derived fields, and windows over the labels that have arrived."""

import re

import numpy as np
import pyarrow as pa
import pytest

from streamens.errors import ConfigError
from tests.contract.streams import engine_for, feed, reopened

USUAL = {"usual": {"aggregate": "mean", "field": "amount", "over": 100}}


def computed(engine, events, name, first=0):
    return feed(engine, events, first).records[name].to_pylist()


def test_a_derived_field_reads_fields_windows_and_earlier_ones():
    derived = {"ratio": "amount / usual", "flag": "(ratio > 1) + 10"}
    engine = engine_for(
        {"windows": USUAL, "derived": derived, "rules": {"high": {"when": "flag > 10", "always_alert": True}}}
    )
    outcome = feed(engine, [{"amount": amount} for amount in (2, 6, None, -8, 5)])
    assert outcome.records["ratio"].to_pylist() == [1, 1.5, None, None, 4]
    assert outcome.table["alert"].to_pylist() == [False, True, False, False, True]
    assert {"ratio", "flag"} < {field.name for field in engine.status().fields}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (
            {"derived": {"a": "b * 2", "b": "amount"}},
            "derived.a, at character 1: 'b' is derived here or later",
        ),
        ({"derived": {"a": "1 + a"}}, "derived.a, at character 5: 'a' is derived here or later"),
        ({"derived": {"a": "'text'"}}, "expected a number here, not text"),
        ({"derived": {"a": "amount * y"}, "label": "y"}, "'y' holds the answer"),
        ({"derived": {"usual": "1"}, "windows": USUAL}, "already has this name"),
        ({"derived": {"amount": "1"}, "windows": USUAL}, "'amount' is derived, and windows read"),
        ({"derived": {"amount": "1"}}, "the input already has a field of this name"),
        ({"derived": {"a": "amuont"}}, "unknown field 'amuont'. Did you mean 'amount'?"),
    ],
)
def test_a_mistake_is_refused_with_its_place(settings, cause):
    with pytest.raises(ConfigError, match=re.escape(cause)):
        engine_for(settings).check_fields(["amount"])


def over_labels(aggregate, over, delay, **window):
    return {
        "label": "y",
        "time": "at",
        "predict": {"positive": "bad"},
        "labels": {"delay": delay},
        "anomaly": {"enabled": False},
        "windows": {"w": {"aggregate": aggregate, "field": "y", "per": "shop", "over": over, **window}},
    }


@pytest.mark.parametrize(("delay", "lag"), [(0, 0), (9, 9), ("10m", 9)])
@pytest.mark.parametrize(("aggregate", "over"), [("sum", 40), ("mean", "40m")])
def test_a_window_holds_just_the_labels_that_have_arrived(aggregate, over, delay, lag):
    random = np.random.default_rng(0)
    shops, is_bad, sizes = random.integers(5, size=300), random.random(300) < 0.3, random.random(300)
    columns = {"at": 1_700_000_000 + 60 * np.arange(300), "shop": shops, "size": sizes}
    events = pa.table(columns | {"y": np.where(is_bad, "bad", "good")}).to_pylist()
    settings = over_labels(aggregate, over, delay, where="size > 0.2")
    engine = engine_for(settings)
    found = computed(engine, events[:101], "w") + computed(reopened(engine, settings), events[101:], "w", 101)
    for row in range(300):
        waited = row - np.arange(300) - lag
        own = is_bad[(shops == shops[row]) & (sizes > 0.2) & (waited > 0) & (waited < 40)]
        assert found[row] == (
            own.sum() if aggregate == "sum" else pytest.approx(own.mean()) if len(own) else None
        )


def test_a_label_event_counts_for_its_records_key():
    engine = engine_for(over_labels("sum", 100, 0) | {"id": "id", "event": "kind"})
    first, second, third = ({"id": name, "shop": "x", "at": 1_700_000_000} for name in "abc")
    stray, label = ({"kind": "label", "id": name, "y": "bad"} for name in "za")
    assert computed(engine, [first, stray, second, label, label, third], "w") == [0, 0, 1]
