"""A run of operations with the features of their records: what models and decisions work on."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from streamens.arrays import Bytes, Flags, Floats, Singles
from streamens.features.entities.recalled import Recalled
from streamens.features.matrix import Features
from streamens.stream.operations import Operations, taken


class EntityRows(NamedTuple):
    """By operation: what was known of its record's entities and text when that record was scored."""

    codes: Floats  # the record's features, in which each category has its own code, however many there are
    text: Bytes
    history: Singles  # [operation, entity field, feature]
    notes: Bytes  # [operation, entity field, note], for explanations

    def at(self, steps: slice | Flags) -> "EntityRows":
        return EntityRows._make(each[steps] for each in self)


class Work(NamedTuple):
    """Each stage adds to it, and may cut it shorter. All of it shares a layout."""

    operations: Operations
    values: Floats  # [row, feature]
    given: Features  # the first of those rows, as the encoder gave them
    recalled: Recalled | None = None  # by row, for another partition's examples
    baselines: Floats | None = None  # [operation, 2], for a number: the labels' mean so far, and the last
    entities: EntityRows | None = None
    broken: Mapping[str, Flags] = {}  # by field and operation: whether it was broken when the record came
    weights: Floats | None = None  # by operation: how many records its own stands for, if not one each

    def at(self, steps: slice | Flags) -> "Work":
        operations, values, given, recalled, baselines, entities, broken, weights = self
        return Work(
            taken(operations, steps) if isinstance(steps, np.ndarray) else operations[steps],
            values,
            given,
            recalled,
            None if baselines is None else baselines[steps],
            entities and entities.at(steps),
            broken and {field: flags[steps] for field, flags in broken.items()},
            None if weights is None else weights[steps],
        )

    def split(self, count: int) -> tuple["Work", "Work | None"]:
        if count >= len(self.operations):
            return self, None
        return self.at(slice(count)), self.at(slice(count, None))
