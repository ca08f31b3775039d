import numpy as np
import pytest

from streamens.evaluation.diversity import disagreement, error_correlation


def test_diversity_on_a_worked_example():
    truth = np.array([0, 0, 1, 1])
    guesses = np.array([[1, 0, 0, 1], [2, 0, 2, 1], [0, 1, 1, 0], [0, 0, 1, 1]]).T
    assert disagreement(guesses)[0].tolist() == [0, 0.5, 1, 0.5]
    assert error_correlation(guesses, truth)[0] == pytest.approx([1, 1, -1, np.nan], nan_ok=True)
