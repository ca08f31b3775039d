"""Several clusterings of the same records, in which any later record can be placed."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from streamens.arrays import Floats, Ints
from streamens.cluster.kmeans import MOST_ROUNDS, kmeans, nearest
from streamens.features.design import Design, Encoded
from streamens.state import checks
from streamens.state.state import State

LIMIT = 4.0  # in standard deviations, or every outlier would get a cluster to itself


class RegionRecipe(NamedTuple):
    """How to make one clustering."""

    size: int
    rounds: int = MOST_ROUNDS
    # The power of `_evenness` by which each column is weighed. Standard scores alone let a rare flag or
    # a long tail outweigh a feature that parts the records in two.
    focus: int = 0


class Regions(NamedTuple):
    """There are no clusterings if nothing tells the records apart."""

    design: Design
    weights: list[Floats]  # for each clustering, by column
    centres: list[Floats]  # for each clustering, [cluster, column]

    @classmethod
    def of(cls, records: Encoded, recipes: Iterable[RegionRecipe], random: np.random.Generator) -> "Regions":
        """One k-means for each recipe, each from a start of its own."""
        regions = cls(Design.of(records), [], [])
        if len(regions.design.feature):
            matrix = regions.matrix(records.values)
            evenness = _evenness(matrix)
            for size, rounds, focus in recipes:
                regions.weights.append(weights := evenness**focus)
                regions.centres.append(kmeans(matrix * weights, size, random, rounds))
        return regions

    def find(self, values: Floats) -> list[Ints]:
        """For each clustering, each record's cluster."""
        matrix, clusterings = self.matrix(values), zip(self.weights, self.centres, strict=True)
        return [nearest(matrix * weights, centres) for weights, centres in clusterings]

    def matrix(self, values: Floats) -> Floats:
        """Stored by column, as k-means reads it."""
        return np.asfortranarray(self.design.matrix(values).clip(-LIMIT, LIMIT))

    def state(self) -> State:
        return self._asdict() | {"design": self.design._asdict()}

    @classmethod
    def restored(cls, state: State, features: int) -> "Regions":
        design, count = Design.restored(state["design"], features), len(state["centres"])
        weights = checks.arrays(state, "weights", [design.feature.shape] * count)
        return cls(design, weights, checks.arrays(state, "centres", [(None, len(design.feature))] * count))


def _evenness(matrix: Floats) -> Floats:
    """Mean deviation over standard: 1 for two equal modes, 0.8 for a Gaussian, near 0 for a rare flag."""
    deviations = matrix.std(axis=0)
    typical = np.abs(matrix - np.median(matrix, axis=0)).mean(axis=0)
    return np.asarray(typical / np.where(deviations > 0, deviations, 1))
