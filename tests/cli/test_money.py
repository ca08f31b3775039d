"""Money and decisions in a replay: the summary and the report, against sums taken from the output."""

import numpy as np
import pandas as pd
import pytest

from tests.broker.cards import card_payments
from tests.cli.running import run, summary_of
from tests.evaluation.report.browser import look_at

PAYMENTS = pd.DataFrame(card_payments(4000))
IS_FRAUD = PAYMENTS["outcome"] == "fraud"
FLAGS = [
    "--label",
    "outcome",
    "--id",
    "payment_id",
    "--time",
    "time",
    "--positive",
    "fraud",
    "--no-anomaly",
    "--amount",
    "amount",
]
COSTS = 'false_block_cost = "amount / 4"\nreview_cost = 2\n'


@pytest.fixture
def replay(tmp_path, monkeypatch):
    """Gives the arguments for a replay of these payments, with these lines under `[decisions]`."""
    monkeypatch.chdir(tmp_path)

    def arguments(decisions=None, payments=PAYMENTS):
        payments.to_csv("payments.csv", index=False)
        (tmp_path / "fraud.toml").write_text("" if decisions is None else f"[decisions]\n{decisions}")
        return "payments.csv", *FLAGS, "--config", "fraud.toml", "--output", "out.csv"

    return arguments


def total(chosen):
    return {"records": chosen.sum(), "amount": pytest.approx(PAYMENTS["amount"][chosen].sum())}


@pytest.mark.parametrize("flags", ["--delay 50", "--key card --partitions 2"])
def test_the_sums_and_the_examples_are_those_of_the_output(replay, flags):
    money = summary_of(*replay(COSTS), "--explain", *flags.split())["money"]
    results = pd.read_csv("out.csv")
    is_blocked, is_allowed = results["action"] == "block", results["action"] == "allow"
    groups = {
        "caught": IS_FRAUD & ~is_allowed,
        "missed": IS_FRAUD & is_allowed,
        "wrongly blocked": ~IS_FRAUD & is_blocked,
    }
    for name, chosen in groups.items():
        assert chosen.any() and money[name.replace(" ", "_")] == total(chosen)
        examples = [each for each in money["examples"] if each["result"] == name]
        largest = PAYMENTS[chosen].nlargest(5, "amount")
        assert [(each["row"], each["id"]) for each in examples] == [*largest["payment_id"].items()]
    assert money["blocked"] == total(IS_FRAUD & is_blocked)
    costs = money["wrongly_blocked"]["amount"] / 4 + 2 * results["review"].sum()
    assert money["saved"] == pytest.approx(money["caught"]["amount"] - costs)
    assert money["examples"][0]["because"] == results["because"][money["examples"][0]["row"]]


def test_a_corrected_label_moves_its_money_and_its_example(replay):
    largest = PAYMENTS["amount"][IS_FRAUD].idxmax()
    correction = PAYMENTS.loc[[largest], ["payment_id"]].assign(kind="label", outcome="genuine")
    arguments = replay(payments=pd.concat([PAYMENTS, correction]))
    money = summary_of(*arguments, "--event", "kind", "--review-rate", 0.02)["money"]
    rest = PAYMENTS["amount"][IS_FRAUD].drop(largest).sum()
    assert money["caught"]["amount"] + money["missed"]["amount"] == pytest.approx(rest)
    assert largest not in [each["row"] for each in money["examples"]]


def test_ranking_by_expected_loss_catches_more_money_at_the_same_budget(replay):
    random = np.random.default_rng(0)
    payments = PAYMENTS.assign(amount=random.lognormal(3, 1.5, len(PAYMENTS)).round(2))
    arguments = *replay(payments=payments), "--review-rate", 0.01
    summary_of(*(each for each in arguments if each not in ("--amount", "amount")))
    by_score = payments["amount"][IS_FRAUD & pd.read_csv("out.csv")["review"]].sum()
    summary = summary_of(*arguments)
    assert summary["money"]["caught"]["amount"] > 1.3 * by_score

    losses = pd.read_csv("out.csv")["expected_loss"].dropna()
    frauds = (payments["amount"] * IS_FRAUD)[losses.index]
    (other,) = (each for each in summary["review"]["other_budgets"] if each["share"] == 0.02)
    assert (losses >= other["threshold"]).mean() == pytest.approx(0.02, abs=0.001)
    assert other["money"] == pytest.approx(
        frauds[losses >= other["threshold"]].sum() / frauds.sum(), abs=0.01
    )


