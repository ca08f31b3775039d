"""Consensus by taking each record's base labels as its features."""

import numpy as np
import scipy

from streamens.arrays import Floats, Ints
from streamens.cluster.groups import LEFT_OUT, Groups, Labels, one_hot, renumbered
from streamens.cluster.kmeans import best_kmeans, kmeans, nearest

STARTS = 8  # EM stops at the first peak that it meets
MOST_ROUNDS = 50
SETTLED = 1e-3  # the largest change in any record's membership
PSEUDOCOUNT = 0.01  # so that no label is impossible
CONCENTRATION = 0.5  # of the Dirichlet prior; below 1, a record tends to belong to one cluster


def qmi(labels: Labels, k: int | None = None, *, seed: int = 0) -> Ints:
    """Quadratic mutual information: k-means on the centred one-hot labels (Topchy, Jain and Punch).

    Linear in the records.

    >>> qmi([[1, 1, 2, 2, 3, 3], [1, 2, 1, 2, 3, 4], [1, 2, 1, 2, 3, 3]]).tolist()
    [0, 1, 0, 1, 2, 2]
    """
    groups = Groups.of(labels)
    return renumbered(best_kmeans(_centred(groups), groups.wanted(k), np.random.default_rng(seed)))


def mixture(labels: Labels, k: int | None = None, *, seed: int = 0) -> Ints:
    """EM on a mixture in which each cluster has a multinomial over each clustering's labels (Topchy et al.).

    Linear in the records.

    >>> records = "2BXb 2AXa 2AYb 2BXb 1AXb 2AYb 2BYa 1BYa 1BYb 1AYa 2BYa 1BYa".split()
    >>> mixture(zip(*records), k=2).tolist()
    [0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1]
    """
    groups, random = Groups.of(labels), np.random.default_rng(seed)
    k, points = groups.wanted(k), _centred(groups)
    starts = (renumbered(nearest(points, kmeans(points, k, random))) for _ in range(STARTS))
    _, membership = max((_climb(groups, one_hot(start)) for start in starts), key=lambda peak: peak[0])
    return renumbered(membership.argmax(axis=1))


def _climb(groups: Groups, membership: Floats) -> tuple[float, Floats]:
    """The log likelihood at the nearest peak, and [record, cluster] there."""
    for _ in range(MOST_ROUNDS):
        prior = np.log((membership.sum(axis=0) + PSEUDOCOUNT) / groups.records)
        joint = prior + groups.members @ np.log(_multinomials(groups, groups.members.T @ membership))
        before, membership = membership, scipy.special.softmax(joint, axis=1)
        if np.abs(membership - before).max() < SETTLED:
            break
    return float(scipy.special.logsumexp(joint, axis=1).sum()), membership


def bayesian(labels: Labels, k: int | None = None, *, seed: int = 0) -> Ints:
    """As `mixture`, but a record has a Dirichlet membership from which each of its labels is drawn.

    Variational EM (Wang, Shan and Banerjee), started from `mixture`. Linear in the records.

    >>> bayesian([[1, 1, 2, 2, 3, 3], [3, 3, 1, 1, 2, 2], [2, 2, 2, 3, 1, 1]]).tolist()
    [0, 0, 1, 1, 2, 2]
    """
    groups = Groups.of(labels)
    members, start = groups.members, one_hot(mixture(groups, k, seed=seed))
    record, group = members.nonzero()
    drawn, counts = start * members.sum(axis=1)[:, None], members.T @ start
    for _ in range(MOST_ROUNDS):
        leaning, chances = np.exp(scipy.special.digamma(CONCENTRATION + drawn)), _multinomials(groups, counts)
        # A label's share for each cluster is leaning * chances over their sum, which is all that is stored.
        totals = (leaning[record] * chances[group]).sum(axis=1)
        weights = scipy.sparse.csr_array((1 / totals, (record, group)), members.shape)
        before, drawn, counts = drawn, leaning * (weights @ chances), chances * (weights.T @ leaning)
        if np.abs(drawn - before).max() < SETTLED:
            break
    return renumbered(drawn.argmax(axis=1))


def _multinomials(groups: Groups, counts: Floats) -> Floats:
    """[group, cluster] counts as the chance of each label, within its clustering."""
    return np.vstack([each / each.sum(axis=0) for each in groups.by_clustering(counts + PSEUDOCOUNT)])


def _centred(groups: Groups) -> Floats:
    """[record, group]. A missing label counts as the mean."""
    given = np.repeat(groups.codes.T != LEFT_OUT, groups.counts, axis=1)
    return np.asarray(groups.members.toarray() - given * groups.sizes / given.sum(axis=0))
