"""Signs that the label is not what its user thinks: it leaks into a feature, or it is not a class."""

import math

import numpy as np
from numpy.typing import NDArray

from streamens.features.matrix import MAX_CATEGORIES, Feature, Features
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.parsing.cells import to_float, twins
from streamens.stream.parsing.classes import MAX_CLASSES

# Less than this could be chance, or a short run of one class.
RECORDS_FOR_LEAK = 100
RECORDS_OUTSIDE_MAJORITY = 20
RECORDS_PER_GROUP = 5  # a feature whose values never recur "predicts" anything
PERFECT = 0.999_999  # a correlation with a numeric label; rounding keeps it short of 1

# Whole numbers are often the codes of classes, so it takes more of them to raise a doubt.
MANY_WHOLE_CLASSES = 50
MANY_DECIMAL_CLASSES = 15

_UNSEEN = -1


class _Suspect:
    """A feature that has told the classes apart without fail so far."""

    def __init__(self, is_category: bool) -> None:
        self.records = np.zeros(MAX_CLASSES, dtype=np.int64)
        self.class_of = np.full(MAX_CATEGORIES + 1 if is_category else 0, _UNSEEN, dtype=np.int64)
        self.lowest = np.full(0 if is_category else MAX_CLASSES, np.inf)
        self.highest = -self.lowest

    def survives(self, values: NDArray[np.float64], classes: NDArray[np.int64]) -> bool:
        """Whether each category still has one class, or each class a range of numbers to itself."""
        present = ~np.isnan(values)
        values, classes = values[present], classes[present]
        self.records += np.bincount(classes, minlength=MAX_CLASSES)
        if len(self.class_of):
            codes = values.astype(np.intp)
            fresh = self.class_of[codes] == _UNSEEN
            self.class_of[codes[fresh]] = classes[fresh]
            return bool((self.class_of[codes] == classes).all())
        np.minimum.at(self.lowest, classes, values)
        np.maximum.at(self.highest, classes, values)
        seen = np.flatnonzero(self.records)
        rising = seen[np.argsort(self.lowest[seen])]
        return bool((self.highest[rising[:-1]] < self.lowest[rising[1:]]).all())

    def is_convincing(self, labelled: int) -> bool:
        records = self.records.sum()
        groups = max(np.count_nonzero(self.records), np.count_nonzero(self.class_of != _UNSEEN))
        enough = max(RECORDS_FOR_LEAK, RECORDS_PER_GROUP * groups, labelled / 2)
        return bool(records >= enough and records - self.records.max() >= RECORDS_OUTSIDE_MAJORITY)


class LabelChecks:
    """One counter-example clears a feature for good, so that on most streams this soon costs nothing."""

    def __init__(self) -> None:
        self._suspects: dict[int, _Suspect] = {}
        self._columns = 0
        self._labelled = 0

    def watch(self, features: Features, labels: NDArray[np.float64]) -> None:
        """`labels` has a class's code for each record, or NaN."""
        for column in range(self._columns, len(features.layout)):
            self._suspects[column] = _Suspect(features.layout[column].categories is not None)
            self._columns = column + 1
        if len(labels) == 1 and not (self._suspects and labels.item() >= 0):
            self._labelled += labels.item() >= 0
            return
        labelled = (labels >= 0).nonzero()[0]
        self._labelled += len(labelled)
        if self._suspects and len(labelled):
            classes = labels[labelled].astype(np.int64)
            self._suspects = {
                column: suspect
                for column, suspect in self._suspects.items()
                if column >= len(features.layout)
                or suspect.survives(features.values[labelled, column], classes)
            }

    def warnings(self, layout: tuple[Feature, ...], class_names: list[str]) -> list[str]:
        leaks = [
            _leak(layout[column])
            for column, suspect in self._suspects.items()
            if suspect.is_convincing(self._labelled)
        ]
        return leaks + _about_count(class_names) + _about_twins(class_names)

    def state(self) -> State:
        suspects = {str(column): dict(vars(suspect)) for column, suspect in self._suspects.items()}
        return {"suspects": suspects, "columns": self._columns, "labelled": self._labelled}

    def restore(self, state: State) -> None:
        self._columns, self._labelled = state["columns"], state["labelled"]
        for column in sorted(map(int, state["suspects"])):
            stored = state["suspects"][str(column)]
            suspect = self._suspects[column] = _Suspect(is_category=len(stored["class_of"]) > 0)
            for name, blank in list(vars(suspect).items()):
                setattr(suspect, name, checks.array(stored, name, blank.dtype, *blank.shape))


def numeric_leaks(
    values: NDArray[np.float64], labels: NDArray[np.float64], layout: tuple[Feature, ...]
) -> list[str]:
    """A warning for each feature that is these labels in another unit."""
    if len(labels) < RECORDS_FOR_LEAK or len(np.unique(labels)) < RECORDS_OUTSIDE_MAJORITY:
        return []
    values, labels = values - values.mean(axis=0), labels - labels.mean()
    together = np.abs(np.einsum("rf,r->f", values, labels))
    perfect = together > PERFECT * np.linalg.norm(values, axis=0) * np.linalg.norm(labels)
    return [_leak(layout[column]) for column in np.flatnonzero(perfect)]


def _leak(feature: Feature) -> str:
    return (
        f"{feature.name!r} predicts the label perfectly. If it is not known until the label is, "
        "leave it out with --ignore."
    )


def _about_count(names: list[str]) -> list[str]:
    numbers = [number for number in map(to_float, names) if math.isfinite(number)]
    many = MANY_WHOLE_CLASSES if all(map(float.is_integer, numbers)) else MANY_DECIMAL_CLASSES
    count = f"{len(names)}{' or more' if len(names) == MAX_CLASSES else ''}"
    if len(numbers) >= many:
        return [
            f"The label has {count} different values, so it is probably a number and not a class. "
            "To predict it as one, use --task regression."
        ]
    if len(names) == MAX_CLASSES:
        return [f"The label has {count} different values, which is the limit. Is it an id or free text?"]
    return []


def _about_twins(names: list[str]) -> list[str]:
    if pair := twins(names):
        return [f"The labels {pair[0]!r} and {pair[1]!r} are nearly alike, and are taken as two classes."]
    return []
