import numpy as np
import pytest

from streamens import ConfigError, Pipeline
from streamens.cluster import ensemble, mean_nmi, select
from streamens.cluster.groups import MOST_GROUPS
from streamens.config.cluster import CLUSTERINGS, MOST_CANDIDATES, MOST_CLUSTERS
from tests.contract.streams import awkward_records, run

TRUTH = np.arange(600) % 4


def noisy(random, share):
    return np.where(random.random(len(TRUTH)) < share, random.integers(4, size=len(TRUTH)), TRUTH)


@pytest.mark.parametrize("seed", range(3))
def test_diversity_brings_in_others_where_quality_alone_would_keep_only_copies(seed):
    random = np.random.default_rng(seed)
    labels = np.array([noisy(random, 0.3)] * 5 + [noisy(random, 0.3) for _ in range(4)])
    assert set(np.argsort([mean_nmi(labels, row) for row in labels])[-5:]) == {0, 1, 2, 3, 4}
    assert (select(labels, 2) < 5).tolist() == [True, False]
    assert np.sum(select(labels, 5) >= 5) >= 2


def test_quality_decides_between_clusterings_that_are_as_unlike_those_kept():
    rows = np.arange(64)
    first, second, third = rows % 2, rows // 2 % 2, rows // 4 % 2  # none says anything of another
    labels = [third, second, second, first, first, first]
    assert select(labels, 1).tolist() == [3]
    assert select(labels, 2).tolist() == [1, 3]
    assert select(labels, 6).tolist() == [*range(6)]


def test_it_takes_one_clustering_and_missing_labels():
    assert select([["a", "b"]], 1).tolist() == [0]
    assert select([[1, 1, None, None], [None, None, 1, 2], [1, 1, 2, 3]], 1).tolist() == [2]


@pytest.mark.parametrize("keep", [0, 3, 1.5, True, None])
def test_keep_is_checked(keep):
    with pytest.raises(ConfigError, match="keep is a whole number from 1 to the 2 clusterings"):
        select([[1, 2], [1, 1]], keep)


@pytest.mark.parametrize(("method", "selections"), [("hbgf", 1), ("vote", 2)])
def test_the_stream_merges_the_candidates_that_are_selected(monkeypatch, method, selections):
    offered = []

    def last(labels, keep):
        offered.append(labels)
        return np.arange(len(labels))[-keep:]

    monkeypatch.setattr(ensemble, "select", last)
    clusters = {"count": 3, "method": method, "candidates": 25}
    _, engine = run({"clusters": clusters, "anomaly": {"enabled": False}}, awkward_records(150))
    assert [len(labels) for labels in offered] == [25] * selections
    sizes = [len(centres) for centres in engine._clusters._placer.regions.centres]
    assert sizes == [labels.max() + 1 for labels in offered[0][-CLUSTERINGS:]]


def test_the_most_candidates_of_the_finest_clusterings_fit_and_more_are_refused():
    assert MOST_CANDIDATES * 2 * MOST_CLUSTERS <= MOST_GROUPS
    with pytest.raises(ConfigError, match=r"clusters\.candidates"):
        Pipeline(clusters={"count": 3, "candidates": MOST_CANDIDATES + 1})
    with pytest.raises(ConfigError, match=r"set clusters\.count"):
        Pipeline(clusters={"candidates": 20})
