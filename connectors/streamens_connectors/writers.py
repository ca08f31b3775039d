"""Results to a file: CSV, JSON Lines or Parquet, by its extension."""

import os
import stat
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streamens.errors import ConfigError, OutputError
from streamens_connectors.messages import encode

ROW_GROUP_ROWS = 65_536

# A spreadsheet runs a cell that starts like this, unless it is a number.
_FORMULA = r"^\s*[-=+@]|^[\t\r]"
_NUMBER = r"^[-+]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"


class Writer(ABC):
    """Every method raises OutputError if the disk is full or the pipe is closed."""

    def __init__(self, path: Path, file: BinaryIO, schema: pa.Schema) -> None:
        self._path, self._file, self._schema = path, file, schema

    def write(self, table: pa.Table) -> None:
        if table.num_rows:
            with _reporting(self._path):
                self._write(table)
                self._file.flush()  # someone may be following the file

    def write_objects(self, objects: Sequence[Mapping[str, Any]]) -> None:
        """Rows that may hold lists and dicts. Where a format has only cells, each is one cell of JSON."""
        rows = [{name: _cell(value) for name, value in each.items()} for each in objects]
        self.write(pa.Table.from_pylist(rows, self._schema))

    def flush(self) -> int:
        """Puts what was written on the disk, and returns the size to resume at."""
        with _reporting(self._path):
            self._file.flush()
            if not stat.S_ISREG(os.fstat(self._file.fileno()).st_mode):
                return 0
            os.fsync(self._file.fileno())
            return self._file.tell()

    def close(self) -> None:
        if not self._file.closed:
            with _reporting(self._path), self._file:
                self._finish()

    def _begin(self) -> None:  # noqa: B027
        """Writes what a new file starts with."""

    @abstractmethod
    def _write(self, table: pa.Table) -> None: ...

    def _finish(self) -> None:  # noqa: B027
        """Writes what the file ends with."""


class _CsvWriter(Writer):
    """Leaves out a column of lists, which has no place in a cell."""

    def _begin(self) -> None:
        names = _defused(pa.array(_flat_names(self._schema), pa.string())).to_pylist()
        quoted = [n if n.isidentifier() else '"{}"'.format(n.replace('"', '""')) for n in names]
        self._file.write(f"{','.join(quoted)}\n".encode())

    def _write(self, table: pa.Table) -> None:
        table = table.select(_flat_names(table.schema))
        columns = [_for_csv(column) for column in table.columns]
        text = pa.BufferOutputStream()
        options = pyarrow.csv.WriteOptions(include_header=False)
        pyarrow.csv.write_csv(pa.table(columns, names=table.column_names), text, options)
        self._file.write(text.getvalue())


class _JsonLinesWriter(Writer):
    def write_objects(self, objects: Sequence[Mapping[str, Any]]) -> None:
        with _reporting(self._path):
            self._file.write(msgspec.json.Encoder().encode_lines(objects))
            self._file.flush()

    def _write(self, table: pa.Table) -> None:
        self._file.write(b"\n".join([*encode(table), b""]))


class _ParquetWriter(Writer):
    def _begin(self) -> None:
        from pyarrow.parquet import ParquetWriter

        self._parquet = ParquetWriter(self._file, self._schema)
        self._waiting: list[pa.Table] = []

    def _write(self, table: pa.Table) -> None:
        self._waiting.append(table)
        if sum(map(len, self._waiting)) >= ROW_GROUP_ROWS:
            self._write_row_group()

    def _write_row_group(self) -> None:
        tables, self._waiting = self._waiting, []
        if tables:
            self._parquet.write_table(pa.concat_tables(tables))

    def _finish(self) -> None:
        with self._parquet:
            self._write_row_group()


_WRITERS: dict[str, type[Writer]] = {
    ".csv": _CsvWriter,
    ".jsonl": _JsonLinesWriter,
    ".ndjson": _JsonLinesWriter,
    ".parquet": _ParquetWriter,
}


def check_writable(path: Path) -> None:
    """Refuses what `open_writer` would, and changes nothing."""
    _kind_of(path)
    if path.parent.is_dir() and not os.access(path if path.exists() else path.parent, os.W_OK):
        raise OutputError(f"{path}: cannot be written: Permission denied")


def _kind_of(path: Path) -> type[Writer]:
    if (kind := _WRITERS.get(path.suffix.lower())) is None:
        raise ConfigError(f"{path}: the output's name must end in .csv, .jsonl or .parquet")
    return kind


def open_writer(path: str | os.PathLike[str], schema: pa.Schema, resume_at: int | None = None) -> Writer:
    """Starts the file afresh, or cuts it back to a size that `flush` gave."""
    path = Path(path)
    kind = _kind_of(path)
    if resume_at and kind is _ParquetWriter:
        raise ConfigError(f"{path}: a Parquet file cannot be continued. Write .csv or .jsonl to resume a run")
    with _reporting(path):
        if resume_at:
            return kind(path, _cut_back(path, resume_at), schema)
        writer = kind(path, path.open("wb"), schema)
        writer._begin()
        return writer


def refuse_overwriting(path: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Sees through links, and through a shell's `<` when an input is `-`."""
    for source in inputs:
        same = False
        with suppress(OSError):
            read = os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat()
            same = os.path.samestat(read, Path(path).stat())
        if same:
            raise ConfigError(f"{os.fspath(path)} is an input of this run, and will not be overwritten")


def _cut_back(path: Path, size: int) -> BinaryIO:
    if not path.exists() or path.stat().st_size < size:
        raise OutputError(f"{path}: no longer holds the {size:,} bytes that the run had written to it")
    os.truncate(path, size)
    return path.open("ab")


def _cell(value: Any) -> Any:
    return msgspec.json.encode(value).decode() if isinstance(value, list | dict) else value


def _flat_names(schema: pa.Schema) -> list[str]:
    return [field.name for field in schema if not pa.types.is_nested(field.type)]


def _for_csv(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), None, column)
    if pa.types.is_dictionary(column.type) or pa.types.is_large_string(column.type):
        column = column.cast(pa.string())
    return _defused(column) if pa.types.is_string(column.type) else column


def _defused(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """A leading apostrophe makes a spreadsheet show a formula as text."""
    live = pc.match_substring_regex(texts, _FORMULA)
    if not pc.any(live).as_py():
        return texts
    live = pc.and_not(live, pc.match_substring_regex(texts, _NUMBER))
    return pc.if_else(live, pc.binary_join_element_wise("'", texts, ""), texts)


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"{path}: cannot be written: {error.strerror or error}") from None
