import itertools

import numpy as np
import pytest
from sklearn import metrics

from streamens.config.schema import Config
from streamens.evaluation.anomaly import AnomalyScores
from streamens.evaluation.prediction import LEAST_PROBABILITY, PredictionScores
from streamens.evaluation.ranking import Ranking
from streamens.outcome import NO_CLASS, Judged
from streamens.state.components import restore, snapshot_of
from streamens.state.envelope import pack, unpack
from streamens.state.state import size_in_bytes

CLASSES = ["ok", "fraud", "refund", "rare"]
UNPREDICTED = 40


def judged(seed, count=5000):
    random = np.random.default_rng(seed)
    truth = random.choice(4, count, p=[0.7, 0.2, 0.099, 0.001])
    odds = np.exp(random.normal(size=(count, 4)) + 2 * np.eye(4)[truth])
    probabilities = (odds / odds.sum(axis=1, keepdims=True)).astype(np.float32)
    predicted = probabilities.argmax(axis=1)
    majority, no_change = np.zeros(count, dtype=np.int64), np.roll(truth, UNPREDICTED)
    for guesses in predicted, majority, no_change:
        guesses[:UNPREDICTED] = NO_CLASS
    probabilities[:UNPREDICTED] = 0
    return Judged(CLASSES, truth, predicted, probabilities, majority, no_change, positive=1)


def figures_of(batch, positive="fraud"):
    scores = PredictionScores(positive)
    scores.add(batch)
    return scores.figures()


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize("seed", range(3))
def test_prediction_figures_agree_with_scikit_learn(seed):
    batch = judged(seed)
    truth, predicted, of_fraud = batch.truth, batch.predicted, batch.probabilities[:, 1]
    figures = figures_of(batch)
    accuracy, no_change = np.mean(truth == predicted), np.mean(truth == batch.no_change)

    assert (figures.judged, figures.unpredicted) == (5000, UNPREDICTED)
    assert figures.accuracy == accuracy
    assert figures.no_change_accuracy == no_change
    assert figures.majority_accuracy == np.sum(truth[UNPREDICTED:] == 0) / 5000
    assert figures.kappa_temporal == pytest.approx((accuracy - no_change) / (1 - no_change))
    assert figures.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(truth, predicted))
    assert figures.kappa == pytest.approx(metrics.cohen_kappa_score(truth, predicted))
    f1 = metrics.f1_score(truth, predicted, labels=range(4), average="macro")
    assert figures.macro_f1 == pytest.approx(f1)
    loss = metrics.log_loss(truth[UNPREDICTED:], batch.probabilities[UNPREDICTED:], labels=range(4))
    assert figures.log_loss == pytest.approx(loss)

    positive = figures.positive
    assert positive.precision == pytest.approx(metrics.precision_score(truth == 1, predicted == 1))
    assert positive.recall == pytest.approx(metrics.recall_score(truth == 1, predicted == 1))
    assert positive.roc_auc == pytest.approx(metrics.roc_auc_score(truth == 1, of_fraud), abs=1e-4)
    precision = metrics.average_precision_score(truth == 1, of_fraud)
    assert positive.average_precision == pytest.approx(precision, abs=2e-4)


def test_batches_and_restores_change_no_figure():
    batch = judged(7)
    scores = PredictionScores("fraud")
    cuts = [0, 0, 1, *sorted(np.random.default_rng(0).integers(2, 5000, 12)), 5000]
    for start, stop in itertools.pairwise(cuts):
        scores.add(Judged(CLASSES, *(array[start:stop] for array in batch[1:6]), batch.positive))
        stored = unpack(pack([], snapshot_of({"scores": scores}), Config()), "test").run
        scores = PredictionScores("fraud")
        restore({"scores": scores}, stored)
    assert scores.figures() == figures_of(batch)


def test_a_class_given_no_probability_costs_a_finite_loss():
    zero, one = np.array([0]), np.array([1])
    batch = Judged(["old", "new"], one, zero, np.float32([[1, 0]]), zero, zero, NO_CLASS)
    assert figures_of(batch, None).log_loss == pytest.approx(-np.log(LEAST_PROBABILITY))


def test_undefined_figures_are_none():
    assert PredictionScores().figures().accuracy is None
    zeros = np.zeros(3, dtype=np.int64)
    figures = figures_of(Judged(["ok"], zeros, zeros, np.ones((3, 1), np.float32), zeros, zeros, NO_CLASS))
    assert figures.accuracy == 1
    assert (figures.kappa, figures.kappa_temporal, figures.positive.recall) == (None, None, None)


@pytest.mark.parametrize(
    "shape",
    [
        lambda x: x,
        lambda x: np.exp(10 * x),
        lambda x: x * 1e-20,
        np.round,
        lambda x: np.where(x > 0, 1e300, -0.0),
    ],
    ids=["signed", "heavy tail", "tiny", "ties", "overflow"],
)
def test_ranking_agrees_with_scikit_learn_at_any_scale(shape):
    random = np.random.default_rng(0)
    truth = random.random(50_000) < 0.02
    scores = shape(random.normal(size=50_000) + 2 * truth)
    ranking = Ranking()
    ranking.add(scores, truth)
    assert ranking.roc_auc() == pytest.approx(metrics.roc_auc_score(truth, scores), abs=1e-5)
    assert ranking.average_precision() == pytest.approx(
        metrics.average_precision_score(truth, scores), abs=5e-4
    )


def test_the_ranking_s_state_levels_off():
    random, ranking, sizes = np.random.default_rng(0), Ranking(), []
    for _ in range(4):
        ranking.add(1 + random.random(200_000), random.random(200_000) < 0.5)
        sizes.append(size_in_bytes(ranking.state()))
    assert sizes[-1] <= sizes[0] * 1.01


def test_anomaly_figures_leave_out_records_with_no_score_or_no_truth():
    scores = AnomalyScores(has_truth=True)
    alerts = np.array([True, True, True, True, False, False])
    scores.add(np.array([np.nan, 9, 8, 7, 2, 1]), alerts, np.array([1, np.nan, 1, 0, 1, 0]))
    figures = scores.figures()
    assert (figures.scored, figures.alerts, figures.anomalies) == (5, 4, 2)
    assert (figures.precision, figures.recall, figures.roc_auc) == (0.5, 0.5, 0.75)
