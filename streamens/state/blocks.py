"""State that is too large for memory: blocks of bytes that never change, kept in a scratch database.

SQLite unlinks a temporary database as it opens it, so not even a killed process leaves records on disk.
"""

import hashlib
import sqlite3
import threading
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

from streamens.errors import OutputError

_LOCK = threading.Lock()
_UNUSED: deque[int] = deque()  # rows to delete. The collector may run while the lock is held


class Block:
    """It may stand in a state wherever an array may. Whoever stores snapshots need store each only once."""

    def __init__(self, data: bytes) -> None:
        self.size = len(data)
        with _scratch() as database:
            while _UNUSED:
                database.execute("DELETE FROM blocks WHERE rowid = ?", [_UNUSED.pop()])
            self._row = database.execute("INSERT INTO blocks VALUES (?)", [data]).lastrowid or 0
        weakref.finalize(self, _UNUSED.append, self._row).atexit = False

    @classmethod
    def restored(cls, stored: Any) -> "Block":
        if not isinstance(stored, cls):
            raise ValueError("a block is not made of bytes")
        return stored

    @cached_property
    def name(self) -> str:
        """The same for the same bytes."""
        return name_of(self.read())

    def read(self, start: int = 0, stop: int | None = None) -> bytes:
        with _scratch() as database, database.blobopen("blocks", "data", self._row, readonly=True) as blob:
            blob.seek(start)
            return blob.read((self.size if stop is None else stop) - start)

    def __deepcopy__(self, _: Any) -> "Block":
        return self

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Block, (self.read(),)


def name_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


@contextmanager
def _scratch() -> Iterator[sqlite3.Connection]:
    try:
        with _LOCK:
            yield _database()
    except sqlite3.OperationalError as error:
        raise OutputError(
            f"cannot keep waiting records on scratch disk: {error}. Set TMPDIR to a folder that has room"
        ) from None


@cache
def _database() -> sqlite3.Connection:
    database = sqlite3.connect("", isolation_level=None, check_same_thread=False)
    database.executescript(
        "PRAGMA page_size = 65536; PRAGMA journal_mode = OFF; CREATE TABLE blocks (data BLOB)"
    )
    return database
