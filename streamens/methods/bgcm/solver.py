"""The class shares of groups that best agree with the records in them.

Each voter puts a record in one group: a classifier by its predicted class, a clustering by its cluster.
With u a record's shares and q a group's, this minimises

    sum |u - q|^2 over memberships + alpha sum |q - prior|^2 over classifiers' groups
                                   + beta sum |u - label|^2 over labelled records
"""

from typing import NamedTuple

import numpy as np

from streamens.arrays import Floats, Ints
from streamens.compiled.kernel import kernel

TOLERANCE = 1e-7  # settled once no share moves further in a round
MOST_ROUNDS = 1000  # bounds the time that one chunk can take


class GroupGraph(NamedTuple):
    """Records and groups. A negative entry means that there is none."""

    groups: Ints  # [record, voter]
    labels: Ints  # [record]
    priors: Ints  # [group]: the class that a classifier's group stands for
    alpha: float
    beta: float


def solve(graph: GroupGraph, classes: int, rounds: int = MOST_ROUNDS) -> Floats:
    """As [group, class]. A group that no classifier or label bears on, however indirectly, is all zeros."""
    shares: Floats = (graph.priors[:, None] == np.arange(classes)).astype(np.float64)
    _alternate(graph, shares, rounds)
    return shares


@kernel
def _alternate(graph: GroupGraph, shares: Floats, rounds: int) -> None:
    """Each round sets every record to its best given the groups, then every group given the records."""
    groups, labels, priors, alpha, beta = graph
    classes = shares.shape[1]
    own = np.empty(classes)
    for _ in range(rounds):
        sums, sizes = np.zeros(shares.shape), np.zeros(len(shares))
        for record in range(len(groups)):
            weight = beta if labels[record] >= 0 else 0.0
            for label in range(classes):
                own[label] = weight * (label == labels[record])
            for group in groups[record]:
                if group >= 0:
                    weight += 1
                    for label in range(classes):
                        own[label] += shares[group, label]
            for group in groups[record]:
                if group >= 0:
                    sizes[group] += 1
                    for label in range(classes):
                        sums[group, label] += own[label] * (1 / weight)
        moved = 0.0
        for group in range(len(shares)):
            if sizes[group]:
                pull = alpha if priors[group] >= 0 else 0.0
                for label in range(classes):
                    share = (sums[group, label] + pull * (label == priors[group])) / (sizes[group] + pull)
                    moved = max(moved, abs(share - shares[group, label]))
                    shares[group, label] = share
        if moved < TOLERANCE:
            return
