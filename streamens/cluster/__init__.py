"""Cluster ensembles: one clustering from several whose labels do not correspond.

Each function takes `labels`, with a row for each base clustering and a column for each record. A label is
any number or text; None or NaN means that the clustering left the record out. The result numbers the
clusters from 0, in order of first appearance. `k` is the most clusters that it may have, and defaults to the
base clusterings' median. Start with `hbgf`. `select` thins out the base clusterings beforehand.

>>> labels = [[1, 1, 2, 2, 3, 3], [1, 2, 1, 2, 3, 4], [1, 2, 1, 2, 3, 3]]
>>> consensus = hbgf(labels, k=3)
>>> consensus.tolist()
[0, 1, 0, 1, 2, 2]
>>> round(mean_nmi(labels, consensus), 2)
0.83
"""

from streamens.cluster.consensus.hypergraph import hgpa
from streamens.cluster.consensus.mixtures import bayesian, mixture, qmi
from streamens.cluster.consensus.pairs import correlation, cspa, mcla, median_partition
from streamens.cluster.consensus.spectral import hbgf
from streamens.cluster.consensus.voting import mean_nmi, soft_correspondence, vote
from streamens.cluster.selection import select

__all__ = [
    "bayesian",
    "correlation",
    "cspa",
    "hbgf",
    "hgpa",
    "mcla",
    "mean_nmi",
    "median_partition",
    "mixture",
    "qmi",
    "select",
    "soft_correspondence",
    "vote",
]
