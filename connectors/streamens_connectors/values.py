"""Values and columns of any type, brought down to text, numbers and booleans."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

# What is trimmed from a cell or a name. Python's and Arrow's own ideas of white space differ.
BLANKS = (
    " \t\r\n\v\f\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}\N{ZERO WIDTH SPACE}\ufeff"
)

_EXACT_WHOLE = 2**53  # every whole number up to here is a float
_TYPE_OF = {str: pa.string(), float: pa.float64(), int: pa.int64(), bool: pa.bool_()}
_PLAIN_IDS = {kind.id for kind in _TYPE_OF.values()}  # a type itself is slow to hash


def spell(value: Any) -> str | None:
    """A value as text, or None for a null. 1 and 1.0 are spelt alike, since they may share a column."""
    if isinstance(value, np.generic):
        value = str(value) if isinstance(value, np.datetime64) and not np.isnat(value) else value.item()
    if isinstance(value, float):
        if math.isnan(value):
            return None
        return str(int(value)) if value.is_integer() and abs(value) <= _EXACT_WHOLE else repr(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if value is None or type(value).__name__ in ("NAType", "NaTType"):  # pandas' nulls
        return None
    return str(value)


def column_of(values: Sequence[Any]) -> pa.Array:
    """A typed column where the values agree, and otherwise text, so that none changes its meaning."""
    types = set(map(type, values)) - {type(None)}
    try:
        if types == {int, float}:
            return pa.array(values, pa.float64())
        if len(types) == 1 and (arrow_type := _TYPE_OF.get(types.pop())):
            return pa.array(values, arrow_type)
    except (OverflowError, pa.ArrowInvalid):
        pass  # a whole number that the column's type cannot hold exactly
    return pa.array([spell(value) for value in values], pa.string())


def plain_column(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The column in one piece, as string, float64, int64 or bool."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    kind = column.type
    if kind.id in _PLAIN_IDS:
        return column
    if pa.types.is_dictionary(kind):
        return plain_column(plain_column(column.dictionary).take(column.indices))
    if pa.types.is_floating(kind):
        return column.cast(pa.float64())
    if pa.types.is_duration(kind):
        return pa.array(column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
    if pa.types.is_timestamp(kind):
        # In UTC, and no finer than Python's times. Making a coarse unit finer could overflow.
        column = column.cast(pa.timestamp("us" if kind.unit == "ns" else kind.unit), safe=False)
    try:
        if not isinstance(kind, pa.BaseExtensionType):
            return column.cast(pa.int64() if pa.types.is_integer(kind) else pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        pass
    return pa.array([spell(value) for value in column.to_pylist()], pa.string())
