"""Each detector alone, and each kernel against plain numpy."""

import numpy as np
import pytest

from streamens.anomaly.records.bank import mean_evidence
from streamens.anomaly.records.detectors import DETECTORS, SERIES, chosen_detectors
from streamens.anomaly.records.detectors.histogram import BINS, Bins
from streamens.anomaly.records.detectors.isolation import DEPTH, TREES
from streamens.anomaly.records.detectors.neighbours import ANCHORS, NEAREST
from streamens.anomaly.records.detectors.projections import project
from streamens.anomaly.records.forecaster import Forecaster
from streamens.anomaly.records.scaling import Scaled, Scaler
from streamens.anomaly.records.tails import Tails
from streamens.config.anomaly import DEFAULT_DETECTORS, AnomalySettings

RIVER = [f"river:anomaly.{name}" for name in ("HalfSpaceTrees", "LODA", "LocalOutlierFactor", "OneClassSVM")]


def noise(columns, records, seed=0):
    return np.random.default_rng(seed).standard_normal((columns, records), dtype=np.float32)


def scaled(deviations):
    return Scaled(deviations, slice(0, 2), slice(2, 3), slice(3, None))


def fitted(name, deviations):
    fit = chosen_detectors(AnomalySettings(detectors=(name,)))[name]
    return fit(scaled(deviations), np.random.default_rng(0))


def test_every_detector_is_on_by_default():
    assert (*DETECTORS, SERIES) == DEFAULT_DETECTORS


@pytest.mark.parametrize("name", [*DETECTORS, *RIVER])
def test_a_detector_scores_each_record_alone_and_ranks_an_outlier_first(name):
    records = noise(5, 40, seed=1)
    records[:, 0] = 9
    detector = fitted(name, noise(5, 300))
    together = detector.score(scaled(records))
    alone = [detector.score(scaled(records[:, [index]].copy()))[0] for index in range(40)]
    assert together.tolist() == alone
    assert together.min() >= 0
    assert together.argmax() == 0


def test_projection():
    np.testing.assert_allclose(project(noise(3, 5), noise(5, 9)), noise(3, 5) @ noise(5, 9), atol=1e-5)


def test_neighbours():
    sample, records = noise(4, ANCHORS), noise(4, 300, seed=1)
    distances = np.sort(np.linalg.norm(records[:, :, None] - sample[:, None], axis=0))
    found = fitted("neighbours", sample).score(scaled(records))
    np.testing.assert_allclose(found, distances[:, NEAREST - 1], rtol=1e-5)


def test_mahalanobis():
    sample, records = noise(4, 2000), noise(4, 50, seed=1)
    sample[1] = 0.6 * sample[0] + 0.8 * sample[1]
    offsets = records - sample.mean(axis=1, keepdims=True)
    expected = np.sqrt((offsets * np.linalg.solve(np.cov(sample), offsets)).sum(axis=0))
    np.testing.assert_allclose(fitted("mahalanobis", sample).score(scaled(records)), expected, rtol=0.02)


def test_histogram():
    sample = noise(1, 500)
    half_bin = np.ptp(sample) / (BINS - 1) / 2
    counts, edges = np.histogram(sample, BINS, (sample.min() - half_bin, sample.max() + half_bin))
    expected = np.log((counts.max() + 1) / (counts + 1))[np.digitize(sample[0], edges) - 1]
    np.testing.assert_allclose(Bins(sample).surprise(sample), expected)


def test_isolation_walk():
    records, detector = noise(4, 50, seed=1), fitted("isolation", noise(4, 500))
    columns, thresholds, lengths = detector._forest
    trees, nodes = np.arange(TREES)[:, None], np.ones((TREES, 50), dtype=int)
    for _ in range(DEPTH):
        right = records[columns[trees, nodes], np.arange(50)] > thresholds[trees, nodes]
        nodes = np.where(columns[trees, nodes] < 0, nodes, 2 * nodes + right)
    reached = lengths[trees, nodes]
    assert (reached >= 1).all()
    np.testing.assert_allclose(detector.score(scaled(records)), DEPTH / (reached.mean(axis=0) + 1), rtol=1e-5)


def test_evidence_is_minus_the_log_of_the_tail_probability():
    tails = Tails.fit(np.random.default_rng(0).exponential(size=(1, 200_000)))
    values = np.array([[0, 0.5, 2, 5, 8, np.nan]])
    np.testing.assert_allclose(tails.evidence(values), values.T, atol=0.25)


def test_mean_evidence_skips_abstainers():
    assert mean_evidence(np.array([[1, np.nan, 3, 9], [np.nan, np.nan, np.nan, 9]]), 3).tolist() == [2, 0]


def test_numbers_are_scaled_to_deviations():
    values = np.random.default_rng(0).normal(100, 5, (20_000, 1))
    scaler = Scaler(values, values * np.nan, np.array([True]), np.array([False]))
    new = np.array([[90.0], [np.nan], [150.0]])
    np.testing.assert_allclose(scaler.scale(new, new * np.nan).deviations, [[-2, 0, 10]], rtol=0.03)


def test_forecasts_follow_a_season_or_a_level_and_leave_noise_alone():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2100, 3))
    values[:, 0] += np.resize(rng.normal(0, 20, 30), 2100)
    values[:, 1] = values[:, 1].cumsum()
    forecaster = Forecaster()
    forecaster.forecast(values[:2000], learns=True)
    forecaster.fit(np.ones(3, dtype=bool), 10_000)
    expected, _ = forecaster.forecast(values[2000:], learns=True)
    for column, lag in enumerate([30, 1]):
        earlier = [values[2000 - lag * times : 2100 - lag * times, column] for times in (1, 2, 3)]
        np.testing.assert_array_equal(expected[:, column], np.median(earlier, axis=0))
    assert np.isnan(expected[:, 2]).all()


def test_earlier_residuals_convert_to_the_unit_of_a_new_fit():
    steps = np.random.default_rng(0).normal(size=(2000, 1))
    steps[1000:] *= 5
    values, forecaster, numbers = steps.cumsum(axis=0), Forecaster(), np.ones(1, dtype=bool)
    forecaster.forecast(values[:1000], learns=True)
    forecaster.fit(numbers, 10_000)
    expected, residuals = forecaster.forecast(values[1000:], learns=True)
    conversion = forecaster.fit(numbers, 10_000)
    assert conversion < 0.5
    np.testing.assert_allclose(residuals * conversion * forecaster.errors, values[1000:] - expected)
