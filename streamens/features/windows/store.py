"""What a window holds, and what it is given."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.compiled.kernel import inlined
from streamens.stream.hashing import Hashes, Table, mixed

SUM, MEAN, DISTINCT = range(3)

# `item` is the hash of the value, for distinct counts; for a label, it marks the record. `rest` is NaN until
# the entry is folded. A label that has been replaced leaves an entry with no key.
STORED = [("key", "i8"), ("item", "i8"), ("value", "f8"), ("stamp", "f8"), ("rest", "f8")]
ENTRY = np.dtype([*STORED, ("previous", "i8")])
KEY = np.dtype(
    [("hash", "i8"), ("count", "i4"), ("distinct", "i4"), ("newest", "i8"), ("folded", "f8"), ("added", "f8")]
)
PAIR = np.dtype([("hash", "i8"), ("count", "i8")])
COUNTERS = ("late", "over_keys", "over_records")
GAUGES = np.dtype([("clock", "f8"), *((name, "i8") for name in ("oldest", "next", "keys", *COUNTERS))])


class WindowSpec(NamedTuple):
    aggregate: int
    span: float
    max_keys: int
    max_entries: int


class Store(NamedTuple):
    entries: Table  # a ring, a power of two long
    keys: Table
    pairs: Table  # how often each key holds each item
    gauges: Table  # one element


class Arrivals(NamedTuple):
    keys: Hashes
    items: Hashes  # a label's mark is negated if it replaces the record's earlier one
    values: NDArray[np.float64]  # NaN for a record that does not count
    stamps: NDArray[np.float64]  # the stream's clock, or record numbers; NaN for a record that is left out
    leads: NDArray[np.float64]  # how far past its stamp a record seems to be


@inlined
def paired(key: int, item: int) -> int:
    return mixed(mixed(key, 0), item)
