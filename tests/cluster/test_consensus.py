import doctest
import inspect
import sys
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import normalized_mutual_info_score

from streamens import ConfigError, InputError, cluster
from streamens.cluster.consensus.pairs import MOST_PATTERNS, MOST_RECORDS
from streamens.cluster.groups import MOST_GROUPS, renumbered
from streamens.cluster.registry import METHODS

FUNCTIONS = {name: getattr(cluster, name) for name in cluster.__all__ if name not in ("mean_nmi", "select")}
CUTS = {f"cspa by {cut}": partial(cluster.cspa, cut=cut) for cut in ("graph", "nmf")}
every_function = pytest.mark.parametrize("merge", (FUNCTIONS | CUTS).values(), ids=FUNCTIONS | CUTS)


def noisy(seed, records=18, clusterings=7, noise=0.1):
    """The truth, and copies of it under other names with some records moved."""
    random = np.random.default_rng(seed)
    truth = random.permutation(np.arange(records) % 3)
    moved = np.where(random.random((clusterings, records)) < noise, (truth + 1) % 3, truth)
    return renumbered(truth), np.array([random.permutation(3)[row] for row in moved])


def test_every_public_function_is_a_method_of_the_stream():
    assert {name.replace("_", "-") for name in FUNCTIONS} == set(METHODS)


def test_the_docstring_examples_run():
    modules = {cluster, *(sys.modules[getattr(cluster, name).__module__] for name in cluster.__all__)}
    results = [doctest.testmod(module) for module in modules]
    assert sum(each.failed for each in results) == 0
    assert all(">>>" in getattr(cluster, name).__doc__ for name in cluster.__all__)


@every_function
@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["112233", "121234", "121233"], [0, 1, 0, 1, 2, 2]),
        (["112233", "331122", "222311"], [0, 0, 1, 1, 2, 2]),
    ],
)
def test_the_worked_examples(merge, labels, expected):
    assert merge(map(list, labels)).tolist() == expected


def test_the_mixture_example_of_topchy_jain_and_punch():
    records = ["2BXb", "2AXa", "2AYb", "2BXb", "1AXb", "2AYb", "2BYa", "1BYa", "1BYb", "1AYa", "2BYa", "1BYa"]
    for seed in range(5):
        assert cluster.mixture(zip(*records, strict=True), 2, seed=seed).tolist() == [0] * 6 + [1] * 6


@every_function
@pytest.mark.parametrize("seed", range(3))
def test_renaming_labels_changes_nothing(merge, seed):
    _, labels = noisy(seed, records=10, noise=0.4)
    random = np.random.default_rng(seed)
    renamed = [random.permutation(["z", "y", "x"])[row] for row in labels]
    assert merge(renamed).tolist() == merge(labels).tolist()


@every_function
@pytest.mark.parametrize("sizes", [[1], [5], [1, 1, 1], [4, 4, 4, 4], [40, 7, 1]])
def test_a_unanimous_clustering_comes_back(merge, sizes):
    truth = renumbered(np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes)))
    found = merge([truth, 9 - truth, 2 * truth])
    if merge is cluster.hgpa and len(set(sizes)) > 1:
        assert np.bincount(found).max() <= 1.05 * sum(sizes) / len(sizes)
    else:
        assert found.tolist() == truth.tolist()


@every_function
@pytest.mark.parametrize("seed", range(3))
def test_noise_is_voted_away_though_labels_are_missing(merge, seed):
    truth, labels = noisy(seed, clusterings=15)
    partial_labels = np.where(np.random.default_rng(seed).random(labels.shape) < 0.2, np.nan, labels)
    assert merge(partial_labels).tolist() == truth.tolist()


@pytest.mark.parametrize(
    "name", [name for name in FUNCTIONS if "k" in inspect.signature(FUNCTIONS[name]).parameters]
)
def test_k_is_the_most_clusters(name):
    _, labels = noisy(0, noise=0.3)
    for k in (1, 2, 18):
        assert FUNCTIONS[name](labels, k).max() < k
    assert FUNCTIONS[name](labels, 2).max() == 1
    for k in (0, 19, 2.5, "auto", True):
        with pytest.raises(ConfigError, match="from 1 to the 18 records"):
            FUNCTIONS[name](labels, k)


def disagreements(labels, clusters):
    return ((labels[:, :, None] == labels[:, None]) != (clusters[:, None] == clusters)).sum()


@pytest.mark.parametrize("seed", range(5))
def test_the_median_partition_is_the_best_of_all_and_correlation_beats_the_base_clusterings(seed):
    labels = np.random.default_rng(seed).integers(2, size=(5, 6))
    every = product(*(range(at + 1) for at in range(6)))
    best = min(disagreements(labels, np.array(each)) for each in every)
    assert disagreements(labels, cluster.median_partition(labels)) == best
    assert disagreements(labels, cluster.correlation(labels)) <= min(
        disagreements(labels, row) for row in labels
    )


def test_hgpa_balances_the_parts_by_cutting_only_the_largest_cluster():
    truth = np.repeat([0, 1, 2], [60, 25, 15])
    parts = cluster.hgpa([truth] * 3, 2)
    assert np.bincount(parts).max() <= 52
    assert [len(set(parts[truth == each])) for each in range(3)] == [2, 1, 1]


def test_mean_nmi_is_scikit_learns():
    truth, labels = noisy(0, records=200, noise=0.3)
    expected = [normalized_mutual_info_score(row, truth, average_method="geometric") for row in labels]
    assert cluster.mean_nmi(labels, truth) == pytest.approx(np.mean(expected))
    with pytest.raises(InputError, match="consensus has 199 records, but labels has 200"):
        cluster.mean_nmi(labels, truth[1:])


def test_a_data_frame_is_read_by_rows():
    assert cluster.hbgf(pd.DataFrame([["a", "a", "b", None], ["x", "x", "y", "y"]])).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([], "is empty"),
        ([[]], "is empty"),
        ([1, 2, 3], "list of clusterings"),
        (None, "list of clusterings"),
        (np.zeros((2, 3, 4), dtype=int), "a row for each clustering"),
        ([[1, 2], [1, 2, 3]], "clustering 1 has 3 records, but 0 has 2"),
        ([[1, None], [1, np.nan]], "record 1 has only missing labels"),
        ([[1, 2], [None, None]], "clustering 1 has only missing labels"),
        ([range(MOST_GROUPS + 1)], "the limit is 4,000"),
    ],
)
def test_bad_labels_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        cluster.hbgf(labels)


def test_the_costly_functions_enforce_their_caps():
    many = [np.arange(MOST_RECORDS + 1) % 3]
    for merge in (cluster.cspa, cluster.correlation):
        with pytest.raises(InputError, match="at most 4,000, not 4,001"):
            merge(many)
    assert cluster.median_partition(many).tolist() == many[0].tolist()
    with pytest.raises(InputError, match="at most 20 records whose labels differ, not 21"):
        cluster.median_partition([range(MOST_PATTERNS + 1)])
    with pytest.raises(ConfigError, match="Did you mean 'linkage'"):
        cluster.cspa([[1, 2]], cut="linkag")


def test_a_clustering_that_shares_no_record_is_not_the_most_typical():
    apart = [None] * 6 + [1, 1]
    others = [[*row, None, None] for row in ([1, 1, 1, 2, 2, 2], [5, 5, 6, 6, 6, 6], [7, 7, 7, 8, 8, 8])]
    assert cluster.vote([*others, apart]).tolist()[:6] == [0, 0, 0, 1, 1, 1]
