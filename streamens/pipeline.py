"""The pipeline for Python programs."""

from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from functools import partial
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pyarrow as pa

from streamens.config.loading import load_config
from streamens.config.schema import Config
from streamens.config.stored import importing_settings, stored_config
from streamens.engine import Engine
from streamens.erasure.events import erasure_of
from streamens.errors import ConfigError, InputError
from streamens.run.checkpoints import stored_key
from streamens.run.incident_events import as_json
from streamens.run.kept import Kept
from streamens.run.partitions import router
from streamens.run.partitions.engines import Partitioned
from streamens.run.position import Position
from streamens.run.rule_files import RuleFiles
from streamens.run.sources.files import named_fields
from streamens.run.sources.tables import as_table
from streamens.run.warm_start import read_sources
from streamens.state.components import Component, restore, restoring, snapshot_of
from streamens.state.envelope import Checkpoint, Packed, pack_apart, unpack
from streamens.state.folder import read_checkpoint, write_checkpoint
from streamens_connectors.batch import Rejection
from streamens_connectors.messages import record_from_dict

BATCH_ROWS = 16_384  # bounds the working memory, however large the table

Events: TypeAlias = "pa.Table | Iterable[Mapping[str, Any]] | Any"


class Results(NamedTuple):
    """What came of a batch of events."""

    table: pa.Table  # one row for each accepted record, with the fields of `replay --output`
    rejections: list[Rejection]  # the `row` and the `cause` of each row that was turned away
    incidents: list[dict[str, Any]]  # the events that `replay --incidents` would write


