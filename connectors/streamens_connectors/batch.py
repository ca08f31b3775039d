"""What every source yields."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


class Rejection(NamedTuple):
    """An input row that gave no result."""

    row: int
    cause: str


class Batch(NamedTuple):
    """Consecutive input rows: those that could be decoded, and why the others could not."""

    table: pa.Table
    rows: NDArray[np.int64]  # where each table row stands in the input, from 0; rejected rows leave gaps
    rejections: list[Rejection]
