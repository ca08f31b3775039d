"""Records as the models see them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_CATEGORIES = 1024  # per field; later values share the code MAX_CATEGORIES
MAX_MAGNITUDE = 1e100  # numbers are clipped to this, so that sums of squares stay finite


class Feature(NamedTuple):
    """One column of the feature matrix."""

    name: str
    categories: list[str] | None = None  # the text of each code, for a category; the list only ever grows
    from_time: bool = False  # the hour or the weekday of the time field


class Features(NamedTuple):
    """Consecutive records that share a layout.

    A layout only ever gains columns at its end. A field that vanishes, or turns out to be of another
    kind, leaves a column of missing values behind.
    """

    values: NDArray[np.float64]  # C-ordered [record, feature]: a finite number, a category's code, or NaN
    layout: tuple[Feature, ...]

    @property
    def is_category(self) -> NDArray[np.bool_]:
        return np.array([feature.categories is not None for feature in self.layout], dtype=np.bool_)
