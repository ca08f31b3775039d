"""From tables of cells to the feature matrix."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamens.config.schema import Config
from streamens.outcome import FieldStatus
from streamens.records.cells import Cells
from streamens.records.coders import Coder
from streamens.records.features import Feature, Features
from streamens.records.field import Field, Run
from streamens.records.field_notes import describe
from streamens.state import State
from streamens_connectors.limits import MAX_FIELDS
from streamens_connectors.records import flat_record
from streamens_connectors.values import plain_column


class Encoder:
    """Gives a field its columns when its first value comes, so that the layout never shows the future."""

    def __init__(self, config: Config) -> None:
        self.layout: tuple[Feature, ...] = ()
        self._config = config
        self._cells = Cells(config.fields)
        self._roles = set(config.roles.values()) - {config.time}
        self._skipped = self._roles | set(config.fields.ignore)
        self._fields: dict[str, Field] = {}
        self._empty: set[str] = set()  # named, but with no value so far
        self._records = 0
        self._cells_over_cap = 0

    def encode(self, table: pa.Table, seconds: NDArray[np.float64] | None = None) -> list[Features]:
        """The table's rows in consecutive segments, cut wherever the layout gains a column.

        `seconds` are the values of the configured time field, if the caller has read them already.
        """
        if not table.num_rows:
            return []
        columns = {
            name: plain_column(column)
            for name, column in zip(table.column_names, table.columns, strict=True)
            if name not in self._skipped
        }
        self._admit(columns)
        runs = {
            name: list(self._fields[name].encode(column, seconds if name == self._config.time else None))
            for name, column in columns.items()
            if name in self._fields
        }
        self._records += table.num_rows
        widths = self._place_new(runs)
        matrix = np.full((table.num_rows, len(self.layout)), np.nan)
        for field_runs in runs.values():
            for start, coder, values in field_runs:
                for feature, cells in enumerate(values, coder.first_column or 0):
                    matrix[start : start + len(cells), feature] = cells
        return [
            Features(np.ascontiguousarray(matrix[start:stop, : widths[start]]), self.layout[: widths[start]])
            for start, stop in pairwise([*widths, table.num_rows])
        ]

    def encode_one(self, record: Mapping[Any, Any]) -> Features:
        """What `encode` gives for a table of this one record, without the cost of making the table."""
        texts = {}
        for name, value in flat_record(record).items():
            if name in self._skipped:
                continue
            if (text := self._cells.text(value)) is not None:
                texts[name] = text
            elif name not in self._fields:
                self._note_empty(name)
        for name in sorted(texts.keys() - self._fields.keys(), key=_by_name):
            self._add_field(name, cells=1)
        encoded = {name: self._fields[name].encode_one(texts[name]) for name in texts if name in self._fields}
        self._records += 1
        for name in sorted((n for n in encoded if self._fields[n].coder.first_column is None), key=_by_name):
            self._place(self._fields[name].coder)
        return Features(np.array([self._row(encoded)], dtype=np.float64), self.layout)

    def peek_one(self, record: Mapping[Any, Any]) -> NDArray[np.float64]:
        """A record's values in the present layout. It changes nothing, so a new field is left out."""
        encoded = {
            name: self._fields[name].coder.peek_one(value)
            for name, value in flat_record(record).items()
            if name in self._fields and name not in self._skipped
        }
        return np.array(self._row(encoded), dtype=np.float64)

    def _row(self, encoded: dict[str, tuple[float, ...]]) -> list[float]:
        row = [math.nan] * len(self.layout)
        for name, values in encoded.items():
            first = self._fields[name].coder.first_column or 0
            row[first : first + len(values)] = values
        return row

    def _admit(self, columns: dict[str, pa.Array]) -> None:
        """Takes on new fields in the order of their first values, while there is room."""
        arrivals = []
        for name in columns.keys() - self._fields.keys():
            present = self._cells.present(columns[name])
            if present.any():
                arrivals.append((present.argmax(), _by_name(name), name, int(present.sum())))
            else:
                self._note_empty(name)
        for _, _, name, cells in sorted(arrivals):
            self._add_field(name, cells)

    def _add_field(self, name: str, cells: int) -> None:
        self._empty.discard(name)
        if len(self._fields) < MAX_FIELDS:
            self._fields[name] = Field(name, self._config, self._cells)
        else:
            self._cells_over_cap += cells

    def _note_empty(self, name: str) -> None:
        if max(len(self._empty), len(self._fields)) < MAX_FIELDS:
            self._empty.add(name)

    def _place_new(self, runs: dict[str, list[Run]]) -> dict[int, int]:
        """Extends the layout, and returns its width from each row at which that changes."""
        widths = {0: len(self.layout)}
        unplaced = [(run, name) for name in runs for run in runs[name] if run.coder.first_column is None]
        for run, _ in sorted(unplaced, key=lambda pair: (pair[0].start, _by_name(pair[1]))):
            if run.values and run.coder.first_column is None:
                self._place(run.coder)
                widths[run.start] = len(self.layout)
        return widths

    def _place(self, coder: Coder) -> None:
        if features := coder.features:
            coder.first_column = len(self.layout)
            self.layout += features

    def status(self) -> list[FieldStatus]:
        fields = [describe(f, self._records) for f in self._fields.values() if f.name not in self._skipped]
        empty = sorted(self._empty - self._skipped, key=_by_name)
        fields += [FieldStatus(name, "empty", self._records, 0, 0, "") for name in empty]
        ignored = [name for name in dict.fromkeys(self._config.fields.ignore) if name not in self._roles]
        return fields + [FieldStatus(name, "ignored", 0, 0, 0, "") for name in ignored]

    def over_cap(self) -> dict[str, int]:
        """How many cells belonged to a field, or named a category, that came after the cap."""
        categories = sum(field.tally.over_cap for field in self._fields.values())
        return {"fields": self._cells_over_cap, "categories": categories}

    def state(self) -> State:
        return {
            "fields": {name: field.state() for name, field in self._fields.items()},
            "order": list(self._fields),
            "layout": [[f.name, f.categories and list(f.categories), f.from_time] for f in self.layout],
            "empty": sorted(self._empty),
            "records": self._records,
            "cells_over_cap": self._cells_over_cap,
        }

    def restore(self, state: State) -> None:
        layout = [Feature(*feature) for feature in state["layout"]]
        for name in state["order"]:
            field = self._fields[name] = Field(name, self._config, self._cells)
            field.restore(state["fields"][name])
            # A live column shares its coder's list of categories, and so sees it grow.
            for column, feature in enumerate(field.coder.features, field.coder.first_column or 0):
                layout[column] = feature
        self.layout = tuple(layout)
        self._empty = set(state["empty"])
        self._records, self._cells_over_cap = state["records"], state["cells_over_cap"]


def _by_name(name: str) -> tuple[str, str]:
    return name.casefold(), name
