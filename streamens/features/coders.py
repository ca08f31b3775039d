"""From one field's cells to feature columns: a coder for each kind of field."""

import math
from hashlib import blake2b
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamens.config.schema import Config
from streamens.features.kinds import Kind
from streamens.features.matrix import MAX_CATEGORIES, Feature
from streamens.state.state import State
from streamens.stream.hashing import hashed_keys
from streamens.stream.parsing.cells import Cells, distinct
from streamens.stream.parsing.columns import Columns, bytes_of_column, bytes_of_list
from streamens.stream.parsing.times import Times

LONGEST_KEPT = 200  # characters of a cell that go into the state
FEWEST_FOR_ARROW = 128  # cells
HASH_BITS = 2**52 - 1  # as many as a float holds
DAY = 86_400
AGE = 2  # its place among a date's features
WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_WEEKDAY_OF_EPOCH = WEEKDAYS.index("Thu")


def shortened(text: str) -> str:
    """Text of bounded length, that still differs where the whole did."""
    if len(text) <= LONGEST_KEPT:
        return text
    return f"{text[:LONGEST_KEPT]}... {blake2b(text.encode(), digest_size=8).hexdigest()}"


class CellCounts:
    """What became of a field's cells."""

    def __init__(self) -> None:
        self.seen = 0  # cells that were not missing
        self.unreadable = 0
        self.first_unreadable = ""
        self.over_cap = 0

    def add_unreadable(self, count: int, first: str) -> None:
        self.unreadable += count
        self.first_unreadable = self.first_unreadable or shortened(first)


class Coder:
    """Gives no features, as for ids. The other kinds add theirs."""

    unit = ""  # that a number's cells may be written with

    def __init__(self, name: str, config: Config, cells: Cells, tally: CellCounts) -> None:
        self.first_column: int | None = None  # where its features stand, once the encoder has placed them
        self._name, self._cells, self._tally = name, cells, tally

    @property
    def features(self) -> tuple[Feature, ...]:
        return ()

    def observe(self, column: pa.Array) -> tuple[NDArray[np.float64], ...]:
        """Count the cells, take on what is new in them, and give the values of each feature."""
        self._tally.seen += int(self._cells.present(column).sum())
        return ()

    def observe_one(self, text: str) -> tuple[float, ...]:
        """The same, for one cell that is not missing, and that the caller has counted as seen."""
        return ()

    def transform(self, columns: Columns) -> tuple[NDArray[np.float64], ...]:
        """The features that each cell would get if it came next. Nothing is counted or remembered."""
        return ()

    def transform_one(self, value: Any) -> tuple[float, ...]:
        return ()

    def count(self, column: pa.Array, values: NDArray[np.float64]) -> None:
        """Tell the cells that gave no value because they were missing from those that made no sense."""
        gaps = np.isnan(values)
        self._tally.seen += len(values)
        missing = int(np.count_nonzero(gaps))
        if missing == column.null_count:
            self._tally.seen -= missing
        else:
            unreadable = self._cells.texts(column.filter(gaps)).drop_null()
            self._tally.seen -= missing - len(unreadable)
            if len(unreadable):
                self._tally.add_unreadable(len(unreadable), unreadable[0].as_py())

    def state(self) -> State:
        return {"first_column": self.first_column}

    def restore(self, state: State) -> None:
        self.first_column = state["first_column"]


class NumberCoder(Coder):
    @property
    def features(self) -> tuple[Feature, ...]:
        return (Feature(self._name),)

    def observe(self, column: pa.Array) -> tuple[NDArray[np.float64], ...]:
        numbers = self._cells.numbers(column, self.unit)
        self.count(column, numbers)
        return (numbers + 0.0,)  # -0.0 becomes 0.0, which is how it is spelt

    def observe_one(self, text: str) -> tuple[float, ...]:
        if math.isnan(number := self._cells.number(text, self.unit)):
            self._tally.add_unreadable(1, text)
        return (number + 0.0,)

    def transform(self, columns: Columns) -> tuple[NDArray[np.float64], ...]:
        return (columns.numbers(self._name, self.unit) + 0.0,)

    def transform_one(self, value: Any) -> tuple[float, ...]:
        return (self._cells.number(value, self.unit) + 0.0,)


