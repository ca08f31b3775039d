"""A source is anything that gives batches and a position to resume from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from streamens.arrays import Ints
from streamens.state.state import State
from streamens_connectors.batch import Batch


class Source(ABC):
    """Batches that can be read once. Rows count up from 0; those of a labels file, down from -1.

    It is read on a thread of its own, so it may wait for data, and need never end.
    """

    fields: Sequence[str] | None = None  # the header's names, or None where each record names its own fields
    progress: float | None = None  # the share read so far, or None if the length is unknown
    # Plain data, from which `seek` gives at least every row that has not been yielded. Assign a new value
    # before each yield, and never change the old one: the loop keeps it until that batch is dealt with.
    position: State | None = None

    @property
    def notes(self) -> Sequence[str]:
        """What a person should know about how it has been read so far."""
        return ()

    def number(self, row: int) -> int:
        """The row's number within the input that holds it."""
        return max(row, ~row)

    def numbers(self, rows: Ints) -> Ints:
        """`number`, for many rows of records."""
        return rows

    @abstractmethod
    def place(self, row: int) -> str:
        """Where a person would look for this row."""

    @abstractmethod
    def seek(self, position: State | None, may_grow: bool = True) -> None:
        """Go to an earlier run's position, or with None to the start. Only a run with checkpoints calls it.

        Rows keep their numbers, and the loop skips any that it has had. Raises CheckpointError if this is
        another stream, or if it has rows added at its end and `may_grow` is false.
        """

    @abstractmethod
    def __iter__(self) -> Iterator[Batch]: ...


class Wrapper(Source):
    """A source that changes another's batches. Unless it moves `position` on, it resumes where it began."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.fields, self.progress = source.fields, source.progress

    @property
    def notes(self) -> Sequence[str]:
        return self._source.notes

    def number(self, row: int) -> int:
        return self._source.number(row)

    def numbers(self, rows: Ints) -> Ints:
        return self._source.numbers(rows)

    def place(self, row: int) -> str:
        return self._source.place(row)

    def seek(self, position: State | None, may_grow: bool = True) -> None:
        self._source.seek(position, may_grow)
        self.position = self._source.position


class FirstRows(Wrapper):
    def __init__(self, source: Source, limit: int) -> None:
        super().__init__(source)
        self._limit = limit

    def __iter__(self) -> Iterator[Batch]:
        read = 0
        for batch in self._source:
            _, read = reach(batch, 0, read)
            self.progress = max(self._source.progress or 0, min(read / self._limit, 1))
            if read <= self._limit:
                self.position = self._source.position
            yield without(batch, self._limit, read)
            if read >= self._limit:
                return


class InPieces(Wrapper):
    """Smaller batches, for a sink that wants to look more often than the reader pauses.

    `size` is given the number of rows so far, and says how many may come next.
    """

    def __init__(self, source: Source, size: Callable[[int], int]) -> None:
        super().__init__(source)
        self._size = size

    def __iter__(self) -> Iterator[Batch]:
        rows_before, low, high = 0, 0, 0
        for table, rows, rejections in self._source:
            start, before, after = 0, self.progress or 0.0, self._source.progress
            while (stop := start + self._size(rows_before + start)) < len(rows):
                piece = Batch(table[start:stop], rows[start:stop], [])
                # The loop takes every row within its reach to be dealt with, so a rejection keeps its place.
                low, high = reach(piece, low, high)
                due = [each for each in rejections if low <= each.row < high]
                rejections = [each for each in rejections if not low <= each.row < high]
                self.progress = None if after is None else before + (after - before) * stop / len(rows)
                yield piece._replace(rejections=due)
                start = stop
            self.progress, self.position = after, self._source.position
            yield Batch(table[start:] if start else table, rows[start:], rejections)
            rows_before += len(rows)


def reach(batch: Batch, start: int = 0, stop: int = 0) -> tuple[int, int]:
    """The range of rows from `start` up to `stop`, widened to take in the batch."""
    rows = np.append(batch.rows, [rejection.row for rejection in batch.rejections])
    return int(rows.min(initial=start)), int(rows.max(initial=stop - 1)) + 1


def without(batch: Batch, start: int, stop: int) -> Batch:
    """The batch less the rows from `start` up to `stop`."""
    keep = (batch.rows < start) | (batch.rows >= stop)
    rejections = [rejection for rejection in batch.rejections if not start <= rejection.row < stop]
    return Batch(batch.table if keep.all() else batch.table.filter(keep), batch.rows[keep], rejections)
