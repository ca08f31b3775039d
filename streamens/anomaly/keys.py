"""Which slot of the per-key state each value of the `per` field has."""

from typing import TypeAlias

import numpy as np

from streamens.arrays import Ints
from streamens.state import checks
from streamens.state.state import State

SHARED = 0  # the slot of records with no key
BLANK = 1  # never learns; stands for a key past the cap, and for a new one in a record that is only scored
MEMORY_BUDGET = 1_500_000_000  # bytes, which set the cap unless the configuration does
LEAST_BYTES = 10_000  # that a key is taken to cost
IDLE_ROUNDS = 20  # records for each key that must pass without one before it counts as gone

Key: TypeAlias = str | None


class Keys:
    def __init__(self, max_keys: int | None, horizon: int) -> None:
        self.over_cap = 0
        self.names: list[Key] = [None, None]  # by slot
        self.admitted: list[int] = []  # the slots of the keys that the latest `assign` saw first
        self._max_keys, self._horizon = max_keys, horizon
        self._cap = max_keys or 1
        self._slots: dict[str, int] = {}
        self._free: list[int] = []
        self._counts = [0, 0]  # by slot: its records, and the stream's at the latest of them
        self._seen = [0, 0]

    @property
    def is_full(self) -> bool:
        return len(self._slots) >= self._cap

    def budget(self, bytes_per_key: int) -> None:
        self._cap = self._max_keys or max(MEMORY_BUDGET // max(bytes_per_key, LEAST_BYTES), 1)

    def find(self, keys: list[Key] | None, records: int) -> tuple[Ints, Ints]:
        """Each record's slot, and how many records that slot has had. Changes nothing."""
        slots = [SHARED if key is None else self._slots.get(key, BLANK) for key in keys or [None] * records]
        return np.array(slots, np.int64), np.array([self._counts[slot] for slot in slots], np.int64)

    def assign(self, keys: list[Key] | None, records: int, serial: int) -> tuple[Ints, Ints]:
        """`find`, for records that follow one another. `serial` is the first one's."""
        counts, seen, self.admitted = self._counts, self._seen, []
        if keys is None:
            counts[SHARED] += records
            return np.zeros(records, np.int64), np.arange(counts[SHARED] - records, counts[SHARED])
        slots, ages = [], []
        for now, key in enumerate(keys, serial):
            slot = SHARED if key is None else self._slots.get(key) or self._admit(key)
            slots.append(slot)
            ages.append(counts[slot])
            counts[slot], seen[slot] = counts[slot] + 1, now
        return np.array(slots, np.int64), np.array(ages, np.int64)

    def _admit(self, key: str) -> int:
        if self.is_full:
            self.over_cap += 1
            return BLANK
        if not self._free:
            self._free.append(len(self.names))
            self.names.append(None)
            self._counts.append(0)
            self._seen.append(0)
        slot = self._slots[key] = self._free.pop()
        self.names[slot] = key
        self.admitted.append(slot)
        return slot

    def evict(self, serial: int) -> list[int]:
        """At the cap, keys that have long been silent make room, as hosts get replaced. Gives their slots."""
        if not self.is_full:
            return []
        since = serial - max(self._horizon, IDLE_ROUNDS * len(self._slots))
        return self.remove(sorted(slot for slot in self._slots.values() if self._seen[slot] < since))

    def remove(self, gone: list[int]) -> list[int]:
        for slot in gone:
            del self._slots[self.names[slot] or ""]
            self.names[slot], self._counts[slot] = None, 0
        self._free = sorted([*self._free, *gone])
        return gone

    def state(self) -> State:
        return {
            "names": list(self.names),
            "counts": np.array(self._counts, np.int64),
            "seen": np.array(self._seen, np.int64),
            "over_cap": self.over_cap,
        }

    def restore(self, state: State) -> None:
        self.names[:], self.over_cap = list(state["names"]), checks.count(state, "over_cap")
        if self.names[:2] != [None, None]:
            raise ValueError("a key has a reserved slot")
        self._counts, self._seen = (
            checks.indices(state, key, len(self.names), below=checks.MOST_COUNTED).tolist()
            for key in ("counts", "seen")
        )
        self._slots = {key: slot for slot, key in enumerate(self.names) if key is not None}
        self._free = [slot for slot, key in enumerate(self.names) if key is None and slot > BLANK]


def by_slot(slots: Ints) -> list[tuple[int, Ints]]:
    """Each slot's rows, in order of arrival."""
    if not len(slots) or slots.min() == slots.max():
        return [(slot, np.arange(len(slots))) for slot in slots[:1].tolist()]
    order = np.argsort(slots, kind="stable")
    return [
        (slots.item(rows[0]), rows) for rows in np.split(order, np.flatnonzero(np.diff(slots[order])) + 1)
    ]