class CategoryCoder(Coder):
    """The first values are numbered. A later one gets a hash above MAX_CATEGORIES, which takes no memory."""

    def __init__(self, name: str, config: Config, cells: Cells, tally: CellCounts) -> None:
        super().__init__(name, config, cells, tally)
        self.categories: list[str] = []
        self._codes: dict[str, int] = {}
        self._hashes = pa.array([], pa.float64())  # of the categories, once they are needed

    @property
    def features(self) -> tuple[Feature, ...]:
        return (Feature(self._name, self.categories),)

    def observe(self, column: pa.Array) -> tuple[NDArray[np.float64], ...]:
        codes = self.codes(column)
        self._tally.seen += len(codes) - int(np.count_nonzero(np.isnan(codes)))
        if len(self.categories) == MAX_CATEGORIES:
            self._tally.over_cap += int(np.count_nonzero(codes >= MAX_CATEGORIES))
        return (codes,)

    def observe_one(self, text: str) -> tuple[float, ...]:
        code = self._code(text)
        self._tally.over_cap += code >= MAX_CATEGORIES
        return (code,)

    def transform(self, columns: Columns) -> tuple[NDArray[np.float64], ...]:
        values, places = columns.distinct(self._name)
        return (np.array([self._find(value)[0] for value in values], np.float64)[places],)

    def transform_one(self, value: Any) -> tuple[float, ...]:
        return self._find(value)[:1]

    def codes(self, column: pa.Array) -> NDArray[np.float64]:
        """New categories get theirs, but no cell is counted."""
        if (codes := self._looked_up(column)) is not None:
            return codes
        values, places = distinct(column)
        return np.array([self._code(value) for value in values], dtype=np.float64)[places]

    def codes_of_hashes(self, hashes: NDArray[np.float64]) -> NDArray[np.float64]:
        """A value that was past the cap elsewhere may be numbered here."""
        if len(self._hashes) < len(self.categories):
            self._hashes = pa.array(hash_codes(*bytes_of_list([*self.categories])))
        known = pc.index_in(hashes, self._hashes).to_numpy(zero_copy_only=False)
        return np.asarray(np.fmin(known, np.where(hashes >= MAX_CATEGORIES, hashes, np.nan)))

    def _looked_up(self, column: pa.Array) -> NDArray[np.float64] | None:
        """Once the list is full, nearly every cell of a large batch may differ, and Python would be slow."""
        if len(self._codes) < MAX_CATEGORIES or len(column) < FEWEST_FOR_ARROW:
            return None
        keys = self._cells.keys(column)
        if pc.any(pc.greater(pc.binary_length(keys), LONGEST_KEPT)).as_py():
            return None
        codes = pc.index_in(keys, pa.array(self.categories)).fill_null(MAX_CATEGORIES).to_numpy()
        codes = np.where(codes < MAX_CATEGORIES, codes, hash_codes(*bytes_of_column(keys)))
        return np.where(keys.is_valid().to_numpy(zero_copy_only=False), codes, np.nan)

    def _find(self, value: Any) -> tuple[float, str | None]:
        """The code, which for a new category is the next one; and the key."""
        if (known := self._codes.get(value)) is not None:
            return known, value
        if (key := self._cells.key(value)) is None:
            return math.nan, None
        key = shortened(key)
        code = self._codes.get(key, len(self.categories))
        return code if code < MAX_CATEGORIES else hash_codes(*bytes_of_list([key])).item(), key

    def _code(self, value: Any) -> float:
        code, key = self._find(value)
        if key is not None and code == len(self.categories) < MAX_CATEGORIES:
            self._codes[key] = len(self.categories)
            self.categories.append(key)
        return code

    def state(self) -> State:
        return {**super().state(), "categories": list(self.categories)}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.categories = list(state["categories"])
        if len(self.categories) > MAX_CATEGORIES:
            raise ValueError(f"the field {self._name!r} has more than {MAX_CATEGORIES} categories")
        # A category that has since been listed as missing keeps its code, but is no longer found.
        self._codes = {key: code for code, key in enumerate(self.categories) if self._cells.text(key)}


