"""What makes a rule ensemble one."""

import numpy as np
import pytest

from streamens.methods.members.conjunctions import Conjunctions, tree_rules
from streamens.models.history import Chunk
from tests.methods.test_members import chunk_of, fit, kind_of, normal, predict

NAME = "rule-ensemble"


def in_box(values):
    return (values[:, 3] > 0.2) & (values[:, 7] <= 0)


def test_the_kernel_is_a_conjunction_in_which_a_missing_value_is_inside_no_bounds():
    values = normal(50, 3)
    values[::7] = np.nan
    paths = [[(0, -np.inf, 0.5, True), (2, 0, np.inf, False)], [(1, -1, 1, True)]]
    expected = np.c_[(values[:, 0] <= 0.5) & ~(values[:, 2] > 0), np.abs(values[:, 1]) < 1]
    assert np.array_equal(Conjunctions.of(paths).hold(values), expected)
    assert Conjunctions.of(paths).paths() == paths


def test_rules_come_from_every_node_and_no_two_are_alike():
    values = normal(400, 10)
    rules = tree_rules(chunk_of(values, values[:, 0] > values[:, 1]), 10, 3, np.random.default_rng(0))
    assert set(rules.lengths) == {1, 2, 3}
    assert len(np.unique(rules.hold(values), axis=1).T) == len(rules.lengths) > 30


def test_an_interaction_is_learnt_as_a_rule_where_a_linear_model_fails():
    values, later = normal(600, 10), normal(2000, 10, seed=1)
    chunk = chunk_of(values, in_box(values))
    ours, linear = (predict(name, chunk, later).argmax(axis=1) for name in (NAME, "logistic-regression"))
    assert np.mean(ours == in_box(later)) > 0.98 > 0.93 > np.mean(linear == in_box(later))
    fitted = fit(NAME, chunk)
    paths = Conjunctions(**fitted["rules"]).paths()
    heaviest = paths[fitted["weights"][1, : len(paths)].argmax()]
    assert {feature for feature, *_ in heaviest} >= {3, 7}


def test_a_number_gets_a_linear_term_for_its_trend_and_a_rule_for_its_step():
    def target(values):
        return 0.7 * values[:, 0] + 1.5 * in_box(values)

    values, beyond = normal(600, 10), normal(500, 10, seed=1)
    beyond[:, 0] += 6  # where trees alone would be flat
    predicted = predict(NAME, Chunk(values, target(values), np.zeros(10, bool), 0), beyond)[:, 0]
    assert np.abs(predicted - target(beyond)).mean() < 0.15


def test_the_lasso_keeps_fewer_rules_with_a_lower_c_and_may_keep_nothing():
    values = normal(500, 10)
    chunk = chunk_of(values, values[:, 0] * values[:, 1] + values[:, 2] > 0)
    grown = len(tree_rules(chunk, 30, 3, np.random.default_rng(0)).lengths)
    kept = [len(fit(NAME, chunk, C=each)["rules"]["lengths"]) for each in (1, 0.1, 1e-6)]
    assert grown / 3 > kept[0] > kept[1] > kept[2] == 0
    assert np.allclose(predict(NAME, chunk, values, C=1e-6), 0.5)


@pytest.mark.parametrize(("key", "damage"), [("feature", 10), ("lengths", 4)])
def test_a_stored_rule_that_would_read_outside_the_record_is_refused(key, damage):
    values = normal(200, 10)
    fitted = fit(NAME, chunk_of(values, in_box(values)))
    fitted["rules"][key][0] = damage
    with pytest.raises(ValueError, match=key):
        kind_of(NAME).load(fitted, 10, 2)
