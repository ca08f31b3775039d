"""The pipeline for Python programs."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamens.config.loading import load_config
from streamens.pipeline import Engine
from streamens.records.reading import named_fields
from streamens_connectors.batch import Rejection
from streamens_connectors.messages import table_from_dicts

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
        self._rows = 0

    def process(self, events: "pa.Table | Iterable[Mapping[str, Any]] | Any") -> Results:
        """Take the stream's next rows: an Arrow table, a data frame, or a list of dicts."""
        table = self._as_table(events)
        tables, rejections = [self._engine.output_schema.empty_table()], []
        for start in range(0, table.num_rows, BATCH_ROWS):
            count = min(BATCH_ROWS, table.num_rows - start)
            outcome = self._engine.step(table.slice(start, count), np.arange(self._rows, self._rows + count))
            self._rows += count
            tables.append(outcome.table)
            rejections += outcome.rejections
        return Results(pa.concat_tables(tables), rejections)

    def _as_table(self, events: Any) -> pa.Table:
        spellings = named_fields(self._engine.config)
        if isinstance(events, Mapping):
            raise TypeError("process() takes many records: put a single one in a list")
        if hasattr(events, "to_dict") and hasattr(events, "iloc"):
            return _from_pandas(events)
        if hasattr(events, "__arrow_c_stream__"):
            return pa.table(events)
        return table_from_dicts(events, spellings)


def _from_pandas(frame: Any) -> pa.Table:
    """The index is not a field, and a column of objects may mix types as JSON does."""
    columns = {
        str(name): table_from_dicts({"cell": cell} for cell in cells.where(cells.notna(), None))["cell"]
        if cells.dtype == object
        else pa.array(cells)
        for name, cells in frame.items()
    }
    return pa.table(columns)
