"""From a path to the reader of its format."""

import io
import lzma
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, cast

import pyarrow as pa

from streamens.errors import InputError
from streamens_connectors.formats.arff import ArffSource
from streamens_connectors.formats.delimited import CsvSource
from streamens_connectors.formats.json_lines import JsonLinesSource
from streamens_connectors.formats.lines import Lines
from streamens_connectors.formats.source import FileOptions, FileSource
from streamens_connectors.schemas import require_extra

STANDARD_INPUT = "-"

_CODECS = {b"\x1f\x8b": "gzip", b"BZh9": "bz2", b"\x28\xb5\x2f\xfd": "zstd", b"\x04\x22\x4d\x18": "lz4"}
_CODECS |= {b"BZh%d1AY" % level: "bz2" for level in range(1, 9)}
# A skippable frame, with which pzstd begins its files.
_CODECS |= {bytes([first]) + b"\x2a\x4d\x18": "zstd" for first in range(0x50, 0x60)}
_XZ, _ZIP, _PARQUET = b"\xfd7zXZ", b"PK\x03\x04", b"PAR1\x15"
_AVRO = b"Obj\x01"
_FORMATS = {
    **dict.fromkeys([".csv", ".tsv"], "csv"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    ".parquet": "parquet",
    ".arff": "arff",
    ".avro": "avro",
}
_TEXT_SOURCES: dict[str, Callable[[Lines, FileOptions], FileSource]] = {
    "csv": CsvSource,
    "jsonl": JsonLinesSource,
    "arff": ArffSource,
}


def open_bytes(path: str, stack: ExitStack) -> io.BufferedReader:
    if path == STANDARD_INPUT:
        return cast(io.BufferedReader, sys.stdin.buffer)
    return stack.enter_context(Path(path).open("rb"))


def open_source(path: str, raw: io.BufferedReader, options: FileOptions, stack: ExitStack) -> FileSource:
    if not hasattr(raw, "peek"):
        raw = io.BufferedReader(raw)
    stream = _decompressed(raw)
    start = stream.peek(len(_PARQUET))
    if start.startswith(_ZIP):
        raise InputError("this is a zip archive or a spreadsheet. Unpack it, or save it as CSV")
    by_name = [_FORMATS[suffix] for suffix in Path(path.lower()).suffixes[-2:] if suffix in _FORMATS]
    chosen = options.format or ("parquet" if start.startswith(_PARQUET) else by_name[-1] if by_name else None)
    if chosen == "avro" or (start.startswith(_AVRO) and not options.format):
        require_extra("reading Avro", "fastavro")
        from streamens_connectors.formats.avro import AvroSource

        return AvroSource(stream, options)
    if chosen == "parquet":
        from streamens_connectors.formats.parquet import ParquetSource

        return ParquetSource(stream if stream is raw and raw.seekable() else _spooled(stream, stack), options)
    lines = Lines(stream, options.encoding)
    return _TEXT_SOURCES[chosen or _format_of(lines)](lines, options)


def _decompressed(raw: io.BufferedReader) -> io.BufferedReader:
    start = raw.peek(len(_XZ))
    if start.startswith(_XZ):
        return io.BufferedReader(lzma.LZMAFile(raw))
    for magic, codec in _CODECS.items():
        if start.startswith(magic):
            return io.BufferedReader(pa.CompressedInputStream(raw, codec))
    return raw


def _spooled(stream: BinaryIO, stack: ExitStack) -> BinaryIO:
    """Parquet keeps its index at the end, so a pipe has to be written down first."""
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    return copy


def _format_of(lines: Lines) -> str:
    first = next((text for line in lines.upcoming() if (text := line.strip()) and text[0] != "%"), "")
    if first.lower().startswith(("@relation", "@attribute")):
        return "arff"
    return "jsonl" if first == "[" or first.startswith(("{", "[{")) else "csv"
