"""Clusterings for the methods that expect a cluster to be of one class."""

import numpy as np

from streamens.cluster.regions import RegionRecipe, Regions
from streamens.models.history import Chunk

CLUSTERS_PER_CLASS = (1, 2, 2, 3, 3, 4)  # nobody knows how many there are, so each clustering has a guess
MOST_CLUSTERS = 64  # bounds the time that a record takes


def class_regions(chunk: Chunk, random: np.random.Generator) -> Regions:
    """The chunk's labels play no part."""
    sizes = [min(each * max(chunk.classes, 2), MOST_CLUSTERS) for each in CLUSTERS_PER_CLASS]
    return Regions.of(chunk, map(RegionRecipe, sizes), random)
