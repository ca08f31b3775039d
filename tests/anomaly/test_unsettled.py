"""The alert budget on data that does not settle, and the incidents that must still alert there."""

import re

import numpy as np
import pytest
from scipy.signal import lfilter

from tests.anomaly.driving import gaussian, make_stage, run

ROWS = 20_000
BUDGET = ROWS // 1000
TIME = np.arange(ROWS)[:, None]


def autocorrelated(noise, kept):
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], noise, axis=0)


def season(length):
    return 10 * np.sin(2 * np.pi * TIME / length + np.arange(3))


# Each makes a stream of three numbers from two draws of white noise.
STREAMS = {
    "walk": lambda first, second: first.cumsum(axis=0),
    "noisy walk": lambda first, second: first.cumsum(axis=0) / 10 + second,
    "autocorrelated": lambda first, second: autocorrelated(first, 0.995),
    "trend": lambda first, second: TIME / 500 + first,
    "beside a counter": lambda first, second: np.c_[first[:, :2], np.abs(second[:, 0]).cumsum()],
    "long season": lambda first, second: season(1440) + first,
    "season on a walk": lambda first, second: season(288) + first + second.cumsum(axis=0) / 5,
    "changing noise": lambda first, second: first * np.exp(autocorrelated(second[:, :1], 0.999) / 2),
}


def stream(name, seed=0):
    return STREAMS[name](*np.random.default_rng(seed).normal(size=(2, ROWS, 3)))


@pytest.mark.parametrize("name", STREAMS)
def test_the_budget_holds(name):
    """A change of noise is one of the faults that the detectors look for, so there it holds less well."""
    most = BUDGET * (8 if name == "changing noise" else 3)
    assert all(run(make_stage(), stream(name, seed)).alert.sum() <= most for seed in range(2))


@pytest.mark.parametrize("name", STREAMS)
def test_a_spike_and_an_outage_stand_out_and_the_recovery_is_quiet(name):
    values = stream(name)
    size = 30 * values[12_000:13_000, 0].std()
    values[13_000, 0] += size
    values[17_000:17_300, 0] = values[16_999, 0] - size
    found = run(make_stage(), values)
    assert found.score[13_000] == found.score[12_500:13_500].max() > 6
    assert found.score[17_000] > np.quantile(found.score[16_000:17_000], 0.99)
    if name not in (
        "season on a walk",
        "changing noise",
    ):  # where the past is a poor guide, and counts for less
        assert found.alert[17_000:17_300].mean() >= 0.9
    assert found.alert[17_300:18_000].sum() <= 15


def test_the_usual_range_of_a_drifting_number_is_where_it_has_got_to():
    values = TIME[:8000] / 100 + gaussian(8000, 1) / 5  # about 100 by the end
    values[-1] = 50
    reasons = run(make_stage(detectors=["z-score"]), values).reasons[-1]
    low, high = map(float, re.match(r"x0=50 \(usual (\S+) to (\S+) at this point\)", reasons).groups())
    assert 96 < low < 99 < 101 < high < 104


def test_a_counter_that_is_reset_alerts_briefly():
    values = stream("beside a counter")
    values[15_000:, 2] -= values[15_000, 2]
    alert = run(make_stage(), values).alert
    assert alert[15_000]
    assert alert[15_000:16_000].sum() <= 10


def test_a_creeping_fault_alerts():
    values = gaussian(13_000, 4)
    values[12_000:, 0] += np.linspace(0, 100, 1000)
    assert run(make_stage(), values).alert[12_000:12_400].any()


def test_a_long_fault_stops_alerting_but_ranks_high_and_hides_nothing_worse():
    values = gaussian(15_000)
    values[12_000:, 0] += 100
    values[-1, 5] += 500
    found = run(make_stage(), values)
    assert found.alert[12_000:12_500].all()
    assert found.alert[13_500:-1].mean() < 0.01
    assert found.score[13_500:].min() > np.nanquantile(found.score[:12_000], 0.9)
    assert found.reasons[-1].startswith("x5=")


def test_a_wild_first_value_does_not_stop_a_level_from_following():
    values = stream("trend")
    values[0, 0] = 1e100
    values[-1, 0] -= 15  # well within the range of the past
    assert run(make_stage(), values).reasons[-1].startswith("x0=")
