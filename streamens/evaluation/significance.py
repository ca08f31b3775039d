"""Is a difference real? Across streams, the tests of Demšar (JMLR 2006); within one, a block bootstrap."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Floats = NDArray[np.float64]

LEVEL = 0.05
# Few and long, because the effect of a model's random draws outlasts many records.
# Student's t pays for their being few.
BLOCKS = 20
RESAMPLES = 1000
# Below this many streams the F approximation flatters: two streams that agree would give it p = 0.
STREAMS_FOR_APPROXIMATION = 10
SHUFFLES = 20_000
DIGITS = 12  # figures that agree this far are tied; they may have been summed in different orders


class Estimate(NamedTuple):
    low: float
    high: float
    p_value: float


class Friedman(NamedTuple):
    chi_square: float
    f: float  # Iman and Davenport's; infinite when every stream ranks the candidates alike
    f_p_value: float
    p_value: float  # with few streams, no less than that of a permutation test


def resampled_blocks(blocks: int = BLOCKS) -> Floats:
    """[resample, block]: how often each block is drawn. Seeded, so that candidates are resampled in step."""
    return np.random.default_rng(0).multinomial(blocks, np.full(blocks, 1 / blocks), RESAMPLES).astype(float)


def bootstrap_test(difference: float, resampled: Floats, blocks: int = BLOCKS) -> Estimate:
    """A two-sided test and interval, from the difference's spread over resamples of its blocks."""
    error = float(np.nanstd(resampled)) * np.sqrt(blocks / (blocks - 1))
    if round(difference, DIGITS) == 0:
        p_value = 1.0
    else:
        p_value = 2 * float(stats.t.sf(abs(difference) / error, blocks - 1)) if error else 0.0
    margin = float(stats.t.isf(LEVEL / 2, blocks - 1) * error)
    return Estimate(difference - margin, difference + margin, p_value)


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values, raised so that the chance of any false claim among them stays within the level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return [min(float(each), 1.0) for each in adjusted]


def wilcoxon(differences: Floats) -> float:
    """The signed-ranks test's two-sided p-value. Ties are split evenly between the two sides."""
    differences = differences.round(DIGITS)
    return float(stats.wilcoxon(differences, zero_method="zsplit").pvalue) if differences.any() else 1.0


def ranks(merits: Floats) -> Floats:
    """[stream, candidate]: 1 for the highest merit on each stream. Tied candidates share their ranks."""
    return np.asarray(stats.rankdata(-merits.round(DIGITS), axis=1))


def friedman(ranked: Floats) -> Friedman:
    """Do the candidates' mean ranks differ? Corrected for ties."""
    streams, candidates = ranked.shape
    centred = ranked - (candidates + 1) / 2
    total, between = (centred**2).sum(), (centred.sum(axis=0) ** 2).sum()
    if not total:
        return Friedman(0.0, 0.0, 1.0, 1.0)
    chi_square = float((candidates - 1) * between / total)
    unexplained = streams * (candidates - 1) - chi_square
    f = (streams - 1) * chi_square / unexplained if unexplained > 0 else np.inf
    p_value = f_p_value = float(stats.f.sf(f, candidates - 1, (candidates - 1) * (streams - 1)))
    if streams < STREAMS_FOR_APPROXIMATION:
        shuffled = np.random.default_rng(0).permuted(np.tile(centred, (SHUFFLES, 1, 1)), axis=2)
        as_large = np.count_nonzero((shuffled.sum(axis=1) ** 2).sum(axis=1) >= between)
        p_value = max(p_value, (int(as_large) + 1) / (SHUFFLES + 1))
    return Friedman(chi_square, f, f_p_value, p_value)


def critical_difference(streams: int, candidates: int) -> float:
    """Nemenyi's: how far apart two mean ranks must be."""
    q = stats.studentized_range.ppf(1 - LEVEL, candidates, np.inf) / np.sqrt(2)
    return float(q * _rank_error(streams, candidates))


def against_control(mean_ranks: Floats, control: int, streams: int) -> list[float]:
    """Holm's p-value for each candidate but the control, in order."""
    gaps = np.abs(np.delete(mean_ranks, control) - mean_ranks[control])
    return holm(2 * stats.norm.sf(gaps / _rank_error(streams, len(mean_ranks))))


def _rank_error(streams: int, candidates: int) -> float:
    return float(np.sqrt(candidates * (candidates + 1) / (6 * streams)))
