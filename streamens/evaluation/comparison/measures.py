"""What candidates are judged by. Each measure is a function of a tally, and tallies add up over records.

A prediction's tally is [records, right, squared error] by class. A regression's has one class, and the
absolute error second. A score's, of anomalies or of the positive class, is [normal records, anomalies or
positives] by level of score, highest first. A measure is NaN where the tally leaves it undefined.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.evaluation.wording import amount, decimal, percent

Tally = NDArray[np.float64]
RECORDS, RIGHT, SQUARED_ERROR = range(3)
ABSOLUTE_ERROR = RIGHT
NORMAL, ANOMALOUS = range(2)


class Measure(NamedTuple):
    title: str
    of: Callable[[Tally], float]
    sign: int = 1  # -1 where less is better
    is_share: bool = False
    in_unit: bool = False  # of the label, so it may be of any size

    def show(self, value: float | None) -> str:
        if self.in_unit:
            return amount(value)
        return percent(value) if self.is_share else decimal(value, 4)

    def show_gap(self, gap: float) -> str:
        return f"{100 * gap:.2f} points" if self.is_share else self.show(gap)


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan


def _accuracy(tally: Tally) -> float:
    return _share(tally[RIGHT].sum(), tally[RECORDS].sum())


def _balanced_accuracy(tally: Tally) -> float:
    seen = tally[RECORDS] > 0
    return _share((tally[RIGHT, seen] / tally[RECORDS, seen]).sum(), seen.sum())


def _mean_squared_error(tally: Tally) -> float:
    return _share(tally[SQUARED_ERROR].sum(), tally[RECORDS].sum())


def _mean_absolute_error(tally: Tally) -> float:
    return _share(tally[ABSOLUTE_ERROR].sum(), tally[RECORDS].sum())


def _root_mean_squared_error(tally: Tally) -> float:
    return float(np.sqrt(_mean_squared_error(tally)))


def _average_precision(tally: Tally) -> float:
    false, true = tally.cumsum(axis=1)
    precision = true / np.maximum(true + false, 1)
    return _share((tally[ANOMALOUS] * precision).sum(), tally[ANOMALOUS].sum())


def _roc_auc(tally: Tally) -> float:
    above = tally[ANOMALOUS].cumsum() - tally[ANOMALOUS] / 2
    return _share((tally[NORMAL] * above).sum(), tally.sum(axis=1).prod())


# The first of each kind decides a comparison, unless another is asked for.
OF_PREDICTIONS = {
    "accuracy": Measure("accuracy", _accuracy, is_share=True),
    "balanced_accuracy": Measure("balanced accuracy", _balanced_accuracy, is_share=True),
    "mse": Measure("mean squared error", _mean_squared_error, sign=-1),
}
OF_NUMBERS = {
    "mae": Measure("MAE", _mean_absolute_error, sign=-1, in_unit=True),
    "rmse": Measure("RMSE", _root_mean_squared_error, sign=-1, in_unit=True),
}
OF_SCORES = {
    "average_precision": Measure("average precision", _average_precision),
    "roc_auc": Measure("ROC AUC", _roc_auc),
}
MEASURES = OF_PREDICTIONS | OF_NUMBERS | OF_SCORES
