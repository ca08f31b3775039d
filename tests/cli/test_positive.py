"""With a positive class, average precision leads, and the records before the first label stand apart."""

import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from sklearn import metrics

from streamens import Pipeline
from tests.cli.running import refusal, run, summary_of
from tests.cli.test_compare import compared, scores
from tests.evaluation.report.browser import look_at

ROWS, DELAY = 4000, 500
LATE = "--label", "y", "--delay", DELAY, "--no-anomaly"
FRAUD = *LATE, "--positive", "fraud"
PAIR = "--method", "adaptive", "--method", "single:decision-tree"

RANDOM = np.random.default_rng(0)
AMOUNTS = RANDOM.normal(size=ROWS)
IS_FRAUD = AMOUNTS + 0.5 * RANDOM.normal(size=ROWS) > 2
LATER = IS_FRAUD[DELAY + 1 :]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("positive") / "payments.csv"
    columns = {"amount": AMOUNTS, "shop": np.arange(ROWS) % 7, "y": np.where(IS_FRAUD, "fraud", "fine")}
    pyarrow.csv.write_csv(pa.table(columns | {"odd": np.arange(ROWS) % 50 // 49}), path)
    return path


def test_the_later_figures_and_the_curve_can_be_worked_out_from_the_output(data, tmp_path):
    summary = summary_of(data, *FRAUD, "--output", tmp_path / "out.csv")
    output = pyarrow.csv.read_csv(tmp_path / "out.csv")[DELAY + 1 :]
    score, is_flagged = output["score"].to_numpy(), np.array(output["prediction"]) == "fraud"
    later, curve = summary["prediction"], summary["prediction"]["positive"]["curve"]
    assert (later["left_out"], later["positive"]["left_out"]) == (DELAY + 1, IS_FRAUD.sum() - LATER.sum())
    assert (later["judged"], later["unpredicted"]) == (len(LATER), 0)
    assert later["accuracy"] == metrics.accuracy_score(LATER, is_flagged)
    assert later["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(LATER, is_flagged))
    expected = metrics.average_precision_score(LATER, score), metrics.roc_auc_score(LATER, score)
    ranked = later["positive"]["average_precision"], later["positive"]["roc_auc"]
    assert ranked == pytest.approx(expected, abs=1e-3)
    assert len(curve) > 50 and curve[-1]["recall"] == 1
    for point in curve:
        taken = score >= point["threshold"] - 1e-6
        found = LATER[taken].mean(), taken[LATER].mean()
        assert (point["precision"], point["recall"]) == pytest.approx(found, abs=0.01)


def test_a_resumed_replay_sets_the_same_records_apart(data, tmp_path):
    summary_of(data, *FRAUD, "--limit", 300, "--checkpoint", tmp_path / "saved")
    resumed = summary_of(data, *FRAUD, "--checkpoint", tmp_path / "saved")
    assert resumed["prediction"] == summary_of(data, *FRAUD)["prediction"]


def test_each_partition_has_its_own_first_label(data):
    summary = summary_of(data, *FRAUD, "--key", "shop", "--partitions", 2, "--no-share")
    assert summary["prediction"]["judged"] == ROWS - 2 * (DELAY + 1)


def test_the_table_leads_with_average_precision(data):
    shown, later = (
        run("replay", data, *FRAUD, "--details").out,
        summary_of(data, *FRAUD)["prediction"],
    )
    assert shown.splitlines()[1].split()[:3] == [
        "average",
        "precision",
        f"{later['positive']['average_precision']:.3f}",
    ]
    assert f"Left out: 501 records before the first label, {IS_FRAUD[:501].sum()} of them positive." in shown
    assert re.search(rf"threshold +recall +precision.*  accuracy +{later['accuracy']:.2%}", shown, re.DOTALL)


def test_without_a_positive_class_a_line_gives_the_accuracy_on_the_rest(data, tmp_path):
    shown = " ".join(run("replay", data, *LATE, "--output", tmp_path / "out.csv").out.split())
    predicted = pyarrow.csv.read_csv(tmp_path / "out.csv")["prediction"].to_numpy()[DELAY + 1 :]
    assert f"Accuracy on the rest is {np.mean((predicted == 'fraud') == LATER):.2%}" in shown
    assert summary_of(data, *LATE)["prediction"]["judged"] == ROWS


def test_the_report_leads_with_the_curve(data, tmp_path):
    assert run("replay", data, *FRAUD, "--report", tmp_path / "report.html").status == 0
    seen = look_at(tmp_path / "report.html")
    assert seen["text"].split("\n\n")[1].startswith("Average precision for “fraud” was 0.")
    assert seen["text"].index("Precision-recall curve") < seen["text"].index("Rolling accuracy")
    assert "Left out: 501 records" in seen["text"]
    assert all(seen["pictures"]) and not seen["overflows"]


@pytest.mark.parametrize(
    "flags", [("--positive", "absent"), ("--positive", "fraud", "--limit", 100)], ids=str
)
def test_with_nothing_to_rank_there_is_no_curve(data, tmp_path, flags):
    assert (
        json.loads(run("replay", data, *LATE, *flags, "--json").out)["prediction"]["positive"]["curve"] == []
    )
    ran = run("replay", data, *LATE, *flags, "--report", tmp_path / "report.html")
    assert ran.status == 2 and "threshold" not in ran.out


@pytest.mark.parametrize("flags", [(), ("--anomaly-truth", "odd")], ids=str)
def test_compare_ranks_by_the_same_average_precision(data, flags):
    common = data, "--label", "y", "--delay", DELAY, "--positive", "fraud", *flags
    comparison = compared(*common, *PAIR, "--measure", "average_precision")
    replayed = summary_of(*common)["prediction"]["positive"]
    for measure in ("average_precision", "roc_auc"):
        assert scores(comparison, measure)["adaptive"] == pytest.approx(replayed[measure], abs=5e-3)
    assert comparison["streams"][0]["baselines"]["chance"]["average_precision"] == LATER.mean()
    assert comparison["positive"] == "fraud"
    assert comparison["verdict"].startswith("adaptive has the best average precision")


def test_compare_is_otherwise_as_it_was(data):
    common = data, "--label", "y", "--positive", "fraud", "--seed", 1, "--seed", 2
    by_default = compared(*common)
    assert (by_default["measure"], "positive" in by_default) == ("accuracy", False)
    assert "positive" not in compared(*common, "--anomaly-truth", "odd", "--measure", "roc_auc")


def test_compare_needs_one_positive_class_to_rank_by(data, tmp_path):
    ranking = data, "--label", "y", "--measure", "average_precision"
    assert "name its class with --positive" in refusal("compare", *ranking, *PAIR)
    for name in ("fraud", "fine"):
        (tmp_path / f"{name}.toml").write_text(f'predict.positive = "{name}"')
    configs = "-c", tmp_path / "fraud.toml", "-c", tmp_path / "fine.toml"
    assert "predict.positive must be the same" in refusal("compare", *ranking, *configs)


def test_there_is_no_score_until_a_negative_has_been_learnt():
    pipeline = Pipeline(label="y", predict={"positive": "fraud"}, anomaly={"enabled": False})
    labels = ["fraud"] * 5 + ["genuine"] * 5
    scores = [pipeline.process_one({"x": row, "y": label})["score"] for row, label in enumerate(labels)]
    assert scores[:6] == [None] * 6 and all(0 < score < 1 for score in scores[6:])
