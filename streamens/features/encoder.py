"""From tables of cells to the feature matrix."""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from streamens.arrays import Bytes, Floats
from streamens.config.schema import Config
from streamens.features.coders import AGE, DAY, Coder, TextCoder, TimeCoder
from streamens.features.field import StreamField, Stretch
from streamens.features.field_notes import describe
from streamens.features.matrix import MAX_CATEGORIES, Feature, Features
from streamens.features.portable import imported, imported_text
from streamens.features.texts import packed
from streamens.outcome import FieldStatus
from streamens.state.state import State
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import Columns, DictColumns, TableColumns
from streamens_connectors.limits import MAX_FIELDS
from streamens_connectors.values import plain_column


class Encoder:
    """Gives a field its columns when its first value comes, so that the layout never shows the future."""

    def __init__(self, config: Config) -> None:
        self.layout: tuple[Feature, ...] = ()
        self._category_columns: list[int] = []
        self._age_columns: list[int] = []
        self._config = config
        self._cells = Cells(config.fields, config.file.decimal)
        self._roles = set(config.roles.values()) - {config.time}
        self._skipped = self._roles | set(config.fields.ignore)
        self._fields: dict[str, StreamField] = {}
        self._placed: dict[str, range] = {}  # the present columns of the fields that have any
        self._empty: set[str] = set()  # named, but with no value so far
        self._typed: dict[str, str] = {}  # the kinds that schemas have declared
        self._records = 0
        self._cells_over_cap = 0

    def observe(self, columns: Columns, seconds: Floats | None = None) -> list[Features]:
        """Take on what is new in the rows, and give them in segments, cut wherever the layout changes.

        `seconds` are the values of the configured time field, if the caller has read them already.
        """
        if isinstance(columns, DictColumns):
            times = [None] * columns.rows if seconds is None else seconds[:, None]
            return [*map(self.observe_record, columns.records, times)]
        assert isinstance(columns, TableColumns)
        return self._observe_table(columns.table, seconds)

    def transform(self, columns: Columns, seconds: Floats | None = None) -> Features:
        """The rows in the present layout. It changes nothing, so a new field is left out."""
        if isinstance(columns, DictColumns) and columns.rows == 1:
            return self.transform_record(columns.records[0], seconds)
        matrix = np.full((columns.rows, len(self.layout)), np.nan)
        texts = {}
        for name in columns.names:
            if name in self._fields and name not in self._skipped:
                coder = self._fields[name].coder
                if isinstance(coder, TextCoder):
                    texts[name] = columns.texts(name)
                if name == self._config.time and isinstance(coder, TimeCoder) and seconds is not None:
                    values = coder.features_of(seconds)
                else:
                    values = coder.transform(columns)
                for feature, cells in enumerate(values, coder.first_column or 0):
                    matrix[:, feature] = cells
        return self._features(matrix, texts, seconds)

    def transform_record(self, record: dict[str, Any], seconds: Floats | None) -> Features:
        row, texts = [math.nan] * len(self.layout), {}
        for name, value in record.items():
            if (field := self._fields.get(name)) and name not in self._skipped:
                coder = field.coder
                if (first := coder.first_column) is not None:
                    if name == self._config.time and isinstance(coder, TimeCoder) and seconds is not None:
                        values = coder.features_of(seconds.item())
                    else:
                        values = coder.transform_one(value)
                    row[first : first + len(values)] = values
                elif isinstance(coder, TextCoder):
                    texts[name] = self._cells.text(value)
        return self._features_of_row(row, texts, seconds)

    def _features_of_row(
        self, row: list[float], texts: dict[str, str | None], seconds: Floats | None
    ) -> Features:
        """`_features` for one record, on which numpy would be slow."""
        for column in self._age_columns:
            row[column] = math.nan if seconds is None else (seconds.item() - row[column]) / DAY
        matrix = np.array([row], np.float64)
        text = packed([[texts[name] for name in sorted(texts)]]) if texts else None
        for column in self._category_columns:
            if row[column] >= MAX_CATEGORIES:
                return self._capped(matrix, text)
        return Features(matrix, self.layout, None, text)

    def adopt(self, examples: pa.Table) -> Features:
        """Another pipeline's examples in the present layout. Only the lists of categories change."""
        coders = {name: field.coder for name, field in self._fields.items() if name not in self._skipped}
        return self._capped(imported(examples, coders, len(self.layout)), imported_text(examples))

    def _features(
        self, matrix: Floats, texts: dict[str, list[str | None]], seconds: Floats | None
    ) -> Features:
        for column in self._age_columns:
            matrix[:, column] = np.nan if seconds is None else (seconds - matrix[:, column]) / DAY
        text = packed([*zip(*(texts[name] for name in sorted(texts)), strict=True)]) if texts else None
        return self._capped(matrix, text)

    def _capped(self, matrix: Floats, text: Bytes | None) -> Features:
        """In `matrix` every category has its own code. Most models need those past the cap to share one."""
        if not (self._category_columns and (matrix[:, self._category_columns] >= MAX_CATEGORIES).any()):
            return Features(matrix, self.layout, None, text)
        capped = matrix.copy()
        capped[:, self._category_columns] = np.minimum(matrix[:, self._category_columns], MAX_CATEGORIES)
        return Features(capped, self.layout, matrix, text)

    def unseen(self, columns: Columns) -> Features:
        """What `transform` cannot express, as further columns: new fields, and the text of every category."""
        layout: list[Feature] = []
        found = [np.empty((columns.rows, 0))]
        for name in sorted({*columns.names} - self._skipped):
            field = self._fields.get(name)
            if field.kind == "category" if field else len(self._fields) < MAX_FIELDS:
                values, places = columns.distinct(name)
                for feature, cells in self._first_values(name, values):
                    layout.append(feature)
                    found.append(cells[places])
        return Features(np.column_stack(found), tuple(layout))

    def _first_values(self, name: str, values: list[Any]) -> Iterable[tuple[Feature, Floats]]:
        """Each value as it would be read if it were the field's first, or its first category."""
        found: dict[tuple[str, bool], tuple[Feature, Floats]] = {}
        for place, value in enumerate(values):
            trial = StreamField(name, self._config, self._cells, self._typed.get(name))
            if name in self._fields:
                trial.declared = "category"
            cells = (trial.observe_one(value) or ())[:AGE]  # an age would need the record's time
            for feature, cell in zip(trial.coder.features, cells, strict=False):
                if (key := (feature.name, feature.categories is None)) not in found:
                    blank = feature._replace(categories=None if feature.categories is None else [])
                    found[key] = blank, np.full(len(values), np.nan)
                (_, texts, *_), column = found[key]
                if texts is not None and feature.categories and not math.isnan(cell):
                    texts.append(feature.categories[int(cell)])
                    cell = len(texts) - 1
                column[place] = cell
        return found.values()

    def _observe_table(self, table: pa.Table, seconds: Floats | None) -> list[Features]:
        if not table.num_rows:
            return []
        columns = {
            name: plain_column(column)
            for name, column in zip(table.column_names, table.columns, strict=True)
            if name not in self._skipped
        }
        self._admit(columns)
        stretches = {
            name: list(self._fields[name].observe(column, seconds if name == self._config.time else None))
            for name, column in columns.items()
            if name in self._fields
        }
        self._records += table.num_rows
        layouts = self._place_new(stretches)
        matrix = np.full((table.num_rows, len(self.layout)), np.nan)
        texts: dict[str, list[str | None]] = {}
        for name, own in stretches.items():
            for start, stop, coder, values in own:
                for feature, cells in enumerate(values, coder.first_column or 0):
                    matrix[start:stop, feature] = cells
                if isinstance(coder, TextCoder):
                    found = self._cells.texts(columns[name][start:stop]).to_pylist()
                    texts.setdefault(name, [None] * table.num_rows)[start:stop] = found
        whole = self._features(matrix, texts, seconds)
        return [
            whole.at(slice(*rows)).under(layouts[rows[0]]) for rows in pairwise([*layouts, table.num_rows])
        ]

    def observe_record(self, record: dict[str, Any], seconds: Floats | None) -> Features:
        fields, skipped, time = self._fields, self._skipped, self._config.time
        if new := record.keys() - fields.keys() - skipped:
            for name in new:
                if self._cells.text(record[name]) is None:
                    self._note_empty(name)
            for name in sorted(new, key=_by_name):
                if self._cells.text(record[name]) is not None:
                    self._add_field(name, cells=1)
        self._records += 1

        row, unplaced, texts = [math.nan] * len(self.layout), [], {}
        for name, value in record.items():
            if not (field := fields.get(name)) or name in skipped:
                continue
            if values := field.observe_one(
                value, seconds.item() if name == time and seconds is not None else None
            ):
                if (first := field.coder.first_column) is None:
                    unplaced.append((_by_name(name), field.coder, values))
                else:
                    row[first : first + len(values)] = values
            elif values is not None:
                if name in self._placed:
                    unplaced.append((_by_name(name), field.coder, values))
                if isinstance(field.coder, TextCoder):
                    texts[name] = self._cells.text(value)
        for (_, name), coder, values in sorted(unplaced):
            self._place(name, coder)
            row += values
        return self._features_of_row(row, texts, seconds)

    def declare(self, kinds: dict[str, str]) -> None:
        """A field that has had a value, or been declared before, stays as it is."""
        for name, kind in kinds.items():
            if name not in self._fields and len(self._typed) < MAX_FIELDS:
                self._typed.setdefault(name, kind)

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
            self._fields[name] = StreamField(name, self._config, self._cells, self._typed.get(name))
        else:
            self._cells_over_cap += cells

    def _note_empty(self, name: str) -> None:
        if max(len(self._empty), len(self._fields)) < MAX_FIELDS:
            self._empty.add(name)

    def _place_new(self, stretches: dict[str, list[Stretch]]) -> dict[int, tuple[Feature, ...]]:
        """Extends the layout, and returns it as it stands from each row at which it changes."""
        layouts = {0: self.layout}
        unplaced = [
            (stretch.start, _by_name(name), stretch.coder)
            for name in stretches
            for stretch in stretches[name]
            if stretch.coder.first_column is None
        ]
        for start, (_, name), coder in sorted(unplaced, key=lambda each: each[:2]):
            if coder.first_column is None and (coder.features or name in self._placed):
                self._place(name, coder)
                layouts[start] = self.layout
        return layouts

    def _place(self, name: str, coder: Coder) -> None:
        """The field's earlier columns are retired."""
        old = self._placed.pop(name, ())
        layout = (
            each._replace(is_retired=True) if at in old else each for at, each in enumerate(self.layout)
        )
        if features := coder.features:
            coder.first_column = len(self.layout)
            self._placed[name] = range(len(self.layout), len(self.layout) + len(features))
        self._set_layout((*layout, *features))

    def _set_layout(self, layout: tuple[Feature, ...]) -> None:
        self.layout = layout
        self._category_columns = [at for at, feature in enumerate(layout) if feature.categories is not None]
        dates = [field.coder for field in self._fields.values() if isinstance(field.coder, TimeCoder)]
        self._age_columns = sorted({*self._age_columns, *filter(None, (coder.age_column for coder in dates))})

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
        } | ({"typed": dict(self._typed)} if self._typed else {})

    def restore(self, state: State) -> None:
        layout = [Feature(*feature)._replace(is_retired=True) for feature in state["layout"]]
        self._typed = dict(state.get("typed", {}))
        for name in state["order"]:
            field = self._fields[name] = StreamField(name, self._config, self._cells, self._typed.get(name))
            field.restore(state["fields"][name])
            # A live column shares its coder's list of categories, and so sees it grow.
            for column, feature in enumerate(field.coder.features, field.coder.first_column or 0):
                if column < 0 or (layout[column].categories is None) != (feature.categories is None):
                    raise ValueError(f"the field {name!r} does not fit its column")
                layout[column] = feature
                self._placed[name] = range(field.coder.first_column or 0, column + 1)
        self._set_layout(tuple(layout))
        placed = [column for columns in self._placed.values() for column in columns]
        if len(set(placed)) < len(placed):
            raise ValueError("two fields share a column")
        self._empty = set(state["empty"])
        self._records, self._cells_over_cap = state["records"], state["cells_over_cap"]


def _by_name(name: str) -> tuple[str, str]:
    return name.casefold(), name
