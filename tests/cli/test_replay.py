import csv
import json
import os
import re
import sys

import pyarrow.parquet
import pytest
from sklearn import metrics

from tests.cli.running import SAMPLES, first_lines, refusal, run, summary_of


@pytest.fixture
def payments(tmp_path):
    return first_lines("payments.csv", 1201, tmp_path / "payments.csv")


def column(path, name):
    with path.open(newline="") as file:
        return [row[name] for row in csv.DictReader(file)]


def test_the_summary_can_be_worked_out_from_the_output(payments, tmp_path):
    output = tmp_path / "out.csv"
    summary = summary_of(payments, "--label", "outcome", "--positive", "fraud", "--delay", 20, "-o", output)
    truth, predicted = column(payments, "outcome"), column(output, "prediction")
    figures = summary["prediction"]
    assert column(output, "row") == [str(row) for row in range(1200)]
    assert figures["left_out"] == predicted.count("") == 21
    assert figures["accuracy"] == metrics.accuracy_score(truth[21:], predicted[21:])
    assert figures["no_change_accuracy"] == sum(map(str.__eq__, truth[21:], truth)) / (1200 - 21)
    scores = [*map(float, column(output, "score")[21:])]
    precision = metrics.average_precision_score([label == "fraud" for label in truth[21:]], scores)
    assert figures["positive"]["average_precision"] == pytest.approx(precision, abs=1e-3)
    assert summary["anomaly"]["alerts"] == column(output, "alert").count("true")


