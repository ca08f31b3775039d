"""The records that wait, oldest first: the id and time of each, and what is known of its label."""

from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamens.arrays import Flags, Ints, Structs
from streamens.compiled.kernel import bare
from streamens.keyed import Struct
from streamens.state import checks
from streamens.state.blocks import Block
from streamens.state.state import State
from streamens.stream.hashing import NOTHING, find, remove
from streamens.stream.operations import COUNTED, JUDGED, TAUGHT

# Packed, since there may be twenty million. `label` is the one that has arrived, and `own` the one that the
# record carried. The flags are the effects that its label has had, and those below.
ENTRY = np.dtype(
    [("serial", "i8"), ("id", "i8"), ("time", "f8"), ("label", "f8"), ("own", "f8"), ("flags", "u1")]
)
HELD = 8  # its own label is being held back
CLOSED = 16  # the record itself is gone, erased or not kept by an old release, so no label counts for it
PLACE = np.dtype([("hash", "i8"), ("entry", "i4")])
NOWHERE = -1
FIRST_ROOM = 64
BLOCK_ENTRIES = 2**15  # changed entries go in the snapshot itself until they would fill a block


class Ring(NamedTuple):
    """Entries are numbered as they come."""

    entries: Structs
    places: Structs  # a hash table, from an id to its entry's place
    is_changed: Flags  # by place: since the entry was last put in a block
    ends: Ints  # the numbers of the oldest entry, of the next, and of place 0 on the oldest's lap


