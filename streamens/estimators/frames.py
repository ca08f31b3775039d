"""Frames of pandas, polars or Arrow on their way into an estimator, and results of the same kind."""

from collections.abc import Iterator
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa
from river.utils.dataframe import into_frame, to_native_frame, to_native_series

from streamens.errors import InputError
from streamens.run.sources.tables import as_table
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import TableColumns
from streamens_connectors.values import plain_column


def columns_of(frame: Any, cells: Cells) -> TableColumns:
    return TableColumns(as_table(frame), cells)


def labelled_records(frame: Any, labels: Any) -> Iterator[tuple[dict[str, Any], Any]]:
    """A missing label is None, whichever way its library spells that."""
    table, series = as_table(frame), nw.from_native(_chunked(labels), series_only=True)
    if table.num_rows != len(series):
        raise InputError(f"there are {table.num_rows} records but {len(series)} labels")
    plain = pa.table([*map(plain_column, table.columns)], names=table.column_names)
    records = plain.to_pylist() if table.num_columns else [{}] * table.num_rows
    for record, label, is_missing in zip(records, series.to_list(), series.is_null().to_list(), strict=True):
        yield record, None if is_missing else label


def series_like(frame: Any, values: Any) -> Any:
    return to_native_series(values, name=None if hasattr(frame, "iloc") else "", like=_wrapped(frame))


def frame_like(frame: Any, values: Any, names: list[Any]) -> Any:
    """Only pandas can name a column by something other than text."""
    if hasattr(frame, "iloc"):
        import pandas as pd

        return pd.DataFrame(values, index=frame.index, columns=pd.Index(names, tupleize_cols=False))
    if len({*map(str, names)}) < len(names):
        raise InputError(f"the labels {names!r} do not all differ as text, so they cannot name these columns")
    return to_native_frame(dict(zip(names, values.T, strict=True)), like=_wrapped(frame))


def _wrapped(frame: Any) -> Any:
    return into_frame(pa.table(frame) if isinstance(frame, pa.RecordBatch) else frame)


def _chunked(labels: Any) -> Any:
    return pa.chunked_array([labels]) if isinstance(labels, pa.Array) else labels
