import csv
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from scipy.optimize import check_grad

from streamens import ConfigError, Pipeline, StreamensError
from streamens.methods.transfer import agreement, mixture
from streamens.stream.operations import NO_SLOT
from tests.cli.running import refusal, run, summary_of
from tests.models.generated import QUIET, accuracy, checkpoint_of, hits, shifted, two_regions, waves
from tests.models.operations import operations_of


def parcels(count, seed):
    """The class goes by the town and the grade."""
    random = np.random.default_rng(seed)
    town = np.array(["Oslo", "Lima", "Pune"])[random.integers(3, size=count)]
    grade, weight = random.integers(1, 4, size=count), random.normal(size=count)
    label = np.where(town == "Lima", "sea", np.where(grade == 2, "air", "road"))
    return pa.table({"town": town, "grade": grade, "weight": weight, "label": label})


def predictions(table, *sources, **settings):
    pipeline = Pipeline(predict={"warm_start": sources}, **QUIET, **settings)
    return pipeline.process(table).table["prediction"].to_pylist()


def written(table, path):
    pyarrow.csv.write_csv(table, path)
    return path


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return checkpoint_of(parcels(1500, 0), tmp_path_factory.mktemp("sources") / "parcels")


def test_it_predicts_from_the_first_record_matching_everything_by_name(source):
    stream = parcels(300, 1).sort_by([("town", "descending")])
    renamed = {
        "new": np.arange(300.0) % 7,
        "Weight": stream["weight"],
        "TOWN": stream["town"],
        "grade": stream["grade"],
    }
    assert predictions(pa.table(renamed), source) == stream["label"].to_pylist()


@pytest.mark.parametrize("where", ["source", "stream"])
def test_a_field_may_be_a_number_in_one_stream_and_a_category_in_the_other(where, tmp_path):
    fields = {where: {"category": ["grade"]}}
    path = checkpoint_of(parcels(1500, 0), tmp_path / "source", fields=fields.get("source"))
    stream = parcels(100, 1)
    assert (
        predictions(stream.drop_columns("label"), path, fields=fields.get("stream"))
        == stream["label"].to_pylist()
    )


@pytest.mark.parametrize(("method", "count"), [("vote", 600), ("adaptive", 15)])
def test_a_source_without_the_default_trees_serves_too(method, count, tmp_path):
    path = checkpoint_of(parcels(count, 0), tmp_path / "source", predict={"method": method})
    assert accuracy(parcels(200, 1), 0, warm_start=[path]) > (0.95 if count > 100 else 0.6)


def test_a_source_helps_at_first_and_then_fades(tmp_path):
    stream, settings = waves(3000, 0), {"warm_start": [checkpoint_of(waves(3000, 1), tmp_path / "source")]}
    cold, warm = hits(stream, 1), hits(stream, 1, **settings)
    assert warm[:200].mean() > cold[:200].mean() + 0.08
    assert warm[2000:].mean() > cold[2000:].mean() - 0.01
    weights = summary_of(
        written(stream, tmp_path / "stream.csv"),
        "--label=label",
        "--no-anomaly",
        "--warm-start",
        tmp_path / "source",
    )["expert_weights"]
    assert weights["source 1"] < 0.05


def test_a_misleading_source_is_soon_dropped(tmp_path):
    stream, path = waves(600, 0), checkpoint_of(waves(2000, 1, swapped=True), tmp_path / "source")
    assert (hits(stream, 1, warm_start=[path]) == hits(stream, 1))[100:].mean() > 0.99


def test_balanced_weights_begin_from_the_sources_class_shares(source):
    assert accuracy(parcels(200, 1), 0, warm_start=[source], class_weight="balanced") > 0.95


