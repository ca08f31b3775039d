import numpy as np
import pytest
from scipy import signal, stats

from streamens.evaluation import significance
from streamens.evaluation.significance import BLOCKS, LEVEL


@pytest.mark.parametrize(("candidates", "q"), [(2, 1.96), (3, 2.34), (4, 2.57), (5, 2.73)])
def test_the_critical_difference_has_the_published_factors(candidates, q):
    error = np.sqrt(candidates * (candidates + 1) / (6 * 14))
    assert significance.critical_difference(14, candidates) / error == pytest.approx(q, abs=0.005)


@pytest.mark.parametrize("seed", range(5))
def test_friedman_agrees_with_scipy_even_with_ties(seed):
    merits = np.random.default_rng(seed).integers(0, 4, (12, 4)) + np.arange(4) // 2
    found = significance.friedman(significance.ranks(merits.astype(float)))
    assert found.chi_square == pytest.approx(stats.friedmanchisquare(*merits.T).statistic)
    assert found.p_value == found.f_p_value


def test_iman_and_davenport_on_a_worked_example():
    # Rank sums 14, 20 and 26 over 10 streams: chi-square = 1272 / 10 - 120, and F = 9 * 7.2 / (20 - 7.2).
    found = significance.friedman(np.array([[1.0, 2, 3]] * 8 + [[3.0, 2, 1]] * 2))
    assert (found.chi_square, found.f) == pytest.approx((7.2, 5.0625))
    assert found.p_value == pytest.approx((1 + 2 * 5.0625 / 18) ** -9)  # the tail of F(2, 18)


@pytest.mark.parametrize(("streams", "chance"), [(2, 1 / 6), (3, 1 / 36)])
def test_a_few_streams_that_agree_are_given_the_chance_of_that(streams, chance):
    found = significance.friedman(np.tile([1.0, 2, 3], (streams, 1)))
    assert found.f_p_value == 0
    assert found.p_value == pytest.approx(chance, rel=0.1)


def test_candidates_that_always_tie_do_not_differ():
    assert significance.friedman(significance.ranks(np.ones((5, 3)))).p_value == 1
    assert significance.wilcoxon(np.zeros(8)) == 1
    assert significance.bootstrap_test(0.0, np.zeros(100)) == (0, 0, 1)


def test_wilcoxon_on_worked_examples():
    assert significance.wilcoxon(np.arange(1.0, 6)) == pytest.approx(2 / 32)
    assert significance.wilcoxon(np.arange(1.0, 7)) == pytest.approx(2 / 64)
    assert significance.wilcoxon(np.array([1.0, -2, 3, 4, 5, 6])) == pytest.approx(6 / 64)


def test_holm_on_worked_examples():
    assert significance.holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert significance.holm([0.6, 0.7]) == [1, 1]
    # With 3 candidates on 8 streams, a gap in mean rank has a standard error of a half.
    found = significance.against_control(np.array([2.75, 1.25, 2.0]), 1, 8)
    assert found == pytest.approx([2 * 0.0027, 0.1336], abs=1e-4)


def bootstrap(differences, drawn):
    blocks = differences.reshape(BLOCKS, -1).mean(axis=1)
    return significance.bootstrap_test(blocks.mean(), drawn @ blocks / BLOCKS)


def test_the_bootstrap_of_a_mean_agrees_with_a_t_test_of_its_blocks():
    blocks = np.random.default_rng(0).normal(0.4, 1, BLOCKS)
    found, expected = bootstrap(blocks, significance.resampled_blocks()), stats.ttest_1samp(blocks, 0)
    assert found.p_value == pytest.approx(expected.pvalue, rel=0.15)
    assert (found.low, found.high) == pytest.approx(tuple(expected.confidence_interval()), abs=0.02)


def test_the_bootstrap_keeps_its_level_where_taking_records_as_independent_does_not():
    trials, drawn = 1000, significance.resampled_blocks()
    streams = signal.lfilter([1], [1, -0.9], np.random.default_rng(1).normal(size=(trials, 4000)))
    assert (stats.ttest_1samp(streams, 0, axis=1).pvalue < LEVEL).mean() > 0.5
    false_claims = sum(bootstrap(stream, drawn).p_value < LEVEL for stream in streams)
    assert stats.binomtest(false_claims, trials, LEVEL).pvalue > 0.01
    assert np.mean([bootstrap(stream + 0.7, drawn).p_value < LEVEL for stream in streams[:100]]) > 0.9
