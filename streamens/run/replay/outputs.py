"""The files that a replay writes as it goes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from streamens.errors import CheckpointError, ConfigError
from streamens.outcome import IncidentEvent, Outcome
from streamens.run.incident_events import as_json
from streamens.run.loop import Loop
from streamens.run.partitions.engines import Partitioned
from streamens.run.sources.files import digest_of
from streamens.state.state import State
from streamens_connectors.writers import check_writable, open_writer, refuse_overwriting

OUTPUT, REJECTIONS, INCIDENTS = "--output", "--rejections", "--incidents"
RESUMABLE = (".csv", ".jsonl", ".ndjson")
TAIL_BYTES = 1 << 16  # how much of an output is compared, to see that it is the same file
REJECTION_SCHEMA = pa.schema({"row": pa.int64(), "place": pa.string(), "cause": pa.string()})
INCIDENT_SCHEMA = pa.schema(
    {name: pa.string() for name in IncidentEvent._fields if name not in ("strength", "standing")}
    | {"peak_score": pa.float64(), "series_total": pa.int64()}
)


def check_paths(outputs: Mapping[str, Path], inputs: Iterable[str | Path | None]) -> None:
    """Refuse, before any work, an output that has no folder or would overwrite an input or another output."""
    read = [path for path in inputs if path is not None]
    for flag, path in outputs.items():
        refuse_overwriting(path, read)
        if path.is_dir() or not path.parent.is_dir():
            raise ConfigError(f"{flag} {path}: {'it is a folder' if path.is_dir() else 'no such folder'}")
    if len({path.resolve() for path in outputs.values()}) < len(outputs):
        raise ConfigError(f"{' and '.join(outputs)} need a file each")


class Outputs:
    """A sink that writes to the files. Its state is how much of each has been written."""

    def __init__(self, replay: Loop, paths: Mapping[str, Path]) -> None:
        self._replay, self._paths = replay, paths
        self._kept: dict[str, int] = {}  # the bytes of each file that a checkpoint covers
        self._writers: dict[str, Any] = {}
        self._stack, self._has_rejections = ExitStack(), False

    def check_resumable(self) -> None:
        for flag, path in self._paths.items():
            if path.suffix.lower() not in RESUMABLE or (path.exists() and not path.is_file()):
                raise ConfigError(f"--checkpoint can only resume {flag} as a plain .csv or .jsonl file")

    @contextmanager
    def opened(self) -> Iterator[None]:
        """An old file is replaced only once there is something to put in its place."""
        for path in self._paths.values():
            check_writable(path)
        with self._stack:
            if isinstance(self._replay.engine, Partitioned):
                self._write_incidents(self._replay.engine.pages.take_unwritten())
            yield
            if self._replay.evaluation.records or not self._has_rejections:
                self._open(self._paths)

    def _open(self, flags: Iterable[str]) -> None:
        results = self._replay.engine.output_schema
        schemas = {OUTPUT: results, REJECTIONS: REJECTION_SCHEMA, INCIDENTS: INCIDENT_SCHEMA}
        for flag in flags:
            if flag in self._paths and flag not in self._writers:
                writer = open_writer(self._paths[flag], schemas[flag], self._kept.get(flag))
                self._writers[flag] = self._stack.enter_context(closing(writer))

    def __call__(self, outcome: Outcome) -> None:
        table, self._has_rejections = outcome.table, self._has_rejections or bool(outcome.rejections)
        self._open(self._paths if len(table) else [REJECTIONS] if outcome.rejections else [])
        if OUTPUT in self._writers and len(table):
            rows = self._replay.source.numbers(table["row"].to_numpy())
            at = table.column_names.index("row")
            self._writers[OUTPUT].write(table.set_column(at, table.field(at), pa.array(rows)))
        if REJECTIONS in self._writers and outcome.rejections:
            rejected = msgspec.to_builtins(self._replay.rejected(outcome))
            self._writers[REJECTIONS].write(pa.Table.from_pylist(rejected, REJECTION_SCHEMA))
        self._write_incidents(outcome.incidents)

    def _write_incidents(self, events: Sequence[IncidentEvent]) -> None:
        if INCIDENTS in self._paths and events:
            self._open([INCIDENTS])
            self._writers[INCIDENTS].write_objects([self._numbered(as_json(event)) for event in events])

    def _numbered(self, event: dict[str, Any]) -> dict[str, Any]:
        record = event["peak_record"]
        if not record or record.get("row") is None:
            return event
        return event | {"peak_record": record | {"row": self._replay.source.number(int(record["row"]))}}

    def state(self) -> State:
        """The files reach the disk first, so a checkpoint never covers a result that was lost."""
        self._open(self._paths)
        return {flag: self._described(flag, writer.flush()) for flag, writer in self._writers.items()}

    def restore(self, state: State) -> None:
        if flag := min({*state} ^ {*self._paths}, default=""):
            raise CheckpointError(f"it was made {'with' if flag in state else 'without'} {flag}")
        for flag, then in state.items():
            path = self._paths[flag]
            now = self._described(flag, then["size"]) if path.exists() else None
            if not now or now["tail"] != then["tail"] or now["suffix"] != then["suffix"]:
                raise CheckpointError(
                    f"{path} does not hold the {then['size']:,} bytes written so far. "
                    "Put that file back, or name another folder to start afresh."
                )
            if now["fields"] != then["fields"]:
                raise CheckpointError(f"the fields of {path} would change to {', '.join(now['fields'])}")
            self._kept[flag] = then["size"]

    def _described(self, flag: str, size: int) -> State:
        path = self._paths[flag]
        return {
            "size": size,
            "tail": digest_of(path, max(size - TAIL_BYTES, 0), size)[0],
            "suffix": path.suffix,
            "fields": self._replay.engine.output_schema.names,
        }
