"""What a stage keeps about a scored record until its answer comes."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from streamens.records.arrays import grown
from streamens.state import State

MOST_AT_ONCE = 1024  # receipts issued in one call; the ring has this much room beyond its span
SPARE_SLOT = 0  # belongs to no record: for an answer that brings its own features


class Receipts:
    """A ring of named arrays with one slot for each of the latest records.

    A record can be answered until `span` later ones have been scored. Only receipts that are still
    open are stored, so the state is small while answers keep up.
    """

    def __init__(self, span: int) -> None:
        self.issued = 0
        self._span = span
        self._ring = span + 1 + MOST_AT_ONCE
        self._open = np.zeros(1 + self._ring, dtype=np.bool_)
        self._columns: dict[str, NDArray[Any]] = {}
        self._fills: dict[str, float] = {}

    def issue(self, count: int) -> NDArray[np.int64]:
        """Slots for the next `count` records, at most MOST_AT_ONCE."""
        first = 1 + self.issued % self._ring
        slots = np.arange(first, first + count)
        if first + count > 1 + self._ring:
            slots[slots > self._ring] -= self._ring
        self._open[slots] = True
        self.issued += count
        return slots

    def slots(self, serials: NDArray[np.int64]) -> NDArray[np.int64]:
        return 1 + serials % self._ring

    def close(self, slots: NDArray[np.int64]) -> None:
        self._open[slots] = False

    def is_open(self, serials: NDArray[np.int64]) -> NDArray[np.bool_]:
        """False once answered or too old. After a change of settings, an answer can have no receipt."""
        return self._open[self.slots(serials)] & (serials >= self.issued - self._span - 1)

    def column(self, name: str, dtype: DTypeLike, *shape: int, fill: float = 0) -> NDArray[Any]:
        """The array [slot, *shape] of this name. If the shape has grown, older receipts gain `fill`."""
        whole = (len(self._open), *shape)
        column = self._columns.get(name)
        if column is None:
            column = self._columns[name] = np.full(whole, fill, dtype=dtype)
            self._fills[name] = fill
        elif column.shape != whole:
            column = self._columns[name] = grown(column, whole, fill)
        return column

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._columns[name]

    def state(self) -> State:
        serials = np.arange(max(0, self.issued - self._span - 1), self.issued)
        serials = serials[self.is_open(serials)]
        slots = self.slots(serials)
        columns = {name: column[slots] for name, column in self._columns.items()}
        return {"issued": self.issued, "serials": serials, "columns": columns, "fills": self._fills}

    def restore(self, state: State) -> None:
        self.issued = state["issued"]
        kept = state["serials"] >= self.issued - self._span - 1
        slots = self.slots(state["serials"][kept])
        self._open[slots] = True
        for name, rows in state["columns"].items():
            self.column(name, rows.dtype, *rows.shape[1:], fill=state["fills"][name])[slots] = rows[kept]
