"""Which view each feature belongs to."""

import hashlib

import numpy as np

from streamens.arrays import Ints
from streamens.errors import first_few
from streamens.features.matrix import Feature

NEITHER = -1
MOST_NAMED = 8  # in a warning, for each view


class Split:
    """The configured views, or else two halves of the features drawn by the seed."""

    def __init__(self, views: tuple[tuple[str, ...], ...], seed: int) -> None:
        self._view_of = {name: view for view, names in enumerate(views) for name in names}
        self._seed = seed

    def sides(self, layout: tuple[Feature, ...]) -> Ints:
        """For each feature: 0, 1 or NEITHER."""
        if self._view_of:
            return np.array(
                [self._view_of.get(_field(feature), NEITHER) for feature in layout], dtype=np.int64
            )
        names = sorted({feature.name for feature in layout}, key=self._lot)
        view_of = {name: place % 2 for place, name in enumerate(names)}
        return np.array([view_of[feature.name] for feature in layout], dtype=np.int64)

    def warnings(self, layout: tuple[Feature, ...]) -> list[str]:
        if not layout:
            return []
        if self._view_of:
            unused = sorted(self._view_of.keys() - {_field(feature) for feature in layout})
            return (
                [f"predict.views names fields that have not been features: {_listed(unused)}."]
                if unused
                else []
            )
        names, sides = np.array([feature.name for feature in layout]), self.sides(layout)
        first, second = (_listed(np.unique(names[sides == view]).tolist()) for view in range(2))
        return [
            f"predict.views is not set, so seed {self._seed} split the features into {first} and {second}."
        ]

    def _lot(self, name: str) -> bytes:
        return hashlib.sha256(f"{self._seed} {name}".encode()).digest()


def _field(feature: Feature) -> str:
    return feature.name.rpartition(".")[0] if feature.from_time else feature.name


def _listed(names: list[str]) -> str:
    return f"[{first_few([*map(repr, names)], MOST_NAMED)}]"
