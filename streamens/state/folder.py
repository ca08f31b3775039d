"""A folder that holds one checkpoint, replaced atomically."""

import os
import sys
from contextlib import closing
from pathlib import Path
from secrets import token_hex

from streamens.errors import CheckpointError
from streamens.state.envelope import Checkpoint, unpack

FILE_NAME = "checkpoint"


def read_checkpoint(path: Path) -> Checkpoint:
    """From a checkpoint file, or from the folder that holds one."""
    path = path / FILE_NAME if path.is_dir() else path
    try:
        return unpack(path.read_bytes(), str(path))
    except OSError as error:
        raise CheckpointError(f"{path}: {error.strerror}") from None


def write_checkpoint(path: Path, blob: bytes) -> None:
    """To a file, or into a folder that exists."""
    try:
        if path.is_dir():
            with closing(CheckpointFolder(path)) as folder:
                folder.write(blob)
        else:
            _replace(path, path.with_name(f"{path.name}.{token_hex(4)}.partial"), blob)
    except OSError as error:
        raise CheckpointError(f"{path}: {error.strerror}") from None


class CheckpointFolder:
    """Locked while it is open, so that two replays cannot take turns at overwriting each other."""

    def __init__(self, folder: Path) -> None:
        if sys.platform == "win32":
            raise CheckpointError("--checkpoint needs Linux or macOS, which can lock and sync a folder")
        import fcntl

        self.path = folder / FILE_NAME
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._descriptor = os.open(folder, os.O_RDONLY)
        except OSError as error:
            raise CheckpointError(f"{folder}: cannot be a folder for checkpoints: {error.strerror}") from None
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._descriptor)
            raise CheckpointError(f"{folder}: another replay is using this folder") from None

    def close(self) -> None:
        os.close(self._descriptor)

    def read(self) -> Checkpoint | None:
        return read_checkpoint(self.path) if self.path.exists() else None

    def write(self, blob: bytes) -> None:
        _replace(self.path, self.path.with_suffix(".partial"), blob)
        os.fsync(self._descriptor)


def _replace(path: Path, partial: Path, blob: bytes) -> None:
    try:
        with partial.open("wb") as file:
            file.write(blob)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(partial)) from None
    partial.replace(path)
