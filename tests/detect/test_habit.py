"""Which evidence is news."""

import numpy as np
from streamens.detect.habit import CALM, LONGEST_MEMORY, RISE, STRANGE, Habit


def news(*runs, alert_rate=0.001):
    means = np.concatenate(runs, dtype=float)
    return means * Habit(alert_rate, 1600).advance(means)


def test_the_discount_against_plain_numpy():
    means, envelope, expected = np.random.default_rng(0).uniform(0, STRANGE, 500), 0, []
    for mean in means:
        expected.append(max(mean - max(envelope - CALM, 0), 0))
        envelope += (mean - envelope) * (RISE if mean > envelope else 1 / LONGEST_MEMORY)
    assert (expected < means).any()
    np.testing.assert_allclose(news(means), expected)


def test_an_incident_is_news_for_a_sixteenth_of_the_horizon_though_it_eases():
    found = news([1] * 50, [12], [6] * 199)
    assert (found[51:150] == 6).all()
    assert (found[160:] < 4).all()


def test_calm_records_earn_the_next_incident_its_full_length():
    assert (news([12] * 90, [1] * 100, [12] * 100)[-100:] == 12).all()


def test_a_slow_climb_is_news_once_for_each_step_up():
    assert 4 <= (news(np.linspace(1, 12, 1000)) > STRANGE).sum() <= 11


def test_a_wide_budget_forgets_a_rough_spell_sooner():
    runs = [7] * 20, [1] * 20, [5]
    assert news(*runs)[-1] < 3
    assert news(*runs, alert_rate=0.05)[-1] == 5
