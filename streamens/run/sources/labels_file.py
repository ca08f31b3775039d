"""A second file of labels, merged into the records by time, as label events."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace
from numpy.typing import NDArray

from streamens.arrays import Floats, Ints
from streamens.config.schema import Config
from streamens.errors import ConfigError
from streamens.run.sources.files import open_files
from streamens.run.sources.label_columns import ColumnFinder, LabelsFile, sampled
from streamens.run.sources.label_store import LabelStore
from streamens.run.sources.source import Source, Wrapper
from streamens.run.sources.tables import stacked
from streamens.state.state import State
from streamens.stream.clock import RUN_BEHIND, STEPS, Clock
from streamens.stream.hashing import hashed
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import TableColumns, column
from streamens.stream.parsing.times import Times
from streamens_connectors.batch import Batch, Rejection

DAY = 86_400.0
LOOK_AHEAD = STEPS + RUN_BEHIND  # rows, by when the clock has made up its mind about a time

EVENT_FIELD = "(--labels)"  # marks the label events, where the configuration names no field for that


class _Timed(NamedTuple):
    batch: Batch
    clock: NDArray[np.float64]  # for each row, the latest time so far in its file

    def split(self, count: int) -> tuple["_Timed", "_Timed | None"]:
        """The first `count` rows, and the rest if there are any. A rejection stays in its place."""
        table, rows, rejections = self.batch
        if count == len(rows):
            return self, None
        early = [rejection for rejection in rejections if rejection.row < rows[count]]
        head = Batch(table[:count], rows[:count], early)
        tail = Batch(table[count:], rows[count:], rejections[len(early) :])
        return _Timed(head, self.clock[:count]), _Timed(tail, self.clock[count:])


class WithLabels(Wrapper):
    """Each label comes after every record that is not later than it. The nth by time is numbered `-1 - n`.

    `names` are those of the records' files. A label that lacks the field `key` is given its record's.
    """

    def __init__(
        self, records: Source, file: LabelsFile, config: Config, names: Sequence[str], key: str | None = None
    ) -> None:
        needed = {"--id": config.id, "--time": config.time, "--label": config.label}
        if unnamed := [flag for flag, name in needed.items() if name is None]:
            raise ConfigError(f"--labels joins by id and time, so it needs {' and '.join(unnamed)}")
        super().__init__(records)
        self.config = replace(config, event=config.event or EVENT_FIELD)
        self.key = key
        self._cells = Cells(config.fields)
        self._file, self._names, self._labels = file, names, open_files([file.path], config)
        self._store, self._found = LabelStore(), list[str]()
        self._is_sorted, self._lacks_keys = True, False
        self.fields = None
        if records.fields is not None:
            ignored = [name for name in self._labels.fields or () if name in config.fields.ignore]
            self.fields = [*records.fields, *ignored, str(config.label), str(self.config.event)]

    @property
    def notes(self) -> list[str]:
        return [*self._source.notes, *self._labels.notes, *self._found]

    def number(self, row: int) -> int:
        return self._source.number(row) if row >= 0 else self._store.row_of(~row)

    def place(self, row: int) -> str:
        return self._source.place(row) if row >= 0 else self._labels.place(self.number(row))

    def seek(self, position: State | None, may_grow: bool = True) -> None:
        """The last labels were used when the records ended, so no record may be added.

        Release 0.2 took labels in the file's order, and counted them so. Its replays go on in that order.
        """
        super().seek(position, may_grow=False)
        self._is_sorted = position is None or bool(position.get("labels_sorted"))
        self.position = (self.position or {}) | {"labels_sorted": self._is_sorted}

    def __iter__(self) -> Iterator[Batch]:
        first_records, records = sampled(iter(self._source), self._cells)
        self._load_labels(first_records)
        place = 0
        for batch in self._batches(records):
            self.progress = self._source.progress
            yield self._with_keys(batch, place) if self._lacks_keys else batch
            place += len(batch.rows)

    def _batches(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        record_batches = self._timed_records(batches)
        label_batches = (_Timed(*each) for each in self._store.in_order())
        records, labels = next(record_batches, None), next(label_batches, None)
        while records and labels:
            records_end, labels_end = (each.clock.max(initial=-np.inf) for each in (records, labels))
            if labels_end < records_end:
                head, records = records.split(int(np.searchsorted(records.clock, labels_end, "right")))
                yield self._merged(head, labels)
                labels = next(label_batches, None)
            else:
                head, labels = labels.split(int(np.searchsorted(labels.clock, records_end, "left")))
                yield self._merged(records, head)
                records, labels = next(record_batches, None), labels or next(label_batches, None)
        while records:
            yield records.batch
            records = next(record_batches, None)
        while labels:
            yield _renumbered(labels.batch)
            labels = next(label_batches, None)

    def _timed_records(self, batches: Iterator[Batch]) -> Iterator[_Timed]:
        times = Times(self.config)
        timed = ((batch, times.seconds(column(batch.table, self.config.time))) for batch in batches)
        return (_Timed(batch, latest) for batch, _, latest in with_latest_times(timed))

    def _load_labels(self, first_records: pa.Table) -> None:
        timed = self._label_events(first_records)
        if self._is_sorted:
            for batch, seconds in timed:
                self._store.add(batch, seconds, np.full(len(batch.rejections), -np.inf))
            return
        latest = np.array([-np.inf])
        for batch, _, clock in with_latest_times(timed):
            latest = np.append(latest[-1], clock)
            places = np.searchsorted(batch.rows, [each.row for each in batch.rejections])
            self._store.add(batch, clock, latest[places])

    def _label_events(self, first_records: pa.Table) -> Iterator[tuple[Batch, Floats]]:
        """Columns that no record has are left out, or they would count as empty fields of the records."""
        config, cells, times = self.config, self._cells, Times(self.config)
        first_labels, batches = sampled(iter(self._labels), cells)
        if not (len(first_labels) and len(first_records)):
            yield from (
                (Batch(pa.table({}), each.rows[:0], each.rejections), np.empty(0)) for each in batches
            )
            return
        finder = ColumnFinder(self._file, first_labels, first_records, self._names, config)
        time = finder.time(columns := finder.columns())
        if columns != (config.id, None) or time != config.time:
            self._found.append(
                f"{self._file.path}: {columns.id!r} is read as the record's id, and {time!r} as when the "
                "label became known." + (" Every row is a positive." if columns.positive else "")
            )
        wanted = {*first_records.column_names, *config.roles.values()}
        for table, rows, rejections in batches:
            seconds = _known_by(cells.texts(column(table, time)), times)
            timed = ~np.isnan(seconds)
            untimed = [Rejection(row, "the label has no readable time") for row in rows[~timed].tolist()]
            table = columns.events(table.filter(timed), config, cells)
            table = table.select([name for name in table.column_names if name in wanted])
            if self.key is not None and (lacks := ~cells.present(column(table, self.key))).any():
                self._lacks_keys = True
                self._store.await_keys(self._ids(table)[lacks])
            yield Batch(table, rows[timed], sorted([*rejections, *untimed])), seconds[timed]

    def _ids(self, table: pa.Table) -> Ints:
        return hashed(TableColumns(table, self._cells), [str(self.config.id)])

    def _with_keys(self, batch: Batch, place: int) -> Batch:
        table, rows, rejections = batch
        given = self._cells.texts(column(table, self.key))
        keys = self._store.keys_for(self._ids(table), given, rows >= 0, place)
        if self.key in table.column_names:
            table = table.set_column(table.column_names.index(self.key), self.key, keys)
        else:
            table = table.append_column(self.key, keys)
        is_lost = np.asarray(keys.is_null()) & (rows < 0)
        cause = f"no earlier record has this id, so the label has no {self.key!r} to choose a partition by"
        lost = [Rejection(row, cause) for row in rows[is_lost].tolist()]
        return Batch(table.filter(~is_lost), rows[~is_lost], [*rejections, *lost])

    def _merged(self, records: _Timed, labels: _Timed) -> Batch:
        first, second = records.batch, _renumbered(labels.batch)
        order = np.argsort(np.concatenate([records.clock, labels.clock]), kind="stable")
        return Batch(
            stacked(first.table, second.table, self._cells).take(order),
            np.concatenate([first.rows, second.rows])[order],
            [*first.rejections, *second.rejections],
        )


class WithEventField(Wrapper):
    """For records whose label events come from elsewhere, and so lack the field that marks those."""

    def __init__(self, source: Source, name: str) -> None:
        super().__init__(source)
        self._name, self.fields = name, None if source.fields is None else [*source.fields, name]

    def __iter__(self) -> Iterator[Batch]:
        for table, rows, rejections in self._source:
            self.progress, self.position = self._source.progress, self._source.position
            yield Batch(table.append_column(self._name, pa.nulls(len(rows))), rows, rejections)


class OnlyLabels(Wrapper):
    """The labels of a join, as the labels topic takes them."""

    def __init__(self, joined: WithLabels) -> None:
        super().__init__(joined)
        self.fields = None

    def place(self, row: int) -> str:
        return self._source.place(~row)

    def __iter__(self) -> Iterator[Batch]:
        for table, rows, rejections in self._source:
            table = table.filter(rows < 0)
            held = [name for name in table.column_names if table[name].null_count < len(table)]
            table = table.select([name for name in held if name != EVENT_FIELD])
            yield _renumbered(Batch(table, rows[rows < 0], [each for each in rejections if each.row < 0]))


def _known_by(texts: pa.StringArray, times: Times) -> Floats:
    """A label that is dated with no hour may have come at the very end of that day."""
    seconds = times.seconds(texts)
    is_date = (
        (seconds % DAY == 0) & (seconds > 0) & ~np.asarray(pc.match_substring(texts, ":").fill_null(False))
    )
    return np.where(is_date, np.nextafter(seconds + DAY, 0), seconds)


def _renumbered(labels: Batch) -> Batch:
    return Batch(labels.table, ~labels.rows, [Rejection(~row, cause) for row, cause in labels.rejections])


def with_latest_times(batches: Iterable[tuple[Batch, Floats]]) -> Iterator[tuple[Batch, Floats, Floats]]:
    """Each batch with its times, and the latest time so far at each row, less any that the clock disowns.

    A merge by time cannot be undone, so this waits until the clock has decided.
    """
    clock, latest = Clock(), -np.inf
    waiting: deque[tuple[Batch, Floats]] = deque()
    now = np.empty(0)  # the clock at each waiting row
    for timed in chain(batches, [None]):
        if timed is None:
            now = np.append(now, np.full(LOOK_AHEAD, np.inf))
        else:
            waiting.append(timed)
            now = np.append(now, clock.observe(timed[1], timed[0].rows).now)
        while waiting and len(now) >= len(waiting[0][1]) + LOOK_AHEAD:
            batch, times = waiting.popleft()
            believed = np.where(times <= now[LOOK_AHEAD:][: len(times)], times, -np.inf)
            running = np.maximum.accumulate(np.append(latest, believed))
            latest, now = running[-1], now[len(times) :]
            yield batch, times, running[1:]
