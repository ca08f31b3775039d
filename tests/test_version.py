"""The version in results names the state that gave each."""

import pickle

import pytest

from streamens import Pipeline
from tests.broker.cards import card_payments, unlabelled

SETTINGS = {"label": "outcome", "id": "payment_id", "time": "time", "event": "kind", "model_version": True}
RECORDS = card_payments(60)
LABELS = [{"kind": "label", "payment_id": each["payment_id"], "outcome": each["outcome"]} for each in RECORDS]
EVENTS = [*unlabelled(RECORDS[:30]), *LABELS[:10], RECORDS[3], *unlabelled(RECORDS[30:])]


def versions(events, **settings):
    return Pipeline(**SETTINGS | settings).process(events).table["model_version"].to_pylist()


def test_it_counts_the_events_before_each_record_and_a_repeat_has_none():
    found = versions(EVENTS)
    lineage = found[0].partition("-")[0]
    assert found == [None if n == 40 else f"{lineage}-{n}" for n in (*range(30), *range(40, 71))]


def test_it_is_the_same_one_at_a_time_across_restarts_and_when_only_scoring():
    pipeline, found = Pipeline(**SETTINGS), []
    for row, event in enumerate(EVENTS):
        if row % 25 == 0:
            pipeline = pickle.loads(pickle.dumps(pipeline))
        found += [result["model_version"]] if (result := pipeline.process_one(event)) else []
    assert found == versions(EVENTS)
    new = RECORDS[-1] | {"payment_id": "new"}
    assert pipeline.score_one(new)["model_version"] == pipeline.process_one(new)["model_version"]


@pytest.mark.parametrize(
    ("events", "settings", "is_same"),
    [(EVENTS[1:], {}, False), (EVENTS, {"seed": 1}, False), (EVENTS, {"keep": ["card"]}, True)],
)
def test_the_lineage_changes_with_the_stream_and_with_the_models_settings(events, settings, is_same):
    assert (versions(events, **settings)[0] == versions(EVENTS)[0]) == is_same
