"""Serving a checkpoint, and any that replaces it."""

from collections.abc import Mapping
from pathlib import Path
from threading import Event
from typing import Any

from streamens.config.stored import stored_config
from streamens.engine import Engine
from streamens.errors import StreamensError
from streamens.run import logs
from streamens.run.checkpoints import stored_router
from streamens.run.serve.models import Models, ModelSource, Served
from streamens.run.warm_start import read_sources
from streamens.state.components import restoring
from streamens.state.folder import FILE_NAME, read_checkpoint
from streamens.state.waiting import without_waiting

LOOK_SECONDS = 0.5


class CheckpointSource(ModelSource):
    """`overrides` are laid over the stored settings."""

    def __init__(self, path: Path, overrides: Mapping[str, Any]) -> None:
        self._path, self._overrides = path, overrides
        self._seen = self._identity()  # before the read, so that a change during it is noticed
        super().__init__(self._load())
        self.loads["loaded"] += 1

    def run(self, stopping: Event) -> None:
        while not stopping.wait(LOOK_SECONDS):
            if (identity := self._identity()) == self._seen:
                continue
            self._seen = identity
            try:
                self.models = self._load()
            except StreamensError as error:
                self.loads["failed"] += 1
                logs.warn("load_failed", cause=str(error))
            else:
                self.loads["loaded"] += 1
                logs.info("loaded", checkpoint=str(self._path))

    def _identity(self) -> tuple[int, ...] | None:
        try:
            found = (self._path / FILE_NAME if self._path.is_dir() else self._path).stat()
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns

    def _load(self) -> Models:
        checkpoint, place, partitions = read_checkpoint(self._path, keep=None), str(self._path), []
        config = stored_config(checkpoint.config, self._overrides, place)
        with restoring(place, "cannot serve it"):
            router = stored_router(checkpoint, config)
            for snapshot in checkpoint.engines:
                engine = Engine(config)
                engine.restore(without_waiting(snapshot))
                engine.warm_start(read_sources)  # if prediction has been turned on since
                partitions.append(Served(engine))
        return Models(config, router.key, partitions, router.routing)
