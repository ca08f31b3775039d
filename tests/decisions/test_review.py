"""The review budget's rule, on scores whose distribution is known."""

import numpy as np
import pytest

from streamens.config.budget import budget_of
from streamens.decisions.review import ReviewBudget
from streamens.stream.pending import Pending

DAY = 86_400


def budget(setting):
    return ReviewBudget(budget_of(setting), Pending(0))


def scores(count, seed=0, shift=-4.0):
    return 1 / (1 + np.exp(-np.random.default_rng(seed).normal(shift, 2, count)))


def untimed(values):
    return values, np.full(len(values), np.nan)


@pytest.mark.parametrize("share", [0.001, 0.01, 0.2, 1.0])
def test_the_share_is_kept_and_goes_to_the_highest_scores(share):
    values = scores(200_000)
    chosen = budget(share).choose(*untimed(values))
    assert chosen.mean() == pytest.approx(share, rel=0.06)
    assert np.mean(values[chosen] >= np.quantile(values, 1 - share)) > 0.85


def test_equal_scores_get_the_budget_and_no_score_gets_none():
    assert budget(0.01).choose(*untimed(np.zeros(50_000))).sum() == pytest.approx(500, abs=2)
    assert not budget(0.5).choose(*untimed(np.full(100, np.nan))).any()


def test_a_jump_in_the_scores_overspends_by_no_more_than_the_slack():
    chosen = budget(0.01).choose(*untimed(np.append(scores(20_000), scores(20_000, 1, shift=2))))
    assert (np.cumsum(chosen) - 0.01 * np.arange(1, 40_001)).max() <= 10 + 1e-6
    assert chosen[-10_000:].sum() == pytest.approx(100, abs=15)


def test_a_count_for_a_period_holds_when_traffic_triples():
    random = np.random.default_rng(0)
    daily = [4000] * 10 + [12_000] * 10
    times = np.concatenate([np.sort(random.uniform(day, day + 1, n)) for day, n in enumerate(daily)]) * DAY
    chosen = budget("200/1d").choose(scores(len(times)), times)
    by_day = np.bincount((times[chosen] // DAY).astype(int))
    assert by_day.sum() == pytest.approx(4000, abs=100)
    assert np.abs(np.delete(by_day, 10) - 200).max() < 50
    assert by_day.max() <= 200 + 150


def test_what_the_night_earns_is_spent_in_office_hours():
    times = np.concatenate([day + np.linspace(9, 17, 3000) / 24 for day in range(20)]) * DAY
    values = scores(len(times))
    chosen = budget("200/1d").choose(values, times)
    assert chosen[15_000:].sum() == pytest.approx(15 * 200, rel=0.03)
    assert np.mean(values[chosen] >= np.quantile(values, 1 - 200 / 3000)) > 0.8


def test_partitions_share_a_count_but_not_a_rate():
    quarter, values = budget("200/1d"), scores(50_000)
    assert quarter.divide(4) and not quarter.divide(4) and not budget(0.01).divide(4)
    assert quarter.choose(values, np.linspace(0, 10 * DAY, len(values))).sum() == pytest.approx(500, abs=25)


def test_the_threshold_of_a_checkpoint_does_not_fall_as_it_ages():
    review, probes = budget("200/1d"), scores(20_000, 1)
    review.choose(scores(50_000), np.linspace(0, 10 * DAY, 50_000))
    for age in (60, 30 * DAY):
        chosen = review.choose(probes, np.full(len(probes), 10.0 * DAY + age), spends=False)
        assert probes[chosen].min() == pytest.approx(review.threshold(), rel=0.02)


@pytest.mark.parametrize("text", ["200", "0/1d", "5/0d", "1%", "200/1y", "-3/1d"])
def test_what_is_no_budget_is_refused(text):
    with pytest.raises(ValueError, match="neither a share"):
        budget_of(text)


def test_what_a_quiet_spell_could_not_spend_pays_for_a_burst_of_likely_positives():
    quiet, burst = np.full(5000, 0.001), np.full(45, 0.95)
    quiet[::100] = 0.002
    stream = np.tile(np.r_[quiet * np.linspace(1, 0.1, len(quiet)), burst], 6)
    chosen = budget(0.02).choose(stream, np.full(len(stream), np.nan))
    assert chosen[stream > 0.9].all()
    assert (np.cumsum(chosen) <= 0.02 * np.arange(1, len(stream) + 1) + 10).all()


def test_doubts_cannot_use_up_the_slack_that_likely_positives_need():
    rising = np.linspace(0.2, 0.4, 300)
    values = np.concatenate([scores(4000, shift=-8), rising, np.full(4, 0.95)])
    assert budget(0.01).choose(*untimed(values))[-4:].all()
