"""Lists, rules and the model's blocks, through `Pipeline`."""

import pandas as pd
import pytest

from streamens import Pipeline
from streamens.models.long_term.sample import PrioritySample
from tests.broker.cards import card_payments

PAYMENTS = card_payments(3000)
BREAK, NOTICED = 2000, 2060
ROLES = {"label": "outcome", "id": "payment_id", "time": "time", "anomaly": {"enabled": False}}
PREDICT = {"positive": "fraud", "amount": "amount"}
RULES = """
large = {when = "amount > 1000", action = "block"}
spree = {when = "pounds > 5", action = "block"}
far = {when = "km_from_home > 60", action = "block"}
"""
COMPUTED = {
    "windows": {"spent": {"aggregate": "sum", "field": "amount", "per": "card", "over": "1h"}},
    "derived": {"pounds": "spent / 100"},
    "fields": {"ignore": ["spent", "pounds"]},
}


@pytest.fixture
def files(tmp_path):
    def write(**texts):
        for name, text in texts.items():
            (tmp_path / name).write_text(text)
        return [str(tmp_path / name) for name in texts]

    return write


def results_of(pipeline, records):
    return pipeline.process(records).table.to_pandas()


def test_lists_come_before_rules_and_a_block_list_first_of_all(files):
    stolen, trusted, rules = files(stolen="card-1\n", trusted="card-1\ncard-2\n", rules=RULES)
    decisions = {"block_lists": {"card": stolen}, "allow_lists": {"card": trusted}, "rules": rules}
    pipeline = Pipeline(**ROLES, **COMPUTED, predict=PREDICT, decisions=decisions)
    answers = [pipeline.score_one(PAYMENTS[0] | {"card": f"card-{n}", "amount": 2000}) for n in (1, 2, 3)]
    assert [(each["action"], each["decided_by"]) for each in answers] == [
        ("block", "block list: card"),
        ("allow", "allow list: card"),
        ("block", "rule: large"),
    ]


def in_cents(record):
    return record | {"amount": 100 * record["amount"]}


def renamed(record):
    return {"shop" if name == "merchant" else name: value for name, value in record.items()}


@pytest.mark.parametrize("fault", [in_cents, renamed])
def test_the_model_s_blocks_become_reviews_while_a_field_is_broken(fault):
    pipeline = Pipeline(**ROLES, predict=PREDICT, decisions={"false_block_cost": 5, "let_through": 0.2})
    results = results_of(pipeline, [*PAYMENTS[:BREAK], *map(fault, PAYMENTS[BREAK:2600])])
    assert (results["action"][:BREAK] == "block").any()
    decided = results[NOTICED:][["action", "decided_by", "review"]].drop_duplicates()
    assert {*map(tuple, decided.to_numpy())} == {("allow", "model", False), ("review", "broken input", True)}
    assert "block" not in {pipeline.score_one(fault(each))["action"] for each in PAYMENTS[2600:]}

    assert (results_of(pipeline, PAYMENTS[2600:])["action"][150:] == "block").any()


def test_a_rule_blocks_only_if_nothing_behind_it_is_broken(files):
    stolen, rules = files(stolen="card-1\n", rules=RULES)
    decisions = {"block_lists": {"card": stolen}, "rules": rules}
    pipeline = Pipeline(**ROLES, **COMPUTED, predict=PREDICT, decisions=decisions)
    small = [
        each | {"amount": 0.01, "km_from_home": 99, "card": f"new-{n}"}
        for n, each in enumerate(PAYMENTS[2400:2402])
    ]
    records = [*PAYMENTS[:BREAK], *map(in_cents, PAYMENTS[BREAK:2400]), *small]
    results, given = results_of(pipeline, records)[NOTICED:], pd.DataFrame(records)[NOTICED:]
    assert {*results["decided_by"][results["action"] == "block"]} == {"block list: card", "rule: far"}
    held = given["amount"][results["decided_by"] == "broken input"]
    assert held.min() < 1000 < held.max()  # of both `spree` and `large`


@pytest.mark.parametrize(("enforced", "weights"), [(True, {1, 4}), (False, {1})])
def test_a_record_that_was_let_through_is_learnt_for_those_that_were_not(monkeypatch, enforced, weights):
    seen, add = {}, PrioritySample.add

    def spy(sample, *arguments):
        serials, _, weight = arguments[4:]
        seen.update(zip(serials.tolist(), (weight + 0 * serials).tolist(), strict=True))
        add(sample, *arguments)

    monkeypatch.setattr(PrioritySample, "add", spy)
    decisions = {"false_block_cost": 5, "let_through": 0.25, "enforced": enforced}
    results = results_of(Pipeline(**ROLES, predict=PREDICT, decisions=decisions), PAYMENTS)
    spared = results.index[results["decided_by"] == "let through"]
    assert {*seen.values()} == weights and {seen[row] for row in spared} == {max(weights)}
