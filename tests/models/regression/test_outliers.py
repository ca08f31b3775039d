"""One absurd number, wherever it stands, leaves the model as good as it would have been."""

import numpy as np
import pyarrow as pa
import pytest

from streamens.models.number_targets import winsorise_opening
from streamens.models.scaling import ABSURD, OUTLYING, Moments, update_moments
from tests.contract.streams import run
from tests.models.regression.streams import friedman, mae, regress, with_labels

ROWS = 1500
SETTINGS = {"label": "y", "predict": {"task": "regression"}, "anomaly": {"enabled": False}}


def plane():
    """Only the curves can fit this closely, and they go by standard scores."""
    a, b, noise = np.random.default_rng(0).normal(size=(3, ROWS))
    return pa.table({"a": a, "b": b, "y": 3 * a - b + 0.3 * noise})


def spoilt(table, name, row, value):
    cells = table[name].to_numpy().copy()
    cells[row] = value
    return table.set_column(table.column_names.index(name), name, pa.array(cells))


def moments_of(*chunks):
    moments = Moments(*np.zeros((3, 1)))
    for chunk in chunks:
        update_moments(moments, np.array(chunk, np.float64)[:, None], OUTLYING)
    return moments.mean[0], np.sqrt(moments.variance[0])


@pytest.mark.parametrize("value", [1e308, -1e9, 9999])
@pytest.mark.parametrize("row", [0, 1, 20, 49, 50, 400])
@pytest.mark.parametrize("name", ["a", "y"])
def test_the_error_is_as_without_it(name, row, value):
    assert mae(spoilt(plane(), name, row, value), last=900) < 1.1 * mae(plane(), last=900)


@pytest.mark.parametrize(
    "settings", [{"delay": 100}, {"method": "mean"}, {"method": "ncl", "delay": 30}], ids=str
)
def test_a_wild_first_label_spoils_no_method_and_no_interval(settings):
    table = spoilt(plane(), "y", 0, 1e308)
    assert mae(table, **settings) < 1.1 * mae(plane(), **settings)
    _, lower, upper = regress(table, **settings)
    assert (upper - lower)[-900:].max() < 50


def test_starting_again_does_not_depend_on_batches_or_restarts():
    records = spoilt(spoilt(plane(), "y", 0, 1e308), "y", 33, -1e9)[:120].to_pylist()
    settings = SETTINGS | {"labels": {"delay": 3}}
    whole = run(settings, records)[0]
    assert run(settings, records, cuts=range(1, 120), restart=True)[0] == whole
    assert run(settings, records, cuts=[7, 36, 37])[0] == whole


def test_a_drift_is_still_noticed_after_a_wild_label():
    table = spoilt(friedman(3000, swap_at=2000), "y", 500, 1e308)
    assert [2000 < drift.record < 2200 for drift in run(SETTINGS, table.to_pylist())[0]["drifts"]] == [True]


@pytest.mark.parametrize("row", [2, 10, 40])
def test_a_true_jump_among_the_first_labels_is_followed(row):
    labels = plane()["y"].to_numpy() + 1e4 * (np.arange(ROWS) >= row)
    assert mae(with_labels(plane(), labels)[:150], last=50) < 100


@pytest.mark.parametrize("labels", [[0, 0, 0, 0, 0], [0, 0, 900, 0, 0], [1, 30, 2, 5, 3]], ids=str)
def test_constant_sparse_and_skewed_labels_are_not_wild(labels):
    assert not winsorise_opening(np.array(labels, np.float64))


def test_the_moments_leave_out_only_what_is_wild():
    usual, sparse = np.random.default_rng(0).lognormal(size=200), [0] * 99 + [1]
    assert moments_of([1e100, *usual[:50], np.nan], [*usual[50:], -1e9]) == pytest.approx(
        (usual.mean(), usual.std())
    )
    assert moments_of(sparse, [*sparse, 1e100]) == pytest.approx((np.mean(sparse), np.std(sparse)))
    grown = np.append(usual, 1e5 * usual)
    assert moments_of(usual, 1e5 * usual) == pytest.approx((grown.mean(), grown.std()))


def test_the_moments_recover_from_a_wild_value_that_could_not_be_told():
    assert moments_of([0, 0, 1e100], [1, 3]) == (2, 1)


def test_the_classifiers_moments_leave_out_an_absurd_value_too():
    moments = Moments(*np.zeros((3, 1)))
    update_moments(moments, np.array([[1e100], [1], [2], [3], [994]]), ABSURD)
    assert moments.mean[0] == 250
