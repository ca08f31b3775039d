"""Text keys as 64-bit hashes, and a hash table over them.

A table is a structured array with a `hash` field, a power of two long and at most half full.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamens.kernel import inlined, kernel

Hashes = NDArray[np.int64]
Table = NDArray[Any]

NOTHING = 0  # the hash of a missing key, and the mark of a free slot
_ODD_MULTIPLIER = -0x61C8864680B583EB  # 2^64 over the golden ratio, which spreads near values apart


def hashed(columns: list[pa.StringArray], rows: int) -> Hashes:
    """One hash a record for all these columns together; NOTHING where any of them is missing."""
    hashes = np.ones(rows, dtype=np.int64)
    for column in columns:
        _, offsets, text = column.buffers()
        starts = np.frombuffer(offsets, dtype=np.int32)[column.offset : column.offset + rows + 1]
        _absorb(hashes, starts.copy(), np.frombuffer(text, dtype=np.uint8).copy())
        hashes[np.asarray(column.is_null())] = NOTHING
    return hashes


@kernel
def _absorb(hashes: Hashes, starts: NDArray[np.int32], text: NDArray[np.uint8]) -> None:
    for row in range(len(hashes)):
        if hashes[row] != NOTHING:
            running = mixed(hashes[row], starts[row + 1] - starts[row])
            for at in range(starts[row], starts[row + 1]):
                running = mixed(running, text[at])
            hashes[row] = mixed(running, 0)


@inlined
def mixed(running: int, addition: int) -> int:
    product = (running ^ addition) * _ODD_MULTIPLIER + 1
    return (product ^ ((product >> 32) & 0xFFFFFFFF)) or 1


@inlined
def find(table: Table, key: int) -> int:
    """The slot that holds the key, or else the free one where it belongs."""
    mask = len(table) - 1
    slot = key & mask
    while table[slot]["hash"] != NOTHING and table[slot]["hash"] != key:
        slot = (slot + 1) & mask
    return slot


@inlined
def remove(table: Table, hole: int) -> None:
    """Free a slot, and move up the keys that had to step over it."""
    mask = len(table) - 1
    slot = (hole + 1) & mask
    while table[slot]["hash"] != NOTHING:
        if (slot - table[slot]["hash"]) & mask >= (slot - hole) & mask:
            table[hole] = table[slot]
            hole = slot
        slot = (slot + 1) & mask
    table[hole]["hash"] = NOTHING
