"""From records as dicts to columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from streamens.errors import InputError
from streamens_connectors.limits import MAX_DEPTH, MAX_FIELDS, MAX_NAME_LENGTH
from streamens_connectors.values import BLANKS, column_of

Record = dict[str, Any]

_SCALARS = frozenset({str, float, int, bool, type(None)})


def flat_record(record: Mapping[Any, Any]) -> Record:
    """One value to a field. Nested values are named by their path, as in `card.country` or `scores.0`."""
    if type(record) is dict and are_flat([record]):
        return record
    flat: Record = {}
    _flatten(record.items(), "", 1, flat)
    return flat


def spelt_record(record: Mapping[Any, Any], spellings: tuple[str, ...]) -> Record:
    """`flat_record`, with the names spelt as in `table_of`."""
    is_plain = type(record) is dict and _SCALARS.issuperset(map(type, record.values()))
    if is_plain and _are_final(tuple(record), spellings):
        return record  # type: ignore[return-value]
    flat = flat_record(record)
    return _respelt(flat, sorted(respellings(flat, spellings)))


@lru_cache(maxsize=64)
def _are_final(names: tuple[Any, ...], spellings: tuple[str, ...]) -> bool:
    """A stream's records mostly have the same names, which are then checked once."""
    return are_flat([dict.fromkeys(names)]) and not any(respellings(names, spellings))


def are_flat(records: Sequence[Record]) -> bool:
    """Whether `flat_record` would leave them all as they are. It runs no Python for a record."""
    return (
        _SCALARS.issuperset(map(type, chain.from_iterable(map(dict.values, records))))
        and max(map(len, records), default=0) <= MAX_FIELDS
        and all(
            type(name) is str and len(name) <= MAX_NAME_LENGTH and name == name.strip(BLANKS)
            for name in set().union(*records)
        )
    )


def _flatten(items: Iterable[tuple[Any, Any]], prefix: str, depth: int, flat: Record) -> None:
    if depth > MAX_DEPTH:
        raise InputError(f"nested deeper than the limit of {MAX_DEPTH}")
    for key, value in items:
        name = prefix + str(key).strip(BLANKS)
        if len(name) > MAX_NAME_LENGTH:
            raise InputError(f"a field's name is longer than the limit of {MAX_NAME_LENGTH:,} characters")
        if type(value) not in _SCALARS and (inner := _items_of(value)) is not None:
            _flatten(inner, f"{name}.", depth + 1, flat)
        elif name in flat:
            raise InputError(f"the field {name!r} is given twice")
        elif len(flat) == MAX_FIELDS:
            raise InputError(f"more fields than the limit of {MAX_FIELDS:,}")
        else:
            flat[name] = value


def _items_of(value: Any) -> Iterable[tuple[Any, Any]] | None:
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
        return enumerate(value)
    return None


def table_of(records: Sequence[Record], spellings: Iterable[str] = ()) -> pa.Table:
    """Flat records as a table. A key that is one of `spellings` in another case takes that spelling."""
    names = dict.fromkeys(chain.from_iterable(records))
    if renamed := sorted(respellings(names, spellings)):
        records = [_respelt(record, renamed) for record in records]
        names = dict.fromkeys(chain.from_iterable(records))
    columns = {name: [record.get(name) for record in records] for name in names}
    if not columns:
        return pa.table([pa.nulls(len(records))], names=[""]).select([])  # keeps the number of rows
    return pa.Table.from_arrays([column_of(values) for values in columns.values()], names=list(columns))


def _respelt(record: Record, renamed: list[tuple[str, str]]) -> Record:
    record = dict(record)
    for name, wanted in renamed:
        if name in record and wanted not in record:
            record[wanted] = record.pop(name)
    return record


def respellings(names: Iterable[str], spellings: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each name that one of `spellings` gives in another letter case, with that spelling."""
    exact = dict.fromkeys(spellings)
    by_folded = {spelling.casefold(): spelling for spelling in exact}
    for name in names:
        if name not in exact and name.casefold() in by_folded:
            yield name, by_folded[name.casefold()]
