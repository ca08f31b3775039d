"""When labels are learnt, and what becomes of those that cannot be."""

import numpy as np
import pytest

from streamens.config.loading import load_config
from streamens.stream.intake import Intake
from streamens.stream.join import Join
from streamens.stream.operations import LEARN, SELF_CONTAINED
from streamens.stream.parsing.columns import TableColumns
from streamens_connectors.messages import table_from_dicts


def joined(events, **settings):
    """The labels learnt, as (records scored before it, serial, class), the outcomes, and the rejections."""
    config = load_config(None, {"label": "y", **settings})
    intake = Intake(config)
    join = Join(config.labels, config.event is not None, config.seed, config.labels.fraction)
    screened = intake.screen(TableColumns(table_from_dicts(events), intake.cells), np.arange(len(events)))
    admitted = intake.admit(screened)
    matched = join.match(admitted, admitted.labels, admitted.is_complete)
    operations = join.plan(matched, int(admitted.is_record.sum()))
    learning = operations[operations["kind"] == LEARN][["scored", "serial", "label"]].tolist()
    learnt = [(scored, serial, intake.classes.names[int(code)]) for scored, serial, code in learning]
    return learnt, {name: count for name, count in join.outcomes.items() if count}, screened.rejections


def record(key, **fields):
    return {"id": key, "x": 1, **fields}


def label(key, name="a", **fields):
    return {"kind": "label", "id": key, "y": name, **fields}


def test_a_label_is_learnt_right_after_the_record_that_is_delay_later():
    events = [{"y": y} for y in ("a", None, "b", "c", "d")]
    assert joined(events)[0] == [(1, 0, "a"), (3, 2, "b"), (4, 3, "c"), (5, 4, "d")]
    assert joined(events, labels={"delay": 2})[0] == [(3, 0, "a"), (5, 2, "b")]


def test_a_delay_in_time_goes_by_the_latest_time_seen():
    minutes = [0, 30, 10, 60, None, 95]
    events = [
        {"y": str(n), "t": None if m is None else 1_700_000_000 + 60 * m} for n, m in enumerate(minutes)
    ]
    assert joined(events, time="t", labels={"delay": "1h"})[0] == [(3, 0, "0"), (5, 1, "1"), (5, 2, "2")]


def test_a_label_that_outwaits_the_cap_expires():
    events = [{"y": "a", "t": 1_700_000_000 + second} for second in range(10)]
    assert joined(events, time="t", labels={"delay": "1h", "max_waiting": 3})[:2] == ([], {"expired": 6})


def test_the_fraction_is_drawn_by_seed():
    events = [{"y": "a"}] * 10_000
    first, outcomes, _ = joined(events, labels={"fraction": 0.1})
    assert 900 < outcomes["learnt"] < 1100
    assert outcomes["learnt"] + outcomes["withheld"] == 10_000
    assert first != joined(events, labels={"fraction": 0.1}, seed=1)[0]
    assert joined(events, labels={"fraction": 0.0})[0] == []


@pytest.mark.parametrize(
    ("events", "learnt", "outcomes"),
    [
        ([record(1), record(2), label(2, "b"), label(1.0)], [(2, 1, "b"), (2, 0, "a")], {"learnt": 2}),
        ([label(1), record(0), record(1)], [(2, 1, "a")], {"learnt": 1, "unmatched": 1, "early": 1}),
        ([record(1), label(1), label(1, "b")], [(1, 0, "a")], {"learnt": 1, "repeated": 1}),
        ([record(1, y="b"), label(1)], [(1, 0, "b")], {"learnt": 1, "repeated": 1}),
        ([record(1), record(1), label(1)], [(2, 1, "a")], {"learnt": 1}),
        ([record(1), record(2), record(3), label(1)], [], {"expired": 1, "unmatched": 1}),
        ([label(1), label(2), label(3), record(1)], [], {"unmatched": 3, "dropped": 1}),
        (
            [record(1), label(7, x=3), label(7, x=3)],
            [(1, SELF_CONTAINED, "a")],
            {"learnt": 1, "carried": 1, "repeated": 1},
        ),
        ([record(1), label(1, x=3)], [(1, 0, "a")], {"learnt": 1}),
    ],
    ids=[
        "out of order",
        "early",
        "repeated",
        "own label",
        "shared id",
        "too late",
        "crowded out",
        "carried",
        "joined first",
    ],
)
def test_every_label_event_has_a_counted_outcome(events, learnt, outcomes):
    assert joined(events, id="id", event="kind", labels={"max_waiting": 2})[:2] == (learnt, outcomes)


def test_a_malformed_event_is_rejected_and_adds_no_class():
    events = [
        record(1),
        label(None, "ghost"),
        label(1, None),
        {"kind": "feedback", "id": 1},
        record(2, y="ghost", bad="maybe"),
        label(1),
    ]
    learnt, _, rejections = joined(events, id="id", event="kind", anomaly={"truth": "bad"})
    assert learnt == [(1, 0, "a")]
    assert rejections == [
        (1, "a label event with no 'id'"),
        (2, "a label event with no 'y'"),
        (3, "a feedback event, but `anomaly.feedback` is not set"),
        (4, "'bad' must be 0, 1 or empty, not 'maybe'"),
    ]
