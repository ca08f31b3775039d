"""When labels take effect, and what becomes of those that cannot."""

from collections import Counter

import numpy as np
import pytest

from streamens.config.loading import load_config
from streamens.state.components import restore, snapshot_of
from streamens.state.envelope import pack, unpack
from streamens.stream import ledger
from streamens.stream.intake import Intake
from streamens.stream.join import Join, JoinRules
from streamens.stream.operations import ASSUMED, COUNTED, JUDGED, LEARN, SELF_CONTAINED, TAUGHT, having
from streamens.stream.parsing.columns import TableColumns
from streamens_connectors.messages import table_from_dicts

START, HOUR = 1_700_000_000, 3600
BY_ID = {"id": "id", "event": "kind"}
FRAUD = BY_ID | {"time": "t", "predict": {"positive": "fraud"}}


class Joining:
    def __init__(self, **settings):
        self.config = load_config(None, {"label": "y", **settings})
        self.intake, self.operations, self.rejections = Intake(self.config), [], []
        self.join = Join(self.config, JoinRules.for_labels(self.config), self.intake.classes)

    def feed(self, events):
        columns = TableColumns(table_from_dicts(events), self.intake.cells)
        screened = self.intake.screen(columns, np.arange(len(events)))
        admitted = self.intake.admit(screened)
        self.operations.append(self.join.advance(admitted, admitted.labels).operations)
        self.rejections += screened.rejections
        return self

    def restart(self):
        stored = unpack(pack([snapshot_of({"join": self.join})], {}, self.config), "test").engines[0]
        self.join = Join(self.config, JoinRules.for_labels(self.config), self.intake.classes)
        restore({"join": self.join}, stored)

    def name(self, code):
        return None if np.isnan(code) else self.intake.classes.names[int(code)]

    def learnt(self):
        """(records scored before it, serial, class)"""
        found = [each for batch in self.operations for each in batch[batch["kind"] == LEARN]]
        return [(each["scored"], each["serial"], self.name(each["label"])) for each in found]

    def outcomes(self):
        return {name: count for name, count in self.join.outcomes.items() if count}

    def given(self, effect):
        """Each record's label as the features, the models or the figures have it now."""
        labels = {}
        for each in (each for batch in self.operations for each in batch[having(batch, effect)]):
            assert self.name(each["replaced"]) == labels.get(each["serial"])
            labels[each["serial"]] = self.name(each["label"])
        return {serial: name for serial, name in labels.items() if name}


def joined(events, **settings):
    joining = Joining(**settings).feed(events)
    return joining.learnt(), joining.outcomes()


def record(key, **fields):
    return {"id": key, "x": 1, **fields}


def label(key, name="a", **fields):
    return {"kind": "label", "id": key, "y": name, **fields}


def withdrawal(key):
    return {"kind": "withdrawal", "id": key}


def test_a_label_is_learnt_right_after_the_record_that_is_delay_later():
    events = [{"y": y} for y in ("a", None, "b", "c", "d")]
    assert joined(events)[0] == [(1, 0, "a"), (3, 2, "b"), (4, 3, "c"), (5, 4, "d")]
    assert joined(events, labels={"delay": 2})[0] == [(3, 0, "a"), (5, 2, "b")]


def test_a_delay_in_time_goes_by_the_latest_time_seen():
    minutes = [0, 30, 10, 60, None, 95]
    events = [{"y": str(n), "t": None if m is None else START + 60 * m} for n, m in enumerate(minutes)]
    assert joined(events, time="t", labels={"delay": "1h"})[0] == [(3, 0, "0"), (5, 1, "1"), (5, 2, "2")]


def test_a_label_event_overtakes_the_label_that_is_held_back():
    events = [record(0, y="a"), record(1, y="a"), label(0, "a"), label(1, "b"), *map(record, range(2, 9))]
    assert joined(events, **BY_ID, labels={"delay": 5}) == (
        [(2, 0, "a"), (2, 1, "b")],
        {"learnt": 2, "corrected": 1},
    )


def test_the_fraction_is_drawn_by_seed():
    events = [{"y": "a"}] * 10_000
    first, outcomes = joined(events, labels={"fraction": 0.1})
    assert 900 < outcomes["learnt"] < 1100
    assert outcomes["learnt"] + outcomes["withheld"] == 10_000
    assert first != joined(events, labels={"fraction": 0.1}, seed=1)[0]
    assert joined(events, labels={"fraction": 0.0})[0] == []


