"""`streamens rules`."""

import csv
import json
import re
import tomllib

import numpy as np
import pytest

from streamens.run.rules import examples
from tests.cli.running import SAMPLES, refusal, run

CLASS = "--label", "y", "--positive", "bad"


def write(path, columns, is_bad):
    columns = {name: np.asarray(cells).tolist() for name, cells in columns.items()}
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    labels = np.where(is_bad, "bad", "good")
    path.write_text("".join(json.dumps(row | {"y": y}) + "\n" for row, y in zip(rows, labels, strict=True)))
    return path


def printed(*arguments):
    ran = run("rules", *arguments)
    assert ran.status == 0, ran.err
    return ran.out


def conditions(output):
    return [rule["when"] for rule in tomllib.loads(output).get("rules", {}).values()]


def noise(random, records=3000):
    """Twenty fields: numbers of several shapes, and categories with few values and with many."""
    columns = {f"n{at}": random.normal(size=records).round(3) for at in range(10)}
    columns |= {f"s{at}": random.lognormal(size=records).round(2) for at in range(5)}
    return columns | {
        f"c{size}": [f"v{code}" for code in random.integers(size, size=records)]
        for size in (2, 3, 8, 40, 150)
    }


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_rule_is_recovered_among_twenty_noise_fields(tmp_path, seed):
    random = np.random.default_rng(seed)
    amount, land = random.uniform(0, 1000, 3000).round(2), random.choice(["GB", "FR", "US", "DE"], 3000)
    is_bad = ((amount >= 700) & (land == "FR")) ^ (random.random(3000) < 0.01)
    path = write(tmp_path / "in.jsonl", noise(random) | {"amount": amount, "land": land}, is_bad)
    assert conditions(printed(path, *CLASS)) == ["amount >= 700 and land == 'FR'"]


@pytest.mark.parametrize(("seed", "share"), [(0, 0.5), (1, 0.1), (2, 0.01)])
def test_random_labels_give_no_rule(tmp_path, seed, share):
    random = np.random.default_rng(seed)
    output = printed(write(tmp_path / "in.jsonl", noise(random), random.random(3000) < share), *CLASS)
    assert "[rules." not in output and "No rule was found" in output


def test_the_manual_shows_what_is_printed():
    output = printed(SAMPLES / "payments.csv", "--config", SAMPLES / "payments.toml")
    assert output in (SAMPLES.parent / "docs/rules.md").read_text()


def labels_by_row(name):
    if name.endswith(".csv"):
        with (SAMPLES / name).open() as lines:
            return {row: record["outcome"] == "fraud" for row, record in enumerate(csv.DictReader(lines))}
    events = [*enumerate(map(json.loads, (SAMPLES / name).read_text().splitlines()))]
    rows = {event["order"]: row for row, event in events if event["kind"] == "record"}
    return {rows[event["order"]]: event["arrival"] == "late" for _, event in events if "arrival" in event}


WINDOWS = """
[windows.shop_frauds]
aggregate = "mean"
field = "outcome"
per = "shop"
over = "7d"
[windows.usual]
aggregate = "mean"
field = "amount"
per = "customer"
over = "30d"
[derived]
ratio = "amount / usual"
"""


@pytest.mark.parametrize(
    ("name", "more", "used"),
    [("orders.csv", WINDOWS, ["shop_frauds", "ratio", "note"]), ("deliveries.jsonl", "", ["parcel.km"])],
    ids=["windows and text", "label events"],
)
def test_pasted_rules_run_and_give_the_printed_figures(tmp_path, name, more, used):
    config, results = tmp_path / "config.toml", tmp_path / "out.jsonl"
    config.write_text(settings := (SAMPLES / name).with_suffix(".toml").read_text() + more)
    output = printed(SAMPLES / name, "-c", config)
    assert all(field in " ".join(conditions(output)) for field in used)

    config.write_text(settings + re.sub(r"(?m)^when = .*", r"\g<0>\nalways_alert = true", output))
    assert run("replay", SAMPLES / name, "-c", config, "-o", results).status == 0
    first = int(re.search(r"from row ([\d,]+),", output)[1].replace(",", ""))
    truth = {row: label for row, label in labels_by_row(name).items() if row >= first}
    later = [result for result in map(json.loads, results.open()) if result["row"] in truth]
    again = printed(SAMPLES / name, "-c", config)
    for rule in tomllib.loads(output)["rules"]:
        held = [truth[result["row"]] for result in later if rule in (result["reasons"] or "")]
        recall = sum(held) / sum(truth.values())
        figures = f"support {len(held)}, precision {np.mean(held):.1%}, recall {recall:.1%}"
        assert f"# {figures}\n[rules.{rule}]" in output
        assert f"{rule} (found again): {figures}" in again
    assert not conditions(again)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("Flow Bytes/s", "it's"),
        ("in", 'a "b" \\n\\'),
        ("a`b\n[rules.x]", "x\n# y\x1b[31m\x7f\u202e"),
        ("größe", "日本 😀"),
        ("1st", "007"),
    ],
)
def test_names_and_values_stay_text(tmp_path, field, value):
    cells = np.random.default_rng(0).choice([value, "7", "plain", "other"], 300)
    path = write(tmp_path / "in.jsonl", {field: cells, "": cells}, cells == value)
    output, config = printed(path, *CLASS), tmp_path / "config.toml"
    assert len(conditions(output)) == 1 and all(line.isprintable() for line in output.split("\n"))
    config.write_text(output, encoding="utf-8")
    figures = f"support {np.sum(cells[200:] == value)}, precision 100.0%, recall 100.0%"
    assert f"bad_1 (found again): {figures}" in printed(path, *CLASS, "-c", config)


