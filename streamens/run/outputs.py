"""The files that a replay writes as it goes."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import msgspec
import pyarrow as pa

from streamens.errors import ConfigError
from streamens.outcome import IncidentEvent, Outcome
from streamens.run.incident_events import as_json
from streamens.run.partitions import Partitioned
from streamens.run.replay import Replay
from streamens_connectors.writers import open_writer, refuse_overwriting

OUTPUT, REJECTIONS, INCIDENTS = "--output", "--rejections", "--incidents"
REJECTION_SCHEMA = pa.schema({"row": pa.int64(), "place": pa.string(), "cause": pa.string()})
INCIDENT_SCHEMA = pa.schema(
    {name: pa.float64() if name == "peak_score" else pa.string() for name in IncidentEvent._fields}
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
    """An observer that writes to the files. `resume_at` gives the bytes to keep of each."""

    def __init__(self, replay: Replay, paths: Mapping[str, Path], resume_at: Mapping[str, int]) -> None:
        self._replay = replay
        schemas = {
            OUTPUT: replay.engine.output_schema,
            REJECTIONS: REJECTION_SCHEMA,
            INCIDENTS: INCIDENT_SCHEMA,
        }
        self._order = replay.engine.incident_order if isinstance(replay.engine, Partitioned) else None
        self._writers = {}
        with ExitStack() as opened:
            for flag, path in paths.items():
                self._writers[flag] = open_writer(path, schemas[flag], resume_at.get(flag))
                opened.callback(self._writers[flag].close)
            self._opened = opened.pop_all()

    def __call__(self, outcome: Outcome) -> None:
        if OUTPUT in self._writers:
            self._writers[OUTPUT].write(outcome.table)
        if REJECTIONS in self._writers and outcome.rejections:
            rejected = msgspec.to_builtins(self._replay.rejected(outcome))
            self._writers[REJECTIONS].write(pa.Table.from_pylist(rejected, REJECTION_SCHEMA))
        self._write_incidents(self._order.take() if self._order else outcome.incidents)

    def _write_incidents(self, events: Sequence[IncidentEvent]) -> None:
        if INCIDENTS in self._writers and events:
            self._writers[INCIDENTS].write_objects([*map(as_json, events)])

    def flush(self) -> dict[str, int]:
        """Put everything on disk, and return the size of each file."""
        return {flag: writer.flush() for flag, writer in self._writers.items()}

    def close(self) -> None:
        """Held events come after the last checkpoint, so that a resumed run puts them in their place."""
        with self._opened:
            self._write_incidents(self._order.held() if self._order else ())
