"""One field of the stream: its kind, how that is reviewed, and what became of its cells."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamens.config.schema import Config
from streamens.features.coders import CODERS, CellCounts, Coder, TimeCoder, shortened
from streamens.features.kinds import (
    SAMPLE_SIZE,
    FieldSample,
    Kind,
    judge,
    may_be_id_or_time,
    next_review,
    unit_of,
)
from streamens.state.state import State
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.units import ANY_UNIT

_NEVER = 2**62
_TYPED: dict[str | None, Kind] = {"number": "number", "category": "category", "time": "time"}


class Stretch(NamedTuple):
    """Consecutive cells that one coder read."""

    start: int
    stop: int
    coder: Coder
    values: tuple[NDArray[np.float64], ...]  # for each of its features


class StreamField:
    """The first value gives a provisional kind, which is reviewed when set numbers of values have passed.

    A review sees earlier values only. If it changes the kind, a new coder takes over with new columns.
    """

    def __init__(self, name: str, config: Config, cells: Cells, typed: str | None = None) -> None:
        """`typed` is what a schema says of it, which the configuration overrides."""
        self.name = name
        self.declared = _declared_kind(name, config) or _TYPED.get(typed)
        self._is_string = typed == "string"  # so digits in it are a code, not a number
        self.kind: Kind | None = None
        self.unit = ""  # the currency or unit that a number was found to be written with
        self.changed_at = 0  # how many values were read as an earlier kind
        self.tally = CellCounts()
        self.coder = Coder(name, config, cells, self.tally)
        self._config, self._cells = config, cells
        self._review_at = 0
        self._sample: list[str] = []
        self._last_sampled = ""

    def observe(self, column: pa.Array, seconds: NDArray[np.float64] | None = None) -> Iterator[Stretch]:
        """`seconds` are the column's times, if someone has read them already."""
        for start, stop in self._stretches(column):
            cells = column if stop - start == len(column) else column[start:stop]
            if seconds is not None and isinstance(self.coder, TimeCoder):
                yield Stretch(start, stop, self.coder, self.coder.observe_seconds(cells, seconds[start:stop]))
            else:
                yield Stretch(start, stop, self.coder, self.coder.observe(cells))

    def observe_one(self, value: Any, seconds: float | None = None) -> tuple[float, ...] | None:
        """The features of one cell, or None if it is missing."""
        tally = self.tally
        is_sampled = tally.seen >= self._review_at - SAMPLE_SIZE
        if self.kind == "number" and not is_sampled and self._cells.is_plain_number(value):
            tally.seen += 1
            return (value + 0.0,)
        if (text := self._cells.text(value)) is None:
            return None
        if tally.seen == self._review_at and (reading := self._review(tally.seen, text)) != self._reading:
            self._become(*reading)
        if tally.seen >= self._review_at - SAMPLE_SIZE:
            self._sample.append(shortened(text))
        tally.seen += 1
        if seconds is not None and isinstance(self.coder, TimeCoder):
            return self.coder.observe_second(text, seconds)
        return self.coder.observe_one(text)

    def _stretches(self, column: pa.Array) -> Iterator[tuple[int, int]]:
        """Samples and reviews the column, and yields the rows of each kind while that kind is in force."""
        seen = self.tally.seen
        if seen + len(column) <= self._review_at - SAMPLE_SIZE or self._passes_unsampled(column):
            yield 0, len(column)
            return
        rows = np.flatnonzero(self._cells.present(column))
        start = taken = 0
        while True:
            due = self._review_at - seen  # this many of the column's values come before the review
            sampled = self._cells.texts(column.take(rows[max(taken, due - SAMPLE_SIZE) : due])).to_pylist()
            self._sample += map(shortened, sampled)
            if due >= len(rows):
                break
            reading = self._review(seen + due, self._cells.text(column[rows[due]].as_py()) or "")
            if reading != self._reading:
                if rows[due] > start:
                    yield start, int(rows[due])
                start = int(rows[due])
                self._become(*reading)
            taken = due
        yield start, len(column)

    def _passes_unsampled(self, column: pa.Array) -> bool:
        """A field that gives nothing but plain numbers would be a number at every review that falls here."""
        seen = self.tally.seen
        settled = self.kind == "number" and seen > SAMPLE_SIZE and not self._sample
        if not (settled or seen == 0) or self.declared or self._config.fields.time_format:
            return False
        if len(column) <= SAMPLE_SIZE or self._is_string:
            return False
        numbers = self._cells.numbers(column)
        if (gaps := np.isnan(numbers)).any():
            if self._cells.present(column.filter(gaps)).any() or (gaps[0] and not settled):
                return False
            numbers = numbers[~gaps]
        following = next_review(seen + len(numbers) - 1)
        if not SAMPLE_SIZE < seen + len(numbers) <= following - SAMPLE_SIZE:
            return False
        if not settled:
            if may_be_id_or_time(self.name, numbers[:SAMPLE_SIZE]):
                return False
            self._become("number")
        self._review_at = following
        return True

    @property
    def _reading(self) -> tuple[Kind | None, str]:
        return self.kind, self.unit

    def _review(self, seen: int, arriving: str) -> tuple[Kind, str]:
        """The kind, and a number's unit."""
        sample = FieldSample(self.name, self._sample or [shortened(arriving)], seen, self._last_sampled)
        if self.declared:
            kind, unit = self.declared, self.unit if self.declared == self.kind else ""
        elif unit := unit_of(sample.texts, self.unit, self._config.file.decimal):
            kind = "number"
        else:
            kind = judge(sample, self.kind, self._config)
        if kind == "number" and self._is_string and not self.declared and not unit:
            kind = "category"
        if seen < SAMPLE_SIZE and self.kind == "category" and kind in ("number", "time"):
            self._count_strays(kind, unit)
        self._review_at = _NEVER if self.declared else next_review(seen)
        if seen >= SAMPLE_SIZE or self.declared:
            self._last_sampled = sample.texts[-1] if kind == "id" else ""
            self._sample = []
        return kind, unit

    def _count_strays(self, kind: Kind, unit: str) -> None:
        """A stray first word made the field look like a category, where nothing counts as unreadable."""
        trial = CellCounts()
        coder = CODERS[kind](self.name, self._config, self._cells, trial)
        coder.unit = unit
        coder.observe(pa.array(self._sample, pa.string()))
        self.tally.unreadable, self.tally.first_unreadable = trial.unreadable, trial.first_unreadable

    def _become(self, kind: Kind, unit: str = "") -> None:
        self.kind, self.changed_at = kind, self.tally.seen
        self.coder = CODERS[kind](self.name, self._config, self._cells, self.tally)
        self.unit, self.coder.unit = unit, ANY_UNIT if self.declared else unit

    def state(self) -> State:
        return {
            "kind": self.kind,
            "unit": self.unit,
            "declared": self.declared,
            "changed_at": self.changed_at,
            "tally": dict(vars(self.tally)),
            "coder": self.coder.state(),
            "review_at": self._review_at,
            "sample": list(self._sample),
            "last_sampled": self._last_sampled,
        }

    def restore(self, state: State) -> None:
        vars(self.tally).update(state["tally"])
        self._become(state["kind"], str(state.get("unit", "")))
        self.coder.restore(state["coder"])
        self.changed_at = state["changed_at"]
        self._sample = list(state["sample"])
        self._last_sampled = state["last_sampled"]
        self._review_at = state["review_at"] if state["declared"] == self.declared else self.tally.seen


def _declared_kind(name: str, config: Config) -> Kind | None:
    if name == config.time:
        return "time"
    if name in config.fields.category or name in config.predict.opinions:
        return "category"
    if name in config.fields.text:
        return "text"
    return "number" if name in config.fields.number else None
