from itertools import combinations, pairwise

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

from streamens.config.loading import load_config
from streamens.engine import Engine
from streamens.errors import ConfigError
from streamens.evaluation.comparison import scorecards
from streamens.evaluation.comparison.scorecards import AnomalyCard, Marks, PredictionCard
from streamens.evaluation.comparison.standings import CandidateRun, conclude
from streamens.evaluation.prequential import Evaluation
from streamens.evaluation.significance import LEVEL
from streamens.outcome import Status
from tests.evaluation.outcomes import anomalies, noisy_guesses, predictions

TERMS = load_config(None, {"label": "y", "anomaly": {"enabled": False}, "predict": {"chunk_size": 100}})
SUMMARY = Evaluation(TERMS).summary(Status(0, [], {}, {}, 0, [], {}, {}, {}, []), 1.0)


def marked(card, make, columns, measure, cuts=()):
    for start, stop in pairwise([0, *cuts, len(columns[0])]):
        card.add(make(*(column[start:stop] for column in columns)))
    return card.marks(measure)


def run_of(truth, probabilities, measure="accuracy"):
    return CandidateRun(
        SUMMARY, marked(PredictionCard(100), predictions, (truth, probabilities), measure), 1.0, 1
    )


def scoring(*chunks):
    """A short run whose accuracy and error on each chunk are as given."""
    by_chunk = dict.fromkeys(("accuracy", "mse"), np.array(chunks))
    return CandidateRun(
        SUMMARY, Marks(100, dict.fromkeys(by_chunk, np.mean(chunks)), by_chunk, np.zeros(1)), 1.0, 1
    )


def across(measure="accuracy", **figures):
    rows = zip(*figures.values(), strict=True)
    streams = {str(at): dict(zip(figures, map(scoring, row), strict=True)) for at, row in enumerate(rows)}
    return conclude(streams, measure, TERMS)


@pytest.mark.parametrize("cuts", [(), (0, 1, 99, 100, 100, 777)])
def test_prediction_marks_agree_with_scikit_learn_however_batched(cuts):
    truth, said = noisy_guesses(np.random.default_rng(0), 3050, 4, skill=0.3)
    marks = marked(PredictionCard(100), predictions, (truth, said), "accuracy", cuts)
    assert marks.overall == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, said.argmax(1)),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, said.argmax(1)),
            "mse": np.mean((1 - said[np.arange(len(truth)), truth]) ** 2),
        }
    )
    assert marks.by_chunk["accuracy"] == pytest.approx(
        (truth == said.argmax(1))[:3000].reshape(30, 100).mean(1)
    )
    assert marks.resampled.std() == pytest.approx(np.sqrt(2 * 0.25 / len(truth)), rel=0.25)


@pytest.mark.parametrize("cuts", [(), (0, 5, 640)])
def test_anomaly_marks_agree_with_scikit_learn_with_ties_and_a_warm_up(cuts):
    random = np.random.default_rng(1)
    truth = random.random(2000) < 0.1
    scores = (random.normal(size=2000) + truth).round(1)
    scores[:100] = np.nan
    marks = marked(AnomalyCard(100), anomalies, (truth, scores), "roc_auc", cuts)
    for name, metric in {
        "average_precision": metrics.average_precision_score,
        "roc_auc": metrics.roc_auc_score,
    }.items():
        assert marks.overall[name] == pytest.approx(metric(truth[100:], scores[100:]))
        assert marks.by_chunk[name][:2] == pytest.approx(
            [np.nan, metric(truth[100:200], scores[100:200])], nan_ok=True
        )


def test_past_the_cap_anomaly_marks_come_from_the_same_even_sample_however_batched(monkeypatch):
    monkeypatch.setattr(scorecards, "MOST_KEPT", 4000)
    random = np.random.default_rng(2)
    truth = random.random(30_000) < 0.1
    columns = truth, random.normal(size=len(truth)) + 1.5 * truth
    whole, cut = (
        marked(AnomalyCard(5000), anomalies, columns, "roc_auc", cuts) for cuts in [(), (7, 9001, 9002)]
    )
    assert whole.overall == cut.overall
    assert 0 < abs(whole.overall["average_precision"] - metrics.average_precision_score(*columns)) < 0.03


