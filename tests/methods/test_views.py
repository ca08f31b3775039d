from functools import cache, partial

import numpy as np
import pyarrow as pa
import pytest
from scipy.optimize import approx_fprime
from sklearn.cross_decomposition import CCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import SVC

from streamens import ChunkEnsembleClassifier
from streamens.config.loading import load_config
from streamens.engine import Engine
from streamens.errors import ConfigError
from streamens.methods.views.cca import canonical
from streamens.methods.views.co_regularization import DISAGREEMENTS
from streamens.methods.views.co_training import surest
from streamens.methods.views.method import TwoViews
from streamens.methods.views.sample import Views, discriminant
from streamens.methods.views.svm_2k import MARGIN, beyond_margin, hinge, svm_2k
from tests.contract.streams import awkward_records, engine_for, run

WIDTH = 25
VIEWS = [[f"{view}{column}" for column in range(WIDTH)] for view in "ab"]
METHODS = [
    *({"method": name} for name in ("co-training", "co-em", "cca", "svm-2k")),
    *({"method": "co-regularization", "disagreement": name} for name in DISAGREEMENTS),
]
every_method = pytest.mark.parametrize("predict", METHODS, ids=lambda predict: [*predict.values()][-1])


@cache
def two_views(seed, classes, records=1000):
    """Either view tells the class, the two are independent within a class, and a class has 8 labels."""
    random = np.random.default_rng(seed)
    truth = np.arange(records) % classes
    columns = {"label": pa.array(truth, mask=np.arange(records) >= 8 * classes)}
    for names in VIEWS:
        centres = 2.2 * np.linalg.qr(random.normal(size=(WIDTH, classes)))[0]
        columns |= zip(
            names, (centres[:, truth] + random.normal(size=(WIDTH, records))).round(2), strict=True
        )
    return pa.table(columns), truth


def settings(**predict):
    return {"label": "label", "predict": predict, "anomaly": {"enabled": False}}


def accuracy(predict, seed, classes, use_unlabelled):
    table, truth = two_views(seed, classes)
    config = load_config(None, settings(views=VIEWS, **predict) | {"fields": {"number": VIEWS[0] + VIEWS[1]}})
    engine = Engine(config, partial(TwoViews, use_unlabelled=use_unlabelled))
    predicted = engine.step(table, np.arange(len(truth))).table["prediction"]
    return np.mean(predicted[500:].cast(pa.int64()).to_numpy() == truth[500:])


@every_method
@pytest.mark.parametrize("classes", [2, 3])
def test_unlabelled_records_help_when_the_views_are_sufficient_and_independent(predict, classes):
    gains = [
        accuracy(predict, seed, classes, True) - accuracy(predict, seed, classes, False) for seed in range(4)
    ]
    assert min(gains) > 0
    assert np.mean(gains) > 0.015


@every_method
@pytest.mark.parametrize("fields", [{}, {"x": 1}, {"x": "varies"}, {"x": "varies", "y": "varies"}])
def test_it_goes_on_with_too_few_features_for_two_views(predict, fields):
    records = [
        {"label": row % 3 == 0 if row % 2 else None}
        | {name: row % 3 + 0.5 if value == "varies" else value for name, value in fields.items()}
        for row in range(200)
    ]
    assert all(0.5 <= row["probability"] <= 1 for row in run(settings(**predict), records)[0]["output"][2:])


@pytest.mark.parametrize("name", DISAGREEMENTS)
def test_each_disagreement_is_its_formula_and_has_the_right_gradient(name):
    logits = np.random.default_rng(0).normal(size=(2, 3, 5)) / 2
    centred, shares = logits - logits.mean(axis=1, keepdims=True), np.exp(logits)
    shares /= shares.sum(axis=1, keepdims=True)
    formulas = {
        "squared": ((centred[0] - centred[1]) ** 2).sum(),
        "exponential": (shares[::-1] * np.exp(-centred)).sum(),
        "bhattacharyya": -np.log(np.sqrt(shares.prod(axis=0)).sum(axis=0)).sum(),
    }
    measure = DISAGREEMENTS[name]
    assert measure(*logits)[0] == pytest.approx(formulas[name])

    slopes = approx_fprime(8 * logits.ravel(), lambda flat: measure(*flat.reshape(logits.shape))[0])
    np.testing.assert_allclose(np.ravel(measure(*8 * logits)[1:]), slopes, atol=1e-4)


def test_svm_2k_pays_only_inside_the_hinge_and_for_gaps_beyond_the_margin():
    outputs, targets = np.array([[3.0, 0.4, 0.5]]), np.array([[1.0, 1, 0]])
    loss, slopes = hinge(outputs, targets)
    assert (loss, slopes.tolist()) == (pytest.approx(0 + 0.6 + 1.5), [[0, -1, 1]])
    loss, first, second = beyond_margin(outputs, outputs + np.array([0.9, -3, 2]) * MARGIN)
    assert (loss, first.tolist()) == (pytest.approx(3 * MARGIN), [[0, 1, -1]])
    assert np.array_equal(second, -first)


