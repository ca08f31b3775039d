"""A run of strange records outranks a lone one, and leaves no echo."""

import numpy as np

from streamens.detect.persistence import ALARMING, GAIN, MEMORY, STRONGEST, Persistence
from tests.detect.driving import gaussian, make_stage, run


def test_against_plain_numpy():
    means, level, expected = np.random.default_rng(0).gamma(3, 7 / 3, 200), 0, []
    for mean in means:
        expected.append(mean + GAIN * max(min(mean, level) - ALARMING, 0))
        level += (min(mean, STRONGEST) - level) / MEMORY
    assert (expected > means).any()
    np.testing.assert_allclose(Persistence().advance(means) * means, expected)


def test_a_peek_is_what_the_next_record_would_get():
    persistence, evidence = Persistence(7.0), np.array([10.0])
    peeked = persistence.peek(evidence)
    assert peeked == 1.2
    np.testing.assert_array_equal(persistence.advance(evidence), peeked)


def test_a_run_outranks_its_first_record_and_ends_with_its_last():
    values = gaussian(3100)
    values[3000, 3] = 200
    values[3000:3030] = values[3000]
    values[3030:] = 100
    found = run(make_stage(), values)
    assert found.score[3029] > 1.2 * found.score[3000]
    assert not found.alert[3030:].any()


def test_a_restore_within_a_run_changes_nothing():
    values = gaussian(1040)
    values[1000:, 3] = 200
    first, second = make_stage(), make_stage()
    run(first, values[:1020])
    second.restore(first.state())
    np.testing.assert_array_equal(run(second, values[1020:]).score, run(make_stage(), values).score[1020:])
