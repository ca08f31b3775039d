import copy

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from streamens.anomaly.consensus import CONSENSUS, Votes, make_consensus
from streamens.errors import ConfigError
from streamens.state.state import size_in_bytes
from tests.anomaly.consensus.matrices import as_votes, replay, rows_of, verdicts, weights

every_method = pytest.mark.parametrize("method", CONSENSUS)
learning_methods = pytest.mark.parametrize("method", ["adaptive", "graph", "dawid-skene"])


def patchy(**shape):
    values, truth = verdicts(**shape)
    values[np.random.default_rng(1).random(values.shape) < 0.1] = np.nan
    return as_votes(values), truth.astype(np.int64)


@every_method
def test_batches_and_restores_change_no_bit(method):
    votes, truth = patchy(rows=1500)
    steady, broken = make_consensus(method), make_consensus(method)
    for start in range(0, 1500, 300):
        block = rows_of(votes, slice(start, start + 300))
        singly = [broken.score(rows_of(block, [row]))[0] for row in range(40)]
        assert steady.score(block)[:40].tolist() == singly
        steady.confirm(rows_of(block, slice(20)), truth[start : start + 20])
        for row in range(20):
            broken.confirm(rows_of(block, [row]), truth[[start + row]])
        state, broken = copy.deepcopy(broken.state()), make_consensus(method)
        broken.restore(state)
        steady.learn(block)
        broken.learn(block)
    assert steady.voters() == broken.voters()


@learning_methods
def test_blas_threads_change_no_bit(method):
    votes, _ = patchy(rows=1000, useless=150)
    scores = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            consensus = make_consensus(method)
            consensus.learn(votes)
            scores.append(consensus.score(votes).tolist())
    assert scores[0] == scores[1]


@every_method
@pytest.mark.parametrize("prevalence", [0.0, 0.03, 0.65, 0.97])
def test_flagged_by_all_ranks_above_flagged_by_none(method, prevalence):
    values, truth = verdicts(rows=2000, prevalence=prevalence, useless=3, clones=2)
    values[:, 0], values[:, 1], values[:, 2] = 0, 1, 1 - values[:, 2]
    values[-2], values[-1] = 0, 1
    lies = np.where(np.arange(2000) % 5 == 0, ~truth, np.nan)
    for feedback in (None, lies):
        none, every = replay(make_consensus(method), values, feedback)[-2:]
        assert 0 <= none < every < np.inf


@every_method
def test_voters_come_go_and_change_places(method):
    votes, _ = patchy(rows=1000, useless=1)
    consensus = make_consensus(method)
    for names in [(), ("v0",), ("v1", "v0", "silent"), votes.names, ("v3", "v1", "v2")]:
        assert np.isfinite(consensus.score(votes.of(names))).all()
        consensus.confirm(rows_of(votes.of(names), [0]), np.array([1]))
        consensus.learn(votes.of(names))
        assert tuple(voter.name for voter in consensus.voters()) == names
    assert weights(consensus).sum() == pytest.approx(1)
    reordered = consensus.score(votes.of(("v1", "v2", "v3")))
    np.testing.assert_allclose(reordered, consensus.score(votes.of(names)))


@every_method
def test_a_change_of_method_keeps_rates_and_duplicates(method):
    values, _ = verdicts(rows=3000, good=2, useless=2, clones=1)
    before, after = make_consensus("maximum"), make_consensus(method)
    replay(before, values)
    after.restore(before.state())
    assert [voter.duplicates for voter in after.voters()] == [[], [], [], ["v4"], ["v3"]]
    np.testing.assert_allclose([voter.firing_rate for voter in after.voters()], values.mean(0), atol=0.01)
    assert np.isfinite(after.score(as_votes(values))).all()


@every_method
def test_endless_feedback_takes_bounded_memory(method):
    votes, truth = patchy(rows=600, prevalence=0.5, useless=0)
    consensus, sizes = make_consensus(method), set()
    for _ in range(3):
        consensus.confirm(votes, truth)
        consensus.learn(votes)
        sizes.add(size_in_bytes(consensus.state()))
    assert len(sizes) == 1


@learning_methods
def test_weights_follow_a_voter_that_goes_bad(method):
    values, _ = verdicts(rows=20_000, prevalence=0.05, useless=0)
    values[10_000:, 0] = np.random.default_rng(1).random(10_000) < 0.2
    early, late = make_consensus(method), make_consensus(method)
    replay(early, values[:10_000])
    replay(late, values)
    assert weights(late)[0] < 0.6 * weights(early)[0]


@learning_methods
def test_feedback_raises_the_voter_that_it_bears_out(method):
    values, _ = verdicts(rows=3000, useless=1)
    unaided, aided = make_consensus(method), make_consensus(method)
    replay(unaided, values)
    replay(aided, values, np.where(np.arange(3000) % 20 == 0, values[:, -1], np.nan))
    assert weights(aided)[-1] > 1.5 * weights(unaided)[-1]


@pytest.mark.parametrize(
    ("method", "expected"), [("majority", [0.5, 0]), ("mean", [2.5, 0]), ("maximum", [4, 0])]
)
def test_the_plain_methods_skip_abstainers(method, expected):
    votes = Votes.graded(("a", "b", "c"), np.array([[1, 4, np.nan], [np.nan] * 3]))
    assert make_consensus(method).score(votes).tolist() == expected


def test_an_unknown_method_is_refused_with_the_nearest():
    with pytest.raises(ConfigError, match="Did you mean 'dawid-skene'"):
        make_consensus("dawid_skene")
