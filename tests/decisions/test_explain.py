"""Explanations name what was planted in the stream, in the user's terms."""

import re

import numpy as np
import pyarrow as pa
import pytest

from streamens import ConfigError, Pipeline

RECORDS, NOISE = 6000, ["n1", "n2", "n3", "n4", "n5", "shade"]


def noise(random, count=RECORDS):
    numbers = {name: random.normal(size=count) for name in NOISE[:-1]}
    return numbers | {"shade": random.choice(["red", "green", "blue"], count)}


def payments(seed, count=RECORDS, share=0.01):
    """Each fraud has one cause: its amount, its channel, its terminal or its note."""
    random = np.random.default_rng(seed)
    cause = random.choice(
        ["amount", "channel", "terminal", "note", ""], count, p=[share] * 4 + [1 - 4 * share]
    )
    customer = random.integers(150, size=count)
    habit = np.exp(random.uniform(2, 5, 150))[customer] * random.uniform(0.8, 1.2, count)
    words = ["please", "leave", "parcel", "next", "door", "after", "five", "ring", "twice", "blue", "gate"]
    notes = [" ".join(random.choice(words, 6)) + " giftcard" * (each == "note") for each in cause.tolist()]
    terminal = np.where(cause == "terminal", random.integers(3, size=count), random.integers(3, 300, count))
    columns = {
        "amount": (habit * np.where(cause == "amount", 8, 1)).round(2),
        "channel": np.where(cause == "channel", "fax", random.choice(["shop", "web"], count)),
        "customer": [f"c{each}" for each in customer],
        "terminal": [f"t{each}" for each in terminal],
        "note": notes,
        "label": np.where(cause == "", "fine", "fraud"),
    }
    return pa.table(columns | noise(random, count)), cause


def explained(table, **predict):
    pipeline = Pipeline(label="label", anomaly={"enabled": False}, predict={"explain": True, **predict})
    return pipeline.process(table).table.to_pylist()


def named(result):
    return [each["field"] for each in result["contributions"] or ()]


def assert_faithful(results, causes):
    planted = [(named(result), cause) for result, cause in zip(results, causes, strict=True) if cause]
    assert len(planted) > 100
    assert np.mean([fields[:1] == [cause] for fields, cause in planted]) > 0.9
    assert np.mean([bool({*fields[:1]} & {*NOISE}) for fields, _ in planted]) < 0.02


@pytest.fixture(scope="module")
def reviewed():
    table, causes = payments(0, 16_000)
    return explained(table, positive="fraud", review_rate=0.05)[8000:], causes[8000:]


def test_a_planted_cause_of_fraud_is_named_first(reviewed):
    results, causes = reviewed
    assert_faithful(results, np.where([result["review"] for result in results], causes, ""))


@pytest.mark.parametrize(
    ("cause", "sentence"),
    [
        ("amount", r"amount=[\d.]+, usually [\d.]+ for this customer"),
        ("channel", "channel=fax"),
        ("terminal", r"terminal=t[012]: 8 of its last 8 labels were fraud"),
        ("note", "note has giftcard.*"),
    ],
)
def test_each_kind_of_cause_is_told_in_the_users_terms(reviewed, cause, sentence):
    told = [each["because"] for each, own in zip(*reviewed, strict=True) if own == cause and each["because"]]
    assert np.mean([bool(re.fullmatch(sentence, each.split("; ")[0])) for each in told]) > 0.8


def test_under_a_budget_only_reviewed_records_are_explained(reviewed):
    results, _ = reviewed
    assert not any(result["because"] or result["contributions"] for result in results if not result["review"])
    assert all(each["because"] for each, cause in zip(*reviewed, strict=True) if each["review"] and cause)


def test_the_numbers_are_those_of_the_sentence_and_the_strongest_is_first(reviewed):
    for result in filter(named, reviewed[0]):
        sizes = [each["size"] for each in result["contributions"]]
        assert sizes == sorted(sizes, reverse=True) and sizes[-1] > 0 and len(sizes) <= 3
        assert [re.match(r"\w+", part)[0] for part in result["because"].split("; ")] == named(result)


@pytest.mark.parametrize("method", ["adaptive", "average"])
def test_with_no_positive_class_the_predicted_one_is_explained(method):
    random = np.random.default_rng(1)
    a, b = random.normal(size=(2, 3000))
    label = np.where(a > 1.2, "a", np.where(b > 1.2, "b", ""))
    table = pa.table({"a": a, "b": b, "label": np.char.add("is ", label)} | noise(random, 3000))
    assert_faithful(explained(table, method=method)[1500:], label[1500:])


def test_a_number_is_explained_in_its_own_unit():
    random = np.random.default_rng(2)
    rooms, has_view = random.integers(1, 6, 3000), random.random(3000) < 0.1
    price = 10 * rooms + 60 * has_view + random.normal(size=3000)
    columns = {"rooms": rooms + 0.5, "view": np.where(has_view, "sea", "road"), "label": price}
    results = explained(pa.table(columns | noise(random, 3000)), task="regression")[1500:]

    assert_faithful(results, np.where(has_view, "view", "")[1500:])
    sizes = [each["contributions"][0]["size"] for each in results if named(each)[:1] == ["view"]]
    assert np.median(sizes) == pytest.approx(60, rel=0.2)


def test_explaining_changes_no_other_field():
    table, _ = payments(3, 2000)
    predict = {"positive": "fraud", "review_rate": 0.05}
    plain = Pipeline(label="label", predict=predict).process(table).table
    both = Pipeline(label="label", predict=predict | {"explain": True}).process(table).table
    assert both.drop_columns(["because", "contributions"]) == plain


def test_a_value_cannot_pass_for_another_cause():
    colour = np.random.default_rng(4).choice(["red", "x; amount=1"], 600)
    table = pa.table({"=colour": colour, "label": np.where(colour == "red", "no", "yes")})
    told = {each["because"] for each in explained(table, positive="yes")[300:]}
    assert told == {None, "'=colour'='x; amount=1'"}


def test_there_must_be_a_prediction_to_explain():
    with pytest.raises(ConfigError, match=r"predict\.explain needs a prediction"):
        Pipeline(predict={"explain": True})