class Pipeline:
    """Predicts each record, scores it for anomaly, and only then learns from it.

    `config` is the path of a TOML file. Keyword arguments are its keys, with a dict for a table, and
    override it. The results are those of `streamens replay`, however the stream is cut into batches.
    Threads may share a pipeline: their calls take turns.

    >>> pipeline = Pipeline(label="size", anomaly={"enabled": False})
    >>> parcels = [{"weight": n % 10, "size": "large" if n % 10 > 6 else "small"} for n in range(200)]
    >>> _ = pipeline.process(parcels)
    >>> pipeline.score_one({"weight": 9})["prediction"]
    'large'
    """

    def __init__(self, config: str | PathLike[str] | None = None, /, **settings: Any) -> None:
        self._prepare(load_config(config, settings))
        self._engine.warm_start(read_sources)

    def _prepare(self, config: Config, key: str | None = None, partitions: int = 1) -> None:
        engine = Engine(config) if key is None else Partitioned(config, key, partitions)
        self._engine = engine
        self._engines = engine.engines if isinstance(engine, Partitioned) else [engine]
        self._spellings = named_fields(config)
        self._position = Position()
        self._rule_files = RuleFiles(config) if config.decisions else None
        self._lock = Lock()

    def _follow_rules(self) -> None:
        if self._rule_files:
            self._rule_files.apply_to(self._engines)

    def process(self, events: Events) -> Results:
        """Take the stream's next rows: a frame of Arrow, pandas or polars, or a list of dicts."""
        table = as_table(events, self._spellings)
        incidents: list[dict[str, Any]] = []
        with self._lock:
            results = self._in_batches(table, partial(self._step, incidents))
        return results._replace(incidents=incidents)

    def score(self, events: Events) -> Results:
        """What `process` would give each of these records if it came next. Nothing is learnt or changed."""
        table = as_table(events, self._spellings)
        with self._lock:
            return self._in_batches(table, self._engine.score)

    def process_one(self, event: Mapping[str, Any]) -> dict[str, Any]:
        """`process` for one row. A label or feedback event gives `{}`, and a rejected row raises."""
        record = record_from_dict(event, self._spellings)
        with self._lock:
            self._follow_rules()
            if not (row := self._position.rows):
                self._refuse_misspellings(list(record))
            result = self._engine.step_one(record, row)
            self._position.rows += 1
            self._engine.check_sources()
        return _accepted(result)

    def score_one(self, event: Mapping[str, Any]) -> dict[str, Any]:
        """`score` for one row, with a result like that of `process_one`."""
        record = record_from_dict(event, self._spellings)
        with self._lock:
            self._follow_rules()
            return _accepted(self._engine.score_one(record, self._position.rows))

    def erase(self, field: str, value: object) -> int:
        """Forget the person whose records have this value. Gives how many of their records were found."""
        erasure = erasure_of(field, value, self._engine.config)
        with self._lock:
            return self._engine.erase(erasure)[0].records

    def open_incidents(self) -> list[dict[str, Any]]:
        """The latest event of each incident that is open now."""
        with self._lock:
            return [*map(as_json, self._engine.status().incidents)]

    def save(self, path: str | PathLike[str]) -> None:
        """Write all that has been learnt to a checkpoint file, which is replaced whole or not at all."""
        write_checkpoint(Path(path), self._packed())
        if Path(path).is_dir() and any(engine.version.erasures for engine in self._engines):
            Kept(Path(path)).clear()  # they may hold whoever was erased

    @classmethod
    def load(cls, path: str | PathLike[str], /, **settings: Any) -> Self:
        """Go on from a saved pipeline, or from the folder of a `replay --checkpoint` or an `export`.

        Keyword arguments override the stored settings. A checkpoint never decides what is imported, so a
        setting that holds an import path, such as `sklearn:svm.SVC`, must be given again.
        """
        return cls._restored(read_checkpoint(Path(path)), str(path), settings)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self)._unpickled, (
            b"".join(self._packed().whole()),
            importing_settings(self._engine.config),
        )

    @classmethod
    def _unpickled(cls, blob: bytes, settings: dict[str, Any]) -> Self:
        return cls._restored(unpack(blob, "a pickle"), "a pickle", settings)

    @classmethod
    def _restored(cls, checkpoint: Checkpoint, place: str, settings: Mapping[str, Any]) -> Self:
        with restoring(place, "cannot load it"):
            key = stored_key(checkpoint)
        pipeline = cls.__new__(cls)
        pipeline._prepare(stored_config(checkpoint.config, settings, place), key, len(checkpoint.engines))
        with restoring(place, "cannot load it"):
            for each, snapshot in zip(pipeline._engines, checkpoint.engines, strict=True):
                each.restore(snapshot)
            pipeline._position.rows = pipeline._engine.status().records  # a daemon's rows are in its offsets
            if "position" in checkpoint.run:
                restore({"position": pipeline._position}, checkpoint.run)
            if isinstance(engine := pipeline._engine, Partitioned):
                stored: dict[str, Component] = {"partitions": engine, router.COMPONENT: engine.router}
                restore({name: stored[name] for name in stored.keys() & checkpoint.run}, checkpoint.run)
        pipeline._engine.warm_start(read_sources)  # if prediction has been turned on since
        return pipeline

    def _packed(self) -> Packed:
        with self._lock:
            self._follow_rules()
            run = snapshot_of({"position": self._position})
            if isinstance(self._engine, Partitioned):
                run |= snapshot_of({router.COMPONENT: self._engine.router, "partitions": self._engine})
            return pack_apart([engine.snapshot() for engine in self._engines], run, self._engine.config)

    def _step(
        self, incidents: list[dict[str, Any]], table: pa.Table, rows: Any
    ) -> tuple[pa.Table, list[Rejection]]:
        if not self._position.rows:
            self._refuse_misspellings(table.column_names)
        outcome = self._engine.step(table, rows)
        self._position.rows += len(rows)
        self._engine.check_sources()
        incidents += map(as_json, outcome.incidents)
        return outcome.table, outcome.rejections

    def _in_batches(self, table: pa.Table, take: Callable[..., tuple[pa.Table, list[Rejection]]]) -> Results:
        self._follow_rules()
        tables, rejections, first = [self._engine.output_schema.empty_table()], [], self._position.rows
        for start in range(0, table.num_rows, BATCH_ROWS):
            count = min(BATCH_ROWS, table.num_rows - start)
            results, rejected = take(table.slice(start, count), first + start + np.arange(count))
            tables.append(results)
            rejections += rejected
        return Results(pa.concat_tables(tables), rejections, [])

    def _refuse_misspellings(self, names: list[str]) -> None:
        """A batch may lack the label, say. If it has a field of nearly that name, that is a mistake."""
        roles = self._engine.config.roles
        others = [name for name in names if name not in roles.values()]
        for key, name in roles.items():
            if name not in names and (near := get_close_matches(name, others, n=1, cutoff=0.8)):
                raise ConfigError(f"{key}: there is no field {name!r}. Did you mean {near[0]!r}?")


def _accepted(result: dict[str, Any] | Rejection) -> dict[str, Any]:
    if isinstance(result, Rejection):
        raise InputError(f"row {result.row}: {result.cause}")
    return result
