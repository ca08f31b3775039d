"""A file's labels, or its records, sorted in a scratch database, since they may not fit in memory."""

import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa

from streamens.arrays import Flags, Floats, Ints
from streamens.errors import OutputError
from streamens_connectors.batch import Batch, Rejection
from streamens_connectors.formats.source import BATCH_ROWS
from streamens_connectors.messages import decode_in_parts, encode


class LabelStore:
    """Add every label, and then read them. A label's rank is its place in the sorted order, from 0."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.executescript(
            """PRAGMA journal_mode = OFF;
            CREATE TABLE given (time, row, event, cause);
            CREATE TABLE keys (id INTEGER PRIMARY KEY, key, place)"""
        )

    def add(self, labels: Batch, times: Floats, rejection_times: Floats) -> None:
        rows = zip(times.tolist(), labels.rows.tolist(), encode(labels.table), strict=True)
        rejected = ((at, *each) for at, each in zip(rejection_times.tolist(), labels.rejections, strict=True))
        with _on_disk():
            self._database.executemany("INSERT INTO given VALUES (?, ?, ?, NULL)", rows)
            self._database.executemany("INSERT INTO given VALUES (?, ?, NULL, ?)", rejected)

    def in_order(self) -> Iterator[tuple[Batch, Floats]]:
        """With their times. Rows are ranks, and equal times keep the file's order."""
        with _on_disk():
            self._database.executescript(
                "CREATE TABLE sorted AS SELECT * FROM given ORDER BY time, row; DROP TABLE given"
            )
            cursor = self._database.execute("SELECT rowid - 1, time, event, cause FROM sorted ORDER BY rowid")
            while found := cursor.fetchmany(BATCH_ROWS):
                rejections = [Rejection(rank, cause) for rank, _, event, cause in found if event is None]
                times = np.array([time for _, time, _, _ in found])
                ranks = [rank for rank, _, event, _ in found if event is not None]
                for batch in decode_in_parts([each[2] for each in found if each[2] is not None], ranks):
                    is_last = not ranks or ranks[-1] in (*batch.rows[-1:], *(r for r, _ in batch.rejections))
                    due = [each for each in rejections if is_last or each.row < batch.rows.max(initial=-1)]
                    rejections = rejections[len(due) :]
                    batch = batch._replace(rejections=sorted([*batch.rejections, *due]))
                    yield batch, times[batch.rows - found[0][0]]

    def row_of(self, rank: int) -> int:
        return int(self._database.execute("SELECT row FROM sorted WHERE rowid = ?", [rank + 1]).fetchone()[0])

    def await_keys(self, ids: Ints) -> None:
        """These labels lack the partition key, and must take it from their records."""
        with _on_disk():
            self._database.executemany("INSERT OR IGNORE INTO keys (id) VALUES (?)", zip(ids.tolist()))

    def keys_for(self, ids: Ints, keys: pa.StringArray, is_record: Flags, first_place: int) -> pa.StringArray:
        """The keys of some consecutive events, in which a label with none gets that of an earlier record."""
        filled, lacks = keys.to_pylist(), np.asarray(keys.is_null())
        given = np.flatnonzero(is_record & ~lacks).tolist()
        with _on_disk():
            self._database.executemany(
                "UPDATE keys SET key = ?, place = ? WHERE id = ? AND key IS NULL",
                ((filled[at], first_place + at, int(ids[at])) for at in given),
            )
            for at in np.flatnonzero(~is_record & lacks).tolist():
                query = "SELECT max(key) FROM keys WHERE id = ? AND place < ?"
                (filled[at],) = self._database.execute(query, [int(ids[at]), first_place + at]).fetchone()
        return pa.array(filled, pa.string())


@contextmanager
def _on_disk() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise OutputError(
            f"cannot sort on scratch disk: {error}. Set TMPDIR to a folder that has room"
        ) from None
