"""What makes each kind of member that kind."""

import numpy as np
import pytest
from sklearn import ensemble, linear_model, naive_bayes, svm, tree

from streamens import ConfigError, Pipeline
from streamens.config.predict import PredictSettings
from streamens.config.schema import Config
from streamens.features.design import Design
from streamens.methods.members.registry import MEMBERS, chosen_kinds
from streamens.methods.members.tree_kinds import TreeGrower
from streamens.methods.window.member import Member
from streamens.models.history import Chunk
from streamens.state.components import Stored
from streamens.state.envelope import pack, unpack

FOREIGN = [
    "sklearn:linear_model.LogisticRegression",
    "river:tree.HoeffdingTreeClassifier",
    "river:linear_model.LogisticRegression",
]


def chunk_of(values, labels, categories=()):
    values, labels = np.ascontiguousarray(values, dtype=np.float64), np.asarray(labels, dtype=np.int64)
    return Chunk(values, labels, np.isin(np.arange(values.shape[1]), categories), int(labels.max()) + 1)


def normal(records=300, features=4, seed=0):
    return np.random.default_rng(seed).normal(size=(records, features))


def kind_of(name, **parameters):
    return chosen_kinds(PredictSettings(members=(name,), parameters={name: parameters}))[name]


def fit(name, chunk, **parameters):
    return kind_of(name, **parameters).fit(chunk, np.random.default_rng(0))


def predict(name, chunk, values, **parameters):
    model = kind_of(name, **parameters).load(
        fit(name, chunk, **parameters), chunk.values.shape[1], chunk.outputs
    )
    return model.predict(np.ascontiguousarray(values, dtype=np.float64), np.arange(len(values)))


def split_features(fitted):
    forest = fitted["forest"]
    return [feature[child > 0] for feature, child in zip(forest["feature"], forest["child"], strict=True)]


@pytest.mark.parametrize("name", [*MEMBERS, *FOREIGN])
def test_a_member_learns_messy_records_and_no_bit_depends_on_batch_or_restore(name):
    random = np.random.default_rng(1)
    labels = random.choice([0, 2, 3], 600)
    values = np.c_[normal(600, 2) + 3 * labels[:, None], (labels * 3) % 5, np.full(600, np.nan)]
    values[random.random(values.shape) < 0.05] = np.nan
    kind = kind_of(name)
    member = Member.trained(name, kind, chunk_of(values[:300], labels[:300], [2]), 300, random)
    stored = unpack(pack([], {"member": Stored(1, member.state())}, Config()), "memory").run["member"]
    restored = Member(kind, stored.state, features=5)

    later, rows = np.c_[values, normal(600, 1)], np.arange(300, 600)
    later[300, :3] = 1e100, -1e100, 77
    predicted = member.predict(later[rows], rows, 5)
    assert np.mean(predicted.argmax(axis=1) == labels[rows]) > 0.9
    assert np.allclose(predicted.sum(axis=1), 1) and not predicted[:, [1, 4]].any()
    pieces = [restored.predict(later[part], part, 5) for part in np.split(rows, [1, 2, 9, 250])]
    assert np.array_equal(np.vstack(pieces), predicted)


@pytest.mark.parametrize("name", MEMBERS)
def test_a_member_takes_the_smallest_chunks(name):
    for values, labels in [
        ([[1], [2]], [0, 1]),
        ([[np.nan], [2]], [0, 1]),
        ([[1], [1]], [0, 1]),
        ([[1], [2]], [1, 1]),
    ]:
        chunk = chunk_of(values, labels)
        member = Member.trained(name, kind_of(name), chunk, 2, np.random.default_rng(0))
        assert np.allclose(member.predict(chunk.values, np.arange(2), 2).sum(axis=1), 1)


@pytest.mark.parametrize("seed", range(3))
def test_the_decision_tree_is_scikit_learns(seed):
    values = normal(seed=seed)
    labels = np.digitize(values[:, 0] * values[:, 1] + values[:, 2] + normal(300, 1, 9)[:, 0], [-0.5, 0.5])
    theirs = tree.DecisionTreeClassifier(max_depth=3, min_samples_leaf=15).fit(values, labels)
    ours = predict("decision-tree", chunk_of(values, labels), values, max_depth=3, min_leaf=15)
    # Equally good splits may differ, so compare the Gini purity of the leaves.
    truth = np.arange(300), labels
    assert ours[truth].sum() == pytest.approx(theirs.predict_proba(values)[truth].sum())