def test_a_class_and_a_rule_with_awkward_names_stay_inside_their_comments(tmp_path):
    x, odd = np.arange(300) * 7 % 10, "a\nb = 1"
    (path := tmp_path / "in.jsonl").write_text(
        "".join(json.dumps({"x": int(each), "y z": odd if each > 6 else "no"}) + "\n" for each in x)
    )
    (config := tmp_path / "c.toml").write_text('rules."p\\nq".when = "x > 1"\nrules.rule_1.when = "x > 2"')
    output = printed(path, "--label", "y z", "--positive", odd, "-c", config)
    assert tomllib.loads(output) == {"rules": {"rule_2": {"when": "x >= 7"}}}


RANDOM = np.random.default_rng(0)
X, WORDS = RANDOM.integers(100, size=900), RANDOM.choice([*"abcdefgh"], 900)


@pytest.mark.parametrize(
    ("cells", "is_bad", "expected"),
    [
        (X, (X >= 20) & (X < 35), "x >= 20 and x < 35"),
        (X / -1e9, X > 50, "x < -5e-08"),
        (X > 70, X > 70, "x == 1"),
        (np.where(X > 80, None, X % 7), X > 80, "x is missing"),
        (WORDS, np.isin(WORDS, ["b", "f"]), "x in ['b', 'f']"),
        (WORDS, WORDS != "c", "x != 'c'"),
    ],
)
def test_each_form_of_condition(tmp_path, cells, is_bad, expected):
    assert conditions(printed(write(tmp_path / "in.jsonl", {"x": cells}, is_bad), *CLASS)) == [expected]


def test_the_later_labels_only_measure_and_a_rule_that_they_refute_is_commented_out(tmp_path):
    is_bad = np.where(np.arange(900) < 600, X >= 80, WORDS == "a")
    output = printed(write(tmp_path / "in.jsonl", {"x": X, "word": WORDS}, is_bad), *CLASS)
    assert '# when = "x >= 80"' in output and "word" not in output and not conditions(output)


def test_a_label_that_is_still_on_its_way_is_not_searched(tmp_path):
    is_bad = (X >= 90) | ((WORDS == "a") & (np.arange(900) >= 300))
    path = write(tmp_path / "in.jsonl", {"x": X, "word": WORDS}, is_bad)
    assert "word == 'a'" in printed(path, *CLASS)
    assert len(conditions(printed(path, *CLASS, "--max-rules", 1))) == 1
    late = printed(path, *CLASS, "--delay", 300)
    assert conditions(late) == ["x >= 90"] and "Found on 300 records" in late


def test_of_a_long_source_the_latest_records_are_kept_however_it_is_batched(tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "MOST_CELLS", 900)
    is_bad = np.where(np.arange(900) < 450, X < 50, X >= 80)
    pieces = [
        write(tmp_path / f"{at}.jsonl", {"x": X[at::][:100]}, is_bad[at:][:100]) for at in range(0, 900, 100)
    ]
    output = printed(write(tmp_path / "in.jsonl", {"x": X}, is_bad), *CLASS)
    assert conditions(output) == ["x >= 80"] and "first 450 records are left out" in output
    assert printed(*pieces, *CLASS) == output


def test_labels_from_a_file_and_rejected_rows(tmp_path):
    records, labels = tmp_path / "in.csv", tmp_path / "labels.csv"
    records.write_text(
        "key,at,x\n" + "".join(f"k{at},{1.7e9 + at},{x}\n" for at, x in enumerate(X)) + "1,2,3,4\n"
    )
    lines = (f"k{at},{1.7e9 + at + 5},{'bad' if x < 10 else 'good'}\n" for at, x in enumerate(X))
    labels.write_text("key,at,y\n" + "".join(lines))
    ran = run("rules", records, *CLASS, "--labels", labels, "--id", "key", "--time", "at")
    assert conditions(ran.out) == ["x < 10"]
    assert "Rows rejected: 1." in ran.err and "902" in ran.err


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("x,y\n1,bad\n", ["--label", "y"], "with --positive"),
        ("x,y\n1,bad\n", ["--positive", "bad"], "with --label"),
        ("x,z\n1,bad\n", CLASS, "there is no field 'y'"),
        ("x,y\n", CLASS, "no record has a label in the field 'y'"),
        ("x,y\n1,\n2,\n", CLASS, "no record has a label in the field 'y'"),
        ("x,y\n1,Bad\n2,good\n", CLASS, "no record has 'bad' in 'y'. Did you mean 'Bad'?"),
        ("x,y\n1,good\n2,good\n3,bad\n", CLASS, "first two thirds.*0 of those 2 labels are 'bad'"),
        ("x,y\n1,good\n2,bad\n3,good\n", CLASS, "last third.*0 of those 1 labels are 'bad'"),
    ],
)
def test_what_cannot_be_described_is_refused_with_the_cause(tmp_path, text, arguments, message):
    (path := tmp_path / "in.csv").write_text(text)
    assert re.search(message, refusal("rules", path, *arguments))


def test_a_regression_is_refused():
    assert "regression" in refusal("rules", SAMPLES / "demand.csv", "-c", SAMPLES / "demand.toml")


@pytest.mark.parametrize("columns", [{"x": [1] * 900}, {"x": [None] * 900}, {"x": WORDS.astype("U1")}])
def test_fields_that_say_nothing_give_no_rule(tmp_path, columns):
    assert "No rule was found" in printed(write(tmp_path / "in.jsonl", columns, X > 50), *CLASS)
