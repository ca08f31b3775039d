"""Plain decimal numerals, parsed straight from the bytes of an Arrow text column."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamens.compiled.kernel import kernel

# What became of a cell.
DONE = 0
LONG = 1  # a well-formed numeral with too many digits to round rightly here
OTHER = 2

# Up to this many digits, the digits and the power of ten are both exact, and so is their rounded quotient.
EXACT_DIGITS = 15
POWERS_OF_TEN = np.array([float(10**power) for power in range(EXACT_DIGITS + 1)])
MOST_DIGITS = 100  # more could pass MAX_MAGNITUDE, and are left to the caller to clip

_ONE = np.uint64(1)
_SPACE, _MINUS, _POINT, _ZERO, _NINE = b" -.09"


def parse_numerals(texts: pa.StringArray) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """The value of each cell such as `-12.5`, and the positions of the cells that are anything else.

    Those, like empty cells, are NaN. Arrow's own cast is several times slower, and fails on the first word.
    """
    if texts.null_count:
        texts = texts.fill_null("")
    _, offsets, data = texts.buffers()
    values = np.empty(len(texts))
    outcomes = np.zeros(len(texts), dtype=np.uint8)
    if not len(texts) or not _parse(
        _read_only(offsets, np.int32)[texts.offset :], _read_only(data or b"", np.uint8), values, outcomes
    ):
        return values, np.empty(0, dtype=np.intp)
    if len(long := np.flatnonzero(outcomes == LONG)):
        values[long] = texts.take(long).cast(pa.float64()).to_numpy()
    return values, np.flatnonzero(outcomes == OTHER)


def _read_only(buffer: pa.Buffer, dtype: type[np.integer]) -> NDArray[np.integer]:
    """Arrow's buffers may or may not be writable, and numba would compile for each."""
    view = memoryview(buffer).toreadonly()
    return np.frombuffer(view, dtype, count=len(view) // dtype().itemsize)


@kernel
def _parse(
    offsets: NDArray[np.integer],
    data: NDArray[np.integer],
    values: NDArray[np.float64],
    outcomes: NDArray[np.uint8],
) -> int:
    """Returns how many cells are not done."""
    left = 0
    for cell in range(len(values)):
        # Unsigned, so that numba does not test each index for counting from the end.
        start, stop = np.uint64(offsets[cell]), np.uint64(offsets[cell + 1])
        if stop - start == _ONE and _ZERO <= data[start] <= _NINE:
            values[cell] = data[start] - _ZERO
            continue
        values[cell] = np.nan
        if start == stop:
            continue
        at = start
        while at + _ONE < stop and data[at] == _SPACE:
            at += _ONE
        padded = at > start
        negative = data[at] == _MINUS
        at += np.uint64(negative)
        whole, digits, before_point = np.int64(0), 0, -1
        while at < stop:
            if _ZERO <= data[at] <= _NINE:
                whole = whole * 10 + (data[at] - _ZERO)
                digits += 1
            elif data[at] == _POINT and before_point < 0:
                before_point = digits
            else:
                break
            at += _ONE
        if at < stop or digits == 0 or digits > EXACT_DIGITS:
            outcomes[cell] = LONG if at == stop and 0 < digits <= MOST_DIGITS and not padded else OTHER
            left += 1
        else:
            size = whole / POWERS_OF_TEN[digits - before_point if before_point >= 0 else 0]
            values[cell] = -size if negative else size
    return left
