"""Which members there are: each chunk adds some, and others leave to make room."""

from collections.abc import Callable
from zlib import crc32

import numpy as np

from streamens.arrays import Floats, Ints
from streamens.features.matrix import Schema
from streamens.methods.members.kind import Kind
from streamens.methods.window.member import Member
from streamens.models.history import Chunk, History
from streamens.state.state import State

FOLDS = 5


class Window:
    """Up to `size` members of each kind from whole chunks, oldest first.

    A chunk that is not yet whole trains provisional members. They come on top of `size`, and the next
    training replaces them.
    """

    def __init__(self, kinds: dict[str, Kind], size: int, seed: int) -> None:
        self.members: list[Member] = []
        self._kinds = kinds
        self._size = size
        self._seed = seed
        self._provisional = False

    @property
    def newest(self) -> list[Member]:
        return [member for member in self.members if member.born == self.members[-1].born]

    def add(self, history: History, aim: Callable[["Window", Chunk], Chunk] | None = None) -> Chunk:
        """Train a member of each kind on the current chunk as `aim` recasts it, and return the chunk."""
        if self._provisional:
            del self.members[-len(self._kinds) :]
        chunk, self._provisional = history.chunk(), not history.chunk_is_complete
        recast = aim(self, chunk) if aim else chunk
        self.members += [self._trained(name, recast, history.learnt) for name in self._kinds]
        return chunk

    def evict(self, worth: Callable[[Member], float] = lambda member: member.born) -> None:
        """Of each kind that has a member too many, drop the one of least worth: by default, the oldest."""
        for name in self._kinds:
            own = [member for member in self.members if member.name == name]
            if len(own) > self._size and not self._provisional:
                self.members.remove(min(own, key=worth))

    def predict(self, values: Floats, serials: Ints, outputs: int) -> Floats:
        """Each member's predictions, as [member, record, output]."""
        return np.array([member.predict(values, serials, outputs) for member in self.members])

    def held_out(self, chunk: Chunk) -> Floats:
        """`predict` for the chunk just added. Its own members have seen it, so they are cross-validated."""
        rows, newest = np.arange(len(chunk.labels)), self.newest
        return np.array(
            [
                self._cross_validated(member, chunk)
                if member in newest and len(rows) > 1
                else member.predict(chunk.values, rows, chunk.outputs)
                for member in self.members
            ]
        )

    def _cross_validated(self, member: Member, chunk: Chunk) -> Floats:
        """Folds are stretches of the stream. Shuffled ones would flatter it where neighbours are alike."""
        predictions = np.empty((len(chunk.labels), chunk.outputs))
        for fold in np.array_split(np.arange(len(predictions)), min(FOLDS, len(predictions))):
            rest = chunk._replace(
                values=np.delete(chunk.values, fold, 0), labels=np.delete(chunk.labels, fold)
            )
            predictions[fold] = self._trained(member.name, rest, member.born).predict(
                chunk.values[fold], fold, chunk.outputs
            )
        return predictions

    def _trained(self, name: str, chunk: Chunk, born: int) -> Member:
        # Seeded by name, so that a kind trains the same members alone as in company.
        random = np.random.default_rng([self._seed, born, crc32(name.encode())])
        return Member.trained(name, self._kinds[name], chunk, born, random)

    def state(self) -> State:
        return {"provisional": self._provisional, "members": [member.state() for member in self.members]}

    def restore(self, state: State, schema: Schema) -> None:
        self._provisional = state["provisional"]
        self.members = [Member.restored(self._kinds[each["name"]], each, schema) for each in state["members"]]
