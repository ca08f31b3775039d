"""Labels as they really come: positives only, weeks late, wrong at first, or twice."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score

from streamens import Pipeline
from tests.contract.streams import engine_for, feed

DAY, START, DAYS, DAILY = 86_400, 1_700_000_000, 120, 200
RANDOM = np.random.default_rng(0)
VALUES = RANDOM.normal(size=(2, DAYS * DAILY))
CHANCES = expit(2 * VALUES[0] + VALUES[1] - 5.2)
TRUTH = 1 * (RANDOM.random(len(CHANCES)) < CHANCES)
DELAYS = RANDOM.lognormal(np.log(10), 0.7, len(TRUTH))  # days
PAYMENTS = pd.DataFrame(
    {"id": range(len(TRUTH)), "day": np.arange(len(TRUTH)) / DAILY, "a": VALUES[0], "b": VALUES[1]}
)
FRAUD = {
    "label": "y",
    "id": "id",
    "time": "at",
    "event": "kind",
    "predict": {"positive": "1", "review_rate": 0.02},
    "anomaly": {"enabled": False},
}


def labels(chosen, delay, label=TRUTH):
    return PAYMENTS[["id"]].assign(day=PAYMENTS.day + delay, y=label, kind="label")[chosen]


def scores(*tables):
    events = pd.concat([each.convert_dtypes() for each in tables]).sort_values("day", kind="stable")
    events = events[events.day < DAYS].assign(at=lambda each: START + DAY * each.day).drop(columns="day")
    table = Pipeline(**FRAUD).process(pa.Table.from_pandas(events, preserve_index=False)).table
    return np.nan_to_num(table["score"].to_numpy())


def assert_sound(found, first_day):
    later = slice(first_day * DAILY, None)
    assert average_precision_score(TRUTH[later], found[later]) > 0.75 * average_precision_score(
        TRUTH[later], CHANCES[later]
    )
    for own, true in zip(np.array_split(found[later], 3), np.array_split(CHANCES[later], 3), strict=True):
        assert 0.6 < own.mean() / true.mean() < 1.5


REPORTS = labels(TRUTH == 1, DELAYS)


@pytest.mark.parametrize(
    "others",
    [
        [],
        [labels(TRUTH == 0, 45)],
        [labels(np.quantile(CHANCES, 0.98) < CHANCES, 0.1)],
        [labels(TRUTH >= 0, 0.04, 0)],
    ],
    ids=["reports alone", "genuine after 45 days", "verdicts on reviews", "all cleared at first"],
)
def test_late_reports_give_ranked_and_calibrated_scores(others):
    found = scores(PAYMENTS, REPORTS, *others)
    assert_sound(found, first_day=60)
    assert found[15 * DAILY :].reshape(-1, DAILY).mean(axis=1).max() < 4 * TRUTH.mean()


def test_reports_catch_up_with_a_history_whose_last_weeks_were_zero():
    is_history, is_known = PAYMENTS.day < 50, PAYMENTS.day + DELAYS < 50
    history = PAYMENTS.assign(y=np.where(is_history, TRUTH * is_known, np.nan))
    assert_sound(scores(history, labels((TRUTH == 1) & ~is_known, DELAYS)), first_day=75)


def test_sending_the_right_labels_again_repairs_a_bad_batch():
    is_bad = PAYMENTS.day.between(50, 53)
    first, again = (
        labels(TRUTH >= 0, 1, np.where(is_bad, 1 - TRUTH, TRUTH)),
        labels(is_bad, 56 - PAYMENTS.day),
    )
    assert_sound(scores(PAYMENTS, first, again), first_day=70)


def test_labels_are_learnt_however_many_records_they_wait_for():
    values = np.random.default_rng(0).normal(size=130_000)
    table = pa.table({"at": START + np.arange(len(values)), "x": values, "y": values > 0})
    pipeline = Pipeline(label="y", time="at", labels={"delay": "30h"}, anomaly={"enabled": False})
    predicted = pipeline.process(table).table["prediction"].to_numpy()
    assert (predicted[110_000:] == np.where(values > 0, "true", "false")[110_000:]).mean() > 0.98


def test_a_class_that_was_taught_alone_is_not_forgotten():
    classes = np.r_[np.arange(3).repeat(4000), np.arange(300) % 3]
    values = np.random.default_rng(0).normal(size=(3, len(classes))) + 6 * np.eye(3)[:, classes]
    table = pa.table(
        {
            "a": values[0],
            "b": values[1],
            "c": values[2],
            "y": pa.array(classes, mask=np.arange(len(classes)) >= 12_000),
        }
    )
    predicted = Pipeline(label="y", anomaly={"enabled": False}).process(table).table["prediction"].to_numpy()
    assert (predicted[12_000:] == classes[12_000:].astype(str)).reshape(-1, 3).mean(axis=0).min() > 0.9


@pytest.mark.parametrize("first", ["fine", "bad", "pending"])
def test_with_no_positive_class_the_rare_one_is_followed_whichever_came_first(first):
    random = np.random.default_rng(0)
    shops = random.integers(400, size=12_000)
    truth = np.where(shops < 8, "bad", "fine").astype(object)
    truth[0] = first
    engine = engine_for({"label": "y", "labels": {"delay": 100}, "anomaly": {"enabled": False}})
    predicted = engine.step(pa.table({"shop": shops, "y": truth}), np.arange(len(shops))).table["prediction"]
    assert (predicted.to_numpy() == "bad")[6000:][truth[6000:] == "bad"].mean() > 0.95
    focus = engine.prediction.models.model.schema.focus.names
    assert ("bad" in focus) != ("fine" in focus)


COUNTING = FRAUD | {
    "predict": {"positive": "1", "review_rate": 0.5},
    "windows": {
        "count": {"aggregate": "count", "per": "card", "over": "1d"},
        "share": {"aggregate": "mean", "field": "y", "per": "card", "over": "1d"},
    },
    "keep": ["count", "share", "card.history.count", "card.history.labels"],
}


def payment(id_, **fields):
    return {"id": id_, "at": START + id_, "card": "c", "x": id_ % 2, **fields}


def test_a_record_that_comes_again_counts_once_and_gets_its_first_answer():
    engine = engine_for(COUNTING)
    first = feed(engine, [payment(id_, y=id_ % 2) for id_ in range(100)]).table.to_pylist()[-1]
    again, later = feed(engine, [payment(99), payment(100)]).table.to_pylist()
    assert first["review"] and not again["review"]
    assert (again["score"], again["count"]) == (first["score"], "100")
    assert (later["count"], later["card.history.count"], engine.status().repeats) == ("101", "100", 1)


def test_a_correction_and_a_withdrawal_reach_the_windows_the_history_and_the_figures():
    engine = engine_for(COUNTING)
    feed(engine, [payment(id_, y=y) for id_, y in enumerate([0, 0, 0, 1, 1])])
    outcome = feed(engine, [{"kind": "label", "id": 0, "y": 1}, {"kind": "withdrawal", "id": 1}, payment(5)])
    [row] = outcome.table.to_pylist()
    assert (row["share"], row["card.history.labels"]) == ("0.75", "4")
    assert (outcome.judged.truth.tolist(), outcome.overturned.truth.tolist()) == ([1], [0, 0])