@pytest.mark.parametrize("missing_is", [0, 1])
def test_one_split_takes_missing_values_to_the_better_side(missing_is):
    chunk = chunk_of([[1], [2], [3], [4], [np.nan], [np.nan]], [0, 0, 1, 1, missing_is, missing_is])
    assert np.array_equal(predict("decision-tree", chunk, chunk.values, max_depth=1), np.eye(2)[chunk.labels])


def test_one_split_picks_out_a_category_from_the_middle():
    codes = np.arange(50) % 5
    chunk = chunk_of(codes[:, None], codes == 2, [0])
    assert np.array_equal(predict("decision-tree", chunk, chunk.values, max_depth=1), np.eye(2)[chunk.labels])


def test_the_linear_models_are_scikit_learns():
    values = normal()
    labels = (values[:, 0] + values[:, 1] + normal(300, 1, 9)[:, 0] > 0).astype(int)
    chunk, scaled = chunk_of(values * 50 + 7, labels), (values - values.mean(0)) / values.std(0)
    logistic = linear_model.LogisticRegression(C=0.1).fit(scaled, labels).predict_proba(scaled)
    assert np.allclose(predict("logistic-regression", chunk, chunk.values, C=0.1), logistic, atol=1e-4)

    margin = svm.LinearSVC(dual=False).fit(scaled, labels).decision_function(scaled)
    predicted = predict("svm", chunk, chunk.values)
    assert np.corrcoef(np.log(predicted[:, 1] / predicted[:, 0]), margin)[0, 1] > 0.99999
    assert predicted[:, 1].mean() == pytest.approx(labels.mean(), abs=0.01)


def test_naive_bayes_multiplies_normal_and_categorical_likelihoods():
    labels = np.arange(300) % 3
    numbers = normal(300, 2) * (1 + labels[:, None]) + labels[:, None]
    codes = (labels + (normal(300, 1, 5)[:, 0] > 0))[:, None]
    joint = naive_bayes.GaussianNB().fit(numbers, labels).predict_proba(numbers)
    joint *= naive_bayes.CategoricalNB().fit(codes, labels).predict_proba(codes)
    chunk = chunk_of(np.c_[numbers, codes], labels, [2])
    predicted = predict("naive-bayes", chunk, chunk.values, var_smoothing=1e-9)
    assert np.allclose(predicted, joint / joint.sum(axis=1, keepdims=True), atol=1e-6)


def test_a_bagged_tree_has_seen_63_percent_of_the_records():
    chunk = chunk_of(normal(1000), np.random.default_rng(2).integers(2, size=1000))
    assert np.mean(TreeGrower(chunk, np.random.default_rng(0)).bootstrap() > 0) == pytest.approx(
        0.632, abs=0.03
    )
    # It knows the random labels of those, and guesses the rest.
    on_truth = predict("bagging", chunk, chunk.values, max_depth=100)[np.arange(1000), chunk.labels]
    assert on_truth.mean() == pytest.approx(0.632 + 0.368 / 2, abs=0.02)


def test_feature_subsets_are_drawn_for_each_tree_and_a_random_forests_for_each_node():
    values = normal(300, 8)
    chunk = chunk_of(values, values[:, 0] + normal(300, 1, 9)[:, 0] > 0)
    subsets = [frozenset(used) for used in split_features(fit("feature-subsets", chunk, share=0.25))]
    assert max(map(len, subsets)) == 2 and len(set(subsets)) > 4
    forest = split_features(fit("random-forest", chunk))
    assert min(len(set(used)) for used in forest) > 4 and len({used[0] for used in forest}) > 2
    assert {used[0] for used in split_features(fit("bagging", chunk))} == {0}


@pytest.mark.parametrize(("classes", "scale"), [(2, 0.5), (3, 1.0)])
def test_adaboost_gives_its_trees_the_weights_that_samme_does(classes, scale):
    values = normal()
    labels = np.digitize(values.sum(axis=1), [-1, 1][: classes - 1])
    theirs = ensemble.AdaBoostClassifier(n_estimators=8).fit(values, labels).estimator_weights_
    ours = fit("adaboost", chunk_of(values, labels), trees=8, max_depth=1)["shares"].max(axis=(1, 2))
    assert np.allclose(ours, scale * theirs)


def test_adaboost_starts_over_when_a_tree_is_no_better_than_chance():
    corners = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (25, 1))
    fitted = fit("adaboost", chunk_of(corners, corners.sum(axis=1) % 2), trees=6, max_depth=1)
    assert len(fitted["shares"]) < 6 and (fitted["shares"].max(axis=(1, 2)) > 0).all()


