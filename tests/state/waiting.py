"""A stream in which many records wait for a label."""

import numpy as np
import pyarrow as pa

SETTINGS = {"label": "y", "id": "id", "event": "kind", "anomaly": {"enabled": False}}


def records(start, stop):
    ids = np.arange(start, stop)
    return pa.table({"id": ids, "x": np.sin(ids).round(3)})


def labels(ids):
    ids = np.asarray(ids)
    return pa.table({"kind": ["label"] * len(ids), "id": ids, "y": (np.sin(ids) > 0).astype(int)})
