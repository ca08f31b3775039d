import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from river import datasets
from sklearn.datasets import make_moons

from streamens import ConfigError
from streamens.cluster.registry import METHODS
from streamens.cluster.sample import Reservoir
from streamens.cluster.stage import WARM_UP
from tests.cli.running import SAMPLES, refusal, run, summary_of
from tests.cluster.streams import around, clusterer, ids_of, nmi

HOSTS = (
    SAMPLES / "host_metrics.csv",
    "--time",
    "time",
    "--ignore",
    "incident",
    "--no-anomaly",
    "--limit",
    1500,
)


def mixed(count, records, seed=0):
    return np.random.default_rng(seed).integers(count, size=records)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("count", [3, "auto"])
def test_every_method_finds_plain_clusters_and_keeps_their_ids(method, count):
    truth = mixed(3, 700)
    found = ids_of(around(truth), count, method=method, chunk_size=300)
    assert nmi(truth[WARM_UP:], found[WARM_UP:]) > (0.8 if method == "hgpa" else 0.95)


@pytest.mark.parametrize("seed", range(3))
def test_the_default_follows_half_rings(seed):
    values, truth = make_moons(2500, noise=0.06, random_state=seed)
    assert nmi(truth[1000:], ids_of(values, 2, seed)[1000:]) > 0.97


def test_image_segments():
    features, truth = zip(*datasets.ImageSegments(), strict=True)
    assert nmi(truth[WARM_UP:], ids_of(features, 7)[WARM_UP:]) > 0.6


@pytest.mark.parametrize("count", [2, "auto"])
def test_ids_follow_clusters_that_drift_into_each_others_places(count):
    truth, turn = mixed(2, 8000), np.linspace(0, np.pi, 8000)
    circle = 10 * np.column_stack([np.cos(turn), np.sin(turn)]) * (2 * truth[:, None] - 1)
    found = ids_of(circle + around(0 * truth), count, chunk_size=400, horizon=400)
    assert nmi(truth[WARM_UP:], found[WARM_UP:]) > 0.95


def test_a_new_regime_gets_a_new_id_and_a_forgotten_one_its_old_id():
    truth = np.repeat([0, 1, 2, 0], 2400)
    found = ids_of(around(truth), "auto", chunk_size=400, horizon=300)
    assert [set(regime[800:]) for regime in found.reshape(4, -1)] == [{0}, {1}, {2}, {0}]


def test_with_a_fixed_count_regimes_that_take_turns_are_told_apart():
    truth = np.repeat([0, 1, 0, 1], 2000)
    found = ids_of(around(truth), 2)
    assert nmi(truth[3000:], found[3000:]) == pytest.approx(1)


def test_ids_hold_where_any_split_is_as_good():
    values = np.random.default_rng(0).normal(size=(7000, 2))
    probes, pipeline, placed = [{"x0": x, "x1": y} for x, y in values[:200].tolist()], clusterer(3), []
    for chunk in np.split(values, 7):
        pipeline.process({"x0": x, "x1": y} for x, y in chunk[200:].tolist())
        placed.append(pipeline.process(probes).table["cluster"].to_numpy())
    assert (np.diff(placed[1:], axis=0) == 0).mean() > 0.85


@pytest.mark.parametrize("columns", [3, 10])
def test_auto_leaves_one_cloud_whole(columns):
    assert set(ids_of(np.random.default_rng(0).normal(size=(3000, columns)), "auto")[WARM_UP:]) == {0}


def test_a_few_wild_records_take_no_cluster():
    truth = mixed(2, 2500)
    values = around(truth)
    values[::400] = 1e6
    assert nmi(truth[1000:], ids_of(values, 2)[1000:]) > 0.95


