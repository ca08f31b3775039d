"""Which features tell the labels apart."""

import numpy as np

from streamens.arrays import standardised
from streamens.features.matrix import Feature
from streamens.models.history import Chunk
from streamens.models.trees.forest import Forest
from streamens.models.trees.growing import Growth, Leaves, TrainingSet, grow

TREES = 50
MAX_LEAVES = 64  # deeper splits mostly fit noise, which any feature can do


def importance(chunk: Chunk, layout: tuple[Feature, ...]) -> dict[str, float]:
    """Each feature's share of the gain in a small forest. It describes the data, whatever the method."""
    if len(chunk.labels) == 0:
        return {}
    labels = standardised(chunk.labels)[0] if chunk.is_numeric else chunk.labels
    sample = TrainingSet.of(chunk.values, labels, chunk.is_category)
    growth = Growth(candidates=max(8, len(layout)), min_split=10, max_depth=12, smoothing=0.0)
    forest = Forest.empty(1, MAX_LEAVES)
    found = Leaves.empty(MAX_LEAVES, chunk.outputs, len(chunk.is_category))
    for seed in range(TREES):
        grow(forest, 0, sample, np.arange(len(chunk.labels)), growth, seed, found)
    shares = found.gains / (found.gains.sum() or 1)
    return {feature.name: share for feature, share in zip(layout, shares.tolist(), strict=False)}
