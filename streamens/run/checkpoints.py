"""Checkpoints of a loop: when they are written, and what must be the same to go on from one."""

import logging
from collections.abc import Mapping, Sequence
from time import monotonic
from typing import Any

import msgspec

from streamens.config.schema import Config
from streamens.errors import CheckpointError
from streamens.run.kept import Kept
from streamens.run.loop import Loop
from streamens.run.partitions import router
from streamens.run.partitions.routing import NO_ROUTING
from streamens.run.sources.river import PREFIX
from streamens.state.components import Component, Snapshot, read, restore, restoring, snapshot_of
from streamens.state.envelope import Checkpoint, pack_apart
from streamens.state.folder import CheckpointFolder
from streamens.state.state import State
from streamens.version import erasures_in

LEAST_SECONDS_APART = 1.0
WORK_PER_SAVE = 20  # a large state is saved less often, so that saving takes a twentieth of the time at most
COMPONENT = "resume"
EXPORTED = "origin"  # the component that marks an export

log = logging.getLogger("streamens")


def _with_position(state: State) -> State:
    """Version 1 knew only files and river's data sets, and had no sinks but its output files."""
    names = [each["name"] for each in state["sources"]]
    position = {"river": names[0]} if names[0].startswith(PREFIX) else {"files": state["sources"]}
    return {"sources": names, "position": position, "fixed": state["fixed"], "sinks": state["outputs"]}


class Checkpoints:
    """Restores a loop from a folder, and saves it there as it goes. Give `save_if_due` to it as a chore.

    `sinks.state()` must make lasting all that the sinks have been given, or hold it. `names` are those of
    the sources, for a person, and `fixed` are the settings that may not change between runs. If it
    `keeps`, the checkpoint that it went on from is kept, for a user to go back to.
    """

    migrations = (_with_position,)

    def __init__(
        self,
        folder: CheckpointFolder,
        loop: Loop,
        sinks: Component,
        names: Sequence[str],
        fixed: Mapping[str, Any],
        seconds_apart: float = 0.0,
        keeps: bool = True,
    ) -> None:
        self._folder, self._loop, self._sinks = folder, loop, sinks
        self._names, self._fixed = list(names), dict(fixed)
        self._seconds_apart = max(seconds_apart, LEAST_SECONDS_APART)
        self._due, self._keeps, self._erasures = 0.0, keeps, 0
        self._saved: tuple[Any, ...] = ()  # how far the loop had come

    def resume(self) -> None:
        """Go on from the checkpoint, if there is one."""
        if (checkpoint := self._folder.read()) is None:
            self._loop.seek(None)
        else:
            with restoring(str(self._folder.path)):
                self._resume(checkpoint)
            log.info("Resuming from %s, after %s rows.", self._folder.path, f"{self._loop.rows:,}")
        self._saved = self._reached()

    def save_if_due(self) -> None:
        if monotonic() >= self._due and self._reached() != self._saved:
            self.save()

    def save(self) -> None:
        started, loop = monotonic(), self._loop
        run = snapshot_of(loop.components() | {COMPONENT: self})
        engines = [engine.snapshot() for engine in loop.engines()]
        if (erasures := erasures_in(engines)) > self._erasures or (self._keeps and loop.batches):
            Kept(self._folder.path.parent).make_way_for(engines)
            self._erasures, self._keeps = erasures, False
        self._folder.write(pack_apart(engines, run, loop.config))
        self._saved = self._reached()
        self._due = monotonic() + max(self._seconds_apart, WORK_PER_SAVE * (monotonic() - started))

    def state(self) -> State:
        return {
            "sources": self._names,
            "position": self._loop.source_position,
            "fixed": self._fixed,
            "sinks": self._sinks.state(),
        }

    def restore(self, state: State) -> None:
        try:
            self._loop.seek(state["position"])
        except KeyError:  # the position is that of another kind of source
            raise CheckpointError(f"it was made from {', '.join(state['sources'])}") from None
        _refuse([name for name, value in state["fixed"].items() if self._fixed.get(name) != value])
        self._sinks.restore(state["sinks"])

    def _resume(self, checkpoint: Checkpoint) -> None:
        if COMPONENT not in checkpoint.run:
            raise CheckpointError("it was not written by `streamens replay`")
        layout = msgspec.to_builtins(self._loop.config.file)
        _refuse([f"file.{key}" for key, value in checkpoint.config["file"].items() if layout[key] != value])
        restore({COMPONENT: self}, checkpoint.run)
        for engine, snapshot in zip(self._loop.engines(), checkpoint.engines, strict=True):
            engine.restore(snapshot)
        restore(self._loop.components(), checkpoint.run)
        self._erasures = erasures_in(checkpoint.engines)

    def _reached(self) -> tuple[Any, ...]:
        return self._loop.batches, self._loop.source_position


def _refuse(changed: list[str]) -> None:
    if changed:
        raise CheckpointError(f"{' and '.join(changed)} changed since it was made")


def stored_sources(run: Snapshot) -> list[str]:
    """The names of the sources that a checkpoint was made from, if a loop made it."""
    return list(read(run, COMPONENT, Checkpoints)["sources"]) if COMPONENT in run else []


def stored_router(checkpoint: Checkpoint, config: Config) -> router.Router:
    """Never guessed: under the wrong routing, every record would quietly meet another partition's past."""
    found, run = router.Router(config, stored_key(checkpoint), len(checkpoint.engines)), checkpoint.run
    if found.key is not None and router.COMPONENT in run:
        restore({router.COMPONENT: found}, run)
        if EXPORTED in run and run[router.COMPONENT].version == 1:
            raise CheckpointError(
                "it was exported by an earlier release, and does not say how the input's keys lead to "
                "partitions. Export it again."
            )
        if found.routing is None:
            raise CheckpointError(f"when it was exported, the input was empty, or {NO_ROUTING}")
    return found


def stored_key(checkpoint: Checkpoint) -> str | None:
    """The field that its partitions are keyed by. None if there is one, which takes every record."""
    if len(checkpoint.engines) == 1:
        return None
    key = None
    if router.COMPONENT in checkpoint.run:
        key = read(checkpoint.run, router.COMPONENT, router.Router)["key"]
    elif COMPONENT in checkpoint.run:
        key = read(checkpoint.run, COMPONENT, Checkpoints)["fixed"]["--key"]
    if not (checkpoint.engines and isinstance(key, str)):
        raise CheckpointError(f"it holds {len(checkpoint.engines)} partitions, and no key to choose one by")
    return key
