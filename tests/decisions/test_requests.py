import numpy as np
import pytest

from streamens.decisions.requests import LabelRequests
from streamens.errors import ConfigError
from streamens.stream.operations import scoring
from streamens.stream.pending import Pending
from tests.contract.streams import awkward_records, engine_for, run

RECORDS = awkward_records(900)


def settings(**labels):
    return {"label": "label", "id": "key", "time": "at", "labels": labels, "anomaly": {"enabled": False}}


def wanted(result):
    return np.array([row.pop("wants_label") for row in result["output"]])


@pytest.mark.parametrize("rate", [0.001, 0.02, 0.3, 1])
@pytest.mark.parametrize("doubt", ["random", "none", "rising", "falling"])
def test_the_budget_is_never_passed_and_is_nearly_spent(rate, doubt):
    rising = np.linspace(0, 0.5, 20_000)
    second = {"none": 0 * rising, "rising": rising, "falling": rising[::-1]}.get(
        doubt, np.random.default_rng(0).permutation(rising)
    )
    asked = LabelRequests(rate, 0, Pending(0)).choose(
        scoring(len(second)), np.c_[second, 1 - second].astype(np.float32)
    )
    saved = rate * np.arange(1, len(asked) + 1) - asked.cumsum()
    assert saved.min() > -1e-9 and saved.max() < 10


def test_requests_favour_the_records_in_doubt_but_not_only_those():
    second = np.random.default_rng(0).uniform(0, 0.5, 20_000)
    asked = LabelRequests(0.02, 0, Pending(0)).choose(
        scoring(len(second)), np.c_[second, 1 - second].astype(np.float32)
    )
    assert np.median(second[asked]) > 0.45
    assert 0.05 < np.mean(second[asked] < 0.25) < 0.25


@pytest.mark.parametrize("delay", [0, 1, 30, "20m"])
def test_it_equals_a_stream_that_has_only_the_labels_asked_for(delay):
    result, _ = run(settings(ask_rate=0.1, delay=delay), RECORDS, cuts=[100, 101, 500])
    asked = wanted(result)
    answered = [
        record if ask else record | {"label": None} for record, ask in zip(RECORDS, asked, strict=True)
    ]
    expected, _ = run(settings(delay=delay), answered)

    assert result["output"] == expected["output"]
    withheld = sum("label" in record for record, ask in zip(RECORDS, asked, strict=True) if not ask)
    assert result["status"].label_outcomes == expected["status"].label_outcomes | {"withheld": withheld}
    assert len(result["judged"]) == sum("label" in record for record in RECORDS)


def test_answers_as_events_give_what_replay_foretold():
    replayed, _ = run(settings(ask_rate=0.1), RECORDS)
    asked, events = wanted(replayed), []
    for record, ask in zip(RECORDS, asked, strict=True):
        events.append(record | {"label": None})
        if ask and "label" in record:
            events.append({"kind": "label", "key": record["key"], "label": record["label"]})
    live, _ = run(settings(ask_rate=0.1) | {"event": "kind"}, events)

    assert wanted(live).tolist() == asked.tolist()
    assert [row["probability"] for row in live["output"]] == [
        row["probability"] for row in replayed["output"]
    ]


def test_a_label_event_is_learnt_though_nobody_asked():
    events = [{"key": "a", "x": 1.5}, {"kind": "label", "key": "a", "label": "up"}, {"key": "b", "x": 2.5}]
    result, _ = run(settings(ask_rate=0.01) | {"event": "kind"}, events)
    assert [(row["wants_label"], row["prediction"]) for row in result["output"]] == [
        (False, None),
        (False, "up"),
    ]


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        (settings(ask_rate=0), "ask_rate"),
        (settings(ask_rate=0.1, fraction=0.5), "set only one"),
        ({"labels": {"ask_rate": 0.1}}, "--label"),
        (settings() | {"kafka": {"brokers": ["b:1"], "input": "a", "label_requests": "b"}}, "needs a budget"),
    ],
)
def test_settings_that_make_no_sense_are_refused(given, complaint):
    with pytest.raises(ConfigError, match=complaint):
        engine_for(given)
