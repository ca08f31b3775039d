import numpy as np
import pyarrow as pa
import pytest

from tests.contract.streams import engine_for, feed, run

FRAUD = {"label": "label", "time": "at", "predict": {"positive": "fraud"}, "anomaly": {"enabled": False}}
HEALTHY = 3000


def payments(count=HEALTHY + 600, seed=0):
    random = np.random.default_rng(seed)
    words = np.array(["please", "ring", "twice", "gift", "wrap", "door", "after", "five", "thanks", "fast"])
    return [
        {
            "at": 1_700_000_000 + 90 * row,
            "card": f"c{random.integers(700)}",
            "device": f"d{random.integers(500)}",
            "country": "US" if random.random() < 0.8 else "DE",
            "amount": round(amount, 2),
            "coupon": 5.0 if random.random() < 0.6 else None,
            "note": " ".join(random.choice(words, 6)),
            "label": "fraud" if amount > 250 else "fine",
        }
        for row, amount in enumerate(random.lognormal(3.5, 1, count).tolist())
    ]


def faults_after(change, stop=None, settings=FRAUD, events=None):
    events, engine = events or payments(), engine_for(settings)
    events[HEALTHY:stop] = map(change, events[HEALTHY:stop])
    feed(engine, events)
    return {fault.field: fault for fault in engine.status().broken_fields}, engine.status().warnings


def without(field):
    return lambda record: record | {field: None}


BREAKS = {
    "renamed": ("card", True, lambda record: without("card")(record) | {"card_id": record["card"]}),
    "constant": ("card", False, lambda record: record | {"card": "unknown"}),
    "respelt": ("country", False, lambda record: record | {"country": record["country"] + "A"}),
    "zero": ("amount", False, lambda record: record | {"amount": 0}),
    "negative": ("amount", False, lambda record: record | {"amount": -record["amount"]}),
    "often missing, and now always": ("coupon", True, without("coupon")),
    "no time": ("at", True, without("at")),
    "no text": ("(free text)", True, without("note")),
}


@pytest.mark.parametrize("case", BREAKS)
def test_a_broken_field_is_named_within_a_hundred_records(case):
    field, is_missing, change = BREAKS[case]
    faults, warnings = faults_after(change)
    assert faults.keys() - {"(scores)"} == {field}
    assert (faults[field].is_missing, faults[field].until) == (is_missing, None)
    assert HEALTHY < faults[field].since <= HEALTHY + 100
    assert sum(f"The field {field!r} looks broken" in each for each in warnings) == 1


def test_amounts_in_cents_stay_broken_while_the_scores_are_wrong():
    def in_cents(record):
        return record | {"amount": 100 * record["amount"], "label": None}

    faults, _ = faults_after(in_cents, events=payments(3 * HEALTHY))
    assert {field: fault.until for field, fault in faults.items()} == {"(scores)": None, "amount": None}
    assert faults["amount"].since <= HEALTHY + 60


def test_a_lasting_change_that_does_not_move_the_scores_becomes_usual():
    faults, _ = faults_after(BREAKS["respelt"][2], events=payments(3 * HEALTHY))
    assert faults["country"].until


def test_one_producer_in_three_is_enough():
    faults, _ = faults_after(lambda record: without("card")(record) if record["at"] % 270 < 90 else record)
    assert [*faults] == ["card"]


def test_a_mended_field_is_still_reported():
    faults, warnings = faults_after(without("card"), stop=HEALTHY + 200)
    assert HEALTHY + 200 < faults["card"].until < HEALTHY + 400
    assert any("'card' looked broken" in each for each in warnings)


@pytest.mark.parametrize("seed", range(3))
def test_a_healthy_stream_that_drifts_breaks_nothing(seed):
    events = [
        each | {"amount": each["amount"] * (1 + row / 4000)} for row, each in enumerate(payments(6000, seed))
    ]
    assert faults_after(dict, events=events)[0] == {}


def test_a_field_that_comes_in_runs_is_not_broken_by_its_next_value():
    events = [each | {"campaign": f"c{row // 1100}"} for row, each in enumerate(payments())]
    assert faults_after(dict, events=events)[0] == {}


def test_card_testing_cannot_pass_for_a_broken_field():
    faults, _ = faults_after(lambda record: record | {"device": "bot", "amount": 0.01}, stop=HEALTHY + 300)
    assert "amount" not in faults


def test_a_field_that_is_ignored_or_changes_its_kind_is_not_broken():
    events = [
        each | {"reference": f"r{row if row > 800 else row % 50}"} for row, each in enumerate(payments())
    ]
    whole, engine = run(FRAUD, events)
    assert {each.is_retired for each in engine.features.encoder.layout if each.name == "reference"} == {True}
    assert not whole["status"].broken_fields
    assert faults_after(without("card"), settings=FRAUD | {"fields": {"ignore": ["card"]}})[0] == {}


def test_batches_restarts_and_single_records_agree():
    events = payments(HEALTHY + 200)
    events[HEALTHY:] = map(without("card"), events[HEALTHY:])
    whole = run(FRAUD, events)[0]["status"].broken_fields
    assert run(FRAUD, events, [999, HEALTHY + 10], restart=True)[0]["status"].broken_fields == whole
    engine = engine_for(FRAUD)
    engine.step(pa.Table.from_pylist(events[:HEALTHY]), np.arange(HEALTHY))
    for row in range(HEALTHY, len(events)):
        engine.step_one(events[row], row)
    assert engine.status().broken_fields == whole != []
