"""What another partition knew of some examples, when it scored them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamens.arrays import Floats, Ints, Singles
from streamens.features.entities.table import OF_ENTITY, OF_NUMBER, OF_OWN

# An entity field's name; or that, and the name of a number that is compared with the entity's past, or else
# RELATED, for what is known of those that it has met.
RELATED = ""
Block = tuple[str, ...]


class Recalled(NamedTuple):
    """By example. Worked out again on arrival, they would show the labels that have come since."""

    times: Floats
    sparse: Floats  # the sparse model's figure
    short_term: Floats  # and the short-term expert's; NaN if the record was not scored
    keys: Ints  # negative, and the same for each label of one record
    blocks: dict[Block, Singles]  # [example, feature]: the parts of the history

    def at(self, rows: Ints) -> "Recalled":
        blocks = {at: each[rows] for at, each in self.blocks.items()}
        return Recalled(self.times[rows], self.sparse[rows], self.short_term[rows], self.keys[rows], blocks)

    def fill(self, history: Singles, entities: Sequence[str], numbers: Sequence[str]) -> None:
        for block, view in blocks_of(history, entities, numbers).items():
            view[:] = self.blocks.get(block, np.nan)


def blocks_of(history: Singles, entities: Sequence[str], numbers: Sequence[str]) -> dict[Block, Singles]:
    """Views of [record, entity field, feature]."""
    blocks: dict[Block, Singles] = {}
    for field, entity in enumerate(entities):
        blocks[(entity,)] = history[:, field, :OF_OWN]
        blocks[entity, RELATED] = history[:, field, OF_OWN:OF_ENTITY]
        for place, number in enumerate(numbers):
            first = OF_ENTITY + OF_NUMBER * place
            blocks[entity, number] = history[:, field, first : first + OF_NUMBER]
    return blocks
