"""Features by name and text, for another pipeline: its columns and codes follow its own order of arrival."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamens.arrays import Bytes, Floats
from streamens.features.coders import CategoryCoder, Coder
from streamens.features.matrix import MAX_CATEGORIES, Feature
from streamens.features.texts import TEXT_BYTES
from streamens.stream.parsing.cells import MAX_MAGNITUDE

# What a column's name begins with. A category past the cap has no text, only a hash that all agree on.
NUMBER, CATEGORY, HASH, TEXT = "number:", "category:", "hash:", "text:"
TYPES = {NUMBER: pa.float64(), CATEGORY: pa.string(), HASH: pa.float64(), TEXT: pa.binary()}


def exported(codes: Floats, layout: tuple[Feature, ...]) -> dict[str, pa.Array]:
    """Of a field whose kind has changed and changed back, only the latest column."""
    columns = {}
    for cells, feature in zip(codes.T, layout, strict=True):
        if feature.categories is None or feature.from_time:
            columns[NUMBER + feature.name] = pa.array(cells)
            continue
        texts = [feature.categories[int(at)] if at < MAX_CATEGORIES else None for at in cells.tolist()]
        columns[CATEGORY + feature.name] = pa.array(texts, pa.string())
        if (is_hashed := cells > MAX_CATEGORIES).any():
            columns[HASH + feature.name] = pa.array(cells, mask=~is_hashed)
    return columns


def exported_text(text: Bytes) -> dict[str, pa.Array]:
    return {TEXT: pa.array([row.tobytes().rstrip(b"\0") for row in text], pa.binary())} if text.size else {}


def imported(table: pa.Table, coders: Mapping[str, Coder], width: int) -> Floats:
    """New categories get codes. A field that is unknown here, or is of another kind, is left out."""
    codes, names = np.full((table.num_rows, width), np.nan), {*table.column_names}
    for name, coder in coders.items():
        if coder.first_column is None:
            continue
        for column, feature in enumerate(coder.features, coder.first_column):
            if isinstance(coder, CategoryCoder) and CATEGORY + name in names:
                codes[:, column] = coder.codes(table[CATEGORY + name].combine_chunks())
                if HASH + name in names:
                    hashes = coder.codes_of_hashes(numbers_in(table, HASH + name))
                    codes[:, column] = np.fmin(codes[:, column], hashes)
            elif not isinstance(coder, CategoryCoder) and NUMBER + feature.name in names:
                cells = numbers_in(table, NUMBER + feature.name)
                if feature.categories is not None:
                    cells = np.where(np.isin(cells, range(len(feature.categories))), cells, np.nan)
                codes[:, column] = cells
    return codes


def imported_text(table: pa.Table) -> Bytes | None:
    if TEXT not in table.column_names:
        return None
    texts = pc.binary_slice(table[TEXT].fill_null(b""), 0, TEXT_BYTES - 1).to_pylist()
    rows = bytearray().join(text.ljust(TEXT_BYTES, b"\0") for text in texts)
    return np.frombuffer(rows, np.uint8).reshape(len(texts), TEXT_BYTES)


def numbers_in(table: pa.Table, name: str) -> Floats:
    """NaN where there is none."""
    if name not in table.column_names:
        return np.full(table.num_rows, np.nan)
    return np.asarray(table[name].to_numpy(), np.float64).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
