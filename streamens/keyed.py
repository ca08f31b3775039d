"""State that each key has its own copy of: arrays of structs, indexed by the key's slot."""

from typing import Any, TypeAlias

import numpy as np

from streamens.arrays import Structs
from streamens.state import checks
from streamens.state.state import State

Struct: TypeAlias = Any  # one element of such an array, with its members as attributes
Members: TypeAlias = dict[str, str | tuple[Any, ...]]  # one module's part of a struct


def struct(**members: str | tuple[Any, ...]) -> np.dtype[Any]:
    """A member is a type, or a type and a shape. All zeros must be the state before the first record."""
    assert not any(hasattr(np.record, name) for name in members), (
        "without the compiler, numpy's own would win"
    )
    fields = [(name, kind) if isinstance(kind, str) else (name, *kind) for name, kind in members.items()]
    return np.dtype((np.record, np.dtype(fields, align=True)))


class Keyed:
    """An array of [slot, ...] that grows as keys and fields come."""

    def __init__(self, kind: np.dtype[Any], *shape: int) -> None:
        self.array: Structs = np.zeros((1, *shape), kind)
        self._slots = 1

    def reserve(self, slots: int, *shape: int) -> None:
        """Room for so many slots, and at least this much along the axes that follow."""
        self._slots = max(self._slots, slots)
        old = self.array
        wanted = (slots, *shape, *old.shape[1 + len(shape) :])
        if any(length > held for length, held in zip(wanted, old.shape, strict=True)):
            room = len(old) if slots <= len(old) else slots + slots // 4
            self.array = np.zeros((room, *np.maximum(wanted, old.shape)[1:]), old.dtype)
            self.array[tuple(map(slice, old.shape))] = old

    def clear(self, slot: int) -> None:
        if slot < len(self.array):
            self.array[slot] = np.zeros((), self.array.dtype)

    def state(self) -> State:
        return {name: self.array[name][: self._slots] for name in self.array.dtype.names or ()}

    def restore(self, state: State, slots: int, *shape: int) -> None:
        """Kernels index by counts, so none may be negative."""
        self.reserve(slots, *shape)
        for name in self.array.dtype.names or ():
            target = self.array[name][tuple(map(slice, (slots, *shape)))]
            target[...] = checks.array(state, name, target.dtype, *target.shape)
            if target.dtype.kind == "i":
                checks.within(name, target, checks.MOST_COUNTED)
