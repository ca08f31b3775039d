"""Parquet. Nested columns are named by their path, as in JSON."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from numpy.typing import NDArray

from streamens.errors import InputError
from streamens_connectors.batch import Batch, Rejection
from streamens_connectors.formats.source import (
    BATCH_ROWS,
    FileOptions,
    FileSource,
    column_names,
    counting_from,
)
from streamens_connectors.limits import MAX_CELLS
from streamens_connectors.records import flat_record, table_of

READ_BUFFER_BYTES = 2**16  # for each column; with none, Arrow loads a whole row group


class ParquetSource(FileSource):
    unit = "row"

    def __init__(self, stream: BinaryIO, options: FileOptions) -> None:
        super().__init__()
        self._file = pyarrow.parquet.ParquetFile(
            stream,
            buffer_size=READ_BUFFER_BYTES,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",  # as nanoseconds, Spark's 9999-12-31 would wrap round to 1816
        )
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
            rows = counting_from(done + 1, batch.num_rows)
            done += batch.num_rows
            self.progress = done / self._file.metadata.num_rows
            yield self._without_lists(table, rows) if self._lists else Batch(table, rows, [])

    def _without_lists(self, table: pa.Table, rows: NDArray[np.int64]) -> Batch:
        lists = {name: table[name].combine_chunks() for name in self._lists}
        records, rejections, kept = [], [], np.ones(len(rows), dtype=np.bool_)
        for index, row in enumerate(rows.tolist()):
            try:
                cells = {name: lists[name][index].as_py(maps_as_pydicts="lossy") for name in lists}
                records.append(flat_record(cells))
            except (ValueError, OverflowError) as error:  # past a limit of ours, or of Python's dates
                rejections.append(Rejection(row, str(error)))
                kept[index] = False
        plain, items = table.filter(kept).drop_columns(self._lists), table_of(records, self._spellings)
        for name, column in zip(items.column_names, items.columns, strict=True):
            if name in self._names and name not in lists:
                raise InputError(f"{name!r} names both a column and an item of a list: rename one")
            plain = plain.append_column(name, column)
        return Batch(plain, rows[kept], rejections)


def _without_structs(table: pa.Table) -> pa.Table:
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table
