"""The fifth promise: scoring is pure. And one event as a dict gives what a table of it gives."""

import pytest

from streamens_connectors.batch import Rejection
from tests.contract.cases import CASES, EVERYTHING, events_for, unbroken
from tests.contract.streams import check_scores, engine_for, feed, records_of, reopened, score

# Warm-up, the ends of chunks and blocks, a new category, outliers, a new class, and the flood.
PROBED = (1, 2, 16, 33, 99, 100, 107, 210, 256, 300, 301, 421, 430, 512, 599, 632, 705, 720, 843, 899)
WITH_CLUSTERS = EVERYTHING | {"clusters": {"count": 3, "chunk_size": 200}}


@pytest.mark.parametrize("case", CASES)
def test_a_score_is_what_the_record_gets_next_and_changes_nothing(case):
    opens_a_class = (1,) if case.startswith("opinions") else ()
    check_scores(CASES[case], events_for(case), [row for row in PROBED if row not in opens_a_class])


@pytest.mark.parametrize("case", [case for case in CASES if "warm" in case])
def test_a_warm_start_scores_fields_and_categories_that_only_its_sources_know(case):
    """A field can be explained only once the stream has had it, since it needs typical values."""
    new_fields = [] if "explained" in case else [0, 275]
    check_scores(CASES[case], events_for(case), sorted([*new_fields, 1, 302, 304]))


@pytest.mark.parametrize("case", ["events", "review with events", "method bgcm warm", "events with numbers"])
def test_dicts_scored_together_get_what_each_gets_alone(case):
    engine, events = engine_for(CASES[case]), events_for(case)
    feed(engine, events[:800])
    probes = [*events[800:900], {}, {"novel": "a", "colour": "mauve"}, {"kind": "label"}]
    assert engine.score_few(probes) == [engine.score_one(each, row) for row, each in enumerate(probes)]


def test_scores_follow_rules_keys_windows_and_clusters():
    events = events_for("defaults")
    scores = check_scores(WITH_CLUSTERS, events, sorted({*range(3, 900, 7), 421, 632, 843} - {275}))
    assert any("high" in (each["reasons"] or "") for each in scores)
    assert len({each["cluster"] for each in scores} - {None}) == 3


@pytest.mark.parametrize("case", ["defaults", "asking in time", "events", "method bgcm warm"])
def test_scoring_changes_no_later_output(case):
    """Not even through what a snapshot leaves out."""
    engine, events, output = engine_for(CASES[case]), events_for(case), []
    odd = [events[row] | {"colour": "mauve", "novel": 1, "at": 2e9} for row in records_of(events)[::40]]
    for start in range(0, len(events), 90):
        score(engine, odd)
        output += feed(engine, events[start : start + 90], start).table.to_pylist()
    assert output == unbroken(case)["output"]


def test_a_score_ignores_labels_that_the_records_time_would_release():
    engine, events = engine_for(CASES["delay in time"]), events_for("delay in time")
    feed(engine, events[:500])
    later = events[500] | {"at": events[500]["at"] + 600}
    taken = feed(reopened(engine, CASES["delay in time"]), [later]).table.to_pylist()
    learnt = engine.status().label_outcomes["learnt"]
    assert score(engine, [later])[0]["probability"] != taken[0]["probability"]
    assert engine.status().label_outcomes["learnt"] == learnt


@pytest.mark.parametrize(
    "case",
    [
        "defaults",
        "asking in time",
        "asking with events",
        "events with numbers",
        "opinions in events",
        "warm events",
        "incidents",
        "entities in events",
        "entities with numbers",
    ],
)
def test_one_dict_at_a_time_gives_the_same_answer(case):
    engine = engine_for(CASES[case])
    results = [engine.step_one(event, row) for row, event in enumerate(events_for(case))]
    assert [each for each in results if each and isinstance(each, dict)] == unbroken(case)["output"]
    assert [each for each in results if isinstance(each, Rejection)] == unbroken(case)["rejections"]
    assert engine.status() == unbroken(case)["status"]
