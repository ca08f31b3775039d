"""Every feature on one scale: how many deviations a value lies from the usual."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamens.anomaly.arrays import Flags, Floats, Ints, Singles, quantiles
from streamens.compiled.kernel import kernel
from streamens.features.matrix import MAX_CATEGORIES

PERCENTILES = np.linspace(0, 1, 101)
MEAN_DEVIATION = 0.778  # of a Gaussian's 1st to 99th percentiles from its centre, in deviations
USUAL_SPAN = 4.653  # and from the first of those to the last
RARE_FLAG = 6.0  # deviations given to the farthest value of a column that is over 98% constant
BROKEN_CONSTANT = 12.0  # and to any change in a column that never changed, which has no scale of its own
NEW_CATEGORY = 6.0  # added for a new category, in a field that does not keep bringing new ones
COMMON_CATEGORY = 2.5  # a category within this is usual: it has over 4% of the commonest one's count
FARTHEST = 1e9  # squares of this fit in 32 bits, summed over any number of columns
LEAST_VALUES = 32  # a column with fewer values in the sample is not judged yet


class Scaled(NamedTuple):
    """Records as the detectors see them."""

    deviations: Singles  # [column, record]; 0 where a value is missing
    numbers: slice  # the columns that are numbers,
    categories: slice  # those that are the rarity of a category,
    residuals: slice  # and those that are the error of a number's forecast


class Scales(NamedTuple):
    """How to scale some columns of numbers."""

    columns: Ints
    centres: Floats
    spreads: Floats
    usual: Floats  # [column, 2]: the range of 98% of the sample

    @classmethod
    def fit(cls, values: Floats, wanted: Flags) -> "Scales":
        columns = with_enough_values(values, wanted)
        levels = quantiles(values.T[columns], PERCENTILES)
        least, low, lower, centre, upper, high, most = levels.T[[0, 1, 25, 50, 75, 99, 100]]
        # The mean deviation lies between the quartiles' span, which makes every long tail look
        # extreme, and the standard deviation, which one outlier inflates.
        typical = np.abs(levels[:, 1:-1] - centre[:, None]).mean(axis=1) / MEAN_DEVIATION
        spreads = np.where(upper > lower, typical, (high - low) / USUAL_SPAN)
        spreads = np.where(spreads > 0, spreads, np.maximum(most - centre, centre - least) / RARE_FLAG)
        return cls(columns, centre.copy(), spreads, np.column_stack([low, high]))

    def band(self, place: int) -> Floats:
        """One column's centre, and the ends of its usual range."""
        return np.array([self.centres[place], *self.usual[place]])

    def usual_deviations(self) -> Singles:
        spreads = np.where(self.spreads > 0, self.spreads, 1)[:, None]
        return ((self.usual - self.centres[:, None]) / spreads).clip(-FARTHEST, FARTHEST).astype(np.float32)

    def fill(self, values: Floats, deviations: Singles) -> None:
        if len(self.columns):
            _fill_deviations(values, self.columns, self.centres, self.spreads, deviations)


class Scaler:
    """Fitted on a sample of `values` and their forecasts' `residuals`, both [record, feature]."""

    def __init__(self, values: Floats, residuals: Floats, is_number: Flags, is_category: Flags) -> None:
        self.numbers = Scales.fit(values, is_number)
        self.residuals = Scales.fit(residuals, is_number)
        self.categories = with_enough_values(values, is_category)
        self.counts = np.zeros((len(self.categories), MAX_CATEGORIES + 1))
        for counts, codes in zip(self.counts, values.T[self.categories], strict=True):
            counts[:] = np.bincount(codes[~np.isnan(codes)].astype(np.int64), minlength=len(counts))
        self._rarities = _rarities(self.counts)
        # The feature behind each scaled column.
        self.features = np.concatenate([self.numbers.columns, self.categories, self.residuals.columns])

    def is_outside(self, deviations: Singles) -> Flags:
        """Whether each of these [record, column] deviations lies outside its column's usual range."""
        return np.asarray((deviations < self._usual[:, 0]) | (deviations > self._usual[:, 1]))

    @cached_property
    def _usual(self) -> Singles:
        common = np.full((len(self.categories), 2), (0, COMMON_CATEGORY), dtype=np.float32)
        return np.concatenate([self.numbers.usual_deviations(), common, self.residuals.usual_deviations()])

    def scale(self, values: Floats, residuals: Floats) -> Scaled:
        numbers = slice(0, len(self.numbers.columns))
        categories = slice(numbers.stop, numbers.stop + len(self.categories))
        errors = slice(categories.stop, len(self.features))
        deviations = np.empty((len(self.features), len(values)), dtype=np.float32)
        self.numbers.fill(values, deviations[numbers])
        self.residuals.fill(residuals, deviations[errors])
        if len(self.categories):
            _fill_rarities(values, self.categories, self._rarities, deviations[categories])
        return Scaled(deviations, numbers, categories, errors)


def with_enough_values(values: Floats, wanted: Flags) -> Ints:
    missing = np.isnan(values.T, order="C").sum(axis=1)
    return np.flatnonzero(wanted & (len(values) - missing >= LEAST_VALUES))


def _rarities(counts: Floats) -> Floats:
    """How far out a Gaussian's density has fallen as much as each category's count is below the top one.

    A category seen once counts as new, as it was when it came: so the sample shows how usual new ones are.
    """
    rarities = np.sqrt(2 * np.log(counts.max(axis=1, keepdims=True) / np.maximum(counts, 1)))
    seen_once = (counts == 1).sum(axis=1, keepdims=True)
    return np.asarray(rarities + (counts <= 1) * NEW_CATEGORY / np.maximum(seen_once, 1))


@kernel
def _fill_deviations(values: Floats, columns: Ints, centres: Floats, spreads: Floats, out: Singles) -> None:
    for index in range(len(columns)):
        for record in range(len(values)):
            offset = values[record, columns[index]] - centres[index]
            if math.isnan(offset) or offset == 0:
                out[index, record] = 0
            elif spreads[index] == 0:
                out[index, record] = math.copysign(BROKEN_CONSTANT, offset)
            else:
                out[index, record] = min(max(offset / spreads[index], -FARTHEST), FARTHEST)


@kernel
def _fill_rarities(values: Floats, columns: Ints, rarities: Floats, out: Singles) -> None:
    for index in range(len(columns)):
        for record in range(len(values)):
            code = values[record, columns[index]]
            out[index, record] = 0 if math.isnan(code) else rarities[index, int(code)]
