"""A backtest judges by the labels as they finally stand, and says what it assumed."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import average_precision_score

from streamens.config.loading import load_config
from streamens.engine import Engine
from streamens.evaluation.comparison.scorecards import card_for
from streamens.evaluation.prequential import Evaluation
from streamens.evaluation.report.recording import Recording
from streamens.run.metrics.figures import record_outcome
from streamens.run.metrics.store import MetricStore
from streamens.run.partitions.engines import Partitioned
from streamens.run.replay.session import Plan, prepare
from streamens.run.sources.label_columns import LabelsFile
from streamens.run.sources.source import InPieces
from tests.cli.running import refusal, run, summary_of

COUNT, START, MINUTE = 3000, 1_700_000_000, 60
ROLES = "--id", "id", "--time", "time", "--no-anomaly"


def payments(seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"id": np.arange(COUNT), "time": START + MINUTE * np.arange(COUNT)})
    frame["card"], frame["x"] = random.integers(8, size=COUNT), random.normal(size=COUNT).round(3)
    return frame.assign(truth=(frame["x"] + random.normal(0, 0.3, COUNT) > 1.5).astype(int))


@pytest.fixture
def tables(tmp_path):
    """Payments with their truth, and the reports of the frauds, some hours later."""
    frame = payments()
    frame.to_csv(tmp_path / "payments.csv", index=False)
    frauds = frame[frame["truth"] == 1]
    late = frauds["time"] + MINUTE * np.random.default_rng(1).integers(60, 300, len(frauds))
    reports = pd.DataFrame({"payment_id": frauds["id"], "at": late})
    reports[late <= frame["time"].max()].to_csv(tmp_path / "reports.csv", index=False)
    return tmp_path / "payments.csv", "--labels", tmp_path / "reports.csv", *ROLES


def with_second_thoughts():
    """Batches of events, and the labels that stand at the end."""
    frame = payments()
    final = frame["truth"].astype(float)
    first = final.where(frame["id"] % 7 != 0, 1 - final).astype(int)
    final[frame["id"] % 50 == 1] = np.nan
    events = frame[["id", "card"]].assign(kind="label", y=frame["truth"])
    batches = [frame.drop(columns="truth").assign(y=first), events[frame["id"] % 7 == 0]]
    batches.append(events[final.isna()].assign(kind="withdrawal"))
    batches.append(frame.drop(columns="truth")[:100])  # redelivered
    return [pa.Table.from_pandas(each, preserve_index=False) for each in batches], final.to_numpy()


@pytest.mark.parametrize("partitions", [1, 2])
def test_every_figure_goes_by_the_labels_that_stand(partitions):
    predict = {"positive": "1", "review_rate": 0.1}
    settings = {"label": "y", "id": "id", "time": "time", "event": "kind", "anomaly": {"enabled": False}}
    config = load_config(None, settings | {"predict": predict})
    engine = Engine(config) if partitions == 1 else Partitioned(config, "card", partitions)
    evaluation, recording, store = Evaluation(config), Recording(config, engine.status), MetricStore()
    card, (batches, final), outcomes = card_for("average_precision", False, 256), with_second_thoughts(), []
    for batch in batches:
        outcomes.append(engine.step(batch, np.arange(len(batch))))
        for add in (evaluation.add, recording, card.add, lambda each: record_outcome(store, "0", each)):
            add(outcomes[-1])

    results, summary = outcomes[0].table.to_pandas(), evaluation.summary(engine.status(), 1)
    kept = results["score"].notna() & ~np.isnan(final)
    truth, scores = final[kept], results["score"][kept]
    expected = pytest.approx(average_precision_score(truth, scores), abs=0.005)
    assert (summary.records, summary.repeats, summary.prediction.judged) == (COUNT, 100, kept.sum())
    assert summary.prediction.positive.average_precision == expected
    assert summary.prediction.accuracy == (results["prediction"][kept].astype(int) == truth).mean()
    assert summary.review.caught == (results["review"] & (final == 1)).sum()
    assert card.marks("average_precision").overall["average_precision"] == expected
    assert recording.confusion.sum() == kept.sum() and recording.confusion.min() >= 0
    for period in recording.periods.periods():
        own = (period.start <= START + MINUTE * scores.index) & (START + MINUTE * scores.index < period.end)
        assert period.average_precision == pytest.approx(
            average_precision_score(truth[own], scores[own]), abs=0.03
        )
        assert (period.rate, period.mean_score) == pytest.approx(
            (truth[own].mean(), scores[own].mean()), abs=1e-4
        )
    (judged,) = (each for each in store.collect() if each.name == "streamens_judged")
    assert judged.samples[0].value == COUNT  # corrections add nothing, and a counter cannot fall


def test_with_only_positives_it_judges_the_old_records_and_says_so(tables, tmp_path):
    summary = summary_of(*tables, "--ignore", "truth", "--output", tmp_path / "out.csv")
    young, figures = summary["silence"]["too_young"], summary["prediction"]
    assert 200 < young < 400 and figures["judged"] + figures["left_out"] == COUNT - young
    assert f"Too young to judge: {young} records." in summary["assumptions"][-1]
    scores = pd.read_csv(tmp_path / "out.csv")["score"][:-young].dropna()
    true = average_precision_score(payments()["truth"][scores.index], scores)
    assert true > 0.6 and figures["positive"]["average_precision"] == pytest.approx(true, abs=0.03)


def test_with_only_positives_review_recall_is_of_the_old_records_that_had_a_score(tables, tmp_path):
    summary = summary_of(*tables, "--ignore", "truth", "--review-rate", 0.05, "-o", tmp_path / "out.csv")
    results = pd.read_csv(tmp_path / "out.csv")[: -summary["silence"]["too_young"]].dropna(subset="score")
    reviewed = results["review"][results["id"].isin(pd.read_csv(tables[2])["payment_id"])]
    assert summary["prediction"]["positive"]["left_out"] > 5
    assert summary["prediction"]["positive"]["records"] == len(reviewed)
    assert summary["review"]["recall"] == pytest.approx(reviewed.mean())


def test_the_truth_judges_every_record_and_changes_no_result(tables, tmp_path):
    summary = summary_of(*tables, "--truth", "truth", "--output", tmp_path / "judged.csv")
    summary_of(*tables, "--ignore", "truth", "--output", tmp_path / "ignored.csv")
    assert summary["prediction"]["judged"] + summary["prediction"]["left_out"] == COUNT
    assert pd.read_csv(tmp_path / "judged.csv")["score"].equals(
        pd.read_csv(tmp_path / "ignored.csv")["score"]
    )


def test_silence_can_be_declared_final(tables):
    assert summary_of(*tables, "--ignore", "truth", "--final-after", "2h")["silence"]["judged_after"] <= 7200


def test_instant_labels_are_an_assumption_too(tables):
    assert "known at once" in run("replay", tables[0], "--label", "truth", "--no-anomaly").out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--label truth --delay 30d", "No label in 'truth' was learnt. The stream ended too soon"),
        ("--label truth --positive fraud", "No label was 'fraud', the positive class"),
        ("--label only", "Every label was 'bad'"),
        ("--label none", "No label in 'none' was learnt. No record had one"),
    ],
)
def test_a_run_that_taught_nothing_says_so_first_and_fails(tmp_path, flags, cause):
    frame = payments()[:300]
    frame.assign(only=frame["truth"].map({1: "bad"}), none=None).to_csv(tmp_path / "in.csv", index=False)
    ran = run("replay", tmp_path / "in.csv", *ROLES, *flags.split(), "--report", tmp_path / "page.html")
    assert ran.status == 2 and ran.out.startswith(cause) and cause in ran.err
    assert "accuracy" not in ran.out
    assert f'class="verdict">{cause[:8]}' in (tmp_path / "page.html").read_text()


def test_compare_and_rules_take_the_two_tables(tables):
    flags = "--truth truth --seed 0 --seed 1 --measure average_precision --workers 1 --json"
    assert json.loads(run("compare", *tables, *flags.split()).out)["verdict"]
    assert 'when = "x >' in run("rules", *tables[:-1], "--ignore", "truth").out


@pytest.mark.parametrize("key", [None, "card"])
def test_a_verdict_comes_at_its_time_however_the_records_are_batched(tables, key):
    predict, labels = {"positive": "1", "review_rate": 0.05}, {"truth": "truth"}
    settings = {"label": "y", "id": "id", "time": "time", "anomaly": {"enabled": False}}
    config, runs = load_config(None, settings | {"predict": predict, "labels": labels}), []
    for size in (97, COUNT):
        loop = prepare(Plan([str(tables[0])], {}, LabelsFile(str(tables[2])), None, key, 2, "45m"), config)
        loop.source, outcomes = InPieces(loop.source, lambda _, size=size: size), []
        loop.run([outcomes.append])
        runs.append(pa.concat_tables(each.table for each in outcomes))
    assert runs[0] == runs[1]
    if key is None:
        waits = np.concatenate([each.label_waits for each in outcomes])
        assert waits.min() == 44  # sooner than any report
        assert np.count_nonzero(waits == 44) == runs[0]["review"].to_numpy()[:-45].sum() > 50


def test_verdicts_that_are_due_outlast_a_checkpoint(tables, tmp_path):
    frame = payments()
    frame.assign(y=frame["truth"].map({1: "bad"})).to_csv(tables[0], index=False)
    flags = [tables[0], *ROLES, "--label", "y", "--truth", "truth", "--positive", "bad", "--delay", "10h"]
    flags += ["--review-rate", 0.1]
    assert "give --review-rate" in refusal("replay", *flags[:-2], "--verdicts-after", "3h")
    flags += ["--verdicts-after", "3h"]
    summary_of(*flags, "--limit", 1500, "--checkpoint", tmp_path / "saved")
    assert summary_of(*flags, "--checkpoint", tmp_path / "saved") == summary_of(*flags)
