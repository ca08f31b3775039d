"""A folder's earlier checkpoints. Each is a checkpoint folder of its own, under `kept/`."""

import filecmp
import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from streamens.errors import CheckpointError
from streamens.run.position import Position
from streamens.state.blocks import Block
from streamens.state.components import Snapshot, read, restoring
from streamens.state.envelope import Packed
from streamens.state.folder import BLOCKS, FILE_NAME, PRIVATE_FOLDER, CheckpointFolder, read_checkpoint, sync
from streamens.version import erasures_in

KEPT, MOST_KEPT = "kept", 5
_NAME = re.compile(r"([0-9]+)-row-([0-9]+)")
_PARTIAL = "partial"  # one that is being made or deleted


class Earlier(NamedTuple):
    number: int  # they rise in the order that they were kept
    rows: int  # that it had dealt with
    path: Path

    @property
    def saved_at(self) -> float:
        return (self.path / FILE_NAME).stat().st_mtime


class Kept:
    """Only whoever holds the folder's lock may change them."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._root, self._current = folder, folder / KEPT, folder / FILE_NAME

    def all(self) -> list[Earlier]:
        """Oldest first."""
        named = ((_NAME.fullmatch(path.name), path) for path in self._root.glob("*"))
        return sorted(Earlier(int(match[1]), int(match[2]), path) for match, path in named if match)

    def next_number(self) -> int:
        return max((each.number for each in self.all()), default=0) + 1

    def make_way_for(self, engines: list[Snapshot]) -> None:
        """Before these are saved: keep the folder's checkpoint, or drop all if someone was erased since."""
        if self._current.exists() and (erasures := erasures_in(engines)):
            with restoring(str(self._current)):
                before = erasures_in(read_checkpoint(self._current, keep=None).engines)
            if erasures != before:
                self.clear()
                return
        self.add_current()

    def add_current(self) -> None:
        """Keep the folder's checkpoint, if it has one that is not kept yet, and drop the oldest."""
        if self._is_new():
            self.add_current_as(self.next_number())

    def add_current_as(self, number: int) -> None:
        self._add(number)
        self._drop_but(MOST_KEPT)

    def go_back(self, earlier: Earlier, folder: CheckpointFolder) -> None:
        """Make it the folder's checkpoint. The one that it replaces is kept, so this can be undone."""
        names = read_checkpoint(earlier.path, keep=lambda _: None).block_sizes
        files = (earlier.path / BLOCKS / name for name in names)
        blocks = {file.name: Block(file.read_bytes()) for file in files if file.exists()}
        if self._is_new():
            self._add(self.next_number())
        folder.write(Packed((earlier.path / FILE_NAME).read_bytes(), blocks))

    def clear(self) -> None:
        self._drop_but(0)

    def _is_new(self) -> bool:
        return self._current.exists() and not any(
            filecmp.cmp(self._current, each.path / FILE_NAME, shallow=False) for each in self.all()
        )

    def _add(self, number: int) -> None:
        partial = self._cleared()
        for folder in (self._root, partial, partial / BLOCKS):
            folder.mkdir(PRIVATE_FOLDER, exist_ok=True)
        for file in (self._current, *self._folder.glob(f"{BLOCKS}/*")):
            _share(file, partial / file.relative_to(self._folder))
        sync(partial / BLOCKS)
        sync(partial)
        partial.rename(self._root / f"{number}-row-{_rows_of(self._current)}")
        sync(self._root)

    def _drop_but(self, newest: int) -> None:
        for each in self.all()[::-1][newest:]:
            each.path.rename(self._cleared())
        self._cleared()
        if self._root.is_dir():
            sync(self._root)

    def _cleared(self) -> Path:
        if (partial := self._root / _PARTIAL).exists():
            shutil.rmtree(partial)
        return partial


def _rows_of(file: Path) -> int:
    """0 if it does not say. A damaged checkpoint is kept like any other, since nothing may overwrite one."""
    try:
        with restoring(str(file)):
            return int(read(read_checkpoint(file, keep=None).run, "position", Position)["rows"])
    except CheckpointError:
        return 0


def _share(file: Path, link: Path) -> None:
    """These files are replaced and never changed, so a link is as good as a copy."""
    try:
        os.link(file, link)
    except OSError:  # many network file systems have no links
        shutil.copy2(file, link)
