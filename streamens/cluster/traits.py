"""What sets some records apart from others, in words."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Floats
from streamens.features.design import MISSING, NUMBER, Design
from streamens.features.matrix import Feature, Features

MOST_TRAITS = 3
LEAST_EFFECT = 0.8  # the difference of the means, in deviations; below this the ranges mostly overlap
SHARE_OF_FIRST = 0.3  # a trait must be at least this strong, beside the first, to be worth a mention
FARTHEST = 4.0  # deviations; one outlier should not hide a difference between all the others
LEAST_VARIANCE = 0.01  # of a column, so that among constants the larger difference wins
RANGE = np.array([0.1, 0.9])
MOST_INTRUDERS = 0.1  # of the others, within a range that is described as lying between them


class Trait(NamedTuple):
    what: str  # such as "latency high"
    figures: str

    def __str__(self) -> str:
        return f"{self.what}: {self.figures}"


class Contrast:
    """Compares sets of rows of one sample."""

    def __init__(self, sample: Features, design: Design) -> None:
        self._sample, self._design = sample, design
        self._matrix = design.matrix(sample.values).clip(-FARTHEST, FARTHEST)

    def traits(self, own: NDArray[np.bool_], others: NDArray[np.bool_], them: str = "others") -> list[Trait]:
        """The strongest first, and one at most for each feature. `them` is what to call the others."""
        if not (own.any() and others.any()):
            return []
        inside, outside = self._matrix[own], self._matrix[others]
        variance = (inside.var(axis=0) + outside.var(axis=0)) / 2 + LEAST_VARIANCE
        effects = (inside.mean(axis=0) - outside.mean(axis=0)) / np.sqrt(variance)
        least = max(LEAST_EFFECT, SHARE_OF_FIRST * min(np.abs(effects).max(initial=0), FARTHEST))
        # Which category the records have says more than which they lack.
        lacks = (effects < 0) & (self._design.code >= 0)
        by_feature: dict[int, int] = {}
        for column in np.lexsort((-np.abs(effects), lacks)).tolist():
            if abs(effects[column]) >= least:
                by_feature.setdefault(self._design.feature[column], column)
        columns = list(by_feature.values())[:MOST_TRAITS]
        traits = [self._trait(column, effects[column] > 0, own, others, them) for column in columns]
        return traits or self._in_between(own, others, them)

    def _in_between(self, own: NDArray[np.bool_], others: NDArray[np.bool_], them: str) -> list[Trait]:
        """The numbers that are neither high nor low, since the others lie on both sides."""
        low, high = np.quantile(self._matrix[own], RANGE, axis=0)
        outside = self._matrix[others]
        below, above = (outside < low).mean(axis=0), (outside > high).mean(axis=0)
        apart = (below + above > 1 - MOST_INTRUDERS) & (np.minimum(below, above) > MOST_INTRUDERS)
        traits = []
        for column in np.flatnonzero(apart & (self._design.code == NUMBER))[:MOST_TRAITS]:
            index = self._design.feature[column]
            inside = _range(self._sample.values[own, index])
            figures = f"{inside} ({them} {below[column]:.0%} below, {above[column]:.0%} above)"
            traits.append(Trait(f"{self._sample.layout[index].name} in between", figures))
        return traits

    def _trait(
        self, column: int, is_higher: bool, own: NDArray[np.bool_], others: NDArray[np.bool_], them: str
    ) -> Trait:
        index, code = self._design.feature[column], self._design.code[column]
        feature = self._sample.layout[index]
        if code == NUMBER:
            inside, outside = (_range(self._sample.values[rows, index]) for rows in (own, others))
            return Trait(f"{feature.name} {'high' if is_higher else 'low'}", f"{inside} ({them} {outside})")
        what = f"{feature.name} missing" if code == MISSING else category_named(feature, int(code))
        inside, outside = (f"{self._matrix[rows, column].mean():.0%}" for rows in (own, others))
        return Trait(what, f"{inside} ({them} {outside})")


def category_named(feature: Feature, code: int) -> str:
    names = feature.categories or []
    return f"{feature.name}={names[code] if code < len(names) else '(past the cap on categories)'}"


def _range(values: Floats) -> str:
    """Where the middle 80% lie."""
    present = np.sort(values[~np.isnan(values)])
    if not len(present):
        return "missing"
    ends = present[(RANGE * (len(present) - 1)).round().astype(int)].tolist()
    low, high = (f"{end:.0f}" if 100 <= abs(end) < 1e15 else f"{end:.3g}" for end in ends)
    return low if low == high else f"{low} to {high}"