def test_the_table_fits_80_columns_and_shows_the_figures(payments, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    arguments = payments, "--config", SAMPLES / "payments.toml"
    shown, summary = run("replay", *arguments, "--details").out, summary_of(*arguments)
    assert max(map(len, shown.splitlines())) <= 80
    later = summary["prediction"]
    assert re.search(rf"  accuracy +{later['accuracy']:.2%}", shown)
    assert re.search(rf"average precision +{later['positive']['average_precision']:.3f}", shown)
    assert all(voter["name"] in shown for voter in summary["voters"] if voter["firing_rate"])
    assert "card_testing" in shown  # a rule is listed even before it fires


def test_without_details_it_leads_with_the_answer_and_fits_a_screen(payments, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    payments.write_text(payments.read_text() + "p9,,card-1,grocery,chip,GB,lots,1,\n")
    shown = run("replay", payments, "--config", SAMPLES / "payments.toml", "--review-rate", "0.02").out
    assert shown.startswith("Positive class fraud") and len(shown.splitlines()) <= 24
    assert "card_testing" not in shown and "threshold" not in shown and "--details" in shown
    assert "Unreadable cells were taken as missing: amount (1)" in shown


def test_flags_override_the_file(payments):
    summary = summary_of(payments, "-c", SAMPLES / "payments.toml", "--no-anomaly", "--positive", "genuine")
    assert (summary["anomaly"], summary["prediction"]["positive"]["name"]) == (None, "genuine")


def test_several_files_are_one_stream(payments, tmp_path):
    header, *rows = payments.read_text().splitlines(keepends=True)
    parts = tmp_path / "a.csv", tmp_path / "b.csv"
    parts[0].write_text("".join([header, *rows[:333]]))
    parts[1].write_text("".join([header, *rows[333:]]))
    whole = summary_of(payments, "--label", "outcome", "-o", tmp_path / "whole.parquet")
    assert summary_of(*parts, "--label", "outcome", "-o", tmp_path / "parts.parquet") == whole
    tables = [pyarrow.parquet.read_table(tmp_path / f"{name}.parquet") for name in ("whole", "parts")]
    assert tables[0].equals(tables[1])


def test_a_report_changes_no_figure(payments, tmp_path):
    arguments = payments, "--label", "outcome"
    assert summary_of(*arguments, "--report", tmp_path / "page.html") == summary_of(*arguments)
    assert "genuine" in (tmp_path / "page.html").read_text()


def test_limit(payments):
    assert summary_of(payments, "--limit", 7)["records"] == 7


def test_every_rejection_can_be_had_with_its_place(tmp_path):
    source, listed = tmp_path / "in.jsonl", tmp_path / "rejected.csv"
    source.write_text('{"x": 1}\n{broken\n' * 50)
    summary = summary_of(source, "--rejections", listed)
    assert (summary["records"], summary["rejected"], len(summary["rejections"])) == (50, 50, 20)
    assert column(listed, "place") == [f"{source}, line {line}" for line in range(2, 101, 2)]
    assert "and 45 more (--rejections FILE" in run("replay", source).out


def test_a_file_of_which_nothing_can_be_read_is_wrong_input(tmp_path):
    (source := tmp_path / "in.jsonl").write_text("{broken\n")
    ran = run("replay", source)
    assert ran.status == 2
    assert f"{source}, line 1" in ran.err


@pytest.mark.parametrize("rows", [0, 1])
def test_the_shortest_files(tmp_path, rows):
    source = first_lines("payments.csv", 1 + rows, tmp_path / "in.csv")
    assert summary_of(source, "--label", "outcome", "--positive", "genuine")["records"] == rows
    assert f"Replayed {rows} record" in run("replay", source, "--label", "outcome").out


def test_users_text_is_not_markup_or_control_codes(tmp_path):
    field, label = "[bold]a[/x]\x1b[2J:smile:", "[red]\x9b31m\u202e"
    (source := tmp_path / "in.jsonl").write_text(f"{json.dumps({field: 1, 'y': label})}\n" * 3)
    arguments = "replay", source, "--label", "y", "--positive", label, "--details"
    shown = run(*arguments).out
    assert r"[bold]a[/x]\x1b[2J:smile:" in shown and r"[red]\x9b31m\u202e" in shown
    as_json = run(*arguments, "--json").out
    assert json.loads(as_json)["prediction"]["classes"][0]["name"] == label
    for text in shown, as_json, run("replay", source, "--label", "z").err, run("init", source).out:
        assert text and not set(text) & set("\x1b\x9b\u202e")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--label outcom", "Did you mean 'outcome'"),
        ("--alert-rate 3", "--alert-rate: "),
        ("--delay -1", "--delay: "),
        ("--delay soon", "--delay: 'soon'"),
        ("--label outcome --method adaptiv", "Did you mean 'adaptive'"),
        ("--positive fraud", "--label"),
        ("--config nowhere.toml", "nowhere.toml: No such file"),
        ("nowhere.csv", "nowhere.csv: No such file"),
        ("--output payments.csv", "will not be overwritten"),
        ("--rejections payments.csv", "will not be overwritten"),
        ("--output nowhere/out.csv", "no such folder"),
        ("--output out.xlsx", ".csv, .jsonl or .parquet"),
        ("--output out.csv --rejections ./out.csv", "a file each"),
        ("--report payments.csv", "will not be overwritten"),
        ("--limit 0", "at least 1"),
        ("--key card", "go together"),
        ("--key cart --partitions 2", "Did you mean 'card'"),
        ("--labels payments.csv --label outcome", "needs --id and --time"),
        ("river:Phishing", "a stream of its own"),
    ],
)
def test_a_mistake_gets_a_message_and_status_2(payments, monkeypatch, arguments, message):
    monkeypatch.chdir(payments.parent)
    before = payments.read_bytes()
    assert message in refusal("replay", payments.name, *arguments.split())
    assert payments.read_bytes() == before


def test_a_field_that_no_json_record_has_is_a_mistake(tmp_path):
    source = first_lines("deliveries.jsonl", 300, tmp_path / "in.jsonl")
    assert "Did you mean 'arrival'" in refusal("replay", source, "--label", "arival")


def test_a_misspelt_positive_class_is_pointed_out(payments):
    ran = run("replay", payments, "--label", "outcome", "--positive", "frod")
    assert ran.status == 2 and "Did you mean 'fraud'" in ran.err


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_not_utf8(tmp_path):
    (source := tmp_path / os.fsdecode(b"caf\xe9.csv")).write_text("a,b\n1,2\n3\n")
    summary = summary_of(source, "--rejections", tmp_path / "bad.jsonl", "--checkpoint", tmp_path)
    assert r"caf\udce9.csv" in summary["rejections"][0]["place"]
    assert json.loads(run("inspect", tmp_path, "--json").out)["sources"] == [str(source)]
