"""A window's aggregate for a record that is not taken in, to the same bits as if it were."""

import numpy as np
from numpy.typing import NDArray

from streamens.compiled.kernel import inlined, kernel
from streamens.features.windows.store import DISTINCT, MEAN, Arrivals, Store, WindowSpec, paired
from streamens.stream.hashing import NOTHING, find


@kernel
def look_up(store: Store, shape: WindowSpec, arrivals: Arrivals, results: NDArray[np.float64]) -> None:
    for row in range(len(results)):
        results[row] = foreseen(store, shape, arrivals, row)


@kernel
def foreseen(store: Store, shape: WindowSpec, arrivals: Arrivals, row: int) -> float:
    """If the record's time would push entries out, it costs a walk over those of its key."""
    key, value, item = arrivals.keys[row], arrivals.values[row], arrivals.items[row]
    if np.isnan(arrivals.stamps[row]) or key == NOTHING:
        return np.nan
    expired = max(store.gauges[0]["clock"], arrivals.stamps[row]) + arrivals.leads[row] - shape.span
    first = _first_kept(store, expired, shape.max_entries - (not np.isnan(value)))
    if shape.aggregate == DISTINCT:
        return float(_distinct(store, key, NOTHING if np.isnan(value) else item, first))
    count, folded, added = _sums(store, key, first)
    if not np.isnan(value):
        count, added = count + 1, added + value
    return (folded + added) / count if shape.aggregate == MEAN else folded + added


@inlined
def _first_kept(store: Store, expired: float, room: int) -> int:
    """The position of the oldest entry that would stay. Stamps never fall along the ring."""
    first, end = store.gauges[0]["oldest"], store.gauges[0]["next"]
    first = max(first, end - room)
    while first < end:
        middle = (first + end) >> 1
        if store.entries[middle & (len(store.entries) - 1)]["stamp"] <= expired:
            first = middle + 1
        else:
            end = middle
    return int(first)


@kernel
def _sums(store: Store, key: int, first: int) -> tuple[int, float, float]:
    """How many of the key's entries stay, and the two parts of their sum."""
    totals = store.keys[find(store.keys, key)]
    if totals["hash"] == NOTHING:
        return 0, 0.0, 0.0
    position, rest = totals["newest"], 0.0
    for later in range(0 if first == store.gauges[0]["oldest"] else totals["count"]):
        entry = store.entries[position & (len(store.entries) - 1)]
        if position < first:
            return (later, rest, 0.0) if np.isnan(entry["rest"]) else (later, entry["rest"], totals["added"])
        position, rest = entry["previous"], rest + entry["value"]
    return totals["count"], totals["folded"], totals["added"]


@kernel
def _distinct(store: Store, key: int, item: int, first: int) -> int:
    """Among the key's entries that stay, and `item` unless that is NOTHING."""
    totals = store.keys[find(store.keys, key)]
    if totals["hash"] == NOTHING:
        return int(item != NOTHING)
    if first == store.gauges[0]["oldest"]:
        is_known = store.pairs[find(store.pairs, paired(key, item))]["hash"] != NOTHING
        return int(totals["distinct"] + (item != NOTHING and not is_known))
    items, position = {NOTHING, item}, totals["newest"]
    for _ in range(totals["count"]):
        entry = store.entries[position & (len(store.entries) - 1)]
        if position < first:
            break
        items.add(entry["item"])
        position = entry["previous"]
    return len(items) - 1
