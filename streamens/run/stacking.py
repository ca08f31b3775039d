"""Tables of records and of labels as one."""

import pyarrow as pa

from streamens.stream.parsing.cells import Cells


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
