"""Files, read in order as one stream of batches."""

import lzma
import os
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamens.errors import InputError
from streamens_connectors.batch import Batch, Rejection
from streamens_connectors.formats.opening import STANDARD_INPUT, open_bytes, open_source
from streamens_connectors.formats.source import BATCH_ROWS, FileOptions, FileSource

PLACED_BATCHES = 16  # how many of the latest batches keep their rows' line numbers


class _Positions(NamedTuple):
    first_row: int
    prefix: str
    positions: NDArray[np.int64]


class FileReader:
    """Yields batches once. Rows count from 0 through all the files; blank lines are not rows."""

    def __init__(self, paths: list[str], options: FileOptions) -> None:
        if not paths:
            raise InputError("no file to read")
        self.notes: list[str] = []  # what was decided about a file without being told
        self._paths, self._options = paths, options
        self._sizes = [_size(path) for path in paths]
        self._bytes_read = 0.0
        self._rows = 0
        self._first_rows: list[int] = []
        self._recent: deque[_Positions] = deque(maxlen=PLACED_BATCHES)
        self._stack = ExitStack()
        self._source = self._open(paths[0])
        self.fields = self._source.fields  # None if the format has no header
        self.nominals = self._source.nominals  # the values that the file declares for its categories
        self._options = options._replace(spellings=(*(self.fields or ()), *options.spellings))

    @property
    def progress(self) -> float | None:
        """The share of the input that has been read, if its size is known."""
        return self._bytes_read / sum(self._sizes) if all(self._sizes) else None

    def place(self, row: int) -> str:
        """Where a person can find a row."""
        for first_row, prefix, positions in self._recent.copy():  # the reading thread may add to it
            if first_row <= row < first_row + len(positions):
                return f"{prefix} {positions[row - first_row]}"
        file = int(np.searchsorted(self._first_rows, row, side="right")) - 1
        return f"{_shown(self._paths[file])}, record {row - self._first_rows[file] + 1}"

    def __iter__(self) -> Iterator[Batch]:
        with self._stack:
            for index, path in enumerate(self._paths):
                if index:
                    self._stack.close()
                    self._source = self._open(path)
                    self._compare_fields(path)
                with _blaming(path):
                    for batch in self._source:
                        self._bytes_read = sum(self._sizes[:index]) + self._done_of(self._sizes[index])
                        if len(batch.rows) or batch.rejections:
                            yield from _in_pieces(
                                self._numbered(batch, f"{_shown(path)}, {self._source.unit}")
                            )

    def close(self) -> None:
        """Reading to the end does this too."""
        self._stack.close()

    def _open(self, path: str) -> FileSource:
        self._first_rows.append(self._rows)
        with _blaming(path), ExitStack() as stack:
            self._raw = open_bytes(path, stack)
            source = open_source(path, self._raw, self._options, stack)
            self._stack.push(stack.pop_all())
        self.notes += [f"{_shown(path)}: {note}" for note in source.notes]
        return source

    def _compare_fields(self, path: str) -> None:
        if self.fields is None or self._source.fields is None:
            return
        if absent := [name for name in self.fields if name not in self._source.fields]:
            self.notes.append(f"{_shown(path)}: lacks the first file's {', '.join(map(repr, absent))}")

    def _done_of(self, size: int) -> float:
        if self._source.progress is not None:
            return size * self._source.progress
        return size if not size or self._raw.closed else min(size, self._raw.tell())

    def _numbered(self, batch: Batch, prefix: str) -> Batch:
        """From positions in one file to rows of the stream."""
        rejected = np.array([rejection.row for rejection in batch.rejections], dtype=np.int64)
        positions = np.sort(np.concatenate([batch.rows, rejected]), kind="stable")
        first = self._rows
        self._rows += len(positions)
        self._recent.append(_Positions(first, prefix, positions))
        if not batch.rejections:
            return Batch(batch.table, np.arange(first, self._rows), [])
        rows = (first + np.searchsorted(positions, rejected)).tolist()
        rejections = [Rejection(row, cause) for row, (_, cause) in zip(rows, batch.rejections, strict=True)]
        return Batch(batch.table, first + np.searchsorted(positions, batch.rows), rejections)


def read(paths: Iterable[str | os.PathLike[str]], options: FileOptions | None = None) -> FileReader:
    """CSV, JSON Lines, Parquet, ARFF or Avro, plain or compressed. The path `-` is standard input."""
    return FileReader([os.fspath(path) for path in paths], options or FileOptions())


def _in_pieces(batch: Batch) -> Iterator[Batch]:
    """Short lines after long ones make a block of very many rows, and a model's work space grows with it."""
    if len(batch.rows) <= 2 * BATCH_ROWS:
        yield batch
        return
    rejections = batch.rejections
    for start in range(0, len(batch.rows), BATCH_ROWS):
        rows = batch.rows[start : start + BATCH_ROWS]
        last = start + BATCH_ROWS >= len(batch.rows)
        among = len(rejections) if last else bisect_left(rejections, (rows[-1],))
        yield Batch(batch.table.slice(start, len(rows)), rows, rejections[:among])
        rejections = rejections[among:]


def _size(path: str) -> int:
    """0 for a pipe. A missing file is found here, before the run starts."""
    with _blaming(path):
        return 0 if path == STANDARD_INPUT else Path(path).stat().st_size


def _shown(path: str) -> str:
    return "standard input" if path == STANDARD_INPUT else path


@contextmanager
def _blaming(path: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{_shown(path)}: {error}") from None
    except UnicodeError as error:
        raise InputError(f"{_shown(path)}: {error}. Is --encoding right?") from None
    except (OSError, EOFError, lzma.LZMAError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or f"damaged or cut short: {error}"
        raise InputError(f"{_shown(path)}: {cause}") from None
