"""Reads a small file whole, for the tests of each format."""

from typing import NamedTuple

from streamens_connectors.files import FileReader, read
from streamens_connectors.formats.source import FileOptions


class Contents(NamedTuple):
    records: list[dict]
    rows: list[int]
    rejected: list[tuple[int, str, str]]  # the row, its place within the file, and the cause
    reader: FileReader


def contents(*paths, **options):
    reader = read(paths, FileOptions(**options))
    records, rows, rejected = [], [], []
    for batch in reader:
        records += batch.table.to_pylist()
        rows += batch.rows.tolist()
        rejected += [(row, reader.place(row).rpartition(", ")[2], cause) for row, cause in batch.rejections]
    return Contents(records, rows, rejected, reader)


def saved(folder, name, text):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path
