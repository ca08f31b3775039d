"""A batch's cells by field, whether they came as an Arrow table or as dicts. An absent field is missing."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from itertools import accumulate, compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamens.arrays import Flags, Floats
from streamens.stream.parsing.cells import Cells, distinct
from streamens.stream.parsing.units import ANY_UNIT


class Columns(ABC):
    """Answers about text are 1, 0, or NaN where a cell is missing. No array that it gives may be changed."""

    rows: int

    def __init__(self, cells: Cells) -> None:
        self.cells = cells

    @property
    @abstractmethod
    def names(self) -> Collection[str]: ...

    @abstractmethod
    def where(self, chosen: Flags) -> "Columns": ...

    @abstractmethod
    def beside(self, fields: Mapping[str, Floats | list[str | None]]) -> "Columns":
        """With these further fields, which replace any of the same name."""

    @abstractmethod
    def numbers(self, name: str | None, unit: str = ANY_UNIT) -> Floats: ...

    @abstractmethod
    def texts(self, name: str | None) -> list[str | None]: ...

    @abstractmethod
    def keys(self, name: str | None) -> list[str | None]: ...

    @abstractmethod
    def present(self, name: str | None) -> Flags: ...

    @abstractmethod
    def distinct(self, name: str | None) -> tuple[list[Any], NDArray[np.integer]]:
        """Raw values in order of arrival, with few repeats or none, and each cell's place among them."""

    @abstractmethod
    def key_bytes(self, name: str) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
        """Where each key starts and the last one ends, in their UTF-8. A missing one is empty."""

    @abstractmethod
    def same(self, name: str, other: str) -> Floats: ...

    @abstractmethod
    def among(self, name: str, keys: list[str | None]) -> Flags: ...

    @abstractmethod
    def matches(self, name: str, test: str, text: str) -> Floats:
        """`test` is one of TEXT_TESTS."""


# For a column, and for one text.
TEXT_TESTS: dict[str, tuple[Callable[..., Any], Callable[[str, str], bool]]] = {
    "contains": (pc.match_substring, str.__contains__),
    "starts_with": (pc.starts_with, str.startswith),
    "ends_with": (pc.ends_with, str.endswith),
}


class TableColumns(Columns):
    """Each field is read once, however many conditions name it."""

    def __init__(self, table: pa.Table, cells: Cells) -> None:
        super().__init__(cells)
        self.table, self.rows = table, table.num_rows
        self._numbers: dict[tuple[str | None, str], Floats] = {}
        self._keys: dict[str | None, pa.StringArray] = {}

    @property
    def names(self) -> Collection[str]:
        return self.table.column_names  # type: ignore[no-any-return]

    def where(self, chosen: Flags) -> "TableColumns":
        return self if chosen.all() else TableColumns(self.table.filter(chosen), self.cells)

    def beside(self, fields: Mapping[str, Floats | list[str | None]]) -> "TableColumns":
        table = self.table.drop_columns([name for name in fields if name in self.names])
        for name, cells in fields.items():
            table = table.append_column(name, pa.array(cells, from_pandas=True))
        return TableColumns(table, self.cells)

    def numbers(self, name: str | None, unit: str = ANY_UNIT) -> Floats:
        if (name, unit) not in self._numbers:
            self._numbers[name, unit] = self.cells.numbers(column(self.table, name), unit)
        return self._numbers[name, unit]

    def texts(self, name: str | None) -> list[str | None]:
        return self.cells.texts(column(self.table, name)).to_pylist()  # type: ignore[no-any-return]

    def keys(self, name: str | None) -> list[str | None]:
        return self._key_column(name).to_pylist()  # type: ignore[no-any-return]

    def present(self, name: str | None) -> Flags:
        return self.cells.present(column(self.table, name))

    def distinct(self, name: str | None) -> tuple[list[Any], NDArray[np.integer]]:
        return distinct(column(self.table, name))

    def key_bytes(self, name: str) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
        return bytes_of_column(self._key_column(name))

    def same(self, name: str, other: str) -> Floats:
        return np.asarray(pc.equal(self._key_column(name), self._key_column(other)).cast(pa.float64()))

    def among(self, name: str, keys: list[str | None]) -> Flags:
        return np.asarray(pc.is_in(self._key_column(name), pa.array(keys, pa.string())))

    def matches(self, name: str, test: str, text: str) -> Floats:
        texts = self.cells.texts(column(self.table, name))
        return np.asarray(TEXT_TESTS[test][0](texts, text).cast(pa.float64()))

    def _key_column(self, name: str | None) -> pa.StringArray:
        if name not in self._keys:
            self._keys[name] = self.cells.keys(column(self.table, name))
        return self._keys[name]


