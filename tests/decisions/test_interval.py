import numpy as np
import pyarrow as pa
import pytest
from scipy.signal import lfilter

from streamens.decisions import interval
from tests.models.operations import score_then_learn
from tests.models.regression.streams import friedman, regress, walk

RANDOM = np.random.default_rng(0)
STREAMS = {
    "drifting": friedman(6000, swap_at=3000),
    "wandering": walk(6000),
    "skewed": pa.table({"y": RANDOM.lognormal(0, 1.5, 6000)}),
    "growing noise": pa.table({"y": RANDOM.normal(size=6000) * np.geomspace(1, 1000, 6000)}),
}


@pytest.mark.parametrize(("name", "delay"), [*((name, 0) for name in STREAMS), ("drifting", 200)])
def test_nine_labels_in_ten_fall_inside_and_the_prediction_always_does(name, delay):
    predicted, lower, upper = (each[500:] for each in regress(STREAMS[name], delay))
    truth = STREAMS[name]["y"].to_numpy()[500:]
    assert 0.88 <= ((lower <= truth) & (truth <= upper)).mean() <= 0.92
    assert ((lower <= predicted) & (predicted <= upper)).all()


def test_there_is_no_interval_until_there_are_enough_errors():
    predicted, lower, upper = regress(friedman(40))
    assert np.isnan(predicted).tolist() == [True] + [False] * 39
    assert np.isnan(lower).sum() == np.isnan(upper).sum() == 1 + interval.FEWEST_ERRORS


def test_the_ends_are_quantiles_of_the_latest_errors():
    count = 3 * interval.ERRORS_KEPT + 7
    truths = np.random.default_rng(1).normal(size=count).round(1)  # with many ties
    errors, operations = interval.Residuals.none(), score_then_learn(np.r_[truths, 0])[:-1]
    estimates, pending = np.full((2, len(operations), interval.TRUTH + 1), np.nan)
    estimates[:, interval.PREDICTED] = 0
    operations["wait"] = operations["scored"] = 2**30  # so late that the ends keep their ranks, and so few
    interval.bound(errors, operations, estimates, pending)
    latest = truths[-interval.ERRORS_KEPT :]
    np.testing.assert_array_equal(errors.ranked, np.sort(latest))
    np.testing.assert_allclose(
        estimates[-1, [interval.LOWER, interval.UPPER]],
        np.quantile(latest, [0.05, 0.95], method="weibull"),
        rtol=1e-5,
    )


def test_late_labels_with_errors_in_long_runs_are_still_held():
    table = pa.table({"y": lfilter([1], [1, -0.995], np.random.default_rng(0).normal(size=200_000))})
    _, lower, upper = (each[3000:] for each in regress(table, delay=1000))
    truth = table["y"].to_numpy()[3000:]
    assert 0.88 <= ((lower <= truth) & (truth <= upper)).mean() <= 0.92


@pytest.mark.parametrize(("wait", "records_per_label", "share"), [(100, 1, 1), (1000, 1, 0.1), (1000, 50, 1)])
def test_late_errors_are_thinned_unless_labels_are_scarce(wait, records_per_label, share):
    count = 10 * interval.ERRORS_KEPT
    errors, operations = interval.Residuals.none(), score_then_learn(np.zeros(count))
    operations["wait"], operations["learnt"] = wait, np.arange(1, count + 1).repeat(2)
    operations["scored"] = records_per_label * operations["learnt"]
    interval.bound(errors, operations, *np.zeros((2, len(operations), interval.TRUTH + 1)))
    expected = interval.ERRORS_KEPT + share * (count - interval.ERRORS_KEPT)
    assert errors.seen[0] == pytest.approx(expected, abs=3)
