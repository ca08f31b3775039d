"""What an on-call engineer is promised about alerts."""

import numpy as np
import pytest

from streamens.anomaly.consensus import CONSENSUS
from tests.anomaly.driving import gaussian, make_stage, run


@pytest.fixture(params=range(3))
def random(request):
    return np.random.default_rng(request.param)


@pytest.mark.parametrize("columns", [1, 3, 10])
def test_clean_gaussian_rows_stay_within_the_budget(columns):
    assert np.mean([run(make_stage(), gaussian(30_000, columns, seed)).alert for seed in range(3)]) <= 0.001


@pytest.mark.parametrize("alert_rate", [0.0001, 0.001, 0.05])
def test_an_alert_is_a_score_above_minus_the_log_of_the_rate(random, alert_rate):
    values = random.standard_t(2, (5000, 3))
    found = run(make_stage(alert_rate=alert_rate), values)
    assert found.alert.any()
    np.testing.assert_array_equal(found.alert, found.score > -np.log(alert_rate))
    np.testing.assert_array_equal(found.score, run(make_stage(), values).score)


@pytest.mark.parametrize("kind", ["lognormal", "standard_cauchy", "random", "poisson"])
def test_the_budget_holds_whatever_the_shape(random, kind):
    values = getattr(random, kind)(size=(30_000, 4)).astype(float)
    assert run(make_stage(), values).alert.sum() <= 60


def test_the_budget_is_configurable(random):
    assert 0.01 < run(make_stage(alert_rate=0.02), gaussian(20_000, 4, seed=random)).alert.mean() < 0.03


def test_the_budget_is_not_a_quota(random):
    values = gaussian(15_000, seed=random)
    spiked = random.random(len(values)) < 0.03
    values[spiked, 4] = 200
    alert = run(make_stage(), values).alert
    assert alert[500:][spiked[500:]].mean() > 0.95
    assert alert[~spiked].mean() < 0.002


def test_frequent_anomalies_alert_though_another_field_has_a_heavy_tail(random):
    values = np.c_[gaussian(15_000, 5, seed=random), random.standard_t(2, 15_000)]
    odd = random.random(len(values)) < 0.07
    values[odd, :2] += 50
    alert = run(make_stage(), values).alert
    assert alert[odd].mean() > 0.8
    assert odd[alert].mean() > 0.9


def test_a_spike_and_its_twin_alert_and_name_the_feature_first(random):
    values = gaussian(3000, seed=random)
    values[2000, 3] = 200
    values[2900] = values[2000]
    found = run(make_stage(), values)
    for row in (2000, 2900):
        assert found.reasons[row].startswith("x3=200 (usual 8")
        assert "detectors: z-score" in found.reasons[row]
    assert [text is not None for text in found.reasons] == found.alert.tolist()


@pytest.mark.parametrize("consensus", CONSENSUS)
def test_a_spike_alerts_under_every_consensus(random, consensus):
    values = gaussian(6000, seed=random)
    values[5500, 3] = 200
    alert = run(make_stage(consensus=consensus), values).alert
    assert alert[5500]
    assert alert.sum() < 30


@pytest.mark.parametrize("start", [1000, 2700, 9700])
def test_a_burst_keeps_alerting_and_so_does_the_next(random, start):
    values = gaussian(start + 9000, seed=random)
    values[start, 3] = 200
    bursts = [slice(start, start + 500), slice(start + 8500, None)]
    for burst in bursts:
        values[burst] = values[start]
    alert = run(make_stage(), values).alert
    assert all(alert[burst].mean() >= 0.9 for burst in bursts)


@pytest.mark.parametrize(("horizon", "columns"), [(10_000, 1), (10_000, 10), (2000, 10)])
def test_a_lasting_shift_becomes_normal_within_the_horizon(random, horizon, columns):
    values = gaussian(12_000 + horizon + 10_000, seed=random)
    values[12_000:, :columns] += 50
    values[-1, 5] += 100
    alert = run(make_stage(horizon=horizon), values).alert
    assert alert[12_000:12_100].all()
    assert alert[-10_000:-1].sum() <= 20
    assert alert[-1]


