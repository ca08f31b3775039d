"""A window's memory, which grows with what it holds."""

import numpy as np
from numpy.typing import NDArray

from streamens.features.windows import sliding
from streamens.features.windows.lookup import look_up
from streamens.features.windows.shelf import Shelf
from streamens.features.windows.store import (
    COUNTERS,
    DISTINCT,
    ENTRY,
    GAUGES,
    KEY,
    PAIR,
    STORED,
    Arrivals,
    Store,
    WindowSpec,
)
from streamens.state import checks
from streamens.state.state import State


class Queue:
    def __init__(self, shape: WindowSpec) -> None:
        self._shape = shape
        self._gauges = np.zeros(1, dtype=GAUGES)
        self._gauges["clock"] = -np.inf
        self._store = self._allocated(entries=1, keys=1)
        self._shelf, self._gone = Shelf(), 0  # entries that left before the ring was last built

    @property
    def latest(self) -> float:
        return float(self._gauges["clock"][0])

    def take(self, arrivals: Arrivals, late: int) -> NDArray[np.float64]:
        """`late` says how many of the records were left out for being so."""
        self._gauges["late"] += late
        results = np.empty(len(arrivals.keys))
        held = self._gauge("next") - self._gauge("oldest")
        entries = min(held + len(results), self._shape.max_entries)
        keys = min(self._gauge("keys") + len(results), self._shape.max_keys)
        if entries > len(self._store.entries) or 2 * keys > len(self._store.keys):
            self._rebuild(self._entries(), entries, max(keys, self._gauge("keys")))
        sliding.slide(self._store, self._shape, arrivals, results)
        return results

    def look_up(self, arrivals: Arrivals) -> NDArray[np.float64]:
        results = np.empty(len(arrivals.keys))
        look_up(self._store, self._shape, arrivals, results)
        return results

    def losses(self) -> dict[str, int]:
        return {
            "keys": self._gauge("over_keys"),
            "records": self._gauge("over_records"),
            "late": self._gauge("late"),
        }

    def state(self) -> State:
        counters = {name: self._gauge(name) for name in COUNTERS}
        first = self._gone + self._gauge("oldest")
        entries = self._shelf.stored(self._entries(), first)
        return {"entries": entries, "first": first, "clock": self._gauges["clock"].copy(), **counters}

    def restore(self, state: State) -> None:
        self._gauges["clock"] = checks.array(state, "clock", np.float64, 1)
        for name in COUNTERS:
            self._gauges[name] = checks.count(state, name)
        entries = self._shelf.restored(state["entries"])
        keys = entries["key"]
        if self._shape.aggregate == DISTINCT and not (keys.all() and entries["item"].all()):
            raise ValueError("a window holds an entry that it could not have made")
        self._rebuild(entries, len(keys), len(np.unique(keys)))
        self._gone = checks.count(state, "first")

    def _gauge(self, name: str) -> int:
        return int(self._gauges[name][0])

    def _entries(self) -> State:
        places = np.arange(self._gauge("oldest"), self._gauge("next")) % len(self._store.entries)
        return {name: self._store.entries[name][places] for name, _ in STORED}

    def _rebuild(self, stored: State, entries: int, keys: int) -> None:
        self._store, self._gone = self._allocated(entries, keys), self._gone + self._gauge("oldest")
        for name, column in stored.items():
            self._store.entries[name][: len(column)] = column
        for name in ("oldest", "next", "keys"):
            self._gauges[name] = 0
        sliding.enter(self._store, len(stored["key"]))

    def _allocated(self, entries: int, keys: int) -> Store:
        ring = _power_of_two(entries)
        return Store(
            np.zeros(ring, dtype=ENTRY),
            np.zeros(2 * _power_of_two(keys), dtype=KEY),
            np.zeros(2 * ring if self._shape.aggregate == DISTINCT else 1, dtype=PAIR),
            self._gauges,
        )


def _power_of_two(at_least: int) -> int:
    return 1 << max(at_least - 1, 0).bit_length()
