"""Several clusterings of the same records, in which any later record can be placed."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from streamens.cluster.kmeans import MOST_ROUNDS, kmeans, nearest
from streamens.records.design import Design, Encoded, Floats, Ints
from streamens.state import State

LIMIT = 4.0  # in standard deviations, or every wild value would get a cluster to itself


class Regions(NamedTuple):
    """There are no clusterings if nothing tells the records apart."""

    design: Design
    centres: list[Floats]  # for each clustering, [cluster, column]

    @classmethod
    def of(
        cls, records: Encoded, sizes: Iterable[int], random: np.random.Generator, rounds: int = MOST_ROUNDS
    ) -> "Regions":
        """One k-means of each size, each from a start of its own."""
        regions = cls(Design.of(records), [])
        if not len(regions.design.feature):
            return regions
        matrix = regions.matrix(records.values)
        return regions._replace(centres=[kmeans(matrix, size, random, rounds) for size in sizes])

    def find(self, values: Floats) -> list[Ints]:
        """For each clustering, each record's cluster."""
        matrix = self.matrix(values)
        return [nearest(matrix, centres) for centres in self.centres]

    def matrix(self, values: Floats) -> Floats:
        """Stored by column, as k-means reads it."""
        return np.asfortranarray(self.design.matrix(values).clip(-LIMIT, LIMIT))

    def state(self) -> State:
        return {"design": self.design._asdict(), "centres": self.centres}

    @classmethod
    def restored(cls, state: State) -> "Regions":
        return cls(Design(**state["design"]), state["centres"])
