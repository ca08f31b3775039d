"""Which features tell the classes apart."""

import numpy as np

from streamens.predict.history import Chunk
from streamens.records.features import Feature
from streamens.trees.forest import Forest
from streamens.trees.growing import Growth, Leaves, Sample, grow

TREES = 50
MAX_LEAVES = 64  # deeper splits mostly fit noise, which any feature can do


def importance(chunk: Chunk, layout: tuple[Feature, ...]) -> dict[str, float]:
    """Each feature's share of the Gini gain in a small forest. It describes the data, whatever the method."""
    if len(chunk.labels) == 0:
        return {}
    sample = Sample.of(chunk.values, chunk.labels, chunk.is_category)
    growth = Growth(candidates=max(8, len(layout)), min_split=10, max_depth=12, smoothing=0.0)
    forest, found = (
        Forest.empty(1, MAX_LEAVES),
        Leaves.empty(MAX_LEAVES, chunk.classes, len(chunk.is_category)),
    )
    for seed in range(TREES):
        grow(forest, 0, sample, np.arange(len(chunk.labels)), growth, seed, found)
    shares = found.gains / (found.gains.sum() or 1)
    return {feature.name: share for feature, share in zip(layout, shares.tolist(), strict=False)}
