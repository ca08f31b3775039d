"""A run of strange records outranks a lone one, and leaves no echo."""

import numpy as np

from streamens.anomaly.records.persistence import ALARMING, GAIN, MEMORY, STRONGEST, Persistence
from tests.anomaly.driving import gaussian, make_stage, run


def test_against_plain_numpy():
    means, level, expected = np.random.default_rng(0).gamma(3, 7 / 3, 200), 0, []
    for mean in means:
        expected.append(mean + GAIN * max(min(mean, level) - ALARMING, 0))
        level += (min(mean, STRONGEST) - level) / MEMORY
    assert (expected > means).any()
    np.testing.assert_allclose(Persistence().factors(means, learns=True) * means, expected)


def test_a_run_outranks_its_first_record_and_ends_with_its_last():
    values = gaussian(3100)
    values[3000, 3] = 200
    values[3000:3030] = values[3000]
    values[3030:] = 100
    found = run(make_stage(), values)
    assert found.score[3029] > 1.2 * found.score[3000]
    assert not found.alert[3030:].any()
