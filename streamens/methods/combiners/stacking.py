"""Stacking by non-negative least squares (Breiman, 1996)."""

import numpy as np

from streamens.libraries import repeatably
from streamens.methods.combiners.combiner import Combiner
from streamens.methods.window.window import Window
from streamens.models.history import Chunk

RIDGE = 1.0  # as if by one record; members that say the same then share their weight


class Stacking(Combiner):
    """A regression from the members' held-out outputs on the newest chunk to its true classes.

    The members are fitted jointly, so one that only repeats another adds nothing to their weight.
    """

    needs_probabilities = False

    def review(self, window: Window, chunk: Chunk) -> None:
        from sklearn.linear_model import Ridge

        window.evict()
        outputs = window.held_out(chunk).reshape(len(window.members), -1).T
        truth = np.eye(chunk.classes)[chunk.labels].ravel()
        with repeatably():
            learner = Ridge(RIDGE, fit_intercept=False, positive=True).fit(outputs, truth)
        for member, weight in zip(window.members, learner.coef_.tolist(), strict=True):
            member.merit = weight
