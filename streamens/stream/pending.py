"""What is kept about a scored record for as long as a label may come for it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from streamens.arrays import Flags, Floats, Ints, copy_row, grown
from streamens.compiled.bound import Call, bound
from streamens.compiled.kernel import bare
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.archive import SEGMENT, Archive
from streamens.stream.operations import NO_SLOT, SCORE, SELF_CONTAINED, WAITS, Operations

SPARE_SLOTS = 1024  # beyond the span, so that the report can look at the latest labelled records
LARGEST_RING = 8 * SEGMENT  # a longer wait goes on in the archive
RECALL_SLOTS = 2 * SEGMENT  # after the ring, for records that are read back from it


class Pending:
    """A ring with a slot for each of the latest records, and an archive of the older ones that still wait.

    It keeps their features. Others keep a `PendingColumn` of their own by the same slots.
    """

    migrations = (
        lambda state: (
            state
            | {
                "sealed": int(state["serials"].min(initial=state["scored"])) // SEGMENT,
                "archive": Archive().state(),
            }
        ),
    )

    def __init__(self, span: int) -> None:
        """`span` is the most records that may be scored while one waits."""
        self.scored = 0
        self._archives = span + SPARE_SLOTS >= LARGEST_RING
        self._ring = LARGEST_RING if self._archives else span + 1 + SPARE_SLOTS
        self._waits = np.zeros(self._ring, np.bool_)
        self._oldest = 0  # the serial of the first record that still waits
        self._sealed = 0  # how many segments have left the ring
        self._archive = Archive()
        self._columns: dict[str, PendingColumn] = {}
        self._restored = np.empty(0, np.int64)  # the serials of the stored records, at a restore
        self.features = PendingColumn(self, "features", np.float64, 0, fill=np.nan)

    @property
    def slots(self) -> int:
        return self._ring + RECALL_SLOTS * self._archives

    def skip_to(self, serial: int) -> None:
        """For one that begins, or goes on, in a stream whose records it has not all seen."""
        if serial != self.scored:
            self.scored, self._sealed, self._archive = (
                serial,
                max(serial - self._ring, 0) // SEGMENT,
                Archive(),
            )
            self._waits[:] = False
            for column in self._columns.values():
                column.values[:] = column.fill

    def runs(self, operations: Operations, oldest: int) -> Iterator[Operations]:
        """The operations with their slots, in runs. Each run must be finished with before the next is taken.

        `oldest` is the serial of the first record that any later operation may be about.
        """
        while len(operations):
            count = self._prepare(operations, oldest) if self._archives else len(operations)
            run, operations = operations[:count], operations[count:]
            first_in_ring = self._sealed * SEGMENT if self._archives else 0
            records, recalled = _give_slots(self._waits, first_in_ring, run)
            if recalled:
                self._recall(run["serial"][run["slot"] >= self._ring])
            self.scored += records
            yield run
        self.move_on(0, oldest)

    def move_on(self, records: int, oldest: int) -> None:
        self.scored, self._oldest = self.scored + records, oldest
        if self._archives:
            self._archive.forget_before(oldest)

    def steady_span(self) -> tuple[int, int]:
        """How many records can come before a segment must be sealed, and the first serial in the ring."""
        if not self._archives:
            return checks.MOST_COUNTED, 0
        return -self.scored % SEGMENT, self._sealed * SEGMENT

    def bind(self, operations: Operations, values: Floats) -> list[Call]:
        """`runs` and `gather` within a steady span. Row 0 of `values` is the event's own."""
        return [
            bound(_give_slots, self._waits, self.steady_span()[1], operations),
            bound(_give_rows, operations, 0, 1),
            bound(_keep_features, self.features.values, operations, values, 1),
        ]

    def _prepare(self, operations: Operations, oldest: int) -> int:
        """Seal what the present segment's records will overwrite. Gives how many operations can then run."""
        segment = self.scored // SEGMENT
        for number in range(self._sealed, segment + 1 - self._ring // SEGMENT):
            start, serials = number * SEGMENT % self._ring, operations["serial"]
            slots, end = slice(start, start + SEGMENT), (number + 1) * SEGMENT
            if self._waits[slots].any() and (oldest < end or ((serials >= 0) & (serials < end)).any()):
                columns = {name: column.values[slots] for name, column in self._columns.items()}
                self._archive.seal(number, columns, self._waits[slots])
            self._sealed = number + 1
        return _run_length(operations, self._sealed * SEGMENT, (segment + 1) * SEGMENT)

    def _recall(self, serials: Ints) -> None:
        for column in self._columns.values():
            column.values[self._ring : self._ring + len(serials)] = column.fill
        for places, rows in self._archive.read(serials):
            for name in self._columns.keys() & {*(rows.dtype.names or ())}:
                values = self._columns[name].values  # it may have grown since
                shared = tuple(map(slice, np.minimum(values.shape[1:], rows[name].shape[1:])))
                values[:, *shared][self._ring + places] = rows[name][:, *shared]

    def gather(self, operations: Operations, records: Floats, examples: Floats) -> Floats:
        """Give each operation of a run its row in the matrix that is returned, and keep the records'.

        That holds the `records`, the self-contained `examples`, and the earlier records it is about.
        """
        values, given = records, len(records) + len(examples)
        if (others := _give_rows(operations, len(records), given)) > len(records):
            values = np.empty((others, records.shape[1]))
            values[: len(records)], values[len(records) : given] = records, examples
        _keep_features(self.features.values, operations, values, given)
        return values

    def waiting_serials(self) -> Ints:
        """Of those in the ring."""
        first = self._sealed * SEGMENT if self._archives else self.scored - self._ring
        serials = np.arange(max(self._oldest, first), self.scored)
        return serials[self._waits[serials % self._ring]]

    def state(self) -> State:
        return {
            "scored": self.scored,
            "serials": (serials := self.waiting_serials()),
            "features": self.features.stored(),
            "sealed": self._sealed if self._archives else int(serials.min(initial=self.scored)) // SEGMENT,
            "archive": self._archive.state(),
        }

    def restore(self, state: State) -> None:
        """The ring may grow, so the owners of columns must then take their arrays again."""
        self.scored, self._sealed = checks.count(state, "scored"), checks.count(state, "sealed")
        first = self._sealed * SEGMENT
        serials = self._restored = checks.indices(state, "serials", None, below=self.scored, least=first)
        if (np.diff(serials) <= 0).any() or not 0 <= self.scored - first <= 2**21:
            raise ValueError("'serials' are not in order")
        self._archive.restore(state["archive"])
        extent = self.scored - int(serials.min(initial=self.scored))
        if self._archives or state["archive"]["blocks"] or extent > self._ring - SPARE_SLOTS:
            self._archives = True
            self._ring = max(LARGEST_RING, -(-(self.scored - first) // SEGMENT) * SEGMENT)
            self._waits = np.zeros(self._ring, np.bool_)
            for column in self._columns.values():
                column.grow(*column.values.shape[1:])
        self._waits[serials % self._ring] = True
        self.features.restore(state, "features")
        checks.features("features", self.features.values)


class PendingColumn:
    """An array by slot. Only the records that still wait are stored, so it is small while labels keep up."""

    def __init__(self, pending: Pending, name: str, dtype: DTypeLike, *shape: int, fill: float = 0) -> None:
        self._pending, self.fill = pending, fill
        self.values: NDArray[Any] = np.full((pending.slots, *shape), fill, dtype)
        pending._columns[name] = self

    def grow(self, *shape: int) -> None:
        self.values = grown(self.values, (self._pending.slots, *shape), self.fill)

    def keep(self, operations: Operations, rows: NDArray[Any]) -> None:
        """Keep a row for each of these scoring operations, unless they are to leave nothing behind."""
        if len(operations) and operations["slot"][0] != NO_SLOT:
            self.values[operations["slot"]] = rows

    def exchange(self, slots: Ints, is_score: Flags, rows: NDArray[Any]) -> None:
        """In the order of the operations: keep a record's row, or put the kept one in its label's place."""
        if rows.size:
            _exchange(self.values.reshape(len(self.values), -1), slots, is_score, rows.reshape(len(rows), -1))

    def stored(self) -> NDArray[Any]:
        return self.values[self._pending.waiting_serials() % self._pending._ring]

    def restore(self, state: State, key: str, place: int | None = None) -> None:
        """From what `stored` gave, or into one `place` of each row. `Pending` must be restored first."""
        serials, values = self._pending._restored, self.values if place is None else self.values[:, place]
        rows = checks.array(state, key, values.dtype, len(serials), *values.shape[1:])
        values[serials % self._pending._ring] = rows


@bare
def _exchange(kept: NDArray[Any], slots: Ints, is_score: Flags, rows: NDArray[Any]) -> None:
    for step in range(len(slots)):
        if slots[step] != NO_SLOT and is_score[step]:
            copy_row(rows, step, kept, slots[step])
        elif slots[step] != NO_SLOT:
            copy_row(kept, slots[step], rows, step)


@bare
def _run_length(operations: Operations, first_in_ring: int, end: int) -> int:
    """Up to the record with the serial `end`, or until the slots for recalled records are used up."""
    recalled = 0
    for step in range(len(operations)):
        recalled += 0 <= operations[step]["serial"] < first_in_ring
        if operations[step]["serial"] == end or recalled > RECALL_SLOTS:
            return step
    return len(operations)


@bare
def _give_slots(waits: Flags, first_in_ring: int, operations: Operations) -> tuple[int, int]:
    """Returns how many records are scored, and how many must be recalled."""
    records = recalled = 0
    for operation in operations:
        serial = operation["serial"]
        operation["slot"], operation["wait"] = (
            serial % len(waits),
            min(operation["scored"] - serial - 1, 2**30),
        )
        if operation["kind"] == SCORE:
            waits[operation["slot"]] = operation["effects"] & WAITS
            records += 1
        elif serial == SELF_CONTAINED:
            operation["slot"], operation["wait"] = NO_SLOT, 0
        elif serial < first_in_ring:
            operation["slot"] = len(waits) + recalled
            recalled += 1
    return records, recalled


@bare
def _give_rows(operations: Operations, example: int, earlier: int) -> int:
    """The arguments are where those kinds of row begin. Returns how many rows there are."""
    first = operations[0]["scored"]  # the serial of row 0
    for operation in operations:
        if operation["serial"] == SELF_CONTAINED:
            operation["row"] = example
            example += 1
        elif operation["serial"] < first:
            operation["row"] = earlier
            earlier += 1
        else:
            operation["row"] = operation["serial"] - first
    return earlier


@bare
def _keep_features(features: Floats, operations: Operations, values: Floats, given: int) -> None:
    for operation in operations:
        if operation["kind"] == SCORE:
            copy_row(values, operation["row"], features, operation["slot"])
        elif operation["row"] >= given:
            copy_row(features, operation["slot"], values, operation["row"])
