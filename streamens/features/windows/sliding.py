"""The compiled sliding window: one queue of entries, and running totals for each key.

A sum is never kept by subtracting what leaves, since one huge value would then spoil it for good.
Each key's sum has two parts. The newer entries are added up as they come. When one of them has to
leave, they are all *folded*: each notes the sum of those after it, which is what remains once it goes.
"""

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Flags, Floats, Ints
from streamens.compiled.kernel import inlined, kernel
from streamens.features.windows.lookup import foreseen
from streamens.features.windows.store import DISTINCT, MEAN, Arrivals, Store, WindowSpec, paired
from streamens.stream.hashing import NOTHING, Table, find, remove


@kernel
def slide(store: Store, shape: WindowSpec, arrivals: Arrivals, results: NDArray[np.float64]) -> None:
    """Take each record in, and write its key's aggregate. The ring has room for them all."""
    gauges, entries = store.gauges[0], store.entries
    mask = len(entries) - 1
    for row in range(len(results)):
        results[row] = np.nan
        if np.isnan(arrivals.stamps[row]):
            continue
        key, lead = arrivals.keys[row], arrivals.leads[row]
        if lead:  # the leap may yet be taken back, so nothing leaves by it
            results[row] = foreseen(store, shape, arrivals, row)
        _advance(store, shape.span, arrivals.stamps[row], lead)
        if key == NOTHING:
            continue
        item = arrivals.items[row]
        if shape.aggregate != DISTINCT and item < 0:
            item = -item
            _strike(store, key, item)
        if not np.isnan(arrivals.values[row]):
            _make_room(store, shape, key)
            entry = entries[gauges["next"] & mask]
            entry["key"], entry["item"], entry["value"] = key, item, arrivals.values[row]
            entry["stamp"], entry["rest"] = gauges["clock"] + lead, np.nan
            enter(store, np.int64(1))
        if not lead:
            results[row] = _aggregate(store.keys, key, shape.aggregate)


@inlined
def _advance(store: Store, span: float, stamp: float, lead: float) -> None:
    """Drop what has expired, and take back any leap that this record has not made."""
    gauges, mask = store.gauges[0], len(store.entries) - 1
    gauges["clock"] = max(gauges["clock"], stamp)
    expired, latest, position = gauges["clock"] - span, gauges["clock"] + lead, gauges["next"] - 1
    while position >= gauges["oldest"] and store.entries[position & mask]["stamp"] > latest:
        store.entries[position & mask]["stamp"] = latest
        position -= 1
    while gauges["oldest"] < gauges["next"] and store.entries[gauges["oldest"] & mask]["stamp"] <= expired:
        _drop_oldest(store)


@inlined
def _make_room(store: Store, shape: WindowSpec, key: int) -> None:
    gauges = store.gauges[0]
    while gauges["next"] - gauges["oldest"] >= shape.max_entries:
        _drop_oldest(store)
        gauges["over_records"] += 1
    while gauges["keys"] >= shape.max_keys + (store.keys[find(store.keys, key)]["hash"] == key):
        _drop_oldest(store)
        gauges["over_keys"] += 1


@kernel
def enter(store: Store, count: int | np.int64) -> None:
    """Add the ring's next entries to their keys' totals. Entering stored ones again gives the same bits."""
    gauges = store.gauges[0]
    for _ in range(count):
        entry = store.entries[gauges["next"] & (len(store.entries) - 1)]
        if entry["key"] == NOTHING:
            gauges["next"] += 1
            continue
        totals = store.keys[find(store.keys, entry["key"])]
        if totals["hash"] == NOTHING:
            totals["hash"], totals["count"], totals["distinct"], totals["added"] = entry["key"], 0, 0, 0.0
            totals["folded"] = 0.0 if np.isnan(entry["rest"]) else entry["rest"] + entry["value"]
            gauges["keys"] += 1
        if np.isnan(entry["rest"]):
            totals["added"] += entry["value"]
        entry["previous"], totals["newest"] = totals["newest"], gauges["next"]
        totals["count"] += 1
        gauges["next"] += 1
        if len(store.pairs) > 1:
            both = paired(entry["key"], entry["item"])
            pair = store.pairs[find(store.pairs, both)]
            if pair["hash"] == NOTHING:
                pair["hash"], pair["count"] = both, 0
                totals["distinct"] += 1
            pair["count"] += 1


@kernel
def _drop_oldest(store: Store) -> None:
    gauges, mask = store.gauges[0], len(store.entries) - 1
    entry = store.entries[gauges["oldest"] & mask]
    if entry["key"] == NOTHING:
        gauges["oldest"] += 1
        return
    slot = find(store.keys, entry["key"])
    totals = store.keys[slot]
    if np.isnan(entry["rest"]):
        _fold(store, slot)
    totals["folded"] = entry["rest"]
    totals["count"] -= 1
    gauges["oldest"] += 1
    if len(store.pairs) > 1:
        place = find(store.pairs, paired(entry["key"], entry["item"]))
        store.pairs[place]["count"] -= 1
        if store.pairs[place]["count"] == 0:
            remove(store.pairs, place)
            totals["distinct"] -= 1
    if totals["count"] == 0:
        remove(store.keys, slot)
        gauges["keys"] -= 1


@inlined
def _fold(store: Store, slot: int) -> None:
    totals = store.keys[slot]
    position, rest = totals["newest"], 0.0
    for _ in range(totals["count"]):
        later = store.entries[position & (len(store.entries) - 1)]
        later["rest"] = rest
        position, rest = later["previous"], rest + later["value"]
    totals["folded"], totals["added"] = rest, 0.0


@kernel
def refold(keys: Ints, values: Floats, is_folded: Flags, rests: Floats) -> None:
    """Writes the `rest` of each folded entry, to the same bits as it had. `keys` are numbered from 0."""
    sums = np.zeros(len(keys))
    for at in range(len(keys) - 1, -1, -1):
        if is_folded[at]:
            rests[at] = sums[keys[at]]
            sums[keys[at]] += values[at]


@kernel
def _strike(store: Store, key: int, mark: int) -> None:
    """Take a record's label out, if it is still in the window."""
    slot, mask = find(store.keys, key), len(store.entries) - 1
    totals = store.keys[slot]
    position, later = totals["newest"], -1
    for _ in range(totals["count"] if totals["hash"] == key else 0):
        entry = store.entries[position & mask]
        if entry["item"] == mark:
            if later < 0:
                totals["newest"] = entry["previous"]
            else:
                store.entries[later & mask]["previous"] = entry["previous"]
            entry["key"] = NOTHING
            totals["count"] -= 1
            _fold(store, slot)
            if totals["count"] == 0:
                remove(store.keys, slot)
                store.gauges[0]["keys"] -= 1
            return
        position, later = entry["previous"], position


@inlined
def _aggregate(keys: Table, key: int, aggregate: int) -> float:
    totals = keys[find(keys, key)]
    if totals["hash"] == NOTHING:
        return np.nan if aggregate == MEAN else 0.0
    if aggregate == DISTINCT:
        return float(totals["distinct"])
    total = totals["folded"] + totals["added"]
    return float(total / totals["count"] if aggregate == MEAN else total)
