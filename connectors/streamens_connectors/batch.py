"""What every source yields."""

import json
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_KINDS = b"streamens.kinds"


class Rejection(NamedTuple):
    """An input row that gave no result."""

    row: int
    cause: str


class Batch(NamedTuple):
    """Consecutive input rows: those that could be decoded, and why the others could not."""

    table: pa.Table
    rows: NDArray[np.int64]  # where each table row stands in the input, from 0; rejected rows leave gaps
    rejections: list[Rejection]


def with_kinds(table: pa.Table, kinds: Mapping[str, str]) -> pa.Table:
    """The table, carrying the kinds of field that its source's schemas have declared so far."""
    return table.replace_schema_metadata({_KINDS: json.dumps(kinds)}) if kinds else table


def declared_kinds(table: pa.Table) -> dict[str, str]:
    metadata = table.schema.metadata
    return json.loads(metadata[_KINDS]) if metadata and _KINDS in metadata else {}
