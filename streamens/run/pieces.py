"""A source in smaller batches, for a watcher that wants to look more often than the reader pauses."""

from collections.abc import Callable, Iterator, Sequence

from streamens.run.source import BatchSource, reach
from streamens_connectors.batch import Batch


class InPieces:
    """`size` is given the number of rows so far, and says how many may come next."""

    def __init__(self, source: BatchSource, size: Callable[[int], int]) -> None:
        self._source, self._size = source, size
        self.fields = source.fields
        self.progress = source.progress

    @property
    def notes(self) -> Sequence[str]:
        return self._source.notes

    def place(self, row: int) -> str:
        return self._source.place(row)

    def __iter__(self) -> Iterator[Batch]:
        rows_before, low, high = 0, 0, 0
        for table, rows, rejections in self._source:
            start, before, after = 0, self.progress or 0.0, self._source.progress
            while (stop := start + self._size(rows_before + start)) < len(rows):
                piece = Batch(table[start:stop], rows[start:stop], [])
                # A replay takes every row within its reach to be dealt with, so a rejection keeps its place.
                low, high = reach(piece, low, high)
                due = [each for each in rejections if low <= each.row < high]
                rejections = [each for each in rejections if not low <= each.row < high]
                self.progress = None if after is None else before + (after - before) * stop / len(rows)
                yield piece._replace(rejections=due)
                start = stop
            self.progress = after
            yield Batch(table[start:] if start else table, rows[start:], rejections)
            rows_before += len(rows)