def test_svm_2k_on_two_copies_of_a_view_is_scikit_learns_svm():
    table, truth = two_views(0, 2)
    view, truth = np.column_stack(table.select(VIEWS[0][:5]).columns)[:200], truth[:200]
    view -= view.mean(axis=0)
    weights = svm_2k(Views([view, view], np.eye(2)[truth], [view[:0]] * 2)).weights[:5, 1]
    theirs = SVC(kernel="linear").fit(view, truth).coef_[0]
    assert np.allclose(weights / np.linalg.norm(weights), theirs / np.linalg.norm(theirs), atol=0.03)


def test_svm_2k_drops_what_only_one_view_sees_even_when_every_record_has_a_label(monkeypatch):
    random = np.random.default_rng(0)
    shared, private = random.normal(size=(2, 40))
    views, targets = [np.c_[shared, private], shared[:, None]], np.eye(2)[1 * (shared + private > 0)]

    def reliance():
        weights = svm_2k(Views(views, targets, [view[:0] for view in views])).weights[:, 1]
        return weights[1] / weights[0]

    held = reliance()
    monkeypatch.setattr("streamens.methods.views.svm_2k.MARGIN", np.inf)
    assert held < reliance() / 2


def test_the_classifier_and_the_directions_agree_with_scikit_learn():
    table, truth = two_views(0, 3)
    first, second = (np.column_stack(table.select(names).columns) for names in VIEWS)
    expected = LinearDiscriminantAnalysis().fit(first, truth).predict(first)
    assert np.mean(discriminant(first, np.eye(3)[truth]).logits(first).argmax(axis=1) == expected) > 0.99

    left, correlations, _ = canonical(first, second)
    ours, (theirs, partner) = (
        first @ left[:, 0],
        CCA(1, tol=1e-10, max_iter=5000).fit_transform(first, second),
    )
    assert abs(np.corrcoef(ours, theirs.ravel())[0, 1]) > 0.99
    assert correlations[0] == pytest.approx(np.corrcoef(theirs.ravel(), partner.ravel())[0, 1], abs=0.01)


def test_co_training_takes_the_surest_records_of_each_class_up_to_its_quota():
    logits = np.array([[1.0, 0], [9, 0], [0, 2], [5, 0], [0, 3]])
    np.testing.assert_equal(surest(logits, np.array([2, 1])), ([1, 3, 4], [0, 0, 1]))


def test_a_field_in_neither_view_is_not_used_and_the_time_field_can_be_in_one():
    records = awkward_records(300)
    given = settings(method="co-em", views=[["x", "at"], ["colour", "y"]]) | {"time": "at"}
    result, _ = run(given, records)
    assert (
        run(given, [record | {"level": -record["y" if record["y"] else "x"]} for record in records])[0][
            "output"
        ]
        == result["output"]
    )
    assert run(given, [record | {"at": 1_700_000_000} for record in records])[0]["output"] != result["output"]
    assert not [warning for warning in result["status"].warnings if "views" in warning]


def test_without_views_the_seed_splits_the_features_and_a_warning_says_how():
    def split(seed):
        engine = engine_for(settings(method="cca") | {"seed": seed})
        engine.step(two_views(0, 2)[0].select(["label", *VIEWS[0][:6]]), np.arange(1000))
        (warning,) = engine.status().warnings
        return [sorted(name for name in VIEWS[0] if repr(name) in half) for half in warning.split("] and [")]

    first, second = split(0)
    assert len(first) == len(second) and sorted(first + second) == VIEWS[0][:6]
    assert split(1) != [first, second]


@pytest.mark.parametrize(
    ("views", "complaint"),
    [
        ([["x", "y", "z"], ["y", "x"]], "both have 'x', 'y'"),
        ([["x"], ["colur"]], "no field 'colur'.*colour"),
        ([["x"], ["label"]], "'label', which cannot be features"),
        ([["x"]], "two lists"),
        ([["x"], []], "two lists"),
    ],
)
def test_bad_views_are_refused_with_the_names(views, complaint):
    with pytest.raises(ConfigError, match=complaint):
        engine_for(settings(method="co-em", views=views)).check_fields(["x", "y", "z", "colour", "label"])


def test_the_river_classifier_refuses_a_method_that_it_would_never_fit():
    with pytest.raises(ConfigError, match="unlabelled"):
        ChunkEnsembleClassifier(method="co-em").learn_one({"x": 1.5}, "a")
