import numpy as np

from streamens.evaluation.timeline import SPANS, Timeline


def test_totals_are_those_of_plain_numpy_however_the_values_arrive():
    random = np.random.default_rng(0)
    values, series = random.integers(100, size=5000), random.integers(3, size=5000)
    sums, peaks = Timeline(), Timeline(np.fmax, np.nan)
    for positions in np.split(np.arange(5000), [0, 1, 1024, 1025, 4500]):
        sums.add(positions, series[positions], values[positions])
        peaks.add(positions, 0, values[positions])
    expected = (np.eye(3)[series] * values[:, None]).reshape(-1, 8, 3).sum(axis=1)
    assert (sums.width, sums.ends[-1]) == (8, 5000)
    assert len(expected) <= SPANS
    np.testing.assert_array_equal(sums.totals, expected)
    np.testing.assert_array_equal(sums.trailing(3)[[0, 9]], [expected[0], expected[7:10].sum(axis=0)])
    np.testing.assert_array_equal(peaks.totals[:, 0], values.reshape(-1, 8).max(axis=1))
