"""Consensus from how alike every two records, or every two base clusters, are."""

from itertools import combinations
from typing import Literal, get_args

import numpy as np
import scipy

from streamens.arrays import Floats, Ints
from streamens.cluster.groups import LEFT_OUT, Groups, Labels, renumbered
from streamens.errors import ConfigError, InputError, suggest
from streamens.libraries import repeatably

MOST_RECORDS = 4000  # a table of their pairs takes 128 MB
MOST_PATTERNS = 20  # an integer programme's time can grow exponentially; at this size it takes seconds
MOST_SWEEPS = 20

Cut = Literal["linkage", "graph", "nmf"]


def cspa(labels: Labels, k: int | None = None, *, cut: Cut = "linkage", seed: int = 0) -> Ints:
    """Cluster the co-association matrix: the share of clusterings that join each two records.

    `cut` is average `linkage`, a spectral `graph` partition, or `nmf`. Quadratic: at most 4,000 records.

    >>> cspa([[1, 1, 2, 2, 3, 3], [1, 2, 1, 2, 3, 4], [1, 2, 1, 2, 3, 3]], k=3).tolist()
    [0, 1, 0, 1, 2, 2]
    """
    if cut not in get_args(Cut):
        raise ConfigError(f"cut: there is no {cut!r}. {suggest(str(cut), get_args(Cut))}")
    groups = _few_enough(labels, "cspa")
    k, (joined, asked) = groups.wanted(k), _pair_counts(groups.codes)
    likeness = joined / np.maximum(asked, 1)
    if cut == "linkage" or k in (1, groups.records):
        return _linked(likeness, k)
    from sklearn.cluster import spectral_clustering
    from sklearn.decomposition import NMF

    with repeatably():
        if cut == "graph":
            return renumbered(spectral_clustering(likeness, n_clusters=k, random_state=seed))
        return renumbered(NMF(k, init="nndsvd", random_state=seed).fit_transform(likeness).argmax(axis=1))


def mcla(labels: Labels, k: int | None = None) -> Ints:
    """Cluster the base clusters by Jaccard similarity. A record joins the one that it is in most.

    Strehl and Ghosh's meta-clustering, with average linkage. Linear in the records.

    >>> mcla([[1, 1, 2, 2, 3, 3], [3, 3, 1, 1, 2, 2], [2, 2, 2, 3, 1, 1]]).tolist()
    [0, 0, 1, 1, 2, 2]
    """
    groups = Groups.of(labels)
    shared = (groups.members.T @ groups.members).toarray()
    meta = _linked(shared / (groups.sizes + groups.sizes[:, None] - shared), groups.wanted(k))
    weights = (meta[:, None] == np.arange(meta.max() + 1)) / np.bincount(meta)
    return renumbered((groups.members @ weights).argmax(axis=1))


def correlation(labels: Labels) -> Ints:
    """Correlation clustering: disagree with the base clusterings on few pairs (Gionis, Mannila and Tsaparas).

    Local search from the best base clustering and from furthest-first. It finds the number of clusters
    itself. Quadratic: at most 4,000 records.

    >>> correlation([[1, 1, 2, 2, 3, 3], [1, 2, 1, 2, 3, 4], [1, 2, 1, 2, 3, 3]]).tolist()
    [0, 1, 0, 1, 2, 2]
    """
    groups = _few_enough(labels, "correlation")
    gains = _gains(groups.codes)
    starts = max(groups.codes, key=lambda row: _worth(gains, row)), _furthest_first(gains)
    found = (_searched(gains, renumbered(start)) for start in starts)
    return renumbered(max(found, key=lambda clusters: _worth(gains, clusters)))


def median_partition(labels: Labels) -> Ints:
    """What `correlation` seeks, found exactly by an integer programme.

    Records with the same labels count as one, and there may be at most 20 different ones.

    >>> median_partition([[1, 1, 2, 2, 3, 3], [1, 2, 1, 2, 3, 4], [1, 2, 1, 2, 3, 3]]).tolist()
    [0, 1, 0, 1, 2, 2]
    """
    codes = Groups.of(labels).codes
    patterns, pattern_of, copies = np.unique(codes, axis=1, return_inverse=True, return_counts=True)
    if (count := len(copies)) > MOST_PATTERNS:
        raise InputError(
            f"median_partition takes at most {MOST_PATTERNS} records whose labels differ, not {count:,}: "
            "`correlation` comes near the same answer"
        )
    gains = _gains(patterns) * copies * copies[:, None]
    joined = gains > 0 if count < 3 else _best_joins(gains)
    return renumbered(scipy.sparse.csgraph.connected_components(joined)[1][pattern_of])


