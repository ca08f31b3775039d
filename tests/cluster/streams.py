"""Streams whose true clusters are known, and the ids that a pipeline gives them."""

import numpy as np
import pyarrow as pa

from streamens import Pipeline
from streamens.cluster import mean_nmi

CORNERS = np.array([[0, 0], [10, 0], [0, 10], [10, 10.0]])


def around(corners, seed=0):
    """A record near each of these corners."""
    return CORNERS[corners] + np.random.default_rng(seed).normal(size=(len(corners), 2))


def table_of(values):
    return pa.table({f"x{at}": column for at, column in enumerate(values.T)})


def clusterer(count, seed=0, **clusters):
    return Pipeline(seed=seed, anomaly={"enabled": False}, clusters={"count": count, **clusters})


def ids_of(records, count, seed=0, **clusters):
    table = table_of(records) if isinstance(records, np.ndarray) else records
    return clusterer(count, seed, **clusters).process(table).table["cluster"].fill_null(-1).to_numpy()


def nmi(truth, found):
    return mean_nmi([truth], found)
