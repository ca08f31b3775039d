"""What is kept about a scored record until its label comes."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from streamens.arrays import Flags, Floats, Ints, copy_row, grown
from streamens.compiled.kernel import bare
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.operations import NO_SLOT, SCORE, SELF_CONTAINED, Operations

SPARE_SLOTS = 1024  # beyond the span, so that the report can look at the latest labelled records


class Pending:
    """A ring with a slot for each of the latest records. One can be labelled until `span` more are scored.

    It keeps their features. Others keep a `PendingColumn` of their own by the same slots.
    """

    def __init__(self, span: int) -> None:
        self.span = span
        self.slots = span + 1 + SPARE_SLOTS
        self.scored = 0
        self._is_open = np.zeros(self.slots, dtype=np.bool_)
        self._was_kept = np.empty(0, dtype=np.bool_)  # of the stored records, at a restore
        self.features = PendingColumn(self, np.float64, 0, fill=np.nan)

    def resolve(self, operations: Operations, records: Floats, examples: Floats) -> tuple[Operations, Floats]:
        """Give each operation its slot, and its row in the matrix that is returned.

        That holds the `records`, the self-contained `examples`, and the earlier records whose labels are due.
        A label is dropped if its record is no longer pending, which takes a change of settings.
        """
        values, given = records, len(records) + len(examples)
        if self.span and len(operations) > len(records):
            values = np.empty((len(operations), records.shape[1]))
            values[: len(records)], values[len(records) : given] = records, examples
        kept = _resolve(
            self._is_open,
            self.features.values,
            self.span,
            self.scored,
            operations,
            values,
            len(records),
            given,
        )
        self.scored += len(records)
        return operations[:kept], values

    def open_serials(self) -> Ints:
        serials = np.arange(max(0, self.scored - self.span - 1), self.scored)
        return serials[self._is_open[serials % self.slots]]

    def state(self) -> State:
        return {"scored": self.scored, "serials": self.open_serials(), "features": self.features.stored()}

    def restore(self, state: State) -> None:
        self.scored = checks.count(state, "scored")
        serials = checks.indices(state, "serials", None, below=self.scored)
        if (np.diff(serials) <= 0).any():
            raise ValueError("'serials' are not in order")
        self._was_kept = serials >= self.scored - self.span - 1
        self._is_open[serials[self._was_kept] % self.slots] = True
        self.features.restore(state, "features")
        checks.features("features", self.features.values)


class PendingColumn:
    """An array by slot. Only the records that still wait are stored, so it is small while labels keep up."""

    def __init__(self, pending: Pending, dtype: DTypeLike, *shape: int, fill: float = 0) -> None:
        self._pending, self._fill = pending, fill
        self.values: NDArray[Any] = np.full((pending.slots, *shape), fill, dtype)

    def grow(self, *shape: int) -> None:
        self.values = grown(self.values, (self._pending.slots, *shape), self._fill)

    def keep(self, operations: Operations, rows: NDArray[Any]) -> None:
        """Keep a row for each of these scoring operations, unless they are to leave nothing behind."""
        if len(operations) and operations["slot"][0] != NO_SLOT:
            self.values[operations["slot"]] = rows

    def exchange(self, slots: Ints, is_score: Flags, rows: NDArray[Any]) -> None:
        """In the order of the operations: keep a record's row, or put the kept one in its label's place."""
        if rows.size:
            _exchange(self.values.reshape(len(self.values), -1), slots, is_score, rows.reshape(len(rows), -1))

    def stored(self) -> NDArray[Any]:
        return self.values[self._pending.open_serials() % self._pending.slots]

    def restore(self, state: State, key: str, place: int | None = None) -> None:
        """From what `stored` gave, or into one `place` of each row. `Pending` must be restored first."""
        pending, values = self._pending, self.values if place is None else self.values[:, place]
        rows = checks.array(state, key, values.dtype, len(pending._was_kept), *values.shape[1:])
        values[pending.open_serials() % pending.slots] = rows[pending._was_kept]


@bare
def _exchange(kept: NDArray[Any], slots: Ints, is_score: Flags, rows: NDArray[Any]) -> None:
    for step in range(len(slots)):
        if slots[step] != NO_SLOT and is_score[step]:
            copy_row(rows, step, kept, slots[step])
        elif slots[step] != NO_SLOT:
            copy_row(kept, slots[step], rows, step)


@bare
def _resolve(
    is_open: Flags,
    features: Floats,
    span: int,
    first: int,
    operations: Operations,
    values: Floats,
    example: int,
    recalled: int,
) -> int:
    """`first` is the serial of row 0, and `example` and `recalled` are where those kinds of row begin."""
    kept = 0
    for index in range(len(operations)):
        operation = operations[index]
        serial = operation["serial"]
        slot, row, wait = serial % len(is_open), serial - first, operation["scored"] - serial - 1
        if operation["kind"] == SCORE:
            is_open[slot] = True
            copy_row(values, row, features, slot)
        elif serial == SELF_CONTAINED:
            slot, row, wait = NO_SLOT, example, 0
            example += 1
        elif is_open[slot] and wait <= span:
            is_open[slot] = False
            if serial < first:
                row = recalled
                recalled += 1
                copy_row(features, slot, values, row)
        else:
            continue
        operation["slot"], operation["row"], operation["wait"] = slot, row, wait
        if kept < index:
            operations[kept] = operation
        kept += 1
    return kept