def test_categories_and_gaps_count_and_the_calendar_does_not():
    truth, random = mixed(3, 1500), np.random.default_rng(1)
    table = pa.table(
        {
            "colour": np.where(truth == 0, "red", "blue"),
            "size": pa.array(np.ones(1500), mask=truth == 1),
            "when": pa.array(random.integers(1_700_000_000, 1_800_000_000, 1500), pa.timestamp("s")),
        }
    )
    assert nmi(truth[WARM_UP:], ids_of(table, "auto")[WARM_UP:]) == pytest.approx(1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("count", [5, "auto"])
def test_there_are_no_more_clusters_than_different_records(method, count):
    values = np.concatenate([np.zeros(300), np.arange(600) % 2])[:, None]
    found = ids_of(values, count, method=method, chunk_size=200)
    assert set(found[WARM_UP:300]) == {0}
    assert nmi(values[600:, 0], found[600:]) == pytest.approx(1)


def test_the_sample_is_even_or_has_the_horizon_as_its_mean_age():
    for horizon, age in ((np.inf, 50_000), (10_000, 10_000)):
        sample = Reservoir(1000, 0, horizon)
        for serials in np.split(np.arange(100_000), 100):
            sample.add(serials[:, None] + 0.0, serials)
        values, serials = sample.kept()
        assert values[:, 0].tolist() == serials.tolist() and len(serials) == 1000
        assert 100_000 - serials.mean() == pytest.approx(age, rel=0.1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "hgbf"}, "Did you mean 'hbgf'"),
        ({"method": "cspa", "chunk_size": 4001}, "at most 4,000, not 4,001"),
        ({"method": "correlation", "chunk_size": 4001}, "at most 4,000, not 4,001"),
        ({"method": "median-partition", "count": 11}, "at most 10 clusters, not 11"),
        ({"count": 65}, "clusters.count"),
        ({"count": None, "method": "vote"}, "needs a number of clusters"),
    ],
)
def test_bad_settings_are_refused_at_the_start(settings, message):
    with pytest.raises(ConfigError, match=message):
        clusterer(**{"count": 3} | settings)


def test_the_summary_describes_each_cluster(tmp_path):
    clusters = summary_of(*HOSTS, "--clusters", "auto", "--output", tmp_path / "out.jsonl")["clusters"]
    ids = [json.loads(line)["cluster"] for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert {each["id"]: each["records"] for each in clusters} == {at: ids.count(at) for at in range(3)}
    hosts = {f"host={name}: 100% (others 0%)" for name in ("web", "database", "batch")}
    assert hosts <= {trait for each in clusters for trait in each["traits"]}
    assert "latency_ms high: " in run("replay", *HOSTS, "--clusters", 3).out
    assert summary_of(*HOSTS, "--label", "host")["clusters"] is None
    assert "--clusters" in refusal("replay", *HOSTS, "--clusters", "some")
    assert "warm-up" in summary_of(*HOSTS, "--clusters", 3, "--limit", 50)["warnings"][0]


def test_a_resumed_replay_gives_the_same_clusters(tmp_path):
    arguments = *HOSTS, "--clusters", 4, "--key", "cpu_percent", "--partitions", 2, "--output"
    whole = summary_of(*arguments, tmp_path / "whole.csv")
    for limit in (700, 1500):
        resumed = summary_of(
            *arguments, tmp_path / "out.csv", "--checkpoint", tmp_path / "saved", "--limit", limit
        )
    assert resumed == whole and {each["partition"] for each in whole["clusters"]} == {0, 1}
    assert (tmp_path / "out.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


def test_the_default_needs_no_scikit_learn():
    program = (
        "import sys, streamens\n"
        "pipeline = streamens.Pipeline(anomaly={'enabled': False}, clusters={'count': 'auto'})\n"
        "assert pipeline.process([{'x': n % 7} for n in range(300)]).table['cluster'][-1].is_valid\n"
        "assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_cluster_that_lies_between_the_others_is_described_so():
    clusters = summary_of(*HOSTS, "--ignore", "host", "--clusters", 3)["clusters"]
    between = [each["traits"] for each in clusters if "in between" in each["traits"][0]]
    assert len(between) == 1
    assert any(trait.startswith("latency_ms in between: ") for trait in between[0])
