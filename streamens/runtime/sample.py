"""How the pipeline would read the start of a source."""

from typing import NamedTuple

from streamens.config.schema import Config
from streamens.engine import Engine
from streamens.errors import InputError
from streamens.outcome import FieldStatus
from streamens.runtime.source import open_source
from streamens.schema.cells import Cells
from streamens.schema.columns import TableColumns
from streamens.schema.encoder import Encoder

SAMPLE_ROWS = 10_000


class SourcePreview(NamedTuple):
    config: Config  # with what the source knows
    records: int
    fields: list[FieldStatus]


def sample(sources: list[str], config: Config) -> SourcePreview:
    """Refuses a configuration that `replay` would refuse."""
    source, config = open_source(sources, config, SAMPLE_ROWS)
    engine, encoder = Engine(config), Encoder(config)
    records, names = 0, set(source.fields or ())
    for batch in source:
        encoder.observe(TableColumns(batch.table, Cells(config.fields)))
        records += batch.table.num_rows
        names.update(batch.table.column_names)
    if not records:
        raise InputError(f"{sources[0]}: no readable record to go by")
    engine.check_fields(sorted(names))
    return SourcePreview(config, records, encoder.status())
