"""Examples as bytes: an Arrow IPC stream."""

import json

import pyarrow as pa

from streamens.features.entities import sightings
from streamens.models.examples import COMPARED, ENTITY, TYPES

KNOWN = TYPES | sightings.TYPES


def packed(examples: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, examples.schema) as writer:
        writer.write_table(examples)
    return bytes(sink.getvalue())


def unpacked(data: bytes) -> pa.Table:
    """Raises ValueError for anything else."""
    try:
        table = pa.ipc.open_stream(data).read_all()
        table.validate(full=True)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"it is not an Arrow stream: {error}") from None
    return table


def understood(table: pa.Table) -> pa.Table:
    """The columns that this version knows, so that a later one may add some."""
    return table.select([at for at, field in enumerate(table.schema) if _is_known(table, field)])


def _is_known(table: pa.Table, field: pa.Field) -> bool:
    kind, colon, name = field.name.partition(":")
    if kind + colon in (ENTITY, COMPARED):
        names = json.loads(name)
        if not isinstance(names, list) or [*map(type, names)] != [str] * (1 + (kind + colon == COMPARED)):
            return False
    return bool(KNOWN.get(kind + colon) == field.type and table.schema.get_field_index(field.name) >= 0)