def test_lwe_beats_the_plain_average_of_sources_that_conflict(tmp_path):
    gains = []
    for seed in range(4):
        sources = [checkpoint_of(two_regions(2000, seed, side), tmp_path / f"{side}") for side in (0, 1)]
        stream = two_regions(2000, seed)
        lwe, plain = (
            accuracy(stream, 0, seed, method=name, warm_start=sources) for name in ("lwe", "average")
        )
        gains.append(lwe - plain)
    assert min(gains) > 0
    assert np.mean(gains) > 0.05


def test_agreeing_on_the_stream_beats_the_same_models_trained_apart(tmp_path, monkeypatch):
    sources = [checkpoint_of(shifted(1000, 0, by), tmp_path / f"{by}") for by in (0.8, 1.4)]
    settings = {"method": "consensus-regularization", "warm_start": sources}
    together = accuracy(shifted(1500, 0, 0), 0, **settings)
    monkeypatch.setattr(agreement, "THETA", 0.0)
    assert together > accuracy(shifted(1500, 0, 0), 0, **settings) + 0.02


def test_the_gradient_of_consensus_regularisation_is_that_of_its_loss():
    random = np.random.default_rng(0)
    tasks = [
        agreement.SourceProblem(
            random.normal(size=(30, 4)), np.arange(30) % len(own), random.normal(size=(20, 4)), np.eye(3)[own]
        )
        for own in ([2, 0], [0, 1, 2])
    ]
    value, gradient = (lambda flat, at=at: agreement.loss(flat, tasks, 0.7)[at] for at in (0, 1))
    assert check_grad(value, gradient, random.normal(size=20)) < 1e-5


def test_the_mixture_is_online_em():
    random = np.random.default_rng(0)
    by_expert = random.dirichlet(np.ones(2), size=(50, 3)).astype(np.float32)
    labels, is_pending = random.integers(-1, 2, size=50), random.random(50) < 0.7
    operations = operations_of(np.arange(50), np.where(labels < 0, np.nan, labels))
    operations["slot"][~is_pending] = NO_SLOT
    out = np.zeros((50, 2), np.float32)
    mixture.mix(np.array([0, 0.5, 0.5]), np.array([3]), operations, by_expert, by_expert.copy(), out)
    weights, count = np.array([0, 0.5, 0.5]), 3
    for shares, label, has_slot, scored in zip(by_expert, labels, is_pending, out, strict=True):
        if label < 0:
            np.testing.assert_allclose(scored, weights @ shares, rtol=1e-5)
            continue
        count = min(count + 1, mixture.MOST_LABELS)
        if has_slot:
            blame = weights * (shares[:, label] + mixture.FLOOR)
            weights += (blame / blame.sum() - weights) / count
        weights += mixture.FADE * ([1, 0, 0] - weights) / count


@pytest.mark.parametrize("method", ["adaptive", "lwe"])
def test_a_replay_with_no_label_resumes_without_the_source(method, source, tmp_path):
    stream, copy = parcels(700, 1), shutil.copy(source, tmp_path / "copy")
    data = written(stream.drop_columns("label"), tmp_path / "stream.csv")
    flags = data, "--no-anomaly", "--warm-start", copy, "--method", method
    summary_of(*flags, "-o", tmp_path / "whole.csv")
    resuming = *flags, "-o", tmp_path / "resumed.csv", "--checkpoint", tmp_path / "saved"
    summary_of(*resuming, "--limit", 100)
    copy.unlink()
    summary_of(*resuming)
    whole = (tmp_path / "whole.csv").read_text()
    assert (tmp_path / "resumed.csv").read_text() == whole
    assert [row["prediction"] for row in csv.DictReader(whole.splitlines())] == stream["label"].to_pylist()


def test_each_partition_of_a_checkpoint_is_a_source_and_each_new_partition_begins_warm(tmp_path):
    flags = (
        written(parcels(900, 0), tmp_path / "a.csv"),
        "--label=label",
        "--no-anomaly",
        "--key=weight",
        "--partitions=2",
    )
    summary_of(*flags, "--checkpoint", tmp_path / "saved")
    summary = summary_of(*flags, "--label-fraction=0", "--warm-start", tmp_path / "saved")
    assert summary["prediction"]["accuracy"] > 0.95
    assert summary["expert_weights"]["source 2"] == pytest.approx(0.5)