def test_reviews_of_one_card_on_one_day_are_one_case(replay):
    payments = PAYMENTS.assign(card=PAYMENTS["card"].mask(PAYMENTS.index % 10 == 0))
    review = summary_of(*replay(payments=payments), "--review-rate", 0.1, "--case-by", "card")["review"]
    queue = payments[pd.read_csv("out.csv")["review"]]
    cases = (queue["card"] + " " + queue["time"].str[:10]).fillna(queue["payment_id"])
    assert review["cases"] == cases.nunique() < review["reviewed"] / 2


def test_a_block_list_decides_every_one_of_its_payments_from_the_first(replay, tmp_path):
    (tmp_path / "stolen.txt").write_text("# reported today\ncard-7\n")
    arguments = *replay('block_lists = {card = "stolen.txt"}'), "--review-rate", 0.01
    shown, is_listed = run("replay", *arguments).out, PAYMENTS["card"] == "card-7"
    assert (pd.read_csv("out.csv")["action"] == "block").equals(is_listed)
    assert f"block list: card {is_listed.sum()} blocked" in " ".join(shown.split())


def test_the_model_blocks_only_once_labels_have_checked_its_scores(replay):
    summary_of(*replay(COSTS), "--delay", 1000)
    results = pd.read_csv("out.csv")
    twentieth = np.flatnonzero(IS_FRAUD & results["score"].notna())[19]
    assert twentieth + 1000 < (results["action"] == "block").idxmax() < twentieth + 1200


def test_a_backtest_learns_no_label_of_what_it_blocks(replay):
    summary = summary_of(*replay(COSTS), "--delay", 50)
    before = pd.read_csv("out.csv")
    is_blocked = before["action"] == "block"
    assert summary["label_outcomes"]["blocked"] == is_blocked[:-50].sum() > 30
    summary_of(
        *replay(COSTS, PAYMENTS.assign(outcome=PAYMENTS["outcome"].mask(is_blocked, "genuine"))),
        "--delay",
        50,
    )
    assert pd.read_csv("out.csv").equals(before)


def test_what_was_let_through_stands_for_the_blocks_that_have_no_outcome(replay):
    settings = f"{COSTS}let_through = 0.25"
    backtest = summary_of(*replay(settings), "--delay", 50)["money"]
    results = pd.read_csv("out.csv")
    assert backtest["let_through"] == total(IS_FRAUD & (results["decided_by"] == "let through"))

    as_run = replay(settings, PAYMENTS.assign(outcome=PAYMENTS["outcome"].mask(results["action"] == "block")))
    money = summary_of(*as_run, "--delay", 50, "--as-run")["money"]
    assert pd.read_csv("out.csv").equals(results) and not money["blocked"]["records"]
    assert money["estimated_blocked"]["amount"] == pytest.approx(3 * backtest["let_through"]["amount"])
    assert money["estimated_blocked"]["records"] == pytest.approx(backtest["blocked"]["records"], rel=0.5)


def test_the_summary_names_a_broken_field_first(replay):
    in_cents = PAYMENTS.assign(amount=PAYMENTS["amount"] * np.where(PAYMENTS.index < 3000, 1, 100))
    for flags in (), ("--key", "card", "--partitions", 2):
        shown = " ".join(run("replay", *replay(COSTS, in_cents), *flags).out.split())
        assert shown.startswith("Broken input The field 'amount' looks broken")


def test_a_resumed_replay_has_the_same_sums(replay):
    arguments = *replay(COSTS), "--review-rate", 0.02, "--case-by", "card"
    whole = summary_of(*arguments)
    summary_of(*arguments, "--checkpoint", "saved", "--limit", 2500)
    resumed = summary_of(*arguments, "--checkpoint", "saved")
    assert min(each["row"] for each in resumed["money"].pop("examples")) >= 2500
    del whole["money"]["examples"]
    assert resumed == whole


def test_the_summary_and_the_report_lead_with_money(replay, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    payments = PAYMENTS.assign(payment_id="<script>[/b]\x1b" + PAYMENTS["payment_id"])
    arguments = *replay(COSTS, payments), "--review-rate", 0.02, "--explain"
    shown, money = run("replay", *arguments, "--report", "page.html").out, summary_of(*arguments)["money"]
    page = look_at(tmp_path / "page.html")
    for text in shown, page["text"].split("\n\n", 1)[1]:
        assert text.startswith(f"Money caught {money['caught']['amount']:,.0f} ")
        assert f"Saved {money['saved']:,.0f}" in text and r"<script>[/b]\x1b" in text
    assert len(shown.splitlines()) <= 24 and max(map(len, shown.splitlines())) <= 80
    assert all(page["pictures"]) and not (page["overflows"] or page["scripts"])
