import numpy as np
import pytest

from streamens import ConfigError, Pipeline
from streamens.methods.bgcm.solver import GroupGraph, solve
from tests.contract.streams import reopened, run
from tests.models.generated import QUIET, accuracy, blobs, opinions

CLASSES = 3
COLUMNS = {"method": "bgcm", "predictions": ["a", "b", "c"], "cluster_ids": ["s", "t"]}


def random_graph(seed):
    """Two classifiers and a clustering of five, with some abstentions and some labels."""
    random = np.random.default_rng(seed)
    groups = random.integers([0, 3, 6], [3, 6, 11], size=(80, 3))
    groups[:, 1:][random.random((80, 2)) < 0.1] = -1
    labels = np.where(random.random(80) < 0.1 * (seed % 3), random.integers(CLASSES, size=80), -1)
    return GroupGraph(groups, labels, np.array([0, 1, 2, 0, 1, 2, *[-1] * 5]), 5.0, 8.0)


def dense(graph):
    """The memberships, the one-hot priors and the one-hot labels."""
    member = (graph.groups[:, :, None] == np.arange(len(graph.priors))).sum(axis=1)
    return member, *(1.0 * (each[:, None] == np.arange(CLASSES)) for each in (graph.priors, graph.labels))


def objective(graph, q):
    member, y, f = dense(graph)
    u = (member @ q + graph.beta * f) / (member.sum(axis=1) + graph.beta * f.sum(axis=1))[:, None]
    return (
        (member * ((u[:, None] - q) ** 2).sum(axis=2)).sum()
        + graph.alpha * ((q - y)[graph.priors >= 0] ** 2).sum()
        + graph.beta * ((u - f)[graph.labels >= 0] ** 2).sum()
    )


@pytest.mark.parametrize("seed", range(6))
def test_the_objective_never_rises(seed):
    graph = random_graph(seed)
    values = [objective(graph, solve(graph, CLASSES, rounds)) for rounds in range(40)]
    assert (np.diff(values) < 1e-10).all()
    assert values[-1] < 0.8 * values[0]


@pytest.mark.parametrize("seed", range(6))
def test_the_result_solves_the_linear_system(seed):
    graph = random_graph(seed)
    member, y, f = dense(graph)
    of_records = np.diag(member.sum(axis=1) + graph.beta * f.sum(axis=1))
    of_groups = np.diag(member.sum(axis=0) + graph.alpha * y.sum(axis=1))
    system = np.block([[of_records, -member], [-member.T, of_groups]])
    exact = np.linalg.solve(system, np.vstack([graph.beta * f, graph.alpha * y]))[len(member) :]
    np.testing.assert_allclose(solve(graph, CLASSES), exact, atol=1e-5)


@pytest.mark.parametrize("seed", range(2))
def test_it_beats_the_vote_of_the_same_members_where_clusters_are_classes(seed):
    stream = blobs(3000, seed)
    assert accuracy(stream, 0.02, seed, method="bgcm") > accuracy(stream, 0.02, seed, method="vote") + 0.03


def test_it_reconciles_other_systems_with_no_features_or_labels():
    stream = opinions(2000, 0)
    truth = stream["label"].to_numpy()
    output = Pipeline(predict=COLUMNS, **QUIET).process(stream.drop_columns("label")).table
    votes = np.array([[stream[name].to_numpy() == each for name in "abc"] for each in np.unique(truth)])
    majority = np.unique(truth)[votes.sum(axis=1).argmax(axis=0)]
    assert output["prediction"].null_count == 0
    assert np.mean(output["prediction"].to_numpy() == truth) > np.mean(majority == truth) + 0.04


def test_a_system_that_guesses_gets_less_weight():
    stream = opinions(1000, 0)
    stream = stream.set_column(2, "c", stream["c"].take(np.random.default_rng(0).permutation(1000)))
    weights = run({"predict": COLUMNS, **QUIET}, stream.drop_columns("label").to_pylist())[0][
        "status"
    ].expert_weights
    assert weights["c"] < min(weights["a"], weights["b"])


def test_a_class_is_unknown_until_a_system_names_it():
    pipeline = Pipeline(predict={"method": "bgcm", "predictions": ["a", "b"]}, **QUIET)
    output = pipeline.process([{"x": 1}, {"a": 1, "b": "1.0"}, {"a": 2}, {"a": 3, "b": 1}]).table
    assert output["prediction"].to_pylist() == [None, "1", "2", "1"]
    assert output["probability"].to_pylist() == [None, 1, 1, 0.5]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"predict": {"predictions": ["a"]}}, "predict.predictions is for the method 'bgcm'"),
        ({"predict": COLUMNS | {"cluster_ids": ["a"]}}, "'a' is named twice"),
        ({"predict": COLUMNS, "label": "a"}, "'a' is named twice"),
        ({"predict": COLUMNS, "fields": {"ignore": ["s"]}}, "'s' is named twice"),
    ],
)
def test_senseless_columns_are_refused(settings, cause):
    with pytest.raises(ConfigError, match=cause):
        Pipeline(**settings)


def test_the_columns_cannot_change_under_stored_models():
    _, engine = run({"predict": COLUMNS, **QUIET}, opinions(50, 0).to_pylist())
    with pytest.raises(ConfigError, match=r"predict\.cluster_ids is \['s'\]"):
        reopened(engine, {"predict": COLUMNS | {"cluster_ids": ["s"]}, **QUIET})
    with pytest.raises(ConfigError, match=r"predict\.predictions: there is no field 'c'"):
        engine.check_fields(["a", "b", "s", "t"])
