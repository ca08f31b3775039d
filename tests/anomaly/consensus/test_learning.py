import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from streamens.anomaly.consensus import VoteColumns, Votes, make_consensus
from streamens.anomaly.consensus.agreement import Agreement
from streamens.anomaly.consensus.graph import ANCHOR
from streamens.anomaly.consensus.sharpening import Problem, fit
from tests.anomaly.consensus.matrices import BLOCK, as_votes, replay, verdicts, weights


def precision(method, values, truth):
    return average_precision_score(truth[BLOCK:], replay(make_consensus(method), values))


def best_possible(values, truth):
    odds = LogisticRegression().fit(values, truth).decision_function(values)
    return average_precision_score(truth[BLOCK:], odds[BLOCK:])


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    "shape",
    [{}, {"clones": 8}, {"clones": 30}, {"clones": 8, "flip": 0.05}, {"clones": 8, "prevalence": 0.65}],
    ids=str,
)
def test_the_default_comes_near_weights_fitted_on_the_truth(seed, shape):
    values, truth = verdicts(seed, **shape)
    assert precision("adaptive", values, truth) > best_possible(values, truth) - 0.04


@pytest.mark.parametrize("seed", range(3))
def test_the_default_does_not_lose_to_majority_among_decent_voters(seed):
    values, truth = verdicts(seed, useless=0)
    assert precision("adaptive", values, truth) >= precision("majority", values, truth)


def test_near_perfect_voters_are_not_dismissed_as_copies():
    values, truth = verdicts()
    values[:, :5] = truth[:, None] ^ (np.random.default_rng(1).random((len(truth), 5)) < 0.001)
    assert precision("adaptive", values, truth) > 0.97


def test_the_default_notices_a_bad_turn_long_before_it_forgets():
    values, _ = verdicts(rows=24_000)
    values[20_000:, 0] = np.random.default_rng(1).random(4000) < 0.2
    consensus = make_consensus("adaptive")
    replay(consensus, values)
    assert weights(consensus)[0] < 0.4 * weights(consensus)[1:5].min()


def test_a_team_votes_evenly_and_rules_are_judged_against_it():
    rng = np.random.default_rng(0)
    values, truth = verdicts(good=1, useless=1)
    evidence = rng.exponential(size=(len(truth), 2))[:, [0, 0, 1]] + 5 * truth[:, None]
    consensus = make_consensus("adaptive", team="abc")
    consensus.learn(Votes.graded(tuple("abc"), evidence).beside(as_votes(values)))
    *team, good, useless = weights(consensus)
    assert min(team) >= 0.95 * max(team)
    assert min(good, *team) > 10 * useless


def test_correlations_are_those_of_the_records_that_both_voted_on():
    values, _ = verdicts(good=2, useless=1, clones=1)
    values[np.random.default_rng(1).random(values.shape) < 0.3] = np.nan
    agreement = Agreement()
    agreement.learn(as_votes(values))
    expected = [[np.corrcoef(a[k := ~np.isnan(a + b)], b[k])[0, 1] for a in values.T] for b in values.T]
    np.testing.assert_allclose(agreement.correlations()[0], expected, atol=0.01)


def test_one_coincidence_makes_no_duplicates():
    values = np.zeros((1000, 2))
    values[5] = 1
    consensus = make_consensus("adaptive")
    consensus.learn(as_votes(values))
    assert [voter.duplicates for voter in consensus.voters()] == [[], []]


def test_the_graph_reaches_the_solution_of_its_linear_system():
    values, _ = verdicts(rows=2000, useless=3)
    member = np.hstack([values, 1 - values])
    alpha, claims = ANCHOR * len(values), np.repeat([1, 0], 8)
    levels = np.linalg.solve(np.diag(member.sum(0) + alpha) - member.T @ member / 8, alpha * claims)
    consensus = make_consensus("graph")
    consensus.learn(as_votes(values))
    np.testing.assert_allclose(consensus.score(as_votes(values)), member @ levels / 8, atol=1e-5)


def test_dawid_skene_finds_the_log_odds_ratios_without_the_truth():
    values, truth = verdicts(prevalence=0.2, useless=3)
    hits, false_alarms = values[truth].mean(0), values[~truth].mean(0)
    ratios = np.log(hits / (1 - hits) * (1 - false_alarms) / false_alarms)
    consensus = make_consensus("dawid-skene")
    replay(consensus, values)
    np.testing.assert_allclose(weights(consensus), ratios / ratios.sum(), atol=0.015)


def test_the_feedback_fit_finds_the_bounded_optimum():
    rng = np.random.default_rng(0)
    inputs, importance = rng.normal(size=(3, 80)), rng.random(80)
    confirmed = (inputs[0] - inputs[1] + rng.normal(size=80) > 0).astype(float)
    prior, variance = np.full(3, 0.3), np.full(3, 0.5)

    def loss(coefficients):
        odds = coefficients @ inputs
        misfit = importance @ (np.logaddexp(0, odds) - confirmed * odds)
        return misfit + ((coefficients - prior) ** 2 / variance).sum() / 2

    found = prior.copy()
    fit(Problem(inputs, confirmed, importance, prior, variance, np.zeros(3)), found, np.empty((2, 80)))
    np.testing.assert_allclose(found, minimize(loss, prior, bounds=[(0, None)] * 3).x, atol=1e-3)
    assert found[1] == 0


def judged(past, values):
    columns = VoteColumns()
    columns.learn(["x"], np.array(past, dtype=float)[:, None])
    restored = VoteColumns()
    restored.restore(columns.state())
    votes = restored.votes(["x"], np.array(values, dtype=float)[:, None])
    return votes.evidence[:, 0], votes.fired[:, 0]


def test_a_verdict_weighs_by_its_rarity():
    evidence, fired = judged([0] * 899 + [1] * 99, [0, 1, np.nan])
    np.testing.assert_allclose(evidence, [0, np.log(10), np.nan])
    np.testing.assert_array_equal(fired, [0, 1, np.nan])


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_a_score_is_judged_by_its_rank_and_keeps_rising_past_the_top(scale):
    evidence, fired = judged(
        (np.arange(999) - 300) * scale, np.array([-999, 200, 690, 800, 9000, np.inf]) * scale
    )
    np.testing.assert_allclose(evidence[:3], -np.log([1, 0.5, 0.01]))
    assert np.log(1000) < evidence[3] < evidence[4] < evidence[5] < np.inf
    assert fired.tolist() == [0, 0, 1, 1, 1, 1]


def test_a_voter_that_never_fires_shows_no_weight_yet_counts_when_it_does():
    values, _ = verdicts(rows=2000, useless=1)
    values[:, -1] = 0
    values[-2:] = [[0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 1]]
    consensus = make_consensus("adaptive")
    replay(consensus, values[:-1])
    assert weights(consensus)[-1] < 1e-6
    quiet, firing = consensus.score(as_votes(values))[-2:]
    assert firing > quiet + 0.3