CASES = {
    "out of order": ([record(1), record(2), label(2, "b"), label(1.0)], [(2, 1, "b"), (2, 0, "a")], {}),
    "early": ([label(1), record(0), record(1)], [(2, 1, "a")], {"unmatched": 1, "early": 1}),
    "repeated": ([record(1), label(1), label(1)], [(1, 0, "a")], {"repeated": 1}),
    "corrected": ([record(1), label(1), label(1, "b")], [(1, 0, "a"), (1, 0, "b")], {"corrected": 1}),
    "own label corrected": ([record(1, y="b"), label(1)], [(1, 0, "b"), (1, 0, "a")], {"corrected": 1}),
    "withdrawn": ([record(1), label(1), withdrawal(1)], [(1, 0, "a")], {"withdrawn": 1}),
    "withdrawn early": ([label(1), withdrawal(1), record(1)], [], {"unmatched": 1, "repeated": 1}),
    "record again": ([record(1), record(1), label(1)], [(1, 0, "a")], {}),
    "record again with its label": ([record(1), record(2), record(1, y="a")], [(2, 0, "a")], {}),
    "redelivery after a correction": (
        [record(1, y="b"), label(1), record(1, y="b")],
        [(1, 0, "b"), (1, 0, "a")],
        {"corrected": 1},
    ),
    "too late": (
        [record(1), record(2), label(2), record(3), label(1)],
        [(2, 1, "a")],
        {"expired": 1, "unmatched": 1},
    ),
    "crowded out": ([label(1), label(2), label(3), record(1)], [], {"unmatched": 3, "dropped": 1}),
    "carried": (
        [record(1), label(7, x=3), label(7, x=3)],
        [(1, SELF_CONTAINED, "a")],
        {"carried": 1, "repeated": 1},
    ),
    "joined first": ([record(1), label(1, x=3)], [(1, 0, "a")], {}),
}


@pytest.mark.parametrize("case", CASES)
def test_every_label_event_has_a_counted_outcome(case):
    events, learnt, outcomes = CASES[case]
    outcomes = outcomes | ({"learnt": len(learnt)} if learnt else {})
    assert joined(events, **BY_ID, labels={"max_waiting": 2}) == (learnt, outcomes)


def test_a_malformed_event_is_rejected_and_adds_no_class():
    events = [
        record(1),
        label(None, "ghost"),
        label(1, None),
        {"kind": "feedback", "id": 1},
        record(2, y="ghost", bad="maybe"),
        withdrawal(None),
        label(1),
    ]
    joining = Joining(**BY_ID, anomaly={"truth": "bad"}).feed(events)
    assert joining.learnt() == [(1, 0, "a")]
    assert joining.rejections == [
        (1, "a label event with no 'id'"),
        (2, "a label event with no 'y'"),
        (3, "a feedback event, but `anomaly.feedback` is not set"),
        (4, "'bad' must be 0, 1 or empty, not 'maybe'"),
        (5, "a withdrawal with no 'id'"),
    ]


def payments(count, fraud, genuine=None, seed=0, rate=0.05):
    """One an hour. Each class's function gives its label's delay in hours, or None for no label."""
    random = np.random.default_rng(seed)
    truth, timed = np.where(random.random(count) < rate, "fraud", "genuine").tolist(), []
    for row, name in enumerate(truth):
        timed.append((row, record(row, t=START + HOUR * row)))
        delay_of = fraud if name == "fraud" else genuine
        if delay_of and (delay := delay_of(random)) is not None and row + delay < count:
            timed.append((row + delay, label(row, name)))
    return [event for _, event in sorted(timed, key=lambda pair: pair[0])], truth


def weeks(random):
    return random.lognormal(np.log(300), 0.7)


@pytest.mark.parametrize(
    "genuine",
    [None, lambda random: 2 if random.random() < 0.02 else None, lambda _: 1080, lambda _: 1],
    ids=["never", "after a review", "after 45 days", "at once"],
)
def test_silence_is_negative_where_the_classes_come_at_different_speeds(genuine):
    events, truth = payments(12_000, weeks, genuine)
    joining = Joining(**FRAUD).feed(events)
    silence = joining.join.silence()
    assert (silence.ripe / HOUR, silence.mature / HOUR) == pytest.approx((393, 735), rel=0.3)
    for effect, age in ((TAUGHT, silence.ripe), (JUDGED, silence.mature)):
        given = joining.given(effect)
        assert len(given) == pytest.approx(len(truth) - age / HOUR, abs=200)
        assert len({*given.values()}) == 2
        assert Counter(given.values())["fraud"] / len(given) == pytest.approx(0.05, rel=0.12)


@pytest.mark.parametrize("share", [1, 0.1])
@pytest.mark.parametrize("rate", [0.02, 0.5])
def test_silence_says_nothing_where_they_come_alike(share, rate):
    def delay(random):
        return weeks(random) if random.random() < share else None

    joining = Joining(**FRAUD).feed(payments(12_000, delay, delay, rate=rate)[0])
    assert joining.join.silence() is None
    assert "unreported" not in joining.outcomes()


def test_no_positive_is_learnt_before_the_negatives_of_its_age_but_each_counts_at_once():
    joining = Joining(**FRAUD).feed(payments(3000, weeks)[0])
    [operations] = joining.operations
    is_fraud = operations["label"] == joining.intake.classes.code_of("fraud")
    learnt = np.cumsum(is_fraud[operations["kind"] == LEARN])
    assert (learnt < 5 + 0.1 * np.arange(len(learnt))).all()
    assert Counter(joining.given(COUNTED).values())["fraud"] == np.count_nonzero(
        having(operations, COUNTED) & ~having(operations, ASSUMED)
    )
    assert {*joining.given(TAUGHT).values()} == {"fraud", "not fraud"}


