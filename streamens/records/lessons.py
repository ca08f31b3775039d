"""Answers to learn from, and when."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

NO_ANSWER = -1
CARRIED = -1  # in place of a serial: the answer brings its own features

Answers: TypeAlias = NDArray[Any]  # whole codes, negative where there is none; or numbers, and NaN


def is_given(answers: Answers) -> NDArray[np.bool_]:
    return ~np.isnan(answers) if answers.dtype.kind == "f" else answers >= 0


class Lessons(NamedTuple):
    """The labels, or the anomaly feedback, that fall due during one batch of records, in order."""

    after: NDArray[np.int64]  # how many of the batch's records are scored before this is learnt
    serial: NDArray[np.int64]  # which record it is about: the stream's accepted records count from 0
    answer: Answers  # a class's code or a number; for feedback, 1 confirms and 0 dismisses

    @classmethod
    def none(cls) -> "Lessons":
        return cls(*np.empty((3, 0), dtype=np.int64))

    def between(self, start: int, stop: int, scored: int = 0) -> "Lessons":
        """A stretch of the lessons, for the part of the batch that follows its first `scored` records."""
        return Lessons(self.after[start:stop] - scored, self.serial[start:stop], self.answer[start:stop])
