"""Results pinned to a file, so that none changes by accident.

When a model is changed on purpose, pin its new results: `python -m tests.golden.pinning`.
"""

import gzip
import json
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest

from streamens import Pipeline
from streamens.config.loading import load_config
from streamens.run.sources.files import open_files
from tests.cli.running import SAMPLES
from tests.contract.cases import CASES, unbroken

FILE = Path(__file__).with_name("results.json.gz")
ROWS_PINNED = 60  # of each stream, evenly spaced: a model that goes astray stays astray
STREAMS = {path.name: path for path in sorted(SAMPLES.iterdir()) if path.suffix in (".csv", ".jsonl")}
# A rotation forest's trees follow LAPACK's choice of eigenvectors, which differs between processors.
# So may a score's last bit, and one review that it tips moves the threshold for all that follow.
UNPINNED = ("member rotation-forest", "review of a share", "review with events")
UNPINNED += ("review by amount", "decisions by cost", "entities in reports with decisions")
# Explanations order and round figures that may be all but equal.
UNPINNED += tuple(name for name in CASES if "explained" in name)
NAMES = [name for name in (*CASES, *STREAMS) if name not in UNPINNED]
ANOMALY_FIELDS = ("anomaly_score", "alert", "reasons")


@cache
def results(name):
    if name in CASES:
        output = unbroken(name)["output"]
    else:
        settings = STREAMS[name].with_suffix(".toml")
        pipeline, batches = Pipeline(settings), open_files([STREAMS[name]], load_config(settings))
        output = [row for batch in batches for row in pipeline.process(batch.table).table.to_pylist()]
    return {
        "rows": output[:: -(len(output) // ROWS_PINNED)],
        "alerts": [row["row"] for row in output if row.get("alert")],
    }


def read(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def write(path, value):
    path.write_bytes(gzip.compress(json.dumps(value, separators=(",", ":")).encode(), mtime=0))


def only(rows, keys):
    return [{key: value for key, value in row.items() if key in keys} for row in rows]


def without(rows, keys):
    return [{key: value for key, value in row.items() if key not in keys} for row in rows]


def roughly(rows):
    """numpy's and BLAS's last bits differ between processors, and probabilities are rounded."""
    close = partial(pytest.approx, rel=1e-5, abs=1e-5)
    return [
        {key: close(value) if type(value) is float else value for key, value in row.items()} for row in rows
    ]


def is_same(first, second):
    """Whether two states agree, but for rounding."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(is_same(first[key], second[key]) for key in first)
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(is_same, first, second))
    if isinstance(first, np.ndarray | float):
        return np.shape(first) == np.shape(second) and np.allclose(first, second, 1e-4, 1e-5, equal_nan=True)
    return first == second


if __name__ == "__main__":
    write(FILE, {name: results(name) for name in NAMES})