def test_an_empty_label_is_negative_where_only_positives_are_filled_in():
    events = [{"y": "1" if row % 20 == 7 else None} for row in range(1000)]
    given = Joining(predict={"positive": "1"}).feed(events).given(TAUGHT)
    assert given == {row: event["y"] or "0" for row, event in enumerate(events)}


def test_reports_after_a_complete_history_are_not_learnt_alone():
    history = [
        record(-row, t=START - HOUR * row, y="genuine" if row % 20 else "fraud") for row in range(5000, 0, -1)
    ]
    joining = Joining(**FRAUD).feed(history).feed(payments(6000, weeks)[0])
    live = [name for _, serial, name in joining.learnt() if serial >= len(history)]
    assert live.index("genuine") < 15
    assert live.count("fraud") / len(live) == pytest.approx(0.05, rel=0.2)


def unfinished_history(count=6000, cut=3000):
    """Up to `cut` each record has a label, which is `genuine` unless its report had come by then."""
    random, timed = np.random.default_rng(0), []
    for row in range(count):
        reported = row + random.lognormal(6, 0.5) if random.random() < 0.1 else np.inf
        own = None if row >= cut else "fraud" if reported < cut else "genuine"
        timed.append((row, record(row, t=START + HOUR * row, y=own)))
        timed += [(reported, label(row, "fraud"))] * (cut <= reported < count)
    return [event for _, event in sorted(timed, key=lambda pair: pair[0])]


def test_the_end_of_an_unfinished_history_is_learnt_again_when_it_is_ripe():
    events = unfinished_history()
    whole, pieces = Joining(**FRAUD).feed(events), Joining(**FRAUD)
    later = [name == "fraud" for scored, _, name in whole.learnt() if scored > 3200]
    assert [np.mean(part) for part in np.array_split(later, 4)] == pytest.approx([0.1] * 4, rel=0.3)
    taught, counted = whole.given(TAUGHT), whole.given(COUNTED)
    assert all(taught[serial] == counted[serial] for serial in range(5000))
    for part in np.array_split(np.array(events), 30):
        pieces.feed(part.tolist()).restart()
    assert pieces.learnt() == whole.learnt()


def test_silence_is_final_at_a_stated_age():
    events = [record(row, t=START + HOUR * row, y="genuine") for row in range(100)] + [label(0, "fraud")]
    joining = Joining(**FRAUD, labels={"final_after": "1d"}).feed(events)
    assert [*joining.given(TAUGHT)] == [*joining.given(JUDGED)] == [*range(76)]
    assert joining.outcomes()["unmatched"] == 1


@pytest.mark.parametrize("by_id", [False, True])
def test_past_the_cap_an_even_sample_waits(by_id):
    events, _ = payments(20_000, lambda _: 4000, lambda _: 4000, rate=0.5)
    settings = {"time": "t", "labels": {"max_waiting": 300, "delay": "4000h"}} | (BY_ID if by_id else {})
    if not by_id:
        events = [each | {"y": "a"} for each in events if "kind" not in each]
    joining = Joining(**settings).feed(events)
    counts, _ = np.histogram([serial for _, serial, _ in joining.learnt()], bins=8, range=(0, 16_000))
    assert counts.min() > 30
    assert joining.join.over_cap()["waiting_records"] > 15_000


@pytest.mark.parametrize("seed", range(12))
def test_each_stage_ends_with_the_last_label_however_the_stream_is_cut(seed, monkeypatch):
    monkeypatch.setattr(ledger, "BLOCK_ENTRIES", 50)
    random, events, last = np.random.default_rng(seed), [], {}
    for row in range(600):
        events.append(record(row, t=START + HOUR * row))
        for key in random.integers(max(row - 150, 0), row + 1, random.poisson(0.5)).tolist():
            last[key] = [None, "fraud", "genuine"][random.choice(3, p=[0.1, 0.9, 0] if seed % 2 else None)]
            events.append(label(key, last[key]) if last[key] else withdrawal(key))
    events += [record(row, t=START + HOUR * row) for row in range(600, 1000)]
    whole, pieces = Joining(**FRAUD).feed(events), Joining(**FRAUD)
    for part in np.split(np.array(events), np.sort(random.integers(len(events), size=12))):
        pieces.feed(part.tolist()).restart()
    assert (pieces.learnt(), pieces.outcomes()) == (whole.learnt(), whole.outcomes())
    expected = {key: name for key, name in last.items() if name}
    if seed % 2:
        expected = dict.fromkeys(range(600), "not fraud") | expected
    for effect in (COUNTED, TAUGHT, JUDGED):
        assert {serial: name for serial, name in whole.given(effect).items() if serial < 600} == expected
