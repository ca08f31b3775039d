"""Parquet. Nested columns are named by their path, as in JSON."""

from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet

from streamens_connectors.batch import Batch
from streamens_connectors.formats.source import BATCH_ROWS, FileOptions, Source, column_names, counting_from
from streamens_connectors.limits import MAX_CELLS
from streamens_connectors.messages import table_from_dicts

READ_BUFFER_BYTES = 2**16  # for each column; with none, Arrow loads a whole row group


class ParquetSource(Source):
    unit = "row"

    def __init__(self, stream: BinaryIO, options: FileOptions) -> None:
        super().__init__()
        self._file = pyarrow.parquet.ParquetFile(stream, buffer_size=READ_BUFFER_BYTES, pre_buffer=False)
        self._spellings = options.spellings
        empty = _without_structs(self._file.schema_arrow.empty_table())
        self._names = column_names(empty.column_names, options.spellings)
        # What fields a list or a map gives is only known from its values.
        types = dict(zip(self._names, empty.schema.types, strict=True))
        self._lists = [name for name, kind in types.items() if pa.types.is_nested(kind)]
        self.fields = None if self._lists else self._names
        self.progress = 0.0

    def __iter__(self) -> Iterator[Batch]:
        done = 0
        batch_size = min(
            BATCH_ROWS // 8 if self._lists else BATCH_ROWS, MAX_CELLS // max(1, len(self._names))
        )
        for batch in self._file.iter_batches(batch_size, use_threads=False):
            batch.validate(full=True)
            table = _without_structs(pa.Table.from_batches([batch])).rename_columns(self._names)
            if self._lists:
                records = table.select(self._lists).to_pylist(maps_as_pydicts="lossy")
                items = table_from_dicts(records, self._spellings)
                table = table.drop_columns(self._lists)
                for name, column in zip(items.column_names, items.columns, strict=True):
                    table = table.append_column(name, column)
            done += batch.num_rows
            self.progress = done / self._file.metadata.num_rows
            yield Batch(table, counting_from(done - batch.num_rows + 1, batch.num_rows), [])


def _without_structs(table: pa.Table) -> pa.Table:
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table