def hash_codes(starts: NDArray[np.int32], text: NDArray[np.uint8]) -> NDArray[np.float64]:
    return np.asarray(MAX_CATEGORIES + (hashed_keys(starts, text) & HASH_BITS), np.float64)


class TextCoder(Coder):
    """Gives no column. The encoder packs the text itself beside the matrix."""


class TimeCoder(Coder):
    """Gives the hour and the weekday, in UTC. The time itself never recurs, so it is not a feature.

    Beside the stream's time, another date also gives its seconds, which the encoder turns into an age.
    """

    def __init__(self, name: str, config: Config, cells: Cells, tally: CellCounts) -> None:
        super().__init__(name, config, cells, tally)
        self._times = Times(config, refuse_ambiguous=False)
        self.has_age = config.time not in (None, name)
        self.example: tuple[str, float] | None = None  # the first time that was read, and its seconds

    @property
    def features(self) -> tuple[Feature, ...]:
        return (
            Feature(f"{self._name}.hour", from_time=True),
            Feature(f"{self._name}.weekday", list(WEEKDAYS), from_time=True),
            *[Feature(f"{self._name}.age", from_time=True)] * self.has_age,
        )

    @property
    def age_column(self) -> int | None:
        return self.first_column + AGE if self.has_age and self.first_column is not None else None

    def features_of(self, seconds: Any) -> tuple[Any, ...]:
        hour, weekday = seconds // 3600 % 24, (seconds // DAY + _WEEKDAY_OF_EPOCH) % 7
        return (hour, weekday, seconds) if self.has_age else (hour, weekday)

    def observe(self, column: pa.Array) -> tuple[NDArray[np.float64], ...]:
        return self.observe_seconds(column, self._times.seconds(column))

    def observe_seconds(self, column: pa.Array, seconds: NDArray[np.float64]) -> tuple[Any, ...]:
        self.count(column, seconds)
        if self.example is None and len(read := np.flatnonzero(~np.isnan(seconds))):
            self.example = shortened(self._cells.text(column[read[0]].as_py()) or ""), float(seconds[read[0]])
        return self.features_of(seconds)

    def observe_one(self, text: str) -> tuple[float, ...]:
        return self.observe_second(text, self._times.second(text))

    def observe_second(self, text: str, seconds: float) -> tuple[float, ...]:
        if math.isnan(seconds):
            self._tally.add_unreadable(1, text)
        elif self.example is None:
            self.example = shortened(text), seconds
        return self.features_of(seconds)

    def transform(self, columns: Columns) -> tuple[NDArray[np.float64], ...]:
        return self.features_of(self._times.transform(columns, self._name))

    def transform_one(self, value: Any) -> tuple[float, ...]:
        return self.features_of(self._times.preview(value))

    def state(self) -> State:
        own = {"times": self._times.state(), "example": list(self.example or ()), "has_age": self.has_age}
        return super().state() | own

    def restore(self, state: State) -> None:
        super().restore(state)
        self._times.restore(state["times"])
        self.example, self.has_age = tuple(state["example"]) or None, bool(state.get("has_age"))


CODERS: dict[Kind, type[Coder]] = {
    "number": NumberCoder,
    "category": CategoryCoder,
    "time": TimeCoder,
    "id": Coder,
    "text": TextCoder,
}
