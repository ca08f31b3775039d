"""A matrix of labels, checked and in the forms that the consensus functions work on."""

from collections.abc import Iterable
from functools import cached_property
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import scipy  # loads each of its packages on first use

from streamens.arrays import Floats, Ints
from streamens.errors import ConfigError, InputError
from streamens.libraries import repeatably

LEFT_OUT = -1
MOST_GROUPS = 4000  # some functions compare every two
# A group counts as at least this share of the mean size, or a few outliers that every clustering sets
# apart would be as good a cluster as any.
SMALLEST_GROUP = 0.25

Labels: TypeAlias = "Iterable[Iterable[Any]] | Groups"


class Groups:
    """A group is one cluster of one base clustering."""

    def __init__(self, codes: Ints) -> None:
        self.codes = codes  # [clustering, record]: numbered from 0 in each row, or LEFT_OUT
        self.records: int = codes.shape[1]
        self.counts = codes.max(axis=1) + 1  # of groups, by clustering
        self.firsts = np.cumsum(self.counts) - self.counts  # each clustering's first group

    @classmethod
    def of(cls, labels: Labels) -> "Groups":
        if isinstance(labels, Groups):
            return labels
        rows = [_coded(row) for row in _listed(labels)]
        if not rows or not len(rows[0]):
            raise InputError("labels is empty: it needs at least one clustering of at least one record")
        for at, row in enumerate(rows):
            if len(row) != len(rows[0]):
                raise InputError(f"labels: clustering {at} has {len(row)} records, but 0 has {len(rows[0])}")
        groups = cls(np.array(rows))
        for axis, what in enumerate(["record", "clustering"]):
            if len(blank := np.flatnonzero((groups.codes == LEFT_OUT).all(axis=axis))):
                raise InputError(f"labels: {what} {blank[0]} has only missing labels")
        if groups.counts.sum() > MOST_GROUPS:
            raise InputError(
                f"labels: the clusterings have {groups.counts.sum():,} clusters in all, and the limit is "
                f"{MOST_GROUPS:,}. Is there a row for each clustering, and a column for each record?"
            )
        return groups

    def wanted(self, k: int | None) -> int:
        """How many clusters to make."""
        if k is None:
            return int(np.median(self.counts))
        if isinstance(k, bool) or not isinstance(k, Integral) or not 1 <= k <= self.records:
            raise ConfigError(f"k is a whole number from 1 to the {self.records:,} records, not {k!r}")
        return int(k)

    @cached_property
    def members(self) -> Any:
        """Sparse [record, group]: 1 where the record is in the group."""
        record, clustering = np.nonzero(self.codes.T != LEFT_OUT)
        places = record, self.firsts[clustering] + self.codes[clustering, record]
        return scipy.sparse.csr_array((np.ones(len(record)), places), (self.records, self.counts.sum()))

    @cached_property
    def sizes(self) -> Floats:
        return np.asarray(self.members.sum(axis=0))

    @cached_property
    def spectrum(self) -> tuple[Floats, Floats]:
        """The record-group graph's normalised Laplacian: its eigenvalues, rising, and [group, eigenvector].

        The groups' side is enough to solve it, so the time is linear in the records.
        """
        scale = np.maximum(self.sizes, SMALLEST_GROUP * self.sizes.mean())[:, None] ** -0.5
        shared = (self.members.T @ (self.members / self.members.sum(axis=1)[:, None])).toarray()
        with repeatably("numpy.linalg"):
            values, vectors = np.linalg.eigh(np.eye(len(scale)) - scale * shared * scale.T)
        return values, scale * vectors

    def by_clustering(self, array: Floats) -> list[Floats]:
        """An array by group, cut into one for each clustering."""
        return np.split(array, self.firsts[1:])

    def shares(self, clusters: Ints) -> Floats:
        """[group, cluster]: how much of each group lies in each cluster."""
        return np.asarray(self.members.T @ one_hot(clusters) / self.sizes[:, None])


def one_hot(clusters: Ints) -> Floats:
    return np.asarray(clusters[:, None] == np.arange(clusters.max() + 1), dtype=np.float64)


def overlaps(first: Ints, second: Ints) -> Ints:
    """How many records are in each cluster of `first` and each of `second`."""
    both, shape = (first != LEFT_OUT) & (second != LEFT_OUT), (first.max() + 1, second.max() + 1)
    return np.bincount(first[both] * shape[1] + second[both], minlength=shape[0] * shape[1]).reshape(shape)


def renumbered(clusters: Ints) -> Ints:
    """From 0 in order of first appearance, so that the names given to clusters cannot matter."""
    _, firsts, codes = np.unique(clusters, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[codes]


def _coded(row: Iterable[Any]) -> Ints:
    if isinstance(row, np.ndarray) and row.ndim == 1 and row.dtype.kind in "iub":
        return renumbered(row)
    seen: dict[Any, int] = {}
    labels = _listed(row)
    try:
        codes = [
            LEFT_OUT if each is None or each != each else seen.setdefault(each, len(seen)) for each in labels
        ]
    except (TypeError, ValueError):
        raise InputError("labels: give a row for each clustering, of numbers, texts, None or NaN") from None
    return np.array(codes, dtype=np.int64)


def _listed(items: Any) -> Iterable[Any]:
    """Iterating over a data frame would give the names of its columns."""
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise InputError(f"labels is a list of clusterings, each a list of labels, not {items!r:.40}")
    return np.asarray(items) if hasattr(items, "__array__") else items
