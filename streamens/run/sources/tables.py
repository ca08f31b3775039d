"""Making one Arrow table: of a Python caller's records, or of records and labels."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from streamens.stream.parsing.cells import Cells
from streamens_connectors.messages import table_from_dicts
from streamens_connectors.records import respellings

_IN_PLACE_OF_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def as_table(events: Any, spellings: Sequence[str] = ()) -> pa.Table:
    """From a frame of pandas, polars or Arrow, or from dicts. Fields are spelt as in `spellings`."""
    if isinstance(events, Mapping):
        raise TypeError("this takes many records: put a single one in a list, or call the method's _one form")
    if hasattr(events, "to_dict") and hasattr(events, "iloc"):
        table = _from_pandas(events)
    elif hasattr(events, "__arrow_c_stream__"):
        table = _without_views(_flattened(pa.table(events)))
    else:
        return table_from_dicts(events, spellings)
    return table.rename_columns(dict(respellings(table.column_names, spellings)))


def _from_pandas(frame: Any) -> pa.Table:
    """The index is not a field, and a column of objects may mix types, or nest them, as JSON does."""
    if not len(frame.columns):
        return table_from_dicts([{}] * len(frame))
    tables = [
        table_from_dicts({name: cell} for cell in cells.where(cells.notna(), None))
        if cells.dtype == object and len(cells)
        else pa.table({str(name): pa.array(cells)})
        for name, cells in frame.items()
    ]
    return _side_by_side(tables)


def _flattened(table: pa.Table) -> pa.Table:
    """A struct or a list gives a field for each of its values, as it does in a dict."""
    if not (len(table) and any(map(pa.types.is_nested, table.schema.types))):
        return table
    columns = (table.select([at]) for at in range(table.num_columns))
    return _side_by_side(
        [
            table_from_dicts(each.to_pylist()) if pa.types.is_nested(each.schema.types[0]) else each
            for each in columns
        ]
    )


def _without_views(table: pa.Table) -> pa.Table:
    """polars gives text as views, whose rows Arrow cannot filter."""
    for at, field in enumerate(table.schema):
        if field.type in _IN_PLACE_OF_VIEWS:
            table = table.set_column(at, field.name, table[at].cast(_IN_PLACE_OF_VIEWS[field.type]))
    return table


def _side_by_side(tables: list[pa.Table]) -> pa.Table:
    return pa.table({name: table[name] for table in tables for name in table.column_names})


def stacked(first: pa.Table, second: pa.Table, cells: Cells) -> pa.Table:
    """A field that they type differently becomes text, which means the same."""
    tables = [first, second]
    for name in set(first.column_names) & set(second.column_names):
        if first[name].type != second[name].type:
            tables = [
                table.set_column(table.column_names.index(name), name, cells.texts(table[name]))
                for table in tables
            ]
    return pa.concat_tables(tables, promote_options="default")
