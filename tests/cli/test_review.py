"""`--review-rate`, in the output, the summary and the report."""

import json

import numpy as np
import pyarrow.csv
import pyarrow.parquet
import pytest

from tests.broker.cards import card_payments, outcomes, unlabelled, write_csv
from tests.cli.running import refusal, run, summary_of
from tests.evaluation.report.browser import look_at

RECORDS = card_payments(6000)
FLAGS = "--label", "outcome", "--id", "payment_id", "--time", "time", "--positive", "fraud", "--no-anomaly"


@pytest.fixture
def payments(tmp_path):
    return write_csv(tmp_path / "payments.csv", RECORDS)


def replayed(source, *flags):
    output = source.with_name("out.jsonl")
    summary = summary_of(source, *FLAGS, *flags, "--output", output)
    return summary, [*map(json.loads, output.read_text().splitlines())]


@pytest.mark.parametrize("flags", [("--delay", "100"), ("--key", "card", "--partitions", "2")])
def test_the_summary_says_what_the_output_shows(payments, flags):
    summary, results = replayed(payments, "--review-rate", "0.02", *flags)
    figures, reviewed = summary["review"], np.array([each["review"] for each in results])
    is_fraud = np.array([each["outcome"] == "fraud" for each in RECORDS])
    assert figures["reviewed"] == reviewed.sum() == pytest.approx(120, abs=22)
    assert figures["precision"] == pytest.approx(is_fraud[reviewed].mean())
    is_scored = np.array([each["score"] is not None for each in results])
    assert figures["recall"] == pytest.approx(reviewed[is_fraud & is_scored].mean())
    assert figures["precision"] > 0.6

    scores, is_fraud = np.array([each["score"] or 0 for each in results])[is_scored], is_fraud[is_scored]
    (other,) = [each for each in figures["other_budgets"] if each["share"] == 0.05]
    assert np.mean(scores >= other["threshold"]) == pytest.approx(0.05, abs=0.002)
    assert other["recall"] == pytest.approx(np.mean(scores[is_fraud] >= other["threshold"]), abs=0.01)


def test_a_late_label_is_judged_by_whether_its_record_was_reviewed(payments, tmp_path):
    records = write_csv(tmp_path / "records.csv", unlabelled(RECORDS))
    known = [
        label | {"time": later["time"]}
        for label, later in zip(outcomes(RECORDS), RECORDS[200:], strict=False)
    ]
    labels = write_csv(tmp_path / "labels.csv", known)
    summary, results = replayed(records, "--review-rate", "0.02", "--labels", labels)
    truths = [label["outcome"] for label, each in zip(known, results, strict=False) if each["review"]]
    assert (summary["review"]["judged"], summary["review"]["caught"]) == (len(truths), truths.count("fraud"))


def test_a_count_for_a_period_is_the_whole_stream_s(payments):
    summary, _ = replayed(payments, "--review-rate", "60/1d", "--key", "card", "--partitions", "3")
    assert summary["review"]["reviewed"] == pytest.approx(60 * len(RECORDS) / 1440, abs=30)
    assert summary["review"]["per_period"] == pytest.approx(60, abs=8)


def test_a_resumed_replay_spends_the_same(payments, tmp_path):
    whole = replayed(payments, "--review-rate", "60/1d")
    flags = "--review-rate", "60/1d", "--checkpoint", tmp_path / "saved"
    replayed(payments, *flags, "--limit", "2500")
    assert replayed(payments, *flags) == whole


def test_nothing_is_added_unless_asked_for(payments):
    summary, results = replayed(payments, "--limit", "100")
    assert "review" not in summary and "review" not in results[0]


def test_the_table_and_the_report_show_the_budgets(payments, tmp_path):
    flags = "--review-rate", "60/1d", "--details", "--report", tmp_path / "report.html"
    ran = run("replay", payments, *FLAGS, *flags)
    page = look_at(tmp_path / "report.html")
    for text in (ran.out, page["text"]):
        assert "Review budget 60/1d" in text and "Other budgets" in text
    assert all(page["pictures"]) and not page["overflows"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--review-rate", "0.01"), "--positive"),
        (("--positive", "fraud", "--review-rate", "200/1d"), "--time"),
        (("--positive", "fraud", "--review-rate", "200"), "--review-rate"),
        (("--positive", "fraud", "--review-rate", "1%"), "a share such as 0.01"),
    ],
)
def test_a_budget_that_cannot_be_kept_is_refused(payments, flags, cause):
    assert cause in refusal("replay", payments, "--label", "outcome", *flags)


def test_every_format_has_the_explanation_and_all_but_csv_its_numbers(payments):
    flags = "--review-rate", "0.02", "--explain"
    _, results = replayed(payments, *flags)
    for name in ("out.csv", "out.parquet"):
        summary_of(payments, *FLAGS, *flags, "--output", payments.with_name(name))
    table = pyarrow.csv.read_csv(payments.with_name("out.csv"))

    assert pyarrow.parquet.read_table(payments.with_name("out.parquet")).to_pylist() == results
    assert table.column_names == [name for name in results[0] if name != "contributions"]
    assert table["because"].to_pylist() == [each["because"] or "" for each in results]
    assert sum(bool(each["contributions"]) for each in results) > 90
