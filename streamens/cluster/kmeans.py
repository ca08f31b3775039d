"""k-means, small and compiled: an ensemble runs many on every chunk."""

import numpy as np

from streamens.arrays import Floats, Ints
from streamens.compiled.kernel import kernel

MOST_ROUNDS = 20  # later rounds move a few records, which matters little among several clusterings
STARTS = 8
BLOCK = 256  # records measured together: enough to fill the vector unit, and few enough to stay in cache


def kmeans(matrix: Floats, size: int, random: np.random.Generator, rounds: int = MOST_ROUNDS) -> Floats:
    """Up to `size` centres: fewer if there are not so many different rows. The start is k-means++."""
    chosen = np.full(size, random.integers(len(matrix)))
    columns = np.ascontiguousarray(matrix.T)
    centres = np.ascontiguousarray(matrix[chosen[: _spread(columns, random.random(size - 1), chosen)]])
    _settle(columns, centres, rounds)
    return centres


def best_kmeans(matrix: Floats, size: int, random: np.random.Generator) -> Ints:
    """Each row's cluster, in the tightest of several runs."""
    runs = [(nearest(matrix, each), each) for each in (kmeans(matrix, size, random) for _ in range(STARTS))]
    return min(runs, key=lambda run: ((matrix - run[1][run[0]]) ** 2).sum())[0]


def nearest(matrix: Floats, centres: Floats) -> Ints:
    """Each row's cluster. A tie goes to the first."""
    return _nearest(np.ascontiguousarray(matrix.T), centres)


@kernel
def _measure(columns: Floats, start: int, centre: Floats, squares: Floats) -> None:
    """The squared distances to `centre` of as many records, from `start` on, as `squares` has room for."""
    for row in range(len(squares)):
        squares[row] = 0.0
    for column in range(len(centre)):
        cells, middle = columns[column, start:], centre[column]
        for row in range(len(squares)):
            squares[row] += (cells[row] - middle) * (cells[row] - middle)


@kernel
def _nearest(columns: Floats, centres: Floats) -> Ints:
    count = columns.shape[1]
    clusters, least, room = np.zeros(count, dtype=np.int64), np.full(count, np.inf), np.empty(BLOCK)
    for start in range(0, count, BLOCK):
        squares, best, found = room[: count - start], least[start:], clusters[start:]
        for cluster in range(len(centres)):
            _measure(columns, start, centres[cluster], squares)
            for row in range(len(squares)):
                is_nearer = squares[row] < best[row]
                found[row] = cluster if is_nearer else found[row]
                best[row] = squares[row] if is_nearer else best[row]
    return clusters


@kernel
def _spread(columns: Floats, draws: Floats, chosen: Ints) -> int:
    """Fills `chosen` after its first, each by its squared distance from the rest. Returns how many it has."""
    count = columns.shape[1]
    least, squares, centre = np.full(count, np.inf), np.empty(count), np.empty(len(columns))
    for step in range(len(draws)):
        for column in range(len(columns)):
            centre[column] = columns[column, chosen[step]]
        _measure(columns, np.int64(0), centre, squares)  # type: ignore[arg-type]  # a literal compiles it again
        total = 0.0
        for row in range(count):
            least[row] = min(least[row], squares[row])
            total += least[row]
        if total == 0:
            return step + 1
        row, running = 0, least[0]
        while running <= draws[step] * total and row < count - 1:
            row += 1
            running += least[row]
        chosen[step + 1] = row
    return len(chosen)


@kernel
def _settle(columns: Floats, centres: Floats, rounds: int) -> None:
    """Lloyd's rounds, in place. A centre that loses all its rows stays where it is."""
    before = np.full(columns.shape[1], -1)
    for _ in range(rounds):
        clusters, moved = _nearest(columns, centres), False
        counts, sums = np.zeros(len(centres)), np.zeros(centres.shape)
        for row in range(len(clusters)):
            moved |= clusters[row] != before[row]
            counts[clusters[row]] += 1
            for column in range(len(columns)):
                sums[clusters[row], column] += columns[column, row]
        for cluster in range(len(centres)):
            if counts[cluster]:
                for column in range(len(columns)):
                    centres[cluster, column] = sums[cluster, column] / counts[cluster]
        if not moved:
            return
        before = clusters
