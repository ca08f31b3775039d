"""What the readers of all formats share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamens.errors import InputError
from streamens_connectors.batch import Batch, Rejection
from streamens_connectors.limits import MAX_FIELDS, MAX_NAME_LENGTH
from streamens_connectors.records import respellings
from streamens_connectors.values import BLANKS

BATCH_ROWS = 8192  # enough to spread the cost of a call, and few enough to stay in the processor's cache


class FileOptions(NamedTuple):
    """How to read. None leaves a choice to the file's name and first lines."""

    format: str | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    header: bool | None = None
    skip_lines: int | None = None
    decimal: str | None = None
    spellings: tuple[str, ...] = ()  # a column takes the spelling of one of these that names it
    verbatim: tuple[str, ...] = ()  # columns that hold no numbers, whatever they look like
    categories: tuple[str, ...] = ()  # columns in which any word is a value, even `Total`


class FileSource(ABC):
    """One open file. Its batches are numbered by position in the file, in `unit`s from 1."""

    unit = "line"
    progress: float | None = None  # if the format knows better than the number of bytes read

    def __init__(self) -> None:
        self.fields: list[str] | None = None
        self.nominals: dict[str, list[str]] = {}
        self.notes: list[str] = []

    @abstractmethod
    def __iter__(self) -> Iterator[Batch]: ...


def column_names(header: Sequence[str], spellings: Sequence[str]) -> list[str]:
    """The header trimmed and respelt, with a name for each column that lacks one."""
    if len(header) > MAX_FIELDS:
        raise InputError(f"{len(header):,} columns are more than the limit of {MAX_FIELDS:,}")
    names = [name.strip(BLANKS) or f"c{position}" for position, name in enumerate(header, start=1)]
    for name, wanted in list(respellings(names, spellings)):
        if wanted not in names:
            names[names.index(name)] = wanted
    positions: dict[str, int] = {}
    for position, name in enumerate(names, start=1):
        if len(name) > MAX_NAME_LENGTH:
            raise InputError(f"column {position}'s name is over the limit of {MAX_NAME_LENGTH:,} characters")
        if positions.setdefault(name, position) != position:
            raise InputError(f"columns {positions[name]} and {position} are both named {name!r}: rename one")
    return names


def batch_of(
    names: list[str], rows: Sequence[Sequence[str | None]], lines: list[int], rejections: list[Rejection]
) -> Batch:
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    table = pa.Table.from_arrays([pa.array(cells, pa.string()) for cells in columns], names=names)
    return Batch(table, np.array(lines, dtype=np.int64), rejections)


def counting_from(first: int, count: int) -> NDArray[np.int64]:
    return np.arange(first, first + count, dtype=np.int64)
