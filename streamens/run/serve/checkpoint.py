"""Serving a checkpoint, and any that replaces it."""

import time
from collections.abc import Mapping
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from streamens.config.serve import ServeSettings
from streamens.config.stored import stored_config
from streamens.engine import Engine
from streamens.errors import StreamensError
from streamens.run import logs
from streamens.run.checkpoints import stored_router
from streamens.run.rule_files import RuleFiles
from streamens.run.serve.models import Models, Served
from streamens.run.serve.source import LOOK_SECONDS, ModelSource
from streamens.run.warm_start import read_sources
from streamens.state.components import restoring
from streamens.state.folder import FILE_NAME, read_checkpoint
from streamens.state.waiting import blocks_for_scoring, without_waiting


class CheckpointSource(ModelSource):
    """`overrides` are laid over the stored settings."""

    mode = "frozen"

    def __init__(self, path: Path, overrides: Mapping[str, Any], settings: ServeSettings) -> None:
        self._path, self._overrides = path, overrides
        self._seen = self._identity()  # before the read, so that a change during it is noticed
        models, self._current_at = self._load(None)
        super().__init__(models, settings)
        self.loads["loaded"] += 1

    def lags(self) -> dict[int, float]:
        return dict.fromkeys(range(len(self.models.partitions)), max(time.time() - self._current_at, 0))

    def run(self, stopping: Event) -> None:
        while not stopping.wait(LOOK_SECONDS):
            if (identity := self._identity()) == self._seen:
                continue
            self._seen = identity
            try:
                self.models, self._current_at = self._load(self.models)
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
        return found.st_ino, found.st_size, found.st_ctime_ns, found.st_mtime_ns

    def _load(self, before: Models | None) -> tuple[Models, float]:
        """And the time of its latest record, or of its saving if that is earlier."""
        checkpoint = read_checkpoint(self._path, only=blocks_for_scoring)
        place, partitions = str(self._path), []
        config = stored_config(checkpoint.config, self._overrides, place)
        with restoring(place, "cannot serve it"):
            router = stored_router(checkpoint, config)
            for snapshot in checkpoint.engines:
                engine = Engine(config)
                engine.restore(without_waiting(snapshot))
                engine.warm_start(read_sources)  # if prediction has been turned on since
                partitions.append(Served(engine))
        is_same = before and (before.config.decisions, before.config.fields) == (
            config.decisions,
            config.fields,
        )
        rule_files = before.rule_files if before and is_same else RuleFiles(config)
        models = Models(config, router.key, partitions, rule_files, router.routing)
        models.follow_rules()
        clocks = [each.engine.intake.clock.transform(np.full(1, np.nan)).now.item() for each in partitions]
        saved_at = self._seen[-1] / 1e9 if self._seen else time.time()
        return models, float(np.fmin(np.fmax.reduce(clocks), saved_at))