def test_random_trees_ignore_the_labels_and_stop_at_three_records():
    values = normal(100)
    first, second = (fit("random-trees", chunk_of(values, values[:, by] > 0), max_depth=100) for by in (0, 1))
    assert all(np.array_equal(first["forest"][name], second["forest"][name]) for name in first["forest"])
    own_class = predict("random-trees", chunk_of(values, np.arange(100)), values, trees=1, max_depth=100)
    assert np.diag(own_class).min() == pytest.approx(1 / 3)


def test_random_trees_split_a_category_every_way_in_one_level():
    codes = np.arange(60) % 5
    chunk = chunk_of(codes[:, None], codes, [0])
    assert np.allclose(predict("random-trees", chunk, chunk.values, max_depth=1), np.eye(5)[codes])


@pytest.mark.parametrize("name", ["forest-rc", "rotation-forest"])
def test_oblique_forests_follow_a_slanted_boundary(name):
    along, across = normal(2200, 2).T
    values, labels = np.c_[along + 0.2 * across, along - 0.2 * across], across > 0
    chunk = chunk_of(values[:200], labels[:200])
    ours, plain = (
        np.mean(predict(kind, chunk, values[200:], max_depth=3).argmax(axis=1) == labels[200:])
        for kind in (name, "random-forest")
    )
    assert ours > 0.9 > plain


def test_a_rotation_keeps_every_length():
    chunk = chunk_of(normal(300, 6), np.arange(300) % 3)
    fitted = fit("rotation-forest", chunk, trees=1)
    rotation = np.zeros((6, 6))
    np.put_along_axis(rotation, fitted["columns"], fitted["weights"], axis=1)
    assert np.allclose(rotation @ rotation.T, np.eye(6))


def test_the_design_scales_numbers_and_spreads_categories():
    chunk = chunk_of([[1, 4, 9], [3, 4, 9], [np.nan, 2, 9]], [0, 1, 0], [1])
    assert Design.of(chunk).matrix(chunk.values).tolist() == [[-1, 0, 1, 0], [1, 0, 1, 0], [0, 1, 0, 1]]


def test_a_foreign_member_takes_parameters_and_a_nested_model():
    name, inner = "sklearn:ensemble.BaggingClassifier", "sklearn:dummy.DummyClassifier"
    parameters = {name: {"estimator": inner}, inner: {"strategy": "uniform"}}
    kind = chosen_kinds(PredictSettings(members=(name,), parameters=parameters))[name]
    chunk = chunk_of(np.arange(40)[:, None], np.arange(40) > 9)
    member = Member.trained(name, kind, chunk, 40, np.random.default_rng(0))
    assert np.allclose(member.predict(chunk.values, np.arange(40), 2), 0.5)


def test_a_foreign_member_that_fails_on_a_chunk_says_its_class_shares(caplog):
    chunk = chunk_of([[1], [2], [3], [4]], [0, 0, 0, 1])
    assert np.allclose(predict("sklearn:neighbors.KNeighborsClassifier", chunk, chunk.values), [0.75, 0.25])
    assert "failed on a chunk" in caplog.text


@pytest.mark.parametrize(
    ("members", "parameters", "message"),
    [
        (["svn"], {}, "Did you mean 'svm'.*rotation-forest"),
        (["svm", "svm"], {}, "twice"),
        (["bagging"], {"bagging": {"trees": 0}}, r"parameters.bagging.trees is 0.*>= 1"),
        (["bagging"], {"bagging": {"tree": 3}}, "Did you mean 'trees'"),
        (["bagging"], {"svm": {"C": 3}}, "'svm' is not in predict.members"),
        (["sklearn:svm.LinearSVC"], {}, "needs probabilities.*vote"),
        (["sklearn:svm.LinearSVR"], {}, "not a classifier"),
        (["sklearn:svm.LinearSV"], {}, "Did you mean 'LinearSV"),
        (["sklearn:nowhere.Model"], {}, "cannot be imported"),
        (["sklearn:svm.SVC"], {"sklearn:svm.SVC": {"C": -1}}, "'C' parameter.*range"),
        (["sklearn:svm.SVC"], {"sklearn:svm.SVC": {"c": 1}}, "Did you mean 'C'"),
        (["sklearn:naive_bayes.MultinomialNB"], {}, "Negative values"),
    ],
)
def test_what_cannot_work_is_refused_at_start(members, parameters, message):
    with pytest.raises(ConfigError, match=message):
        Pipeline(label="y", predict={"method": "average", "members": members, "parameters": parameters})
