"""The locally weighted ensemble (Gao, Fan, Jiang and Han, 2008)."""

import numpy as np

from streamens.arrays import Floats, grown
from streamens.cluster.regions import Regions
from streamens.methods.members.kind import normalised
from streamens.methods.regions import class_regions
from streamens.methods.transfer.panel import Panel
from streamens.models.history import Chunk
from streamens.state import checks
from streamens.state.state import State


class LocallyWeighted(Panel):
    """Trusts a source for a record as far as its classes follow the stream's clusters around that record.

    It cannot tell when a source gives a whole cluster the wrong class. Until the first refit it averages.
    """

    _regions: Regions | None = None
    _likeness: list[Floats]  # for each clustering, [source, class, cluster]

    @property
    def experts(self) -> list[str]:
        return ["sources"]

    def predict(self, values: Floats, classes: int) -> Floats:
        predictions = super().predict(values, classes)
        weights = np.zeros(predictions.shape[:2])
        if self._regions:
            sources, favoured = np.arange(len(predictions))[:, None], predictions.argmax(axis=2)
            for likeness, clusters in zip(self._likeness, self._regions.find(values), strict=True):
                weights += grown(likeness, (len(predictions), classes, likeness.shape[2]))[
                    sources, favoured, clusters
                ]
        support = np.zeros(predictions.shape[1:])
        for prediction, weight in zip(predictions, normalised(weights.T).T, strict=True):
            support += weight[:, None] * prediction
        return support[None]

    def refit(self, chunk: Chunk, random: np.random.Generator) -> None:
        """The likeness of a class and a cluster: the records in both, over the sum of their sizes."""
        favoured = super().predict(chunk.values, chunk.classes).argmax(axis=2)
        self._regions, self._likeness = class_regions(chunk, random), []
        for centres, clusters in zip(self._regions.centres, self._regions.find(chunk.values), strict=True):
            both = np.zeros((len(favoured), chunk.classes, len(centres)))
            np.add.at(both, (np.arange(len(favoured))[:, None], favoured, clusters), 1)
            sizes = both.sum(axis=1, keepdims=True) + both.sum(axis=2, keepdims=True)
            self._likeness.append(both / np.maximum(sizes, 1))

    def state(self) -> State:
        return {"regions": self._regions.state(), "likeness": self._likeness} if self._regions else {}

    def restore(self, state: State) -> None:
        if state:
            self._regions = Regions.restored(state["regions"], len(self._layout))
            shapes = [(len(self.sources), None, len(centres)) for centres in self._regions.centres]
            self._likeness = checks.arrays(state, "likeness", shapes)
