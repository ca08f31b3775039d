import pytest
from river import datasets

from streamens.config.schema import Config
from streamens.run.sources.river import GENERATED_ROWS, RiverSource
from tests.cli.running import refusal, summary_of


def test_the_target_is_the_label():
    summary = summary_of("river:ImageSegments", "--no-anomaly")
    assert (summary["records"], summary["roles"]) == (2310, {"label": "category"})
    assert summary["prediction"]["accuracy"] > 0.8


@pytest.mark.parametrize("name", ["anomaly", "label"])
def test_the_target_is_the_anomaly_truth_when_named(name):
    summary = summary_of("river:Shuttle", "--anomaly-truth", name, "--limit", 3000)
    assert summary["prediction"] is None
    assert summary["anomaly"]["roc_auc"] > 0.9


def test_a_number_is_the_label_only_for_regression():
    summary = summary_of("river:WaterFlow")
    assert summary["prediction"] is None and "use --task regression" in summary["warnings"][-1]
    assert summary_of("river:WaterFlow", "--task", "regression")["regression"]["r2"] > 0


@pytest.mark.parametrize("name", datasets.synth.__all__)
def test_every_generator_follows_the_seed(name):
    def first(seed):
        return next(iter(RiverSource(f"river:{name}", Config(seed=seed), limit=50))).table

    assert first(1).equals(first(1))
    assert name == "Logical" or not first(1).equals(first(2))


def test_an_endless_generator_ends():
    assert sum(len(batch.rows) for batch in RiverSource("river:synth.SEA", Config())) == GENERATED_ROWS


def test_an_unknown_name_gets_the_nearest():
    assert "Did you mean 'Phishing'" in refusal("replay", "river:Fishing")


def test_a_failed_download_is_explained(monkeypatch):
    def download(self):
        print("Downloading")
        raise OSError("no route")

    monkeypatch.setattr(datasets.Elec2, "is_downloaded", False)
    monkeypatch.setattr(datasets.Elec2, "download", download)
    assert "could not: no route" in refusal("replay", "river:Elec2")
