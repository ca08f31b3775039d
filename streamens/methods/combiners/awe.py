"""The accuracy-weighted ensemble (Wang, Fan, Yu and Han, 2003)."""

import numpy as np

from streamens.methods.combiners.combiner import Combiner
from streamens.methods.window.window import Window
from streamens.models.history import Chunk


class AccuracyWeighted(Combiner):
    """Merit is how far a member's squared error on the newest chunk is below chance. The worst leaves."""

    def review(self, window: Window, chunk: Chunk) -> None:
        shares = np.bincount(chunk.labels) / len(chunk.labels)
        by_chance = np.sum(shares * (1 - shares) ** 2)
        for member, predictions in zip(window.members, window.held_out(chunk), strict=True):
            on_truth = predictions[np.arange(len(predictions)), chunk.labels]
            member.merit = float(by_chance - np.mean((1 - on_truth) ** 2))
        window.evict(worth=lambda member: member.merit)
