"""Sorting a batch's rows into records, labels and feedback."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


class Events(NamedTuple):
    """The accepted rows of a batch. Every array has one entry a row."""

    table: pa.Table
    rows: NDArray[np.int64]
    is_record: NDArray[np.bool_]
    has_features: NDArray[np.bool_]  # true for a label event that could be learnt without its record
    ids: list[str | None]  # empty unless events are joined by id
    seconds: NDArray[np.float64] | None
    labels: NDArray[np.int64]  # class codes, negative where there is none
    feedback: NDArray[np.int64]  # 1, 0, or negative where there is none

    @property
    def record_seconds(self) -> NDArray[np.float64] | None:
        return None if self.seconds is None else self.seconds[self.is_record]