def test_compare_and_the_report_take_a_warm_start(source, tmp_path):
    flags = (
        written(parcels(300, 1), tmp_path / "a.csv"),
        "--label=label",
        "--label-fraction=0",
        "--warm-start",
        source,
    )
    ran = run("compare", *flags, "--method=lwe", "--method=average", "--workers=1")
    assert ran.status == 0, ran.err
    assert "100.0" in ran.out
    ran = run("replay", flags[0], *flags[3:], "--no-anomaly", "--report", tmp_path / "report.html")
    assert ran.status == 0, ran.err


@pytest.mark.parametrize("count", [5, 100])
def test_a_source_that_shares_nothing_is_refused_with_the_names(count, source, tmp_path):
    flags = "--label=label", "--no-anomaly", "--warm-start", source
    cause = refusal("replay", written(waves(count, 0), tmp_path / "a.csv"), *flags)
    assert all(name in cause for name in ("shares no field", source, "'town'", "'x0'"))
    stream = parcels(count, 0).drop_columns("label").append_column("label", waves(count, 0)["label"])
    cause = refusal("replay", written(stream, tmp_path / "b.csv"), *flags)
    assert all(name in cause for name in ("shares no class", source, "'sea'", "'yes'"))


def test_a_shared_time_is_not_enough(tmp_path):
    def timed(table):
        return table.append_column("at", pa.array(1_700_000_000 + 600 * np.arange(100)))

    path = checkpoint_of(timed(parcels(100, 0)), tmp_path / "source", time="at")
    with pytest.raises(ConfigError, match="shares no field"):
        predictions(timed(waves(100, 0)), path, time="at")


def test_the_pipeline_refuses_what_it_cannot_begin_from(source, tmp_path):
    with pytest.raises(ConfigError, match="shares no field"):
        predictions(waves(100, 0).drop_columns("label"), source)
    with pytest.raises(ConfigError, match=r"'lwe' combines .* --warm-start"):
        Pipeline(label="label", predict={"method": "lwe"})
    with pytest.raises(StreamensError, match=r"cannot warm-start from .*absent: No such file"):
        Pipeline(predict={"warm_start": [str(tmp_path / "absent")]})
    blank = checkpoint_of(parcels(50, 0), tmp_path / "blank", labels={"fraction": 0})
    with pytest.raises(StreamensError, match="learnt no label"):
        Pipeline(predict={"warm_start": [blank]})


def payments(count, start, seed):
    """One in 200 is fraud, mostly among the large ones. A week is 20,000 records."""
    random = np.random.default_rng(seed)
    amount = random.normal(size=count)
    is_fraud = random.random(count) < np.where(amount > 2, 0.15, 0.0016)
    times = 1_700_000_000 + 30 * (start + np.arange(count))
    return pa.table({"at": times, "amount": amount, "x": random.normal(size=count), "label": is_fraud * 1})


@pytest.mark.parametrize("method", ["adaptive", "lwe", "consensus-regularization"])
@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_keeps_its_rate(tmp_path, method, seed):
    path = checkpoint_of(payments(20_000, 0, seed), tmp_path / "source", time="at")
    stream, predict = (
        payments(20_000, 20_000, seed + 10),
        {"warm_start": [path], "positive": "1", "method": method},
    )
    results = Pipeline(time="at", predict=predict, **QUIET).process(stream.drop_columns("label")).table
    scores, is_large = results["score"].to_numpy(), stream["amount"].to_numpy() > 2
    assert 0.5 < scores.mean() / stream["label"].to_numpy().mean() < 1.6
    assert scores[is_large].mean() > 10 * scores[~is_large].mean()
