"""The consensus functions by the names that `clusters.method` takes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamens.arrays import Ints
from streamens.cluster.consensus.hypergraph import hgpa
from streamens.cluster.consensus.mixtures import bayesian, mixture, qmi
from streamens.cluster.consensus.pairs import (
    MOST_PATTERNS,
    MOST_RECORDS,
    correlation,
    cspa,
    mcla,
    median_partition,
)
from streamens.cluster.consensus.spectral import hbgf
from streamens.cluster.consensus.voting import soft_correspondence, vote
from streamens.cluster.groups import LEFT_OUT, Groups
from streamens.config.cluster import MOST_CLUSTERS, ClusterSettings
from streamens.errors import ConfigError, suggest


class Method(NamedTuple):
    merge: Callable[[Groups, int], Ints]  # given the number of clusters; it may leave records out
    fine: bool = False  # whether it wants many small base clusters, or as many as the result is to have
    most_records: int | None = None
    most_clusters: int = MOST_CLUSTERS


def _median_of_the_commonest(groups: Groups, _count: int) -> Ints:
    _, pattern_of, copies = np.unique(groups.codes, axis=1, return_inverse=True, return_counts=True)
    common = np.isin(pattern_of, np.argsort(-copies, kind="stable")[:MOST_PATTERNS])
    clusters = np.full(groups.records, LEFT_OUT)
    clusters[common] = median_partition(groups.codes[:, common])
    return clusters


METHODS = {
    "hbgf": Method(hbgf, fine=True),
    "cspa": Method(cspa, fine=True, most_records=MOST_RECORDS),
    "mcla": Method(mcla),
    "hgpa": Method(hgpa, fine=True),
    "vote": Method(lambda groups, _: vote(groups)),
    "soft-correspondence": Method(soft_correspondence),
    "correlation": Method(lambda groups, _: correlation(groups), most_records=MOST_RECORDS),
    "qmi": Method(qmi),
    "mixture": Method(mixture),
    "bayesian": Method(bayesian),
    "median-partition": Method(_median_of_the_commonest, most_clusters=MOST_PATTERNS // 2),
}


def chosen_method(settings: ClusterSettings) -> Method:
    name = settings.method
    if name not in METHODS:
        raise ConfigError(f"clusters.method: there is no method {name!r}. {suggest(name, METHODS)}")
    method = METHODS[name]
    if method.most_records and settings.chunk_size > method.most_records:
        raise ConfigError(
            f"clusters.chunk_size: {name!r} compares every two records, so it takes at most "
            f"{method.most_records:,}, not {settings.chunk_size:,}"
        )
    if isinstance(settings.count, int) and settings.count > method.most_clusters:
        raise ConfigError(
            f"clusters.count: {name!r} makes at most {method.most_clusters} clusters, not {settings.count}"
        )
    return method
