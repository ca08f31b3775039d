"""JSON in and out: the one decoder for JSON Lines and for Kafka."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamens.errors import InputError
from streamens_connectors.batch import Batch, Rejection
from streamens_connectors.limits import MAX_CELLS, MAX_DEPTH, MAX_FIELDS, MAX_RECORD_BYTES, TOO_LARGE
from streamens_connectors.records import Record, are_flat, flat_record, respellings, spelt_record, table_of
from streamens_connectors.values import column_of

Rows = Sequence[int] | NDArray[np.int64]

_DECODER = msgspec.json.Decoder(dict[str, Any])
_ENCODER = msgspec.json.Encoder()
_FAILURES = (msgspec.MsgspecError, ValueError, RecursionError)
# Decoded JSON can take thirty times the room of its text, so large batches are checked a record at a time.
_MOST_BYTES_AT_ONCE = MAX_RECORD_BYTES
_SAMPLED = 16
_SURROGATE = re.compile("[\\ud800-\\udfff]")


def decode_in_parts(
    payloads: Sequence[bytes | None], rows: Rows, spellings: Sequence[str] = ()
) -> Iterator[Batch]:
    """One JSON object from each payload, in one batch unless they share so few fields that it would be huge.

    `rows` are their places in the input. A key that differs from one of `spellings` only in letter case
    takes that spelling.
    """
    if (table := _flat_table(payloads, spellings)) is not None:
        yield Batch(table, np.asarray(rows, dtype=np.int64), [])
        return
    records, accepted, rejections = _records(payloads, rows)
    if len(records) > 1 and len(records) * len(set().union(*records)) > MAX_CELLS:
        del records
        half = len(payloads) // 2
        yield from decode_in_parts(payloads[:half], rows[:half], spellings)
        yield from decode_in_parts(payloads[half:], rows[half:], spellings)
    else:
        yield Batch(table_of(records, spellings), accepted, rejections)


def table_from_dicts(dicts: Iterable[Mapping[Any, Any]], spellings: Iterable[str] = ()) -> pa.Table:
    """A Python caller's records, read as the same JSON would be."""
    records: list[Any] = list(dicts)
    if set(map(type, records)) != {dict} or not are_flat(records):
        for index, record in enumerate(records):
            if not isinstance(record, Mapping):
                raise InputError(f"record {index} is a {type(record).__name__}, not a dict")
            try:
                records[index] = flat_record(record)
            except InputError as error:
                raise InputError(f"record {index}: {error}") from None
    try:
        return table_of(records, spellings)
    except UnicodeEncodeError as error:
        raise InputError(f"a record holds text that is not Unicode: {error.object[:40]!r}") from None


def record_from_dict(given: Mapping[Any, Any], spellings: tuple[str, ...] = ()) -> Record:
    """A Python caller's one record, flat and spelt as in the table that `table_from_dicts` would make."""
    if not isinstance(given, dict | Mapping):
        raise InputError(f"the record is a {type(given).__name__}, not a dict")
    record = spelt_record(given, spellings)
    for text in record.values():
        if type(text) is str and not text.isascii() and _SURROGATE.search(text):
            raise InputError(f"a record holds text that is not Unicode: {text[:40]!r}")
    return record


def encode(table: pa.Table) -> list[bytes]:
    """One JSON object for each row. NaN becomes null."""
    names, columns = tuple(table.column_names), [column.to_pylist() for column in table.columns]
    if names and all(map(str.isidentifier, names)):  # as in all results; a struct is quicker than a dict
        return list(map(_ENCODER.encode, map(_flat_struct(names), *columns)))
    return [_ENCODER.encode(dict(zip(names, row, strict=True))) for row in zip(*columns, strict=True)]


def _flat_table(payloads: Sequence[Any], spellings: Iterable[str]) -> pa.Table | None:
    """The usual case, twice as fast: all are flat objects, and the first few show every key."""
    try:
        if max(map(len, payloads)) > _MOST_BYTES_AT_ONCE // _SAMPLED:
            return None
        sample = list(map(_DECODER.decode, payloads[:_SAMPLED]))
        names = tuple(sorted(set().union(*sample)))
        if not 0 < len(names) * len(payloads) <= MAX_CELLS or len(names) > MAX_FIELDS:
            return None
        if not are_flat(sample) or any(respellings(names, spellings)):
            return None
        structs = map(msgspec.json.Decoder(_flat_struct(names)).decode, payloads)
        columns = zip(*map(msgspec.structs.astuple, structs), strict=True)
        return pa.Table.from_arrays(list(map(column_of, columns)), names=list(names))
    except (*_FAILURES, TypeError):
        return None


@lru_cache(maxsize=16)
def _flat_struct(names: tuple[str, ...]) -> type[msgspec.Struct]:
    keys = {f"field_{index}": name for index, name in enumerate(names)}
    fields: list[Any] = [(field, str | float | int | bool | None, None) for field in keys]
    return msgspec.defstruct("Flat", fields, rename=keys, forbid_unknown_fields=True, gc=False)


def _records(payloads: Sequence[Any], rows: Rows) -> tuple[list[Record], NDArray[np.int64], list[Rejection]]:
    try:
        if sum(map(len, payloads)) <= _MOST_BYTES_AT_ONCE:
            records = list(map(_DECODER.decode, payloads))
            if not are_flat(records):
                records = list(map(flat_record, records))
            return records, np.asarray(rows, dtype=np.int64), []
    except (*_FAILURES, TypeError):
        pass
    records, accepted, rejections = [], [], []
    for payload, row in zip(payloads, rows, strict=True):
        try:
            records.append(flat_record(_object(payload)))
            accepted.append(row)
        except InputError as error:
            rejections.append(Rejection(int(row), str(error)))
    return records, np.array(accepted, dtype=np.int64), rejections


def _object(payload: bytes | None) -> Record:
    if not payload:
        raise InputError("the message is empty")
    if len(payload) > MAX_RECORD_BYTES:
        raise InputError(TOO_LARGE)
    try:
        try:
            return _DECODER.decode(payload.removeprefix(b"\xef\xbb\xbf"))
        except msgspec.DecodeError:
            # Not JSON, but Python writes them, and they are common in what its programs send.
            if b"NaN" not in payload and b"Infinity" not in payload:
                raise
            return _DECODER.decode(
                _ENCODER.encode(json.loads(payload.decode("utf-8-sig"), parse_constant=_word))
            )
    except RecursionError:
        raise InputError(f"nested deeper than the limit of {MAX_DEPTH}") from None
    except UnicodeError:
        raise InputError("not valid UTF-8") from None
    except _FAILURES as error:
        raise InputError(f"not a JSON object: {error}") from None


def _word(constant: str) -> str | None:
    return None if constant == "NaN" else constant.lower().removesuffix("inity")