class DictColumns(Columns):
    """For one flat record or a few, where making a table would cost more than all the rest."""

    def __init__(self, records: list[dict[str, Any]], cells: Cells) -> None:
        self.cells, self.records, self.rows = cells, records, len(records)

    @property
    def names(self) -> Collection[str]:
        return set().union(*self.records)

    def where(self, chosen: Flags) -> "DictColumns":
        return DictColumns(list(compress(self.records, chosen.tolist())), self.cells)

    def beside(self, fields: Mapping[str, Floats | list[str | None]]) -> "DictColumns":
        lists = {name: cells if isinstance(cells, list) else cells.tolist() for name, cells in fields.items()}
        added = ({name: cells[row] for name, cells in lists.items()} for row in range(self.rows))
        return DictColumns([own | more for own, more in zip(self.records, added, strict=True)], self.cells)

    def numbers(self, name: str | None, unit: str = ANY_UNIT) -> Floats:
        return np.array([self.cells.number(value, unit) for value in self._values(name)], np.float64)

    def texts(self, name: str | None) -> list[str | None]:
        return [*map(self.cells.text, self._values(name))]

    def keys(self, name: str | None) -> list[str | None]:
        return [*map(self.cells.key, self._values(name))]

    def present(self, name: str | None) -> Flags:
        return np.array([text is not None for text in self.texts(name)], np.bool_)

    def distinct(self, name: str | None) -> tuple[list[Any], NDArray[np.integer]]:
        return self._values(name), np.arange(self.rows)

    def key_bytes(self, name: str) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
        return bytes_of_list(self.keys(name))

    def same(self, name: str, other: str) -> Floats:
        pairs = zip(self.keys(name), self.keys(other), strict=True)
        return np.array([np.nan if None in pair else pair[0] == pair[1] for pair in pairs], np.float64)

    def among(self, name: str, keys: list[str | None]) -> Flags:
        return np.array([key in keys for key in self.keys(name)], np.bool_)

    def matches(self, name: str, test: str, text: str) -> Floats:
        holds = TEXT_TESTS[test][1]
        return np.array([np.nan if own is None else holds(own, text) for own in self.texts(name)], np.float64)

    def _values(self, name: str | None) -> list[Any]:
        return [record.get(name) for record in self.records]  # type: ignore[arg-type]


def bytes_of_column(keys: pa.StringArray) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    keys = keys.fill_null("")
    _, offsets, text = keys.buffers()
    starts = np.frombuffer(offsets, dtype=np.int32)[keys.offset : keys.offset + len(keys) + 1]
    return starts.copy(), np.frombuffer(text or b"", dtype=np.uint8).copy()


def bytes_of_list(keys: list[str | None]) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    encoded = [(key or "").encode() for key in keys]
    starts = np.array([0, *accumulate(map(len, encoded))], np.int32)
    return starts, np.frombuffer(bytearray().join(encoded), np.uint8)


def column(table: pa.Table, name: str | None) -> pa.Array:
    """A field's cells, all missing if the table lacks it."""
    return table[name].combine_chunks() if name in table.schema.names else pa.nulls(table.num_rows)
