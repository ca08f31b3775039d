"""Levels follow what drifts, and wait out an incident."""

import numpy as np
from scipy.signal import lfilter

from streamens.anomaly.records.levels import MEMORY, Levels
from streamens.anomaly.records.sample import Sample
from streamens.anomaly.schedule import longest_fault

HORIZON = 5000


def fitted(values):
    """Fitted on the first 200 records, and again on the rest."""
    levels = Levels(HORIZON)
    for part in np.split(values, [200]):
        sample = Sample.empty()._replace(values=part, offsets=levels.offsets(part, learns=True))
        levels.fit(sample, np.ones(values.shape[1], dtype=bool))
    return levels


def test_against_plain_numpy():
    values = np.random.default_rng(0).random((1200, 1))
    levels, pace = fitted(values[:1000]), 1 / (MEMORY * HORIZON)
    start = -levels.offsets(np.zeros((1, 1)), learns=False)
    before = start + lfilter([0, pace], [1, pace - 1], values[1000:] - start, axis=0)
    np.testing.assert_allclose(levels.offsets(values[1000:], learns=True), values[1000:] - before)


def test_only_what_drifts_is_judged_by_its_offset():
    noise = np.random.default_rng(0).normal(size=(5000, 4))
    values = np.c_[noise[:, 0].cumsum(), noise[:, 1], noise[:, 2] > 2, np.ones(5000), noise[:, 3] * np.nan]
    assert fitted(values).is_drifting.tolist() == [True, False, False, False, False]


def test_a_level_waits_out_an_incident_and_then_jumps():
    walk = np.random.default_rng(0).normal(size=(5000, 1)).cumsum(axis=0)
    offsets = fitted(walk).offsets(np.full((1000, 1), 1e4), learns=True)
    assert (offsets > 9000).sum() == longest_fault(HORIZON)
    assert abs(offsets[-1]) < 5
