"""Means that are weighted by each member's errors."""

from math import log

import numpy as np

from streamens.methods.combiners.combiner import Combiner, error_rate
from streamens.methods.window.window import Window
from streamens.models.history import Chunk


class Weighted(Combiner):
    """In inverse proportion to a member's error on the chunk that trained it."""

    def review(self, window: Window, chunk: Chunk) -> None:
        window.evict()
        rows = np.arange(len(chunk.labels))
        for member in window.newest:
            member.merit = 1 / error_rate(member.predict(chunk.values, rows, chunk.classes), chunk)


class WeightedSum(Combiner):
    """By the log odds that a member is right on the newest chunk: the best weights for independent voters."""

    def review(self, window: Window, chunk: Chunk) -> None:
        window.evict()
        rivals = max(1, len(np.unique(chunk.labels)) - 1)
        for member, predictions in zip(window.members, window.held_out(chunk), strict=True):
            error = error_rate(predictions, chunk)
            member.merit = log((1 - error) / error * rivals)
