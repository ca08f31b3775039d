"""`--task regression`, from the command line."""

import json

import numpy as np
import pyarrow.csv
import pytest
from sklearn import metrics

from tests.cli.running import SAMPLES, refusal, run, summary_of

DEMAND = SAMPLES / "demand.csv"
TASK = "--task", "regression", "--no-anomaly"
FLAGS = *TASK, "--label", "megawatts", "--time", "time"


def written(path, rows):
    path.write_text("".join(f"{x},{y}\n" for x, y in [("x", "y"), *rows]))
    return path


def test_the_figures_are_those_of_the_output_and_the_baselines_share_the_delay(tmp_path):
    figures = summary_of(DEMAND, *FLAGS, "--delay", 9, "--output", tmp_path / "out.csv")["regression"]
    out, labels = (
        pyarrow.csv.read_csv(tmp_path / "out.csv"),
        pyarrow.csv.read_csv(DEMAND)["megawatts"].to_numpy(),
    )
    assert out.column_names == ["row", "prediction", "lower", "upper"]
    assert (figures["judged"], figures["unpredicted"]) == (len(labels), 10)
    truth, means = labels[10:], np.cumsum(labels) / np.arange(1, len(labels) + 1)
    for found, said in [
        (figures, out["prediction"].to_numpy()[10:]),
        (figures["mean_baseline"], means[:-10]),
        (figures["last_value_baseline"], labels[:-10]),
    ]:
        scorers = metrics.mean_absolute_error, metrics.root_mean_squared_error, metrics.r2_score
        assert [found["mae"], found["rmse"], found["r2"]] == pytest.approx(
            [of(truth, said) for of in scorers]
        )
    lower, upper = out["lower"].to_numpy(), out["upper"].to_numpy()
    assert figures["coverage"] == pytest.approx(
        ((lower <= labels) & (labels <= upper))[~np.isnan(lower)].mean()
    )
    assert figures["interval_width"] == pytest.approx(np.nanmean(upper - lower))


def test_the_summary_reads_as_a_table_and_gives_drift_in_the_labels_unit():
    lines = [" ".join(line.split()) for line in run("replay", DEMAND, *FLAGS, "--details").out.splitlines()]
    figures = summary_of(DEMAND, *FLAGS)
    assert lines[:2] == ["Regression: 4,032 judged", "MAE RMSE R²"]
    assert lines[2].startswith(f"prediction {figures['regression']['mae']:.4g} ")
    drift = next(each for each in figures["drift_events"] if 2016 < each["record"] < 2200)
    assert any(f"error {drift['error_before']:.4g} to {drift['error_after']:.4g}" in line for line in lines)


def test_a_resumed_replay_ends_with_the_same_summary_and_output(tmp_path):
    resumable = DEMAND, *FLAGS, "--delay", "2h", "--checkpoint", tmp_path, "--output", tmp_path / "a.csv"
    summary_of(*resumable, "--limit", 777)
    assert summary_of(*resumable) == summary_of(
        DEMAND, *FLAGS, "--delay", "2h", "--output", tmp_path / "b.csv"
    )
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()
    assert "predicts a number" in refusal("replay", DEMAND, "--warm-start", tmp_path)


def test_a_label_that_is_no_number_is_rejected_and_an_empty_one_is_unlabelled(tmp_path):
    path = written(tmp_path / "a.csv", [(1, -1), (2, "lots"), (3, ""), (4, "NA"), (5, "inf"), (6, " 2.5 ")])
    summary = summary_of(path, *TASK, "--label", "y")
    assert (summary["records"], summary["regression"]["judged"], summary["regression"]["mae"]) == (4, 2, 3.5)
    assert [each["cause"] for each in summary["rejections"]] == [
        f"'y' must be a number or empty, not {text!r}" for text in ("lots", "inf")
    ]


@pytest.mark.parametrize("count", [0, 1, 2, 30])
def test_a_tiny_file_has_a_summary_and_a_report(tmp_path, count):
    path = written(tmp_path / "a.csv", [(row, 7) for row in range(count)])
    assert run("replay", path, *TASK, "--label", "y", "--report", tmp_path / "r.html").status == 0
    figures = summary_of(path, *TASK, "--label", "y")["regression"]
    assert (figures["judged"], figures["mae"], figures["r2"]) == (count, 0 if count > 1 else None, None)


def test_the_label_in_another_unit_is_warned_of(tmp_path):
    degrees = np.random.default_rng(0).normal(15, 8, 300).round(1)
    path = written(tmp_path / "a.csv", zip(degrees * 1.8 + 32, degrees, strict=True))
    assert "'x' predicts the label perfectly" in summary_of(path, *TASK, "--label", "y")["warnings"][0]
    assert not summary_of(DEMAND, *FLAGS)["warnings"]


def test_a_river_source_knows_its_numeric_target():
    assert summary_of("river:TrumpApproval", *TASK)["regression"]["r2"] > 0.9
    assert "--label" in refusal("replay", DEMAND, "--task", "regression")


def test_partitions_are_judged_together(tmp_path):
    path = written(tmp_path / "a.csv", [(f"k{row % 5}", row % 5) for row in range(200)])
    figures = summary_of(path, *TASK, "--label", "y", "--key", "x", "--partitions", 2)["regression"]
    assert (figures["judged"], figures["unpredicted"]) == (200, 2)


def test_regressors_are_compared_by_their_error():
    river = "river:preprocessing.StandardScaler | linear_model.LinearRegression"
    ran = run("compare", DEMAND, *FLAGS, "--method", river, "--method", "adaptive", "--workers", 1, "--json")
    (stream,), replayed = json.loads(ran.out)["streams"], summary_of(DEMAND, *FLAGS)["regression"]
    assert [each["name"] for each in stream["candidates"]] == ["adaptive", river]
    assert stream["candidates"][0]["scores"] == pytest.approx({key: replayed[key] for key in ("mae", "rmse")})
    assert stream["baselines"]["mean"]["mae"] == replayed["mean_baseline"]["mae"]
    assert stream["pairs"][0]["significant"]
