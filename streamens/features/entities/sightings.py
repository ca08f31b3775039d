"""Other partitions' records, as far as entity history needs them: when each came, and what it met."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamens.arrays import Flags, Floats, Ints
from streamens.features.coders import hash_codes
from streamens.features.matrix import MAX_CATEGORIES, Feature
from streamens.features.work import Work
from streamens.stream.parsing.cells import MAX_MAGNITUDE
from streamens.stream.parsing.columns import Columns, bytes_of_list

# Among examples, one row holds a list of sightings. The second name is followed by a field's.
SEEN_AT, SEEN = "seen_at:", "seen:"
TYPES = dict.fromkeys((SEEN_AT, SEEN), pa.list_(pa.float64()))


class Sightings(NamedTuple):
    times: Floats  # NaN with no time field
    hashes: Callable[[str], Floats]  # of a field's values. Which are wanted may show only within a batch
    places: Ints  # how many of the receiver's events come before each

    def at(self, chosen: Flags | Ints) -> "Sightings":
        return Sightings(self.times[chosen], lambda name: self.hashes(name)[chosen], self.places[chosen])

    def between(self, start: int, stop: int) -> "Sightings":
        """Those around a run of the receiver's events."""
        own = self.at((start <= self.places) & (self.places <= stop))
        return own._replace(places=own.places - start)


def hashes_in(records: Columns, name: str) -> Floats:
    """The code that each value has in any pipeline that has not numbered it. NaN where there is none."""
    starts, text = records.key_bytes(name)
    return np.where(np.diff(starts) > 0, hash_codes(starts, text), np.nan)


def as_row(columns: pa.Table) -> pa.Table:
    return pa.table(
        {
            name: pa.ListArray.from_arrays([0, len(columns)], columns[name].combine_chunks())
            for name in columns.column_names
        }
    )


def count_in(examples: pa.Table) -> int:
    return len(pc.list_flatten(examples[SEEN_AT])) if SEEN_AT in examples.column_names else 0


def sightings_in(examples: pa.Table, has_time: bool) -> Sightings:
    """By time, since they come a sender at a time."""

    def lengths(name: str) -> Ints:
        return np.asarray(pc.list_value_length(examples[name]).fill_null(0))

    def values(name: str) -> Floats:
        found = np.full(count, np.nan)
        if count and name in examples.column_names:
            fits = lengths(name) == lengths(SEEN_AT)
            found[fits.repeat(lengths(SEEN_AT))] = pc.list_flatten(examples[name].filter(fits)).to_numpy()
        return found

    def hashes(name: str) -> Floats:
        found = values(SEEN + name)
        return np.where((found >= MAX_CATEGORIES) & (found < 2**53), found, np.nan)

    count = count_in(examples)
    times = values(SEEN_AT) if has_time else np.full(count, np.nan)
    usable = np.flatnonzero((np.abs(times) < MAX_MAGNITUDE) | (not has_time))
    return Sightings(times, hashes, np.zeros(count, np.int64)).at(usable[times[usable].argsort(stable=True)])


class Due(NamedTuple):
    steps: Ints  # the operation that each comes before
    times: Floats
    codes: Floats  # [sighting, entity field]


class Expected:
    """The sightings among a batch's events, until their turns come.

    The encoder has numbered the whole batch's categories by then. So that batches make no difference,
    a sighting takes a number only if an earlier event had it.
    """

    def __init__(self) -> None:
        self._sightings: Sightings | None = None
        self._latest = np.empty(0)  # by column: the highest number so far
        self._hashes: dict[int, pa.Array] = {}  # of each column's numbered categories

    def __bool__(self) -> bool:
        return self._sightings is not None and len(self._sightings.times) > 0

    def begin(self, sightings: Sightings, layout: Sequence[Feature]) -> None:
        self._sightings = sightings
        self._latest = np.array([len(each.categories or ()) - 1 for each in layout], np.float64)

    def before(self, work: Work, layout: Sequence[Feature], fields: Sequence[int]) -> Due:
        """Those that come before any of these operations."""
        assert self._sightings
        operations, latest = work.operations, np.full(work.values.shape[1], -1.0)
        latest[: len(self._latest)] = self._latest[: len(latest)]
        highest = np.fmax.accumulate(np.vstack([latest, work.values[operations["row"]]]))
        steps = np.searchsorted(operations["event"], self._sightings.places)
        is_due = steps < len(operations)
        due, steps = self._sightings.at(is_due), steps[is_due]
        self._sightings, self._latest = self._sightings.at(~is_due), highest[-1]
        times = np.where(np.isnan(due.times), operations["scored"][steps], due.times)
        return Due(steps, times, self._codes(due, layout, fields, highest[steps][:, [*fields]]))

    def rest(self, layout: Sequence[Feature], fields: Sequence[int], scored: int) -> Due:
        assert self._sightings
        due, self._sightings = self._sightings, None
        times = np.where(np.isnan(due.times), scored, due.times)
        return Due(np.zeros(len(times), np.int64), times, self._codes(due, layout, fields, np.inf))

    def _codes(
        self, due: Sightings, layout: Sequence[Feature], fields: Sequence[int], highest: Floats | float
    ) -> Floats:
        hashes, numbers = np.full((2, len(due.times), len(fields)), np.nan)
        for field, column in enumerate(fields if len(due.times) else ()):
            categories = layout[column].categories or []
            if column not in self._hashes or len(self._hashes[column]) != len(categories):
                self._hashes[column] = pa.array(hash_codes(*bytes_of_list([*categories])))
            hashes[:, field] = own = due.hashes(layout[column].name)
            numbers[:, field] = pc.index_in(own, self._hashes[column]).to_numpy(zero_copy_only=False)
        return np.asarray(np.where(numbers <= highest, numbers, hashes), np.float64)