def test_chunks_won_lost_and_normalised_on_a_worked_example():
    runs = {
        "a": scoring(1.0, 0.5, 0.0, 0.8),
        "b": scoring(0.5, 1.0, 0.0, 0.8),
        "c": scoring(0.5, 0.2, 0.0, 0.4),
    }
    found = {
        each.name: each.chunks for each in conclude({"s": runs}, "accuracy", TERMS).streams[0].candidates
    }
    assert [(found[name]["accuracy"].won, found[name]["accuracy"].lost) for name in runs] == [
        (2, 0),
        (2, 1),
        (0, 3),
    ]
    assert (found["c"]["mse"].won, found["c"]["mse"].lost) == (3, 0), "a smaller error wins"
    assert found["c"]["accuracy"].normalised == pytest.approx((0.5 + 0.2 + 1 + 0.5) / 4), "0/0 counts as 1"


@pytest.mark.parametrize("measure", ["accuracy", "balanced_accuracy", "mse"])
def test_a_real_lead_is_told_from_a_lucky_one(measure):
    random = np.random.default_rng(3)
    skills = {"poor": 0.1, "good": 0.5, "also good": 0.5}
    runs = {name: run_of(*noisy_guesses(random, 2000, 3, skill), measure) for name, skill in skills.items()}
    comparison = conclude({"s": runs}, measure, TERMS)
    pairs = comparison.streams[0].pairs
    assert [(pair.behind == "poor", pair.significant) for pair in pairs] == [
        (False, False),
        *[(True, True)] * 2,
    ]
    assert all(pair.low < pair.difference < pair.high for pair in pairs)
    assert "over poor is real (p < 0.001), and over" in comparison.verdict
    assert "One stream is too few for a Friedman test" in comparison.verdict
    assert comparison.across_streams is None


@pytest.mark.parametrize(("records", "tested"), [(199, False), (200, True)])
def test_the_bootstrap_needs_two_chunks(records, tested):
    random = np.random.default_rng(4)
    runs = {name: run_of(*noisy_guesses(random, records, 2, skill)) for name, skill in [("a", 0), ("b", 1)]}
    comparison = conclude({"s": runs}, "accuracy", TERMS)
    assert bool(comparison.streams[0].pairs) == ("p < " in comparison.verdict) == tested
    assert ("too short for a bootstrap" in comparison.verdict) != tested


def test_candidates_judged_on_different_records_are_refused():
    runs = {name: run_of(*noisy_guesses(np.random.default_rng(0), len(name), 2, 1)) for name in ("ab", "abc")}
    with pytest.raises(ConfigError, match="same records, but got: ab 2, abc 3"):
        conclude({"s": runs}, "accuracy", TERMS)


def test_two_candidates_across_streams():
    low, high = np.full(6, 0.5), 0.5 + np.arange(1, 7) / 100
    assert "the difference is real: b beats a in accuracy (Wilcoxon" in across(a=low, b=high).verdict
    assert "a beats b in mean squared error" in across("mse", a=low, b=high).verdict
    assert "needs at least 6 streams" in across(a=low[:5], b=high[:5]).verdict


def test_three_candidates_across_streams():
    comparison = across(c=[0.1] * 8, a=[0.9, 0.8] * 3 + [0.9] * 2, b=[0.85] * 8)
    ranked = [(each.name, each.mean_rank, each.significant) for each in comparison.across_streams.candidates]
    assert ranked == [("a", 1.375, False), ("b", 1.625, False), ("c", 3, True)]
    assert "over c is real (p = 0.002), and over b could be chance" in comparison.verdict
    assert "could be chance (Friedman" in across(a=[0.9] * 2, b=[0.8] * 2, c=[0.7] * 2).verdict


def test_one_method_under_different_seeds_is_called_different_no_more_often_than_the_level():
    claims = []
    for stream in range(4):
        random = np.random.default_rng(stream)
        values = random.normal(size=(3, 1500))
        labels = (
            values[0] * values[1] + np.linspace(-1, 1, 1500) * values[2] + random.normal(0, 0.3, 1500) > 0
        )
        table, runs = pa.table([*values, labels], list("abcy")), []
        for seed in range(8):
            engine = Engine(load_config(None, {"label": "y", "seed": seed, "anomaly": {"enabled": False}}))
            judged = engine.step(table, np.arange(len(labels))).judged
            runs.append(run_of(judged.truth, judged.probabilities))
        assert len({run.marks.overall["accuracy"] for run in runs}) > 3, "the seed must matter"
        for first, second in combinations(runs, 2):
            claims.append(conclude({"s": {"a": first, "b": second}}, "accuracy", TERMS).streams[0].pairs[0])
    assert np.mean([pair.significant for pair in claims]) <= LEVEL
