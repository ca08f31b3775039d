"""How many records each cluster had, along the stream."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamens.config.cluster import MOST_CLUSTERS
from streamens.evaluation.summary import Cluster
from streamens.evaluation.timeline import Timeline

MOST_SERIES = 512  # of clusters over all partitions; later ones count only towards the whole


class ClusterShares:
    def __init__(self) -> None:
        self.timeline = Timeline()  # series 0 is the records that had any cluster
        self._series: dict[int, int] = {}

    def add(self, results: pa.Table, positions: NDArray[np.int64]) -> None:
        placed = results["cluster"].is_valid().to_numpy()
        keys = results["cluster"].drop_null().to_numpy()
        if "partition" in results.column_names:
            keys = keys + MOST_CLUSTERS * results["partition"].to_numpy()[placed]
        distinct, places = np.unique(keys, return_inverse=True)
        for key in distinct.tolist():
            if len(self._series) < MOST_SERIES:
                self._series.setdefault(key, len(self._series) + 1)
        series = np.array([self._series.get(key, 0) for key in distinct.tolist()], dtype=np.int64)[places]
        self.timeline.add(positions, 0, placed)
        self.timeline.add(positions[placed], series, series > 0)

    def series_of(self, cluster: Cluster) -> int | None:
        return self._series.get(cluster.id + MOST_CLUSTERS * (cluster.partition or 0))
