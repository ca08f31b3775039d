"""k-means, and the base clusterings that an ensemble of them starts from."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from streamens.kernel import kernel

MOST_ROUNDS = 20  # later rounds move a few records, which matters little among several clusterings


def base_clusterings(
    matrix: NDArray[np.float64], sizes: Iterable[int], random: np.random.Generator
) -> list[NDArray[np.float64]]:
    """The centres of one clustering of each size, each from a start of its own."""
    return [kmeans(matrix, size, random) for size in sizes]


def kmeans(matrix: NDArray[np.float64], size: int, random: np.random.Generator) -> NDArray[np.float64]:
    """Up to `size` centres: fewer if there are not so many different rows. The start is k-means++."""
    chosen = [int(random.integers(len(matrix)))]
    squares = np.full(len(matrix), np.inf)
    while len(chosen) < size:
        squares = np.minimum(squares, ((matrix - matrix[chosen[-1]]) ** 2).sum(axis=1))
        if not squares.any():
            break
        chosen.append(int(random.choice(len(matrix), p=squares / squares.sum())))
    centres = matrix[chosen]
    _settle(matrix, centres)
    return centres


@kernel
def nearest(matrix: NDArray[np.float64], centres: NDArray[np.float64]) -> NDArray[np.int64]:
    """Each row's cluster. A tie goes to the first."""
    clusters = np.zeros(len(matrix), dtype=np.int64)
    for row in range(len(matrix)):
        least = np.inf
        for cluster in range(len(centres)):
            square = 0.0
            for column in range(matrix.shape[1]):
                square += (matrix[row, column] - centres[cluster, column]) ** 2
            if square < least:
                least, clusters[row] = square, cluster
    return clusters


@kernel
def _settle(matrix: NDArray[np.float64], centres: NDArray[np.float64]) -> None:
    """Lloyd's rounds, in place. A centre that loses all its rows stays where it is."""
    before = np.full(len(matrix), -1)
    for _ in range(MOST_ROUNDS):
        clusters, counts, moved = nearest(matrix, centres), np.zeros(len(centres)), False
        for row in range(len(matrix)):
            cluster = clusters[row]
            moved |= cluster != before[row]
            counts[cluster] += 1
            for column in range(matrix.shape[1]):
                centres[cluster, column] += (matrix[row, column] - centres[cluster, column]) / counts[cluster]
        if not moved:
            return
        before = clusters