@pytest.mark.parametrize("deviations", [3, 10])
def test_the_budget_holds_once_the_old_regime_has_left_the_past(random, deviations):
    values = gaussian(60_000, 5, seed=random)
    values[30_000:] += 5 * deviations
    assert run(make_stage(), values).alert[40_000:].sum() <= 2 * 20


@pytest.mark.parametrize("bad", [np.nan, 1e100, -1e100])  # an infinity reaches the stage as 1e100
@pytest.mark.parametrize("row", [5, 1000])
def test_one_bad_value_spoils_nothing(random, bad, row):
    values = gaussian(4000, seed=random)
    values[row, 3], values[3500, 3] = bad, 200
    found = run(make_stage(), values)
    assert np.isfinite(found.score[256:]).all()
    assert found.alert[3500]
    assert found.alert.sum() <= 12


def test_scores_are_empty_in_warm_up_and_only_then(random):
    found = run(make_stage(), gaussian(600, seed=random))
    assert np.isnan(found.score).tolist() == [True] * 256 + [False] * 344
    assert not found.alert[:256].any()


def test_scores_keep_rising_past_anything_seen(random):
    values = gaussian(2004, seed=random)
    values[2000:] = 100
    values[2000:, 0] = [150, 300, 1e4, 1e7]
    assert (np.diff(run(make_stage(), values).score[2000:]) > 1).all()


def test_units_do_not_matter(random):
    values = gaussian(2000, 4, seed=random)
    scaled = run(make_stage(), values * 2.0 ** np.array([-60, 0, 9, 200]))
    np.testing.assert_array_equal(scaled.score, run(make_stage(), values).score)


def test_a_constant_column_is_quiet_until_it_changes(random):
    values = np.c_[gaussian(3000, 3, seed=random), np.zeros(3000)]
    values[2500, 3] = 1e-9
    found = run(make_stage(), values)
    assert found.reasons[2500].startswith("x3=1e-09 (usual 0)")
    assert found.alert.sum() < 10


def test_a_new_category_is_named_as_harmless_text(random):
    countries = random.choice(["US", "GB"], 3000, p=[0.7, 0.3]).tolist()
    countries[2500] = "x;\n\x1by"
    reasons = run(make_stage(), gaussian(3000, 2, seed=random), **{"=country": countries}).reasons[2500]
    assert reasons.startswith(r"'=country'='x;\n\x1by' (not seen lately, usual US)")
    assert "rare-category" in reasons


def test_a_usual_value_at_the_wrong_time_alerts(random):
    values = 50 * np.sin(np.arange(6000) * 2 * np.pi / 48)[:, None] + gaussian(6000, 1, seed=random) / 2
    peak = 48 * 110 + 12
    values[peak] = values.mean() - 25
    found = run(make_stage(), np.c_[values, gaussian(6000, 1, seed=random)])
    assert "at this point" in found.reasons[peak]
    assert "forecast" in found.reasons[peak]
    assert found.alert.sum() < 20


def test_an_always_alert_rule_alerts_even_in_warm_up(random):
    values = gaussian(100, seed=random)
    values[7, 0] = -1
    found = run(make_stage({"negative": {"when": "x0 < 0", "always_alert": True}}), values)
    assert np.flatnonzero(found.alert).tolist() == [7]
    assert found.reasons[7] == "rules: negative"


def test_an_always_alert_rule_goes_on_when_the_fault_has_become_normal(random):
    values = gaussian(15_000, seed=random)
    values[12_000:, 0] = -100
    found = run(make_stage({"negative": {"when": "x0 < 0", "always_alert": True}}), values)
    assert found.reasons[12_000].startswith("x0=-100 ")
    assert all("rules: negative" in reasons for reasons in found.reasons[12_000:])


@pytest.mark.parametrize("share", [0, 0.03])
def test_votes_alert_on_real_agreement_and_not_on_chance(random, share):
    truth = random.random(20_000) < share
    votes = random.random((len(truth), 7)) < np.where(truth, 0.9, 0.05)[:, None]
    found = run(make_stage(votes=True), votes.astype(float))
    assert found.alert[~truth].mean() < 0.0025  # three of the seven agree by chance in 0.38%
    assert found.alert[truth].sum() >= 0.9 * truth.sum()
    assert all(text.startswith("votes: x") for text in filter(None, found.reasons))
