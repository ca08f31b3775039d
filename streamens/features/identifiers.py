"""Which field of a sample names each record, and which name its entities, such as customers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamens.features.kinds import SAMPLE_SIZE, is_named_as_entity, is_named_as_id
from streamens.outcome import FieldStatus
from streamens.stream.parsing.columns import Columns

UNIQUE_SHARE = 0.99  # a record's id may repeat now and then, as when a record is corrected


class Identifiers(NamedTuple):
    record: str | None
    entities: list[str]


def identifiers(records: Columns, fields: Sequence[FieldStatus], record: str | None) -> Identifiers:
    """`record` is the id, if that is known. A stream's review sees too few values to meet an entity twice."""
    ranked, entities = [], []
    for field in fields:
        is_entity = is_named_as_entity(field.name)
        is_named = is_entity or is_named_as_id(field.name)
        if field.unreadable or field.kind not in ("id", "number", "category"):
            continue
        if field.kind == "number" and not (is_named and _is_whole(records, field.name)):
            continue
        keys = [key for key in records.keys(field.name) if key is not None]
        distinct = len(set(keys))
        if field.kind == "category" and distinct < SAMPLE_SIZE:
            continue  # no review will take it for an id
        if keys and distinct >= (1 if is_entity else UNIQUE_SHARE) * len(keys):
            if len(keys) >= UNIQUE_SHARE * records.rows:
                ranked.append((is_entity, -distinct, [*records.names].index(field.name), field.name))
            if not is_entity:
                continue
        if distinct > 2:  # a flag is as good as a number
            entities.append(field.name)
    if record is None and ranked:
        record = min(ranked)[-1]
    return Identifiers(record, [name for name in entities if name != record])


def _is_whole(records: Columns, name: str) -> bool:
    numbers = records.numbers(name, unit="")
    known = numbers[~np.isnan(numbers)]
    return bool(len(known) and (known >= 0).all() and not (known % 1).any())
