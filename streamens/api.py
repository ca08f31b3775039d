"""The pipeline for Python programs."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamens.config.loading import load_config
from streamens.pipeline import Engine
from streamens.records.reading import named_fields
from streamens.runtime.warm_start import read_sources
from streamens_connectors.batch import Rejection
from streamens_connectors.errors import ConfigError
from streamens_connectors.messages import table_from_dicts
from streamens_connectors.records import respellings

BATCH_ROWS = 16_384  # bounds the working memory, however large the table


class Results(NamedTuple):
    """What came of a batch of events."""

    table: pa.Table  # one row for each accepted record, with the fields of `replay --output`
    rejections: list[Rejection]  # the `row` and the `cause` of each row that was turned away


class Pipeline:
    """Predicts each record, scores it for anomaly, and only then learns from it.

    `config` is the path of a TOML file. Keyword arguments are its keys, with a dict for a table, and
    override it. The results are those of `streamens replay`, however the stream is cut into batches.

    >>> pipeline = Pipeline(label="size", anomaly={"enabled": False})
    >>> parcels = [{"weight": n % 10, "size": "large" if n % 10 > 6 else "small"} for n in range(200)]
    >>> _ = pipeline.process(parcels)
    >>> pipeline.process([{"weight": 9}, {"weight": 2}]).table["prediction"].to_pylist()
    ['large', 'small']
    """

    def __init__(self, config: str | PathLike[str] | None = None, /, **settings: Any) -> None:
        self._engine = Engine(load_config(config, settings))
        self._engine.warm_start(read_sources)
        self._rows = 0

    def process(self, events: "pa.Table | Iterable[Mapping[str, Any]] | Any") -> Results:
        """Take the stream's next rows: an Arrow table, a data frame, or a list of dicts."""
        table = self._as_table(events)
        if self._rows == 0:
            self._refuse_misspellings(table.column_names)
        tables, rejections = [self._engine.output_schema.empty_table()], []
        for start in range(0, table.num_rows, BATCH_ROWS):
            count = min(BATCH_ROWS, table.num_rows - start)
            outcome = self._engine.step(table.slice(start, count), np.arange(self._rows, self._rows + count))
            self._engine.check_sources()
            self._rows += count
            tables.append(outcome.table)
            rejections += outcome.rejections
        return Results(pa.concat_tables(tables), rejections)

    def _as_table(self, events: Any) -> pa.Table:
        spellings = named_fields(self._engine.config)
        if isinstance(events, Mapping):
            raise TypeError("process() takes many records: put a single one in a list")
        if hasattr(events, "to_dict") and hasattr(events, "iloc"):
            table = _from_pandas(events)
        elif hasattr(events, "__arrow_c_stream__"):
            table = pa.table(events)
        else:
            return table_from_dicts(events, spellings)
        return table.rename_columns(dict(respellings(table.column_names, spellings)))

    def _refuse_misspellings(self, names: list[str]) -> None:
        """A batch may lack the label, say. If it has a field of nearly that name, that is a mistake."""
        roles = self._engine.config.roles
        others = [name for name in names if name not in roles.values()]
        for key, name in roles.items():
            if name not in names and (near := get_close_matches(name, others, n=1, cutoff=0.8)):
                raise ConfigError(f"{key}: there is no field {name!r}. Did you mean {near[0]!r}?")


def _from_pandas(frame: Any) -> pa.Table:
    """The index is not a field, and a column of objects may mix types as JSON does."""
    columns = {
        str(name): table_from_dicts({"cell": cell} for cell in cells.where(cells.notna(), None))["cell"]
        if cells.dtype == object
        else pa.array(cells)
        for name, cells in frame.items()
    }
    return pa.table(columns)
