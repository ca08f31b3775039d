"""Windows of frozen regressors."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from sklearn.tree import DecisionTreeRegressor

from streamens import ConfigError, Pipeline
from streamens.config.predict import PredictSettings
from streamens.methods.combiners.regression import NUMBER_COMBINERS
from streamens.methods.members.registry import MEMBERS
from streamens.methods.window.member import Member
from streamens.methods.window.window import Window
from streamens.models.history import Chunk
from tests.contract.streams import engine_for, feed, reopened
from tests.models.operations import history_of
from tests.models.regression.streams import friedman, mae, regress

TABLE = friedman(2000)
GUESSING = np.abs(TABLE["y"].to_numpy() - TABLE["y"].to_numpy().mean()).mean()
FOREIGN = (
    "sklearn:ensemble.AdaBoostRegressor",
    "sklearn:linear_model.Ridge",
    "river:linear_model.LinearRegression",
)


def chunk_of(values, labels):
    return Chunk(np.asarray(values, float), np.asarray(labels, float), np.zeros(len(values[0]), bool), 0)


def window_predicting(method, *levels, **settings):
    """Each member has seen one level of the label, and nothing else. Also gives the last chunk."""
    window, chunks = Window({"tree": MEMBERS["decision-tree"]()}, 5, seed=0), []
    combiner = NUMBER_COMBINERS[method](PredictSettings(**settings))
    for level in levels:
        chunks.append(chunk := chunk_of(np.zeros((10, 1)), np.full(10, level)))
        combiner.review(window, window.add(history_of(chunks, 10)))
    return window, combiner, chunk


@pytest.mark.parametrize("name", [*(name for name, kind in MEMBERS.items() if kind().regresses), *FOREIGN])
def test_every_member_beats_guessing_the_mean(name):
    assert mae(TABLE, method="mean", members=[name]) < 0.8 * GUESSING


def test_a_decision_tree_is_the_same_as_scikit_learns():
    random = np.random.default_rng(0)
    values, labels = random.random((300, 4)).astype(np.float32), random.normal(1e6, 1, 300)
    kind = MEMBERS["decision-tree"](min_leaf=8, max_depth=4)
    member = Member.trained("tree", kind, chunk_of(values, labels), 0, random)
    theirs = DecisionTreeRegressor(min_samples_leaf=8, max_depth=4).fit(values, labels - 1e6)
    predicted = member.predict(values.astype(float), np.arange(300), 1)[:, 0]
    np.testing.assert_allclose(predicted - 1e6, theirs.predict(values), atol=1e-6)


@pytest.mark.parametrize(("method", "expected"), [("mean", -2), ("median", 0), ("single", 3)])
def test_the_plain_combiners(method, expected):
    window, combiner, chunk = window_predicting(method, -9, 0, 3)
    assert (
        combiner.combine(window.predict(chunk.values[:1], np.arange(1), 1), combiner.weights(window))
        == expected
    )


def test_weights_are_inverse_to_the_squared_error_on_the_newest_chunk():
    window, combiner, _ = window_predicting("weighted-mean", 1, 3, 0)
    labels = np.tile([-1.0, 1.0], 5)  # each fold's mean is 0, so the newest member errs by 1
    combiner.review(window, chunk_of(np.zeros((10, 1)), labels))
    merits = 1 / np.array([2, 10, 1])
    np.testing.assert_allclose(combiner.weights(window), merits / merits.sum())


@pytest.mark.parametrize("diversity", [0, 0.5, 1])
def test_ncl_aims_at_the_minimum_of_its_loss(diversity):
    window, combiner, chunk = window_predicting("ncl", 1, 2, 6, diversity=diversity)
    best = minimize_scalar(lambda f: (f - 6) ** 2 - diversity * (f - (1 + 2 + 6 + f) / 4) ** 2).x
    np.testing.assert_allclose(combiner.aim(window, chunk).labels, best, rtol=1e-6)


def test_ncl_is_the_mean_with_no_diversity_and_better_with_some():
    np.testing.assert_array_equal(regress(TABLE, method="ncl", diversity=0), regress(TABLE, method="mean"))
    table = friedman(6000)
    assert mae(table, method="ncl") < 0.95 * mae(table, method="mean")


@pytest.mark.parametrize(
    ("predict", "cause"),
    [
        ({"method": "vote"}, "method 'vote' is not for regression. .* median, single, ncl"),
        ({"task": "classification", "method": "ncl"}, r"not for classification. Change the task \(--task\)"),
        ({"members": ["svm"]}, "member 'svm' cannot predict a number. Choose from: decision-tree"),
        ({"members": ["sklearn:svm.SVC"]}, "is not a regressor"),
        ({"members": ["river:tree.HoeffdingTreeClassifier"]}, "is not a regressor"),
        ({"positive": "a"}, "positive is for classes"),
        ({"warm_start": ["a"]}, "warm_start is for classes"),
    ],
)
def test_what_is_for_classes_is_refused(predict, cause):
    with pytest.raises(ConfigError, match=cause):
        Pipeline(label="y", predict={"task": "regression"} | predict)


@pytest.mark.parametrize("tasks", [("regression", "classification"), ("classification", "regression")])
def test_a_checkpoint_of_the_other_task_is_refused(tasks):
    stored, wanted = ({"label": "y", "predict": {"task": task}} for task in tasks)
    feed(engine := engine_for(stored), [{"x": 1, "y": 2}] * 3)
    with pytest.raises(ConfigError, match=f"predict.task is '{tasks[1]}', but .* '{tasks[0]}'"):
        reopened(engine, wanted)
