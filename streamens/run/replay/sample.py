"""How the pipeline would read the start of a source."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from streamens.config.schema import Config
from streamens.engine import Engine
from streamens.errors import InputError
from streamens.features.encoder import Encoder
from streamens.features.identifiers import identifiers
from streamens.outcome import FieldStatus
from streamens.run.inputs import open_source
from streamens.stream.completeness import LEAST_SHARE
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import TableColumns
from streamens_connectors.batch import declared_kinds

SAMPLE_ROWS = 10_000
FULL_QUANTILE = 0.75  # of the rows' numbers of fields. Half of the rows may be label events, which have fewer


class SourcePreview(NamedTuple):
    config: Config  # with what the source knows, and the id and the entities that were found
    records: int
    fields: list[FieldStatus]


def sample(sources: list[str], config: Config) -> SourcePreview:
    """Refuses a configuration that `replay` would refuse."""
    source, config = open_source(sources, config, SAMPLE_ROWS)
    engine, tables = Engine(config), [batch.table for batch in source]
    names = {*(source.fields or ()), *(name for table in tables for name in table.column_names)}
    if not (records := sum(table.num_rows for table in tables)):
        raise InputError(f"{sources[0]}: no readable record to go by")
    engine.check_fields(sorted(names))
    fields = _read(tables, config)
    declared = {*config.fields.category, *config.fields.number, *config.predict.opinions}
    undeclared = [field for field in fields if field.name not in declared]
    found = identifiers(_distinct_records(tables, config), undeclared, config.id)
    config = replace(
        config, fields=replace(config.fields, category=(*config.fields.category, *found.entities))
    )
    fields = _read(tables, config) if found.entities else fields
    return SourcePreview(replace(config, id=found.record), records, fields)


def _read(tables: list[pa.Table], config: Config) -> list[FieldStatus]:
    encoder = Encoder(config)
    for table in tables:
        encoder.declare(declared_kinds(table))
        encoder.observe(TableColumns(table, Cells(config.fields)))
    return encoder.status()


def _distinct_records(tables: list[pa.Table], config: Config) -> TableColumns:
    """As text. A label event or a record that was sent twice says nothing of whether an id repeats."""
    cells = Cells(config.fields)
    texts = [pa.table([*map(cells.texts, table.columns)], table.column_names) for table in tables]
    table = pa.concat_tables(texts, promote_options="default")
    if not table.num_rows:  # the records have no fields
        return TableColumns(table, cells)
    sizes = sum((cells.present(column) for column in table.columns), np.zeros(table.num_rows))
    full = table.filter(sizes >= LEAST_SHARE * np.quantile(sizes, FULL_QUANTILE))
    return TableColumns(full.group_by(table.column_names, use_threads=False).aggregate([]), cells)
