"""Text keys as 64-bit hashes, and a hash table over them.

A table is a structured array with a `hash` field, a power of two long and at most half full.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamens.compiled.kernel import inlined, kernel
from streamens.stream.parsing.columns import Columns

Hashes = NDArray[np.int64]
Table = NDArray[Any]

NOTHING = 0  # the hash of a missing key, and the mark of a free slot
_ODD_MULTIPLIER = -0x61C8864680B583EB  # 2^64 over the golden ratio, which spreads near values apart


def hashed(columns: Columns, names: list[str]) -> Hashes:
    """One hash a record for all these fields together; NOTHING where any of them is missing."""
    hashes = np.ones(columns.rows, dtype=np.int64)
    for name in names:
        _absorb(hashes, *columns.key_bytes(name))
    return hashes


def hashed_keys(starts: NDArray[np.int32], text: NDArray[np.uint8]) -> Hashes:
    """Of keys as `Columns.key_bytes` gives them."""
    hashes = np.ones(len(starts) - 1, dtype=np.int64)
    _absorb(hashes, starts, text)
    return hashes


@kernel
def _absorb(hashes: Hashes, starts: NDArray[np.int32], text: NDArray[np.uint8]) -> None:
    for row in range(len(hashes)):
        if starts[row] == starts[row + 1]:
            hashes[row] = NOTHING
        elif hashes[row] != NOTHING:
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
