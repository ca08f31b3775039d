"""Consensus by cutting few base clusters."""

import math

import numpy as np

from streamens.arrays import Floats, Ints
from streamens.cluster.consensus.spectral import hbgf
from streamens.cluster.groups import Groups, Labels, renumbered

IMBALANCE = 0.05  # how far a part may exceed an even share, as in the paper
MOST_SWEEPS = 10


def hgpa(labels: Labels, k: int | None = None, *, seed: int = 0) -> Ints:
    """Split the records into parts of about one size, cutting few base clusters (Strehl and Ghosh).

    Local search from `hbgf`. It fails where the true clusters differ in size. Linear in the records.

    >>> hgpa([[1, 1, 2, 2, 3, 3], [3, 3, 1, 1, 2, 2], [2, 2, 2, 3, 1, 1]]).tolist()
    [0, 0, 1, 1, 2, 2]
    """
    groups = Groups.of(labels)
    k = groups.wanted(k)
    room = max(math.ceil(groups.records / k), int((1 + IMBALANCE) * groups.records / k))
    parts = hbgf(groups, k, seed=seed)
    pins = groups.members.T @ np.eye(k)[parts]  # [group, part]: how many of its records are there
    loads, edges = (
        np.bincount(parts, minlength=k),
        np.split(groups.members.indices, groups.members.indptr[1:-1]),
    )
    for _ in range(MOST_SWEEPS):
        before, shares = parts.copy(), groups.members @ (pins / groups.sizes[:, None])
        # A part that is too full sheds records, and the least attached should be the ones to go.
        for record in np.argsort(shares[np.arange(len(parts)), parts], kind="stable").tolist():
            own, part = edges[record], parts[record]
            pins[own, part] -= 1
            loads[part] -= 1
            worth = np.where(loads < room, _worth(pins[own], groups.sizes[own, None]), -np.inf)
            parts[record] = part = part if worth[part] == worth.max() else worth.argmax()
            pins[own, part] += 1
            loads[part] += 1
        if (parts == before).all():
            break
    return renumbered(parts)


def _worth(pins: Floats, sizes: Floats) -> Floats:
    """By part: how many of a record's groups it would make whole there, then how near whole the rest."""
    return np.asarray((pins == sizes - 1).sum(axis=0) + (pins / sizes).mean(axis=0))
