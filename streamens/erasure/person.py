"""Finding a person's records by one field's value, and the other values that nobody else has had."""

from typing import NamedTuple

import numpy as np

from streamens.arrays import Flags, Floats, Ints
from streamens.config.schema import Config
from streamens.erasure.stores import Store, stores
from streamens.features.coders import hash_codes, shortened
from streamens.features.focus import LARGEST
from streamens.features.matrix import MAX_CATEGORIES, Feature, Schema
from streamens.state.components import Snapshot
from streamens.stream.hashing import hashed_keys
from streamens.stream.ledger import serials_with_id
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import bytes_of_list


class Person(NamedTuple):
    field: str
    key: str
    serials: Ints  # of their records that were waiting for a label
    rows: Floats  # the features of their records, from every store that has them
    records: int  # the most that one store had
    codes: dict[int, Floats]  # by column: the categories that were theirs alone

    def keys(self, layout: tuple[Feature, ...]) -> set[tuple[str, str]]:
        """Those of their values whose text is known, each with its field."""
        listed = {
            (layout[column].name, (layout[column].categories or [])[int(code)])
            for column, codes in self.codes.items()
            for code in codes[codes < MAX_CATEGORIES]
        }
        return listed | {(self.field, self.key)}


def blank_records(
    snapshot: Snapshot, layout: tuple[Feature, ...], config: Config, field: str, key: str
) -> Person:
    """Make their records missing wherever they are kept. It reads each store twice."""
    is_category, wanted = Schema.of(layout).is_category, _values_of(layout, config, field, key)
    serials = [np.empty(0, np.int64)]
    if field == config.id and "predict/join" in snapshot:
        ledger = snapshot["predict/join"].state["waiting"]
        serials.append(serials_with_id(ledger, int(hashed_keys(*bytes_of_list([key]))[0])))
    found = [np.empty((0, len(layout)))]
    for store in stores(snapshot, is_category):
        if (is_theirs := _has_value(store, wanted, serials[-1] if field == config.id else None)).any():
            found.append(store.values[is_theirs])
            serials += [] if store.serials is None or field == config.id else [store.serials[is_theirs]]
    rows, waiting = np.vstack(found), np.concatenate(serials)

    codes = {
        column: _own_codes(found, column)
        for column in np.flatnonzero(is_category).tolist()
        if not layout[column].from_time
    }
    copies = _fingerprints(rows, is_category)
    for store in stores(snapshot, is_category) if len(rows) else ():
        is_theirs = _has_value(store, wanted, waiting)
        if store.serials is None:  # it may hold no id, and only the first categories' own codes
            is_theirs |= np.isin(_fingerprints(store.values, is_category), copies)
        if is_theirs.any():
            store.blank(is_theirs)
        for column, own in codes.items():
            codes[column] = own[~np.isin(own.astype(store.values.dtype), store.values[~is_theirs, column])]
    for column in wanted.keys() & codes.keys():
        codes[column] = np.union1d(codes[column], wanted[column])
    return Person(field, key, waiting, rows, max(len(waiting), *map(len, found)), codes)


def _values_of(layout: tuple[Feature, ...], config: Config, field: str, key: str) -> dict[int, float]:
    """By column, what stands for the value. A field whose kind has changed has several."""
    values = {}
    for column, feature in enumerate(layout):
        if feature.name == field and feature.categories is None:
            values[column] = Cells(config.fields, config.file.decimal).number(key)
        elif feature.name == field and shortened(key) in (feature.categories or ()):
            values[column] = (feature.categories or []).index(shortened(key))
        elif feature.name == field:
            values[column] = hash_codes(*bytes_of_list([shortened(key)])).item()
    return values


def _has_value(store: Store, wanted: dict[int, float], serials: Ints | None) -> Flags:
    found = np.zeros(len(store.values), np.bool_)
    for column, value in wanted.items():
        found |= store.values[:, column] == store.values.dtype.type(value)
    return found if store.serials is None or serials is None else found | np.isin(store.serials, serials)


def _own_codes(found: list[Floats], column: int) -> Floats:
    """Single precision has lost the low bits of a hashed code."""
    cells = np.concatenate([rows[:, column] for rows in found if rows.dtype == np.float64])
    listed = np.concatenate([rows[:, column] for rows in found])
    return np.union1d(cells[cells > MAX_CATEGORIES], listed[listed < MAX_CATEGORIES])


def _fingerprints(values: Floats, is_category: Flags) -> Ints:
    """The same for a record in every store, whatever precision and codes that keeps."""
    capped = np.where(is_category, np.minimum(values, MAX_CATEGORIES), values).clip(-LARGEST, LARGEST)
    bits = np.nan_to_num(capped.astype(np.float32), nan=np.inf).view(np.int32).astype(np.int64)
    return np.asarray(bits @ np.random.default_rng(0).integers(2**62, size=bits.shape[1]))
