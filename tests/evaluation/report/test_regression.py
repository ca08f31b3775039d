import numpy as np
import pytest

from streamens.evaluation.diversity import Decomposition
from tests.cli.running import SAMPLES, run
from tests.evaluation.report.browser import look_at


def test_the_page_of_a_regression_shows_its_error_intervals_and_members(tmp_path):
    demand, page = SAMPLES / "demand.csv", tmp_path / "report.html"
    assert run("replay", demand, "--config", demand.with_suffix(".toml"), "--report", page).status == 0
    seen = look_at(page)
    assert all(seen["pictures"]) and not seen["overflows"]
    assert "Predictions were off by" in seen["text"].splitlines()[2]
    for title in "Rolling mean absolute error", "Coverage", "Each member's error", "Covariance", "Drift":
        assert title in seen["text"]
    assert "accuracy" not in seen["text"].lower()


def test_bias_variance_and_covariance_add_up_to_the_error_of_the_mean():
    random = np.random.default_rng(0)
    truth = random.normal(size=5000)
    guesses = (truth + 0.5 + random.normal(size=5000))[:, None] + 2 * random.normal(size=(5000, 6))
    parts = Decomposition.of(guesses, truth)
    assert parts[:3] == pytest.approx((0.5, 5, 1), abs=0.1)
    assert parts.squared_error == pytest.approx(((guesses.mean(axis=1) - truth) ** 2).mean())
