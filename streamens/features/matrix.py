"""Records as the models see them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Bytes, Flags, Floats, Ints
from streamens.features.focus import Focus
from streamens.outcome import NO_CLASS
from streamens.stream.parsing.classes import class_key

MAX_CATEGORIES = 1024  # per field; later values share the code MAX_CATEGORIES


class Feature(NamedTuple):
    """One column of the feature matrix."""

    name: str
    categories: list[str] | None = None  # the text of each code, for a category; the list only ever grows
    from_time: bool = False  # the hour or the weekday of the time field
    is_retired: bool = False  # its field has since turned out to be of another kind

    @property
    def field(self) -> str:
        return self.name.rpartition(".")[0] if self.from_time else self.name


class Features(NamedTuple):
    """Consecutive records that share a layout.

    A layout only ever gains columns at its end. A field that vanishes, or turns out to be of another
    kind, leaves a column of missing values behind.
    """

    values: NDArray[np.float64]  # C-ordered [record, feature]: a finite number, a category's code, or NaN
    layout: tuple[Feature, ...]
    codes: Floats | None = None  # the same, but each category past the cap has its own code; None if none is
    text: Bytes | None = None  # [record, byte]; None if no field is free text

    def at(self, rows: slice | Flags | Ints) -> "Features":
        codes = None if self.codes is None else self.codes[rows]
        text = None if self.text is None else self.text[rows]
        return Features(self.values[rows], self.layout, codes, text)

    def none(self) -> "Features":
        return Features(self.values[:0], self.layout)

    def under(self, layout: tuple[Feature, ...]) -> "Features":
        """With the columns of an earlier layout."""
        codes = None if self.codes is None else self.codes[:, : len(layout)]
        return Features(np.ascontiguousarray(self.values[:, : len(layout)]), layout, codes, self.text)

    def followed_by(self, other: "Features") -> "Features":
        """Both must be cut from the same features."""
        if not len(other.values):
            return self
        codes = None if self.codes is None or other.codes is None else np.vstack([self.codes, other.codes])
        text = None if self.text is None or other.text is None else np.vstack([self.text, other.text])
        return Features(np.vstack([self.values, other.values]), self.layout, codes, text)

    @property
    def is_category(self) -> NDArray[np.bool_]:
        return _is_category(self.layout)


class Schema(NamedTuple):
    """What a model must be shaped for. It only ever gains features and classes."""

    layout: tuple[Feature, ...]
    is_category: NDArray[np.bool_]
    classes: tuple[str, ...]  # their keys, in the order in which they were first learnt
    is_numeric: bool  # whether the label is a number
    outputs: int  # how many figures a model gives for each record. 0 until there is something to predict
    focus: Focus = Focus()
    entities: tuple[int, ...] = ()  # the columns whose history is followed
    compared: tuple[int, ...] = ()  # and the numbers that are compared with each entity's past
    has_text: bool = False

    @classmethod
    def of(cls, layout: tuple[Feature, ...], classes: tuple[str, ...] = ()) -> "Schema":
        return cls(layout, _is_category(layout), classes, False, len(classes))

    @classmethod
    def of_number(cls, layout: tuple[Feature, ...], has_label: bool = True) -> "Schema":
        return cls(layout, _is_category(layout), (), True, int(has_label))

    def class_of(self, text: str) -> int:
        """The number that models know a class by, or NO_CLASS."""
        key = class_key(text)
        return self.classes.index(key) if key in self.classes else NO_CLASS


def _is_category(layout: tuple[Feature, ...]) -> NDArray[np.bool_]:
    return np.array([feature.categories is not None for feature in layout], dtype=np.bool_)
