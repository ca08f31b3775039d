"""The live service's log. `log/000007.jsonl` holds the events that followed kept checkpoint 7.

`streamens replay` can read that file, so changes to the lists and rules are beside it, in `000007.rules`.
"""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from streamens.arrays import Ints
from streamens.config.decisions import ActionRule
from streamens.decisions.rules import Rulebook
from streamens.errors import CheckpointError, OutputError
from streamens.state.folder import PRIVATE_FILE, PRIVATE_FOLDER, sync

LOG = "log"
_NUMBERED = "[0-9]" * 6
_EMPTY = np.empty(0, np.int64)

Line = TypeVar("Line")


class UnwrittenError(OutputError):
    """The log is as it was before."""


class Mark(NamedTuple):
    """A place in the log: its number, and how many bytes of each file come before."""

    number: int
    events: int = 0
    rules: int = 0


class ListChange(msgspec.Struct):
    """Of the values' hashes."""

    added: list[int]
    removed: list[int]


class RulesChange(msgspec.Struct):
    """It applies from the event at `row` on. A list may be long, so only its difference is written."""

    row: int
    block_lists: dict[str, ListChange]
    allow_lists: dict[str, ListChange]
    rules: dict[str, ActionRule]

    @classmethod
    def between(cls, old: Rulebook, new: Rulebook, row: int) -> "RulesChange":
        def change(before: Ints, after: Ints) -> ListChange:
            return ListChange(np.setdiff1d(after, before).tolist(), np.setdiff1d(before, after).tolist())

        block_lists, allow_lists = (
            {field: change(before.get(field, _EMPTY), keys) for field, keys in after.items()}
            for before, after in zip(old[:2], new[:2], strict=True)
        )
        return cls(row, block_lists, allow_lists, new.rules)

    def applied_to(self, old: Rulebook) -> Rulebook:
        def changed(before: Ints, change: ListChange) -> Ints:
            added, removed = np.array(change.added, np.int64), np.array(change.removed, np.int64)
            return np.union1d(np.setdiff1d(before, removed), added)

        block_lists, allow_lists = (
            {field: changed(before.get(field, _EMPTY), change) for field, change in changes.items()}
            for before, changes in zip(old[:2], (self.block_lists, self.allow_lists), strict=True)
        )
        return Rulebook(block_lists, allow_lists, self.rules)


class Lines:
    """A file of JSON lines. One thread at a time may append, and any number may `sync`."""

    def __init__(self, path: Path) -> None:
        self._path, self._syncing = path, Lock()
        self._file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, PRIVATE_FILE), "ab", 0)
        self.size, self._writes, self._synced = path.stat().st_size, 1, 0

    def read_from(self, start: int, kind: type[Line]) -> Iterator[Line]:
        """A last line with no end was never acknowledged, and is cut off."""
        if start > self.size:
            raise CheckpointError(f"{self._path} has {self.size:,} bytes, and had at least {start:,}")
        with self._path.open("rb") as file:
            file.seek(start)
            for line in file:
                if not line.endswith(b"\n"):
                    self.cut(start)
                    return
                try:
                    yield msgspec.json.decode(line, type=kind)
                except (msgspec.MsgspecError, UnicodeError) as error:
                    raise CheckpointError(f"{self._path} is damaged after byte {start:,}: {error}") from None
                start += len(line)

    def append(self, values: Iterable[Any]) -> None:
        """All or none."""
        data, written = msgspec.json.Encoder().encode_lines(values), 0
        try:
            while written < len(data):
                written += self._file.write(data[written:])
        except OSError as error:
            self.cut(self.size)
            raise UnwrittenError(f"{self._path}: {error.strerror}") from None
        self.size += written
        self._writes += bool(written)

    def cut(self, size: int) -> None:
        self._file.truncate(size)
        self.size = size

    def sync(self) -> None:
        """Make lasting all that has been appended. Threads that wait here share the next call to the disk."""
        wanted = self._writes
        with self._syncing:
            if self._synced < wanted:
                if self._file.closed:
                    raise OSError(f"{self._path} could not be synced")
                writes = self._writes
                try:
                    os.fsync(self._file.fileno())
                except OSError:  # a second call might succeed, with the data lost
                    self._file.close()
                    raise
                self._synced = writes

    def close(self) -> None:
        with self._syncing:
            self._file.close()


class Log:
    def __init__(self, folder: Path, number: int) -> None:
        self.number, root = number, folder / LOG
        root.mkdir(PRIVATE_FOLDER, exist_ok=True)
        self.events, self.rules = (Lines(root / f"{number:06}.{kind}") for kind in ("jsonl", "rules"))
        sync(root)
        sync(folder)

    def synced(self) -> Mark:
        """Its end, which is then on disk."""
        self.events.sync()
        self.rules.sync()
        return Mark(self.number, self.events.size, self.rules.size)

    def close(self) -> None:
        self.events.close()
        self.rules.close()


def newest_log(folder: Path) -> int:
    """0 if no live service has used the folder."""
    return max((int(path.stem) for path in folder.glob(f"{LOG}/{_NUMBERED}.jsonl")), default=0)


def leave_log(folder: Path) -> None:
    """So that an earlier checkpoint is not brought up to date again: only the newest log is recovered."""
    if number := newest_log(folder):
        Log(folder, number + 1).close()


def drop_logs_before(folder: Path, number: int) -> None:
    for path in folder.glob(f"{LOG}/{_NUMBERED}.*"):
        if int(path.name.partition(".")[0]) < number:
            path.unlink()
    sync(folder / LOG)
