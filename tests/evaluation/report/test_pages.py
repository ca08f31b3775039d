import base64
import csv
import re
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from streamens.evaluation.report.sections.ranks import cliques
from tests.cli.running import SAMPLES, refusal, run, summary_of
from tests.evaluation.report.browser import look_at

AWKWARD = [
    "<script>",
    "</td><script>document.write(1)</script>",
    r"$\nonsense{$",
    '"><img src=x>',
    "_a\x1bb",
    "日本語",
]
PREDICT = "--label", "y", "--no-anomaly"


def stream(path, classes, records=800, seed=0, feature="x"):
    random = np.random.default_rng(seed)
    codes = random.integers(len(classes), size=records)
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = ([code + random.normal(0, 0.4), random.random(), classes[code]] for code in codes)
        csv.writer(file).writerows([[feature, "noise", "y"], *rows])
    return path


def report(folder, *arguments):
    ran = run(*arguments, "--report", folder / "report.html")
    assert ran.status == 0, ran.err
    return folder / "report.html"


def headings(path):
    return {
        title.partition(":")[0] for title in re.findall("<h3>(.*?)</h3>", path.read_text(encoding="utf-8"))
    }


def plotted_text(path):
    pictures = re.findall(r"base64,([^\"]+)", path.read_text(encoding="utf-8"))
    return [text for each in pictures for text in ElementTree.fromstring(base64.b64decode(each)).itertext()]


def assert_sound(seen):
    assert seen["scripts"] == 0
    assert seen["pictures"] and all(seen["pictures"]), "a plot did not draw"
    assert not seen["overflows"]


def test_forty_classes_with_awkward_names_stay_text_and_fit_the_page(tmp_path):
    classes = [*AWKWARD, "long " * 100 + "name", *(f"class {number}" for number in range(33))]
    data = stream(tmp_path / "<b>.csv", classes, feature="<script>x")
    path = report(tmp_path, "replay", data, *PREDICT, "--positive", AWKWARD[2])
    seen = look_at(path)
    assert_sound(seen)
    assert seen["text"].startswith("Replay of <b>.csv\n\nAverage precision for")
    for name in [*AWKWARD[:4], r"_a\x1bb", "日本語", "class 32", "<script>x"]:
        assert name in seen["text"]
    assert AWKWARD[2] in plotted_text(path)


def test_a_comparison_opens_with_its_verdict_and_draws_the_critical_difference(tmp_path):
    streams = [stream(tmp_path / f"{seed}.csv", ["a", "b"], 1000, seed) for seed in range(2)]
    (named := tmp_path / "$<script>$.toml").write_text("seed = 1")
    methods = "--method", "adaptive", "--method", "single:decision-tree", "--method", named
    path = report(tmp_path, "compare", *streams, "--label", "y", *methods, "--workers", 1)
    seen = look_at(path)
    assert_sound(seen)
    assert seen["text"].startswith("3 candidates on 0.csv and 1.csv\n\nOver 2 streams")
    assert "critical difference 2.34" in plotted_text(path)


def test_a_replay_has_every_section_and_the_report_changes_no_result(tmp_path):
    arguments = SAMPLES / "payments.csv", "--config", SAMPLES / "payments.toml", "--limit", 2500, "--output"
    plain = summary_of(*arguments, tmp_path / "plain.csv")
    assert summary_of(*arguments, tmp_path / "out.csv", "--report", tmp_path / "report.html") == plain
    assert (tmp_path / "out.csv").read_bytes() == (tmp_path / "plain.csv").read_bytes()
    assert headings(tmp_path / "report.html") >= {
        *("Rolling accuracy", "Confusion matrix", "Precision and recall", "Calibration"),
        *("Expert weights", "Member weights", "Disagreement", "Error correlation", "Feature importance"),
        *("Anomaly score", "Top alerts", "Weights"),
    }


def test_without_labels_there_are_only_anomalies(tmp_path):
    path = report(tmp_path, "replay", SAMPLES / "logins.csv", "--config", SAMPLES / "logins.toml")
    assert re.findall("<h2>(.*?)</h2>", path.read_text(encoding="utf-8")) == [
        "Anomalies",
        "Kinds of alert",
        "Detectors",
    ]
    assert {"recall", "true anomaly", "guessing"} <= {*plotted_text(path)}


@pytest.mark.parametrize(
    ("records", "flags", "said"),
    [
        (300, [*PREDICT, "--positive", "only"], "but every label was “only”"),
        (1, [*PREDICT, "--positive", "only"], "right 0.00% of the time"),
        (
            300,
            [*PREDICT, "--positive", "only", "--key", "noise", "--partitions", 2],
            "but every label was “only”",
        ),
        (20, [], "No record was judged or scored"),
    ],
)
def test_streams_with_little_to_show(tmp_path, records, flags, said):
    data = stream(tmp_path / "data.csv", ["only"], records)
    assert said in report(tmp_path, "replay", data, *flags).read_text(encoding="utf-8")


def test_a_resumed_replay_says_what_its_plots_cover(tmp_path):
    arguments = (
        "replay",
        stream(tmp_path / "data.csv", ["a", "b"]),
        *PREDICT,
        "--checkpoint",
        tmp_path / "saved",
    )
    run(*arguments, "--limit", 500)
    for resumed_at in (500, 800):
        assert f"checkpoint at record {resumed_at}." in report(tmp_path, *arguments).read_text(
            encoding="utf-8"
        )


@pytest.mark.parametrize("command", [["replay"], ["compare", "--seed", 1, "--seed", 2]])
def test_a_report_that_cannot_be_made_is_refused_before_the_run(tmp_path, monkeypatch, command):
    data = stream(tmp_path / "data.csv", ["a", "b"])
    arguments = *command, data, "--label", "y", "--report"
    assert "no such folder" in refusal(*arguments, tmp_path / "nowhere" / "report.html")
    assert "data.csv" in refusal(*arguments, data)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "pip install matplotlib" in refusal(*arguments, tmp_path / "report.html")


def test_bars_join_only_the_longest_runs_within_the_critical_difference():
    assert cliques([1.0, 1.5, 1.9, 2.6, 5.0], 1.0) == [(0, 2), (2, 3)]
