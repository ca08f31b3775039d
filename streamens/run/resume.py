"""Checkpoints of a replay: when they are written, and what must be the same to go on from one."""

import hashlib
import logging
from collections.abc import Mapping
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import msgspec

from streamens.errors import CheckpointError, ConfigError
from streamens.run.outputs import Outputs
from streamens.run.replay import Replay
from streamens.run.river_source import PREFIX
from streamens.state.components import Snapshot, Stored, read, restore, restoring, snapshot_of
from streamens.state.envelope import pack
from streamens.state.folder import CheckpointFolder
from streamens.state.state import State

LEAST_SECONDS_APART = 1.0
WORK_PER_SAVE = 20  # a large state is saved less often, so that saving takes a twentieth of the time at most
TAIL_BYTES = 1 << 16  # how much of an output is compared, to see that it is the same file
COMPONENT = "resume"
RESUMABLE = (".csv", ".jsonl", ".ndjson")

log = logging.getLogger("streamens")


class Plan(NamedTuple):
    """What a replay reads and writes, beyond its configuration."""

    sources: list[str]
    outputs: dict[str, Path]  # by flag
    labels: str | None = None
    limit: int | None = None
    key: str | None = None
    partitions: int = 1


class Resumer:
    """Restores a replay from its folder, and saves it there as it goes."""

    def __init__(self, folder: CheckpointFolder, replay: Replay, plan: Plan) -> None:
        for flag, path in plan.outputs.items():
            if path.suffix.lower() not in RESUMABLE or (path.exists() and not path.is_file()):
                raise ConfigError(f"--checkpoint can only resume {flag} as a plain .csv or .jsonl file")
        self._folder, self._replay, self._plan = folder, replay, plan
        self._sources = [_identity(name) for name in plan.sources]
        self._fixed = {
            "--key": plan.key,
            "--partitions": plan.partitions,
            "--labels": plan.labels and _identity(plan.labels)["sha256"],
            "--limit (with --labels)": plan.labels and plan.limit,
            "the seed of the river: source": replay.config.seed
            if plan.sources[0].startswith(PREFIX)
            else None,
            "anomaly.truth": replay.config.anomaly.truth,
            "predict.positive": replay.config.predict.positive,
        }
        self._due = 0.0

    def restore(self) -> dict[str, int]:
        """Go on from the checkpoint, if there is one. Returns how many bytes of each output it covers."""
        if (checkpoint := self._folder.read()) is None:
            return {}
        with restoring(str(self._folder.path)):
            if COMPONENT not in checkpoint.run:
                raise CheckpointError("it was not written by `streamens replay`")
            state = read(checkpoint.run, COMPONENT, Resumer)
            self._check_sources(state["sources"])
            self._check_settings(state["fixed"], checkpoint.config["file"])
            self._check_outputs(state["outputs"])
            for engine, snapshot in zip(self._replay.engines(), checkpoint.engines, strict=True):
                engine.restore(snapshot)
            restore(self._replay.components(), checkpoint.run)
            log.info("Resuming from %s, after %s rows.", self._folder.path, f"{self._replay.rows:,}")
            return {flag: output["size"] for flag, output in state["outputs"].items()}

    def save_if_due(self, outputs: Outputs) -> None:
        if monotonic() >= self._due:
            self.save(outputs)

    def save(self, outputs: Outputs) -> None:
        """The outputs reach the disk first, so a checkpoint never covers a result that was lost."""
        started = monotonic()
        sizes = outputs.flush()
        own = {
            "sources": self._sources,
            "fixed": self._fixed,
            "outputs": {flag: self._output(flag, size) for flag, size in sizes.items()},
        }
        engines = [engine.snapshot() for engine in self._replay.engines()]
        run = snapshot_of(self._replay.components()) | {COMPONENT: Stored(1, own)}
        self._folder.write(pack(engines, run, self._replay.config))
        self._due = monotonic() + max(LEAST_SECONDS_APART, WORK_PER_SAVE * (monotonic() - started))

    def _check_sources(self, earlier: list[State]) -> None:
        """The stream may have grown at its end: by lines in its last file, or by further files."""
        if len(self._sources) < len(earlier) or (self._plan.labels and len(self._sources) > len(earlier)):
            raise CheckpointError(f"it was made from {', '.join(each['name'] for each in earlier)}")
        for then, now in zip(earlier, self._sources, strict=False):
            may_grow = then is earlier[-1] and then["ends_a_line"] and not self._plan.labels
            if may_grow and now["size"] > then["size"]:
                now = _identity(now["name"], then["size"])
            if now["sha256"] != then["sha256"]:
                raise CheckpointError(
                    f"{now['name']} is not the input that it was made from ({then['name']}, "
                    f"{then['size']:,} bytes). Name another folder to start afresh."
                )

    def _check_settings(self, fixed: Mapping[str, Any], file: Mapping[str, Any]) -> None:
        changed = [name for name, value in fixed.items() if self._fixed[name] != value]
        layout = msgspec.to_builtins(self._replay.config.file)
        changed += [f"file.{key}" for key, value in file.items() if layout[key] != value]
        if changed:
            raise CheckpointError(f"{' and '.join(changed)} changed since it was made")

    def _check_outputs(self, earlier: Mapping[str, State]) -> None:
        if flag := min({*earlier} ^ {*self._plan.outputs}, default=""):
            raise CheckpointError(f"it was made {'with' if flag in earlier else 'without'} {flag}")
        for flag, then in earlier.items():
            path = self._plan.outputs[flag]
            now = self._output(flag, then["size"]) if path.exists() else {}
            if now.get("tail") != then["tail"] or now["suffix"] != then["suffix"]:
                raise CheckpointError(
                    f"{path} does not hold the {then['size']:,} bytes written so far. "
                    "Put that file back, or name another folder to start afresh."
                )
            if now["fields"] != then["fields"]:
                raise CheckpointError(f"the fields of {path} would change to {', '.join(now['fields'])}")

    def _output(self, flag: str, size: int) -> State:
        path = self._plan.outputs[flag]
        return {
            "size": size,
            "tail": _digest(path, max(size - TAIL_BYTES, 0), size)[0],
            "suffix": path.suffix,
            "fields": self._replay.engine.output_schema.names,
        }


def stored_sources(run: Snapshot) -> list[str]:
    """The names of the files that a checkpoint was made from, if a replay made it."""
    return [each["name"] for each in read(run, COMPONENT, Resumer)["sources"]] if COMPONENT in run else []


def _identity(name: str, size: int | None = None) -> State:
    """What tells a source, or its first `size` bytes, from any other."""
    if name.startswith(PREFIX):
        return {"name": name, "size": 0, "sha256": name, "ends_a_line": False}
    if name == "-" or not Path(name).is_file():
        raise ConfigError(f"--checkpoint needs input that can be read again, and {name!r} is not a file")
    size = Path(name).stat().st_size if size is None else size
    digest, last = _digest(Path(name), 0, size)
    return {"name": name, "size": size, "sha256": digest, "ends_a_line": last == b"\n"}


def _digest(path: Path, start: int, stop: int) -> tuple[str, bytes]:
    """The hash of a range of a file, and the last byte in it."""
    digest, last = hashlib.sha256(), b""
    with path.open("rb") as file:
        file.seek(start)
        while piece := file.read(min(stop - file.tell(), 1 << 20)):
            digest.update(piece)
            last = piece[-1:]
    return digest.hexdigest(), last
