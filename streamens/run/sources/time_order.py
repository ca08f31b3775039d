"""Files that are newest first, grouped by key or shuffled, read in time order. docs/time.md has the rule."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view

from streamens.arrays import Floats, Ints
from streamens.config.schema import Config
from streamens.errors import InputError
from streamens.run.sources.files import open_files
from streamens.run.sources.label_store import LabelStore
from streamens.run.sources.source import Source, Wrapper
from streamens.state.state import State
from streamens.stream.clock import LEAST_TOLERANCE, RUN_AHEAD, RUN_BEHIND, TOLERANCE
from streamens.stream.intake import KINDS
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import column
from streamens.stream.parsing.times import Times
from streamens_connectors.batch import Batch, declared_kinds, with_kinds

BLOCK = 1024  # records that are judged together, whatever the batches were
MOST_LATE = 0.1  # as a share. Up to this, the order is taken to be that in which the records really came
SORTED = "records_sorted"


class Lateness:
    """Counts the records that are far behind an earlier run of records. A few wrong times make no run."""

    def __init__(self, config: Config) -> None:
        self._config, self._cells, self._times = config, Cells(config.fields), Times(config)
        self._waiting, self._reached = np.empty(0), -np.inf
        self.records = self.late = 0

    @property
    def is_excessive(self) -> bool:
        return self.late >= max(RUN_BEHIND, MOST_LATE * self.records)

    def add(self, table: pa.Table) -> None:
        times = self._times.seconds(column(table, self._config.time))
        if self._config.event in table.column_names:
            kinds = self._cells.keys(table[self._config.event]).to_pylist()
            times = times[np.array([kind not in KINDS for kind in kinds], np.bool_)]
        self._waiting = np.append(self._waiting, times[~np.isnan(times)])
        while len(self._waiting) >= BLOCK:
            self.judge_block()

    def judge_block(self) -> None:
        """Call it at the end, for the last records."""
        times, self._waiting = self._waiting[:BLOCK], self._waiting[BLOCK:]
        if len(times) < RUN_AHEAD:
            return
        runs = sliding_window_view(times, RUN_AHEAD).min(axis=1)
        reached = np.maximum.accumulate(np.append(np.full(RUN_AHEAD, self._reached), runs))
        steps = np.diff(np.unique(times))
        tolerance = max(LEAST_TOLERANCE, TOLERANCE * np.median(steps) if len(steps) else 0.0)
        self.late += int(np.count_nonzero(times < reached[:-1] - tolerance))
        self.records, self._reached = self.records + len(times), reached[-1]

    def __str__(self) -> str:
        return f"{self.late:,} of {self.records:,} records come well after later ones"


class InTimeOrder(Wrapper):
    """Where it sorts, a row is a rank in time, and `number` gives the input's row."""

    def __init__(self, files: Source, names: Sequence[str], config: Config) -> None:
        super().__init__(files)
        self._names, self._config = names, config
        self._is_pipe = not all(name != "-" and Path(name).is_file() for name in names)
        self._sorts: bool | None = None
        self._store: LabelStore | None = None

    @property
    def notes(self) -> Sequence[str]:
        said = f"The input is not in time order, so it was read sorted by {self._config.time!r}."
        return [*self._source.notes, *([said] if self._sorts else [])]

    def number(self, row: int) -> int:
        return row if self._store is None else self._store.row_of(row)

    def numbers(self, rows: Ints) -> Ints:
        return rows if self._store is None else np.array([*map(self.number, rows.tolist())], np.int64)

    def place(self, row: int) -> str:
        return self._source.place(self.number(row))

    def seek(self, position: State | None, may_grow: bool = True) -> None:
        """A run goes on in the order that it began in. A row added to a sorted file would change ranks."""
        was_sorted = bool(position and position.get(SORTED))
        super().seek(position, may_grow and not was_sorted)
        self._sorts = self._is_disordered() if position is None else was_sorted
        if self._sorts:
            self.position = (self.position or {}) | {SORTED: True}

    def __iter__(self) -> Iterator[Batch]:
        if self._sorts is None:
            self._sorts = not self._is_pipe and self._is_disordered()
        if self._sorts:
            yield from self._sorted()
            return
        for batch in self._refusing_disorder() if self._is_pipe else self._source:
            self.progress = self._source.progress
            yield batch

    def _is_disordered(self) -> bool:
        lateness = Lateness(self._config)
        # The run itself reports a damaged file, once it has dealt with the rows before the damage.
        with suppress(InputError), closing(open_files(self._names, self._config)) as reader:
            for batch in reader:
                lateness.add(batch.table)
        lateness.judge_block()
        return lateness.is_excessive

    def _refusing_disorder(self) -> Iterator[Batch]:
        lateness = Lateness(self._config)
        for batch in self._source:
            lateness.add(batch.table)
            if lateness.is_excessive:
                break
            yield batch
        else:
            lateness.judge_block()
        if lateness.is_excessive:
            raise InputError(
                f"the input is not in order of {self._config.time!r}: {lateness}. "
                "A pipe cannot be read twice to sort it, so sort it first, or give it as a file"
            )

    def _sorted(self) -> Iterator[Batch]:
        store, cells, times = LabelStore(), Cells(self._config.fields), Times(self._config)
        names: dict[str, None] = {}
        kinds: dict[str, str] = {}
        total, previous = 0, -np.inf
        for table, rows, rejections in self._source:
            names |= dict.fromkeys(table.column_names)
            kinds = declared_kinds(table) | kinds
            seconds = _filled(np.append(previous, times.seconds(column(table, self._config.time))))
            before = np.searchsorted(rows, [each.row for each in rejections])
            texts = [each if each.type == pa.string() else cells.texts(each) for each in table.columns]
            # The store takes no row without a cell.
            texts_table = (
                pa.table(texts, table.column_names) if texts else pa.table({"": pa.nulls(len(rows))})
            )
            store.add(Batch(texts_table, rows, rejections), seconds[1:], seconds[before])
            total, previous = total + len(rows) + len(rejections), seconds[-1]
        self._store, done = store, 0
        for (table, rows, rejections), _ in store.in_order():
            done += len(rows) + len(rejections)
            self.progress, present = done / total, {*table.column_names}
            table = table.select([name for name in names if name in present])
            yield Batch(with_kinds(table, kinds), rows, rejections)


def _filled(times: Floats) -> Floats:
    """A row with no time stays behind the row that it follows."""
    return times[np.maximum.accumulate(np.where(np.isnan(times), 0, np.arange(len(times))))]
