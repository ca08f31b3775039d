"""A label whose record is unknown is learnt only if it brings a record's worth of fields."""

import numpy as np
import pytest

from streamens.stream.join import UNMATCHED_TO_WARN
from tests.contract.streams import run

SETTINGS = {
    "label": "y",
    "id": "id",
    "event": "kind",
    "fields": {"category": ["customer"]},
    "anomaly": {"enabled": False},
}
RECORD = {"id": "known", "customer": 7, "terminal": 3, "amount": 9.5}
WIDE = {"id": "known"} | {f"x{at}": at for at in range(20)}


def label(key="lost", **fields):
    return {"kind": "label", "id": key, "y": 1} | fields


def outcomes(events, **options):
    counts = run(SETTINGS, events, **options)[0]["status"].label_outcomes
    return {name: count for name, count in counts.items() if count}


@pytest.mark.parametrize(
    ("events", "outcome"),
    [
        ([RECORD, label(customer=7)], "unmatched"),
        ([RECORD, label(customer=7, terminal=3)], "unmatched"),
        ([RECORD, label(customer=7, reviewer="kim", reason="stolen", queue=2)], "unmatched"),
        ([*[RECORD] * 20, {"id": "empty"}, label(customer=7)], "unmatched"),
        ([label(customer=7), RECORD], "unmatched"),
        ([RECORD, label(None, customer=7)], "dropped"),
        ([RECORD, label(customer=8, terminal=1, amount=2)], "carried"),
        ([RECORD, label(None, customer=8, terminal=1, amount=2)], "carried"),
        ([WIDE, label(**{f"x{at}": 1 for at in range(16)})], "carried"),
        ([*[WIDE, {"id": "short", "x1": 1, "x2": 1}] * 9, label(x3=1, x4=1)], "carried"),
        ([WIDE, *[RECORD] * 64, label(customer=8, terminal=1, amount=2)], "carried"),
        ([label(customer=8, amount=2)], "carried"),
        ([label(None, amount=2)], "carried"),
    ],
    ids=[
        "the key",
        "two keys",
        "the key and remarks",
        "after an empty record",
        "the key before any record",
        "the key and no id",
        "every field",
        "every field and no id",
        "most fields",
        "sparse records",
        "records that have narrowed",
        "two fields before any record",
        "no id before any record",
    ],
)
def test_what_counts_as_complete(events, outcome):
    counts = outcomes(events)
    assert (counts[outcome], "learnt" in counts) == (1, outcome == "carried")
    assert outcomes(events, cuts=range(1, len(events)), restart=True) == counts


def test_an_early_label_with_its_key_waits_for_its_record():
    events = [RECORD, label("next", customer=7), RECORD | {"id": "next"}]
    assert outcomes(events) == {"unmatched": 1, "early": 1, "learnt": 1}


def test_stray_labels_change_no_prediction_and_are_warned_of():
    random = np.random.default_rng(0)
    records = [
        {"id": row, "customer": int(random.integers(50)), "amount": amount, "y": int(amount > 1.5)}
        for row, amount in enumerate(random.normal(size=1500).tolist())
    ]
    strays = [label(f"old{row}", customer=row % 50, y=0) for row in range(2000)]
    clean, mixed = (run(SETTINGS, [*records[:700], *extra, *records[700:]])[0] for extra in ([], strays))
    assert [each["probability"] for each in mixed["output"]] == [
        each["probability"] for each in clean["output"]
    ]
    assert mixed["status"].label_outcomes["unmatched"] == len(strays)
    (warning,) = {*mixed["status"].warnings} - {*clean["status"].warnings}
    assert "unmatched" in warning


def test_labels_that_were_only_early_give_no_warning():
    keys = range(2 * UNMATCHED_TO_WARN)
    events = [*(label(key, customer=7) for key in keys), *(RECORD | {"id": key} for key in keys)]
    assert run(SETTINGS, events)[0]["status"].warnings == []
