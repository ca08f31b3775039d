"""A field's times, as seconds since 1970."""

import math
import re
from copy import copy
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamens.config.schema import Config
from streamens.errors import InputError
from streamens.state.state import State
from streamens.stream.parsing.cells import Cells, Column, distinct
from streamens.stream.parsing.columns import Columns, DictColumns, TableColumns
from streamens.stream.parsing.columns import column as column_of
from streamens.stream.parsing.dates import Order, format_of, read_date, read_formatted, read_iso
from streamens_connectors.values import plain_column

# Seconds reach this in the year 5138, and milliseconds passed it in 1973. So size tells the unit.
LARGEST_SECONDS = 1e11
UNITS_IN_SECOND = (1.0, 1e3, 1e6, 1e9)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_AFTER_YEAR_ONE = datetime(2, 1, 1, tzinfo=UTC).timestamp()  # Arrow has a year 0; Python has not
_MICROSECOND = timedelta(microseconds=1)
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T \d:.]*(?P<zone>[-+Z])?")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[012])(0[1-9]|[12]\d|3[01])(\d{6})?")
_COMPACT_FORMATS = {8: "%Y%m%d", 14: "%Y%m%d%H%M%S"}


class Times:
    """Reads one field, and remembers what its earlier values settled about the spelling.

    Whether 01/02/2024 is in January is never guessed: it takes `time_format`, or an earlier date that
    can be read in one order only. Until then such a date is unreadable, and a stream whose configured
    time field opens with them is refused.
    """

    def __init__(self, config: Config, *, refuse_ambiguous: bool = True) -> None:
        self._cells = Cells(config.fields)
        self._name = config.time
        self._format = config.fields.time_format
        self._refuse_ambiguous = refuse_ambiguous
        self._order: Order | None = None
        self._compact: bool | None = None  # whether numbers are dates like 20240131; the first one tells

    def observe(self, columns: Columns, name: str) -> NDArray[np.float64]:
        """`seconds`, for a field of a batch of either kind."""
        if isinstance(columns, TableColumns):
            return self.seconds(column_of(columns.table, name))
        return np.array([*map(self.second, columns.texts(name))], np.float64)

    def transform(self, columns: Columns, name: str) -> NDArray[np.float64]:
        """Each cell as it would be read if it came next. Changes nothing."""
        if isinstance(columns, DictColumns):
            return np.array([self.preview(record.get(name)) for record in columns.records], np.float64)
        assert isinstance(columns, TableColumns)
        if (seconds := self._in_bulk(plain_column(column_of(columns.table, name)))) is not None:
            return seconds
        values, places = columns.distinct(name)
        return np.array([*map(self.preview, values)], np.float64).take(places)

    def preview(self, value: Any) -> float:
        """`second`, but it changes nothing."""
        seconds = self._plain(value)
        return copy(self).second(value) if seconds is None else seconds

    def _plain(self, value: Any) -> float | None:
        """The quick reading of one cell: ISO 8601, or seconds. It settles nothing about the spelling."""
        if self._format is not None or self._compact is not False:
            return None
        if self._cells.is_plain_number(value):
            return float(value) if abs(value) < LARGEST_SECONDS else None
        moment = read_iso(text) if (text := self._cells.text(value)) else None
        return None if moment is None else float((moment - _EPOCH) // _MICROSECOND) / 1e6

    def seconds(self, column: Column) -> NDArray[np.float64]:
        """NaN where a cell is missing or unreadable."""
        column = plain_column(column)
        if (seconds := self._in_bulk(column)) is not None:
            self._refuse_ambiguous &= bool(np.isnan(seconds).all())
            return seconds
        values, places = distinct(column)
        order, read = self._order, np.full(len(values), np.nan)
        for place, value in enumerate(values):
            read[place] = self.second(value)
            if self._order != order:  # from here on, a date that was ambiguous has a meaning
                row = int(np.argmax(places == place))
                return np.concatenate([read[places[:row]], self.seconds(column[row:])])
        return read[places]

    def _in_bulk(self, column: pa.Array) -> NDArray[np.float64] | None:
        """The quick reading of a column that is all ISO 8601, or all numbers."""
        if self._format is not None or self._compact is not False or not len(column):
            return None
        if pa.types.is_string(column.type) and (seconds := _from_iso(self._cells.texts(column))) is not None:
            return seconds
        numbers = self._cells.numbers(column)
        return None if np.isnan(numbers).any() else _from_epoch(numbers)

    def second(self, value: Any) -> float:
        if not self._refuse_ambiguous and (seconds := self._plain(value)) is not None:
            return seconds
        text = self._cells.text(value)
        if text is None:
            return math.nan
        if self._compact is None:
            self._compact = bool(_COMPACT_DATE.fullmatch(text))
        codes = self._format or (_COMPACT_FORMATS.get(len(text)) if self._compact else None)
        if codes and (moment := read_formatted(text, codes)):
            self._refuse_ambiguous = False
        elif not math.isnan(number := self._cells.number(text)):
            self._refuse_ambiguous = False
            return math.nan if codes else float(_from_epoch(np.array([number]))[0])
        else:
            moment = self._date(text)
        return math.nan if moment is None else float((moment - _EPOCH) // _MICROSECOND) / 1e6

    def _date(self, text: str) -> datetime | None:
        day, month = read_date(text)
        if day == month:
            # 01/01/2024 reads alike in both orders, so it says nothing of the dates to come.
            if day and not re.match(r"\d\d?[-/]\d", text):
                self._refuse_ambiguous = False
            return day
        if self._order is None and not (day and month):
            self._order = "day" if day else "month"
        if self._order is not None:
            return day if self._order == "day" else month
        if self._refuse_ambiguous:
            raise InputError(f"the time field {self._name!r}: {ambiguity(text)}")
        return None

    def state(self) -> State:
        return {"order": self._order, "compact": self._compact, "refuse_ambiguous": self._refuse_ambiguous}

    def restore(self, state: State) -> None:
        self._order, self._compact = state["order"], state["compact"]
        self._refuse_ambiguous = state["refuse_ambiguous"]


def ambiguity(text: str) -> str:
    """What to tell someone whose date can be read in two orders."""
    return (
        f"{text!r} may have the day or the month first. Give --time-format {format_of(text, 'day')!r} "
        f"or {format_of(text, 'month')!r} (fields.time_format)"
    )


def _from_iso(column: pa.Array) -> NDArray[np.float64] | None:
    """Arrow's fast reading, if every cell is ISO 8601 and all or none have a zone."""
    first = column[0].as_py() or column[-1].as_py() or ""
    if not (start := _ISO_TIME.match(first)):
        return None  # a cast that fails is slow
    try:
        micros = column.cast(pa.timestamp("us", "UTC" if start["zone"] else None)).cast(pa.int64())
    except pa.ArrowInvalid:
        return None
    seconds = np.asarray(micros.to_numpy(zero_copy_only=False) / 1e6)
    return None if (seconds < _AFTER_YEAR_ONE).any() else seconds


def _from_epoch(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    seconds = np.full(len(numbers), np.nan)
    for units in reversed(UNITS_IN_SECOND):
        np.divide(numbers, units, out=seconds, where=np.abs(numbers) < LARGEST_SECONDS * units)
    return seconds
