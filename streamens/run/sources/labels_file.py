"""A second file of labels, merged into the records by time, as label events."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from msgspec.structs import replace
from numpy.typing import NDArray

from streamens.arrays import Floats
from streamens.config.schema import Config
from streamens.errors import ConfigError, InputError, suggest
from streamens.run.sources.files import open_files
from streamens.run.sources.source import Source, Wrapper
from streamens.run.sources.tables import stacked
from streamens.state.state import State
from streamens.stream.clock import RUN_BEHIND, STEPS, Clock
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.times import Times
from streamens_connectors.batch import Batch, Rejection
from streamens_connectors.limits import MAX_FIELDS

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
    """Each label comes after every record that is not later than it. Its row `n` is numbered `-1 - n`."""

    def __init__(self, records: Source, path: str, config: Config) -> None:
        needed = {"--id": config.id, "--time": config.time, "--label": config.label}
        if unnamed := [flag for flag, name in needed.items() if name is None]:
            raise ConfigError(f"--labels joins by id and time, so it needs {' and '.join(unnamed)}")
        super().__init__(records)
        self.config = replace(config, event=config.event or EVENT_FIELD)
        self._cells = Cells(config.fields)
        self._labels = open_files([path], config)
        self._disorder: list[str] = []
        self.fields = None
        self._path, self._needed = path, [str(name) for name in needed.values()]
        self._check_names(self._labels.fields or [])
        if records.fields is not None:
            self.fields = [*records.fields, str(config.label), str(self.config.event)]

    @property
    def notes(self) -> list[str]:
        return [*self._source.notes, *self._labels.notes, *self._disorder]

    def place(self, row: int) -> str:
        return self._source.place(row) if row >= 0 else self._labels.place(~row)

    def seek(self, position: State | None, may_grow: bool = True) -> None:
        """The last labels were used when the records ended, so no record may be added."""
        super().seek(position, may_grow=False)

    def __iter__(self) -> Iterator[Batch]:
        for batch in self._batches():
            self.progress = self._source.progress
            yield batch

    def _batches(self) -> Iterator[Batch]:
        record_batches, label_batches = self._timed_records(), self._timed_labels()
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

    def _check_names(self, names: list[str]) -> None:
        if names and (absent := [name for name in self._needed if name not in names]):
            raise InputError(f"{self._path}: no field {absent[0]!r}. {suggest(absent[0], names)}")

    def _timed_records(self) -> Iterator[_Timed]:
        times = Times(self.config)
        timed = ((batch, self._seconds(times, batch.table)) for batch in self._source)
        return (_Timed(batch, latest) for batch, _, latest in with_latest_times(timed))

    def _timed_labels(self) -> Iterator[_Timed]:
        for batch, seconds, latest in with_latest_times(self._label_events()):
            if not self._disorder and len(odd := batch.rows[seconds != latest]):
                self._disorder.append(
                    f"{self._labels.place(int(odd[0]))}: the labels are not in time order, "
                    "so some were not learnt at their time. Sort the file by time."
                )
            yield _Timed(batch, latest)

    def _label_events(self) -> Iterator[tuple[Batch, NDArray[np.float64]]]:
        times = Times(self.config)
        names: set[str] = set()  # with no header, only the end tells a misspelt field from a late one
        for table, rows, rejections in self._labels:
            names.update(table.column_names if len(names) < MAX_FIELDS else self._needed)
            seconds = self._seconds(times, table)
            timed = ~np.isnan(seconds)
            untimed = [Rejection(row, "the label has no readable time") for row in rows[~timed].tolist()]
            table, rows, seconds = table.filter(timed), rows[timed], seconds[timed]
            if self.config.event not in table.column_names:
                table = table.append_column(self.config.event, pa.repeat("label", len(rows)))
            yield Batch(table, rows, sorted([*rejections, *untimed])), seconds
        self._check_names(sorted(names))

    def _seconds(self, times: Times, table: pa.Table) -> NDArray[np.float64]:
        if self.config.time not in table.column_names:
            return np.full(table.num_rows, np.nan)
        return times.seconds(table[self.config.time])

    def _merged(self, records: _Timed, labels: _Timed) -> Batch:
        first, second = records.batch, _renumbered(labels.batch)
        order = np.argsort(np.concatenate([records.clock, labels.clock]), kind="stable")
        return Batch(
            stacked(first.table, second.table, self._cells).take(order),
            np.concatenate([first.rows, second.rows])[order],
            [*first.rejections, *second.rejections],
        )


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
