"""Ids that stay with their clusters from one fit to the next."""

import numpy as np
import scipy
from numpy.typing import NDArray

from streamens.arrays import Floats, Ints, grown
from streamens.cluster.ensemble import Fit
from streamens.cluster.groups import LEFT_OUT, overlaps
from streamens.config.cluster import MOST_CLUSTERS
from streamens.state import checks
from streamens.state.state import State

EXEMPLARS = 32  # records kept for each id; their mean is then good to a fifth of a deviation
ALIKE = 1.0  # in deviations: a cluster whose means are all this near those of a lapsed one is its return
LEAST_VARIANCE = 0.25  # so that a column which is steady within the cluster may still differ a little


class Identities:
    """A cluster takes the id that its records had, or that of a lapsed cluster like it, or a free one."""

    def __init__(self, count: int | None) -> None:
        self.ids = np.empty(0, dtype=np.int64)  # by cluster of the latest fit
        self.reused = 0  # ids given to another cluster because none was free
        self._is_fixed = count is not None
        self._most = count or MOST_CLUSTERS
        self._exemplars: dict[int, Floats] = {}  # by id, from the longest lapsed to the current

    def follow(self, fit: Fit, values: Floats, before: Ints | None, is_old: NDArray[np.bool_]) -> None:
        """`before` is where the last fit places the sample."""
        ids = np.full(len(fit.cohesion), LEFT_OUT)
        if before is not None:
            # A record that came since may be of a new regime, which the last fit could only misplace.
            self._inherit(ids, overlaps(fit.clusters, np.where(is_old, before, LEFT_OUT)))
        for cluster in np.argsort(-np.bincount(fit.clusters), kind="stable").tolist():
            records = values[fit.clusters == cluster]
            if ids[cluster] == LEFT_OUT:
                ids[cluster] = self._returning(fit, records, ids)
            if ids[cluster] == LEFT_OUT:
                ids[cluster] = self._free(ids)
            self._exemplars.pop(ids[cluster], None)
            self._exemplars[int(ids[cluster])] = records[:: -(-len(records) // EXEMPLARS)].copy()
        self.ids = ids

    def _inherit(self, ids: Ints, shared: Ints) -> None:
        for new, old in zip(*scipy.optimize.linear_sum_assignment(shared, maximize=True), strict=True):
            least = 0 if self._is_fixed else min(shared[new].sum(), shared[:, old].sum()) / 2
            if shared[new, old] > least:
                ids[new] = self.ids[old]

    def _returning(self, fit: Fit, records: Floats, taken: Ints) -> int:
        matrix = fit.placer.regions.matrix
        own, found, least = matrix(records), LEFT_OUT, ALIKE
        for lapsed, exemplars in self._exemplars.items():
            if lapsed not in taken:
                theirs = matrix(grown(exemplars, (len(exemplars), records.shape[1]), np.nan))
                spread = np.sqrt((own.var(axis=0) + theirs.var(axis=0)) / 2 + LEAST_VARIANCE)
                distance = (np.abs(own.mean(axis=0) - theirs.mean(axis=0)) / spread).max(initial=0)
                if distance < least:
                    found, least = lapsed, distance
        return found

    def _free(self, taken: Ints) -> int:
        if len(self._exemplars) < self._most:
            return len(self._exemplars)
        self.reused += not self._is_fixed
        return next(lapsed for lapsed in self._exemplars if lapsed not in taken)

    def state(self) -> State:
        return {"ids": self.ids, "reused": self.reused, "exemplars": [*map(list, self._exemplars.items())]}

    def restore(self, state: State, features: int) -> None:
        self.ids = checks.indices(state, "ids", None, below=MOST_CLUSTERS)
        self.reused = checks.count(state, "reused")
        for id_, records in state["exemplars"]:
            stored = {"id": id_, "exemplars": records}
            rows, columns = checks.array(stored, "exemplars", np.float64, None, None).shape
            if rows > EXEMPLARS or columns > features:
                raise ValueError(f"'exemplars' has the shape {(rows, columns)}")
            self._exemplars[checks.count(stored, "id", MOST_CLUSTERS - 1)] = records
