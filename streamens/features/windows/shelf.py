"""A window's entries in a snapshot. Most are in blocks, so each is written once however long it stays."""

import numpy as np

from streamens.features.windows.sliding import refold
from streamens.features.windows.store import STORED
from streamens.state import checks
from streamens.state.blocks import Block, name_of
from streamens.state.state import State

BLOCK = 16_384  # entries
# An entry's `rest` changes as others leave. So only whether it has one is stored, and outside the blocks.
LASTING = [(name, kind) for name, kind in STORED if name != "rest"]


class Shelf:
    def __init__(self) -> None:
        self._blocks: dict[str, Block] = {}  # of the latest snapshot, by name

    def stored(self, entries: State, first: int) -> State:
        """`first` counts the entries that have left, so that blocks are always cut at the same places."""
        count = len(entries["key"])
        head = min(-first % BLOCK, count)
        tail = count - (count - head) % BLOCK
        blocks = []
        for start in range(head, tail, BLOCK):
            data = b"".join(entries[name][start : start + BLOCK].tobytes() for name, _ in LASTING)
            blocks.append(self._blocks.get(name_of(data)) or Block(data))
        self._blocks = {block.name: block for block in blocks}
        return {
            "head": {name: entries[name][:head] for name, _ in LASTING},
            "blocks": blocks,
            "tail": {name: entries[name][tail:] for name, _ in LASTING},
            "is_folded": np.packbits(~np.isnan(entries["rest"])),
        }

    def restored(self, state: State) -> State:
        blocks = [*map(Block.restored, state["blocks"])]
        self._blocks = {block.name: block for block in blocks}
        layout = np.dtype([(name, kind, BLOCK) for name, kind in LASTING])
        middle = np.frombuffer(b"".join(block.read() for block in blocks), layout)
        head, tail = _columns(state["head"]), _columns(state["tail"])
        entries = {name: np.concatenate([head[name], *middle[name], tail[name]]) for name, _ in LASTING}
        count = len(entries["key"])
        is_folded = np.unpackbits(checks.array(state, "is_folded", np.uint8, (count + 7) // 8), count=count)
        keys, rests = np.unique(entries["key"], return_inverse=True)[1], np.full(count, np.nan)
        refold(keys, entries["value"], is_folded.view(np.bool_), rests)
        return entries | {"rest": rests}


def _columns(state: State) -> State:
    count = len(checks.array(state, "key", np.int64, None))
    return {name: checks.array(state, name, kind, count) for name, kind in LASTING}
