"""Which columns of a labels file hold the record's id, the time of the report, and the label."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamens.arrays import Floats
from streamens.config.schema import Config
from streamens.errors import InputError, suggest
from streamens.run.sources.label_events import as_label_events
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import column
from streamens.stream.parsing.times import Times
from streamens_connectors.batch import Batch

REPORTED = "reported"  # the label and its class, where the user has named neither
SAMPLE_ROWS = 50_000
TIMES_TRIED = 200  # of each column
LONGEST_DELAY = 10 * 365 * 86_400
LABEL_NAMES = ("label", "class", "target", "outcome", "verdict")
FLAG_VALUES = {"1", "true", "yes", "0", "false", "no"}
MOST_CLASSES = 6


class LabelsFile(NamedTuple):
    """The columns are found, unless they are named here."""

    path: str
    id: str | None = None
    time: str | None = None


class LabelColumns(NamedTuple):
    id: str
    positive: str | None  # every row's label, if the file has no column for it

    def events(self, table: pa.Table, config: Config, cells: Cells) -> pa.Table:
        """The file's rows, under the configuration's names."""
        given = {config.id: column(table, self.id)}
        if self.positive is not None:
            given[config.label] = pa.repeat(self.positive, len(table))
        others = {name: table[name] for name in table.column_names if name != self.id}
        return as_label_events(pa.table(others | given), config, cells)


def sampled(batches: Iterator[Batch], cells: Cells) -> tuple[pa.Table, Iterator[Batch]]:
    """The first rows as text, and all the batches."""
    taken: list[Batch] = []
    while sum(len(each.rows) for each in taken) < SAMPLE_ROWS and (batch := next(batches, None)):
        taken.append(batch)
    texts = [pa.table([*map(cells.texts, each.table.columns)], each.table.column_names) for each in taken]
    return pa.concat_tables([pa.table({}), *texts], promote_options="default"), chain(taken, batches)


class ColumnFinder:
    """It goes by the first rows of both files. Where two columns would do, it refuses to guess."""

    def __init__(
        self, file: LabelsFile, labels: pa.Table, records: pa.Table, sources: Sequence[str], config: Config
    ) -> None:
        self._file, self._labels, self._records, self._config = file, labels, records, config
        self._cells, self._names = Cells(config.fields), labels.column_names
        self._stems = {_words(Path(name).name)[0].removesuffix("s") for name in sources}
        self._has_same_names = {config.id, config.time, config.label} <= {*self._names}

    def columns(self) -> LabelColumns:
        found = self._named("--labels-id", self._file.id) or self._id()
        return LabelColumns(found, None if self._config.label in self._names else self._positive(found))

    def time(self, columns: LabelColumns) -> str:
        """A column with the name of the records' time may be a copy of that, so it is not simply taken."""
        if named := self._named("--labels-time", self._file.time):
            return named
        if self._has_same_names:
            return str(self._config.time)
        times = self._seconds(self._records, self._config.time)
        first, last = times.min(initial=np.inf), times.max(initial=-np.inf) + LONGEST_DELAY
        found = []
        for name in self._names:
            own = self._seconds(self._labels, name)
            if name != columns.id and 2 * np.count_nonzero((own >= first) & (own <= last)) > len(own):
                found.append(name)
        found = found or [name for name in self._names if name == self._config.time]
        return self._only(found, "when the label became known", "--labels-time")

    def _id(self) -> str:
        name = str(self._config.id)
        if self._has_same_names or (name in self._names and name.lower() != "id"):
            return name
        ids = self._cells.keys(column(self._records, name)).drop_null()
        found = [
            each
            for each in self._names
            if pc.any(pc.is_in(self._cells.keys(self._labels[each]), ids)).as_py()
            and each != self._config.label
            and not self._is_flag(each)
        ]
        # Small whole numbers match by chance, but `payment_id` points into payments.csv.
        pointing = [each for each in found or self._names if self._points_to_records(each)]
        found = pointing or found or [each for each in self._names if each == name]
        return self._only(found, "the record's id", "--labels-id")

    def _points_to_records(self, name: str) -> bool:
        words = _words(name)
        return words[-1] == "id" and len(words) > 1 and words[-2] in self._stems

    def _positive(self, id_column: str) -> str:
        """A label column under another name must not turn every row into a positive."""
        label, positive, path = str(self._config.label), self._config.predict.positive, self._file.path
        unused = [name for name in self._names if name not in (id_column, *self._config.roles.values())]
        near = get_close_matches(label, unused, n=1, cutoff=0.8) if label != REPORTED else []
        if positive is None or near:
            advice = "" if near else ". If every row is a positive, name that class with --positive"
            raise InputError(f"{path}: no field {label!r}. {suggest(label, self._names)}{advice}")
        for name in unused:
            if self._looks_like_label(name, positive):
                raise InputError(
                    f"{path}: {name!r} looks like the label. If it is, give --label {name} and its "
                    f"--positive class. If every row is a positive, give --ignore {name}"
                )
        return positive

    def _looks_like_label(self, name: str, positive: str) -> bool:
        if name in self._config.fields.ignore or name in self._records.column_names:
            return False
        values = self._values(name)
        is_named = name.lower() in LABEL_NAMES or self._cells.key(positive) in values
        return self._is_flag(name) or (is_named and 1 < len(values) <= MOST_CLASSES)

    def _is_flag(self, name: str) -> bool:
        return len(values := self._values(name)) > 1 and values <= FLAG_VALUES

    def _values(self, name: str) -> set[str]:
        return {*self._cells.keys(self._labels[name]).drop_null().unique().to_pylist()}

    def _seconds(self, table: pa.Table, name: str | None) -> Floats:
        """Of some cells from all over the sample. Empty if most are not times."""
        cells = self._cells.texts(column(table, name)).drop_null()
        cells = cells[:: max(len(cells) // TIMES_TRIED, 1)] if len(cells) else cells
        seconds = Times(self._config, refuse_ambiguous=False).seconds(cells)
        read = seconds[~np.isnan(seconds)]
        return read if 2 * len(read) > len(seconds) else np.empty(0)

    def _named(self, flag: str, name: str | None) -> str | None:
        if name is not None and name not in self._names:
            raise InputError(f"{flag}: {self._file.path} has no field {name!r}. {suggest(name, self._names)}")
        return name

    def _only(self, found: list[str], what: str, flag: str) -> str:
        if len(found) == 1:
            return found[0]
        cause = f"{' and '.join(map(repr, found))} could each be" if found else "no column seems to hold"
        choices = "" if found else f". Choose from: {', '.join(self._names)}"
        raise InputError(f"{self._file.path}: {cause} {what}. Name it with {flag}{choices}")


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)] or [name]
