"""Several clusterings of the latest records, for the methods that expect a cluster to be of one class."""

from typing import NamedTuple

import numpy as np

from streamens.cluster.kmeans import base_clusterings, nearest
from streamens.predict.history import Chunk
from streamens.predict.members.design import Design
from streamens.predict.members.kind import Floats, Ints, varying
from streamens.state import State

CLUSTERS_PER_CLASS = (1, 2, 2, 3, 3, 4)  # nobody knows how many there are, so each clustering has a guess
MOST_CLUSTERS = 64  # bounds the time that a record takes
LIMIT = 4.0  # in standard deviations, or every wild value would get a cluster to itself


def design_of(chunk: Chunk) -> Design:
    """Unlike a member's chunk, this one may have nothing that varies. The design then has no columns."""
    if len(varying(chunk.values)):
        return Design.of(chunk)
    return Design(np.empty(0, dtype=np.int64), np.empty(0), np.empty(0), np.empty(0))


class Regions(NamedTuple):
    """There are no clusterings if nothing tells the records apart."""

    design: Design
    centres: list[Floats]  # for each clustering, [cluster, column]

    @classmethod
    def of(cls, chunk: Chunk, random: np.random.Generator) -> "Regions":
        """The chunk's labels play no part."""
        regions = cls(design_of(chunk), [])
        if not len(regions.design.feature):
            return regions
        sizes = [min(each * max(chunk.classes, 2), MOST_CLUSTERS) for each in CLUSTERS_PER_CLASS]
        return regions._replace(centres=base_clusterings(regions._matrix(chunk.values), sizes, random))

    def find(self, values: Floats) -> list[Ints]:
        """For each clustering, each record's cluster."""
        matrix = self._matrix(values)
        return [nearest(matrix, centres) for centres in self.centres]

    def _matrix(self, values: Floats) -> Floats:
        return self.design.matrix(values).clip(-LIMIT, LIMIT)

    def state(self) -> State:
        return {"design": self.design._asdict(), "centres": self.centres}

    @classmethod
    def restored(cls, state: State) -> "Regions":
        return cls(Design(**state["design"]), state["centres"])
