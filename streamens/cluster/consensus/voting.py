"""Consensus by finding which base clusters correspond."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy

from streamens.arrays import Floats, Ints
from streamens.cluster.consensus.mixtures import qmi
from streamens.cluster.groups import LEFT_OUT, Groups, Labels, one_hot, overlaps, renumbered
from streamens.errors import InputError

SPARSITY = 0.5  # the reward for a lopsided correspondence, per record of an average group
MOST_ROUNDS = 100
SETTLED = 1e-4


def mean_nmi(labels: Labels, consensus: Iterable[Any]) -> float:
    """How well `consensus` agrees with the clusterings: the mean of I / sqrt(H1 H2), from 0 to 1.

    >>> round(mean_nmi([[1, 1, 2, 2], [1, 2, 1, 2]], ["a", "a", "b", "b"]), 3)
    0.5
    """
    groups, [codes] = Groups.of(labels), Groups.of([consensus]).codes
    if len(codes) != groups.records:
        raise InputError(f"consensus has {len(codes):,} records, but labels has {groups.records:,}")
    return float(np.mean([nmi(overlaps(row, codes)) for row in groups.codes]))


def nmi(counts: Ints) -> float:
    if not counts.any():  # no record is in both
        return 0.0
    first, second, joint = (
        scipy.special.entr(each / counts.sum()).sum()
        for each in (counts.sum(axis=1), counts.sum(axis=0), counts)
    )
    if not first or not second:  # one cluster says nothing, and so agrees only with its like
        return float(first == second)
    return float(np.clip((first + second - joint) / np.sqrt(first * second), 0, 1))


def vote(labels: Labels) -> Ints:
    """Rename each clustering to match the most typical one, by the Hungarian method, and take the majority.

    It needs base clusterings of about the right size. Linear in the records.

    >>> vote([[1, 1, 2, 2, 3, 3], [3, 3, 1, 1, 2, 2], [2, 2, 2, 3, 1, 1]]).tolist()
    [0, 0, 1, 1, 2, 2]
    """
    groups = Groups.of(labels)
    reference = max(groups.codes, key=lambda row: sum(nmi(overlaps(row, other)) for other in groups.codes))
    votes = one_hot(reference) / 2  # it breaks ties
    for row in groups.codes:
        counts = overlaps(row, reference)
        own, matched = scipy.optimize.linear_sum_assignment(counts, maximize=True)
        names = np.full(len(counts) + 1, LEFT_OUT)  # a cluster with no match abstains, as LEFT_OUT does
        names[own] = matched
        voters = np.flatnonzero(names[row] != LEFT_OUT)
        votes[voters, names[row[voters]]] += 1
    return renumbered(votes.argmax(axis=1))


def soft_correspondence(labels: Labels, k: int | None = None, *, seed: int = 0) -> Ints:
    """Let each base cluster correspond in part to each consensus cluster (Long, Zhang and Yu).

    It alternates between the correspondences and their mean. Linear in the records.

    >>> soft_correspondence([[1, 1, 2, 2, 3, 3], [1, 2, 1, 2, 3, 4], [1, 2, 1, 2, 3, 3]]).tolist()
    [0, 1, 0, 1, 2, 2]
    """
    groups = Groups.of(labels)
    members, sizes = groups.members, groups.sizes[:, None]
    reward = SPARSITY * np.repeat(groups.records / groups.counts, groups.counts)[:, None] / sizes
    matching, clusterings = groups.shares(qmi(groups, k, seed=seed)), members.sum(axis=1)[:, None]
    for _ in range(MOST_ROUNDS):
        membership = members @ matching / clusterings
        # Without this push away from each column's mean, all the clusters would melt into one.
        lopsided = np.vstack([each - each.mean(axis=0) for each in groups.by_clustering(matching)])
        before, matching = matching, _onto_simplex(members.T @ membership / sizes + reward * lopsided)
        if np.abs(matching - before).max() < SETTLED:
            break
    return renumbered((members @ matching).argmax(axis=1))


def _onto_simplex(rows: Floats) -> Floats:
    """The nearest rows that are shares: not negative, and summing to 1."""
    excess = (np.sort(rows)[:, ::-1].cumsum(axis=1) - 1) / np.arange(1, rows.shape[1] + 1)
    return np.asarray(np.maximum(rows - excess.max(axis=1, keepdims=True), 0))
