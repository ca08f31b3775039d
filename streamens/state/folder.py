"""Checkpoints on disk: a single file, or a folder that stores each block once. Writes are atomic."""

import os
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from secrets import token_hex

from streamens.errors import CheckpointError
from streamens.state.blocks import Block
from streamens.state.envelope import BLOCK_NAME, MAGIC, Checkpoint, Packed, read_whole

FILE_NAME, BLOCKS = "checkpoint", "blocks"
PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700  # a checkpoint holds raw records
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
_OURS = re.compile(rf"{BLOCK_NAME}(\.partial)?")


def read_checkpoint(
    path: Path,
    keep: Callable[[bytes], Block | None] | None = Block,
    only: Callable[[Checkpoint], set[str]] | None = None,
) -> Checkpoint:
    """From a checkpoint file, or from the folder that holds one.

    Each block is checked, and replaced by what `keep` makes of it. With None, blocks are not even read.
    `only` names those to read, if not all are wanted.
    """
    path = path / FILE_NAME if path.is_dir() else path
    try:
        while True:
            with path.open("rb") as file:
                try:
                    return read_whole(file, str(path), keep, partial(_stored_block, path.parent), only)
                except FileNotFoundError as error:  # it may have been replaced, and its blocks dropped
                    if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                        raise CheckpointError(
                            f"{path}: it needs {error.filename}, which is missing. Copy its whole folder."
                        ) from None
    except OSError as error:
        raise CheckpointError(f"{path}: {error.strerror}") from None


def _stored_block(folder: Path, name: str) -> bytes:
    return (folder / BLOCKS / name).read_bytes()


def write_checkpoint(path: Path, packed: Packed) -> None:
    """To a file, or into a folder that exists."""
    try:
        _refuse_other_file(path / FILE_NAME if path.is_dir() else path)
        if path.is_dir():
            with closing(CheckpointFolder(path)) as folder:
                folder.write(packed)
        else:
            _replace(path, path.with_name(f"{path.name}.{token_hex(4)}.partial"), packed.whole())
    except OSError as error:
        raise CheckpointError(f"{path}: {error.strerror}") from None


def _refuse_other_file(path: Path) -> None:
    """An empty one is let through, since that is how a temporary file is made."""
    if path.is_file():
        with path.open("rb") as file:
            if MAGIC.startswith(file.read(len(MAGIC))):
                return
    if path.exists():
        raise CheckpointError(f"{path}: it is not a checkpoint, and will not be overwritten")


class CheckpointFolder:
    """Locked while it is open, so that two replays cannot take turns at overwriting each other."""

    def __init__(self, folder: Path) -> None:
        if sys.platform == "win32":
            raise CheckpointError("--checkpoint needs Linux or macOS, which can lock and sync a folder")
        import fcntl

        self.path, self._blocks = folder / FILE_NAME, folder / BLOCKS
        self._sound: set[str] = set()  # the blocks that have been read from here, or written
        try:
            folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
            self._descriptor = os.open(folder, os.O_RDONLY)
        except OSError as error:
            raise CheckpointError(f"{folder}: cannot be a folder for checkpoints: {error.strerror}") from None
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._descriptor)
            raise CheckpointError(f"{folder}: another replay or service is using this folder") from None

    def close(self) -> None:
        os.close(self._descriptor)

    def read(self) -> Checkpoint | None:
        if not self.path.exists():
            return None
        checkpoint = read_checkpoint(self.path)
        self._sound = {name for name in checkpoint.block_sizes if (self._blocks / name).exists()}
        return checkpoint

    def write(self, packed: Packed | bytes) -> None:
        """New blocks, then the checkpoint, and only then the deletions, so that a crash leaves one whole."""
        packed = Packed(packed, {}) if isinstance(packed, bytes) else packed
        if new := packed.blocks.keys() - self._sound:
            self._blocks.mkdir(PRIVATE_FOLDER, exist_ok=True)
            for name in new:
                _replace(self._blocks / name, self._blocks / f"{name}.partial", [packed.blocks[name].read()])
            sync(self._blocks)
            os.fsync(self._descriptor)
        _replace(self.path, self.path.with_suffix(".partial"), [packed.blob])
        os.fsync(self._descriptor)
        self._sound = {*packed.blocks}
        for name in os.listdir(self._blocks) if self._blocks.is_dir() else ():  # noqa: PTH208
            if name not in self._sound and _OURS.fullmatch(name):
                (self._blocks / name).unlink()


def sync(folder: Path) -> None:
    """Make lasting the names that it holds."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _replace(path: Path, partial: Path, pieces: Iterable[bytes]) -> None:
    try:
        partial.unlink(missing_ok=True)  # a crash may have left one that others can read
        with os.fdopen(os.open(partial, _CREATE, PRIVATE_FILE), "wb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(partial)) from None
    partial.replace(path)