class Ledger:
    """A snapshot holds the entries that have changed lately, and blocks with the rest."""

    def __init__(self, has_ids: bool) -> None:
        self._has_ids = has_ids
        self._blocks: list[tuple[int, Block]] = []  # oldest first, each with its highest serial
        self._allocate(FIRST_ROOM, first=0)

    def __len__(self) -> int:
        return int(self.ring.ends[1] - self.ring.ends[0])

    def serial_at(self, number: int, default: int) -> int:
        entries, _, _, (oldest, end, start) = self.ring
        number = max(number, oldest)
        return int(entries[(number - start) % len(entries)]["serial"]) if number < end else default

    def number_from(self, serial: int) -> int:
        """Of the first entry with this serial or a later one."""
        return int(self.ring.ends[0]) + int(np.count_nonzero(self.column("serial") < serial))

    def column(self, name: str) -> Structs:
        return np.concatenate([self.ring.entries[name][part] for part in self._parts()])

    def enlarge(self, most: int) -> None:
        """Double the room. The steps are halves of `most`, so that the last copy is no larger than that."""
        old, parts, room = self.ring._replace(places=np.empty(0, PLACE)), self._parts(), most
        while room // 2 > max(len(old.entries), FIRST_ROOM):
            room = (room + 1) // 2
        self._allocate(room, first=int(old.ends[0]))
        for part in parts:
            _append_all(self.ring, old.entries[part], old.is_changed[part])

    def keep(self, chosen: Flags) -> None:
        """Drop the other entries. The rest get new numbers."""
        old, parts = self.ring._replace(places=np.empty(0, PLACE)), self._parts()
        self._allocate(len(old.entries), first=0)
        self._blocks = []
        for part, own in zip(parts, np.split(chosen, [parts[0].stop - parts[0].start]), strict=True):
            kept = old.entries[part][own]
            _append_all(self.ring, kept, np.ones(len(kept), np.bool_))

    def _allocate(self, room: int, first: int) -> None:
        places = 1 << (3 * room // 2).bit_length() if self._has_ids else 1
        self.ring = Ring(
            np.zeros(room, ENTRY), np.zeros(places, PLACE), np.zeros(room, np.bool_), np.full(3, first)
        )

    def _parts(self) -> tuple[slice, slice]:
        room = len(self.ring.entries)
        start = int(self.ring.ends[0] - self.ring.ends[2])
        return slice(start, min(start + len(self), room)), slice(0, max(start + len(self) - room, 0))

    def state(self) -> State:
        entries, _, is_changed, _ = self.ring
        places = np.concatenate([part.start + np.flatnonzero(is_changed[part]) for part in self._parts()])
        if len(places) >= BLOCK_ENTRIES:
            for start in range(0, len(places), BLOCK_ENTRIES):
                sealed = entries[places[start : start + BLOCK_ENTRIES]]
                self._blocks.append((int(sealed["serial"][-1]), _block_of(sealed)))
            is_changed[places], places = False, places[:0]
        first = self.serial_at(0, default=checks.MOST_COUNTED)
        self._blocks = [each for each in self._blocks if each[0] >= first]
        return {
            "first": first,
            "count": len(self),
            "blocks": [block for _, block in self._blocks],
            "changed": {name: entries[name][places] for name in ENTRY.names or ()},
        }

    def restore(self, state: State) -> None:
        first, count = checks.count(state, "first"), checks.count(state, "count", most=2**30)
        changed = np.empty(len(checks.array(state["changed"], "serial", np.int64, None)), ENTRY)
        for name in ENTRY.names or ():
            changed[name] = checks.array(state["changed"], name, ENTRY[name], len(changed))
        if count > len(changed) + BLOCK_ENTRIES * len(state["blocks"]):
            raise ValueError("it lacks some of its waiting records")
        self._allocate(max(count, FIRST_ROOM), first=0)
        self._blocks = []
        for block in map(Block.restored, state["blocks"]):
            sealed = _entries_in(block)
            self._blocks.append((int(sealed["serial"][-1]), block))
            _update(self.ring, sealed[sealed["serial"] >= first], False)
        _update(self.ring, changed, True)
        if len(self) != count:
            raise ValueError("its waiting records do not add up")


def serials_with_id(state: State, key: int) -> Ints:
    """In a ledger's state."""
    parts = chain(map(_entries_in, state["blocks"]), [state["changed"]])
    serials = np.unique(np.concatenate([part["serial"][part["id"] == key] for part in parts]))
    return np.asarray(serials[serials >= state["first"]])


def close(state: State, serials: Ints) -> None:
    """In a ledger's state, forget these records' labels. Their ids stay, so that a repeat is still known."""

    def closed(entries: Any) -> bool:
        chosen = np.isin(entries["serial"], serials)
        entries["label"][chosen] = entries["own"][chosen] = np.nan
        entries["flags"][chosen] = CLOSED | COUNTED | TAUGHT | JUDGED
        return bool(chosen.any())

    closed(state["changed"])
    for place, entries in enumerate(map(_entries_in, state["blocks"] if len(serials) else ())):
        if closed(entries):
            state["blocks"][place] = _block_of(entries)


def _block_of(entries: Structs) -> Block:
    """Byte by byte across the entries, since neighbours share their high bytes."""
    planes = entries.view(np.uint8).reshape(len(entries), -1).T.tobytes()
    return Block(len(entries).to_bytes(4, "little") + pa.compress(planes, "zstd", asbytes=True))


def _entries_in(block: Block) -> Structs:
    data = block.read()
    count = min(int.from_bytes(data[:4], "little"), BLOCK_ENTRIES)
    planes = np.frombuffer(pa.decompress(data[4:], count * ENTRY.itemsize, "zstd"), np.uint8)
    return planes.reshape(-1, count).T.copy().view(ENTRY).ravel()


@bare
def place_at(ring: Ring, number: int) -> int:
    """With no division, which is slow."""
    place = number - ring.ends[2]
    return int(place if place < len(ring.entries) else place - len(ring.entries))


@bare
def entry_at(ring: Ring, number: int) -> Struct:
    return ring.entries[place_at(ring, number)]


@bare
def drop_oldest(ring: Ring) -> None:
    forget_id(ring, place_at(ring, ring.ends[0]))
    ring.ends[0] += 1
    if ring.ends[0] - ring.ends[2] == len(ring.entries):
        ring.ends[2] = ring.ends[0]


@bare
def place_of(ring: Ring, key: int) -> int:
    """Of the latest entry with this id, or NOWHERE."""
    found = ring.places[find(ring.places, key)]
    return NOWHERE if found["hash"] == NOTHING else int(found["entry"])


@bare
def append(ring: Ring, serial: int, key: int, time: float) -> int:
    """Gives the place of the new entry. The ring must have room."""
    place = place_at(ring, ring.ends[1])
    entry = ring.entries[place]
    entry["serial"], entry["id"], entry["time"], entry["flags"] = serial, key, time, 0
    entry["label"] = entry["own"] = np.nan
    ring.is_changed[place] = True
    ring.ends[1] += 1
    if key != NOTHING and len(ring.places) > 1:
        found = ring.places[find(ring.places, key)]
        found["hash"], found["entry"] = key, place
    return int(place)


@bare
def forget_id(ring: Ring, place: int) -> None:
    key = ring.entries[place]["id"]
    if key != NOTHING and place_of(ring, key) == place:
        remove(ring.places, find(ring.places, key))
    ring.entries[place]["id"], ring.is_changed[place] = NOTHING, True


@bare
def _append_all(ring: Ring, entries: Structs, is_changed: Flags) -> None:
    for at in range(len(entries)):
        place = append(ring, entries[at]["serial"], entries[at]["id"], entries[at]["time"])
        ring.entries[place], ring.is_changed[place] = entries[at], is_changed[at]


@bare
def _update(ring: Ring, entries: Structs, is_changed: bool) -> None:
    """Into a ring that has not wrapped. An entry replaces that with its serial, or else comes last."""
    for at in range(len(entries)):
        entry, place, end = entries[at], 0, ring.ends[1]
        if end and ring.entries[end - 1]["serial"] < entry["serial"]:
            place = end
        while place < end:
            middle = (place + end) >> 1
            place, end = (
                (middle + 1, end) if ring.entries[middle]["serial"] < entry["serial"] else (place, middle)
            )
        if place == ring.ends[1] < len(ring.entries):
            append(ring, entry["serial"], entry["id"], entry["time"])
        elif place < ring.ends[1] and entry["id"] == NOTHING:
            forget_id(ring, place)
        if place < ring.ends[1]:
            ring.entries[place], ring.is_changed[place] = entry, is_changed