def _best_joins(gains: Floats) -> Floats:
    """A 0/1 variable for each pair. Where two sides of a triangle are joined, so is the third."""
    pairs = np.triu_indices(len(gains), 1)
    variable = scipy.spatial.distance.squareform(np.arange(len(pairs[0])))
    a, b, c = np.array(list(combinations(range(len(gains)), 3))).T
    ab, bc, ac = (np.eye(len(pairs[0]))[side] for side in (variable[a, b], variable[b, c], variable[a, c]))
    triangles = np.vstack([ab + bc - ac, ab + ac - bc, ac + bc - ab])
    best = scipy.optimize.milp(
        -gains[pairs],
        constraints=(triangles, -np.inf, 1),
        integrality=1,
        bounds=(0, 1),
        options={"mip_rel_gap": 0},
    )
    return np.asarray(scipy.spatial.distance.squareform(best.x.round()))


def _few_enough(labels: Labels, name: str) -> Groups:
    groups = Groups.of(labels)
    if groups.records > MOST_RECORDS:
        raise InputError(
            f"{name} compares every two records, so it takes at most {MOST_RECORDS:,}, "
            f"not {groups.records:,}: use `hbgf`, or a sample"
        )
    return groups


def _pair_counts(codes: Ints) -> tuple[Floats, Floats]:
    """[record, record]: how many clusterings join the two, and how many have both."""
    joined, asked = np.zeros((2, codes.shape[1], codes.shape[1]), dtype=np.min_scalar_type(len(codes)))
    for row in codes:
        both = (row != LEFT_OUT) & (row != LEFT_OUT)[:, None]
        joined += both & (row == row[:, None])
        asked += both
    return joined, asked


def _gains(codes: Ints) -> Floats:
    """[record, record]: how many more clusterings join the two than part them."""
    joined, asked = _pair_counts(codes)
    gains = 2.0 * joined - asked
    np.fill_diagonal(gains, 0)
    return gains


def _worth(gains: Floats, clusters: Ints) -> float:
    return float(gains.sum(where=clusters == clusters[:, None]))


def _furthest_first(gains: Floats) -> Ints:
    """Makes a centre of the record least like any so far, for as long as that helps."""
    centres = [int(gains.argmin()) // len(gains)]
    clusters = np.zeros(len(gains), dtype=np.int64)
    while True:
        likeness = gains[centres]
        likeness[np.arange(len(centres)), centres] = np.inf
        trial = likeness.argmax(axis=0)
        if len(centres) > 1 and _worth(gains, trial) <= _worth(gains, clusters):
            return clusters
        clusters = trial
        centres.append(int(likeness.max(axis=0).argmin()))


def _searched(gains: Floats, clusters: Ints) -> Ints:
    """Moves one record at a time to where it gains most, which may be a cluster of its own."""
    for _ in range(MOST_SWEEPS):
        before = clusters.copy()
        for record, own in enumerate(before):
            pulls = np.bincount(clusters, gains[record], minlength=clusters.max() + 2)
            if pulls.max() > pulls[own]:
                clusters[record] = pulls.argmax()
        if (clusters == before).all():
            break
    return clusters


def _linked(likeness: Floats, k: int) -> Ints:
    """Average linkage. Things that are wholly alike stay together, even if that leaves fewer than `k`."""
    if len(likeness) == 1:
        return np.zeros(1, dtype=np.int64)
    hierarchy = scipy.cluster.hierarchy
    tree = hierarchy.linkage(1 - scipy.spatial.distance.squareform(likeness, checks=False), "average")
    merges = max(len(likeness) - k, np.count_nonzero(tree[:, 2] == 0))
    tree[:, 2] = np.arange(1, len(likeness))  # by rank, or merges that tie would be made all or none
    return renumbered(hierarchy.fcluster(tree, merges, "distance"))
