"""The spectrum of the graph that links each record to its clusters."""

import numpy as np

from streamens.arrays import Ints
from streamens.cluster.groups import Groups, Labels, renumbered
from streamens.cluster.kmeans import best_kmeans


def hbgf(labels: Labels, k: int | None = None, *, seed: int = 0) -> Ints:
    """Spectral partition of the bipartite graph of records and base clusters (Fern and Brodley).

    From base clusterings much finer than `k`, it finds clusters of any shape. Linear in the records.

    >>> hbgf([[0, 0, 1, 1, 2, 2, 3, 3], [0, 1, 1, 2, 3, 4, 4, 5]], k=2).tolist()
    [0, 0, 0, 0, 1, 1, 1, 1]
    """
    groups = Groups.of(labels)
    k = groups.wanted(k)
    points = groups.members @ groups.spectrum[1][:, :k]
    lengths = np.sqrt((points**2).sum(axis=1, keepdims=True))
    return renumbered(best_kmeans(points / np.where(lengths > 0, lengths, 1), k, np.random.default_rng(seed)))
