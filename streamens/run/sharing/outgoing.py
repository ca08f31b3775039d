"""A partition's sample of its labelled examples, from one round to the next."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from streamens.arrays import Flags
from streamens.models.examples import DRAW, IS_EXTRA, IS_POSITIVE, lowest_draws, merged
from streamens.models.targets import COMMON

MOST_TABLES = 16


class Outgoing:
    """An even sample of up to `quota`, and up to as many more of the positive class while it is rare."""

    def __init__(self) -> None:
        self.tables: list[pa.Table] = []

    def add(self, examples: Sequence[pa.Table], quota: int) -> None:
        self.tables += examples
        if len(self.tables) > MOST_TABLES:
            table = merged(self.tables)
            self.tables = [table.filter(np.logical_or(*_chosen(table, quota)))]

    def take(self, quota: int) -> pa.Table | None:
        if not self.tables:
            return None
        table, self.tables = merged(self.tables), []
        is_drawn, is_extra = _chosen(table, quota)
        is_extra &= np.count_nonzero(table[IS_POSITIVE].to_numpy()[is_drawn]) < COMMON * quota + 1
        table = table.drop_columns([DRAW, IS_POSITIVE]).append_column(IS_EXTRA, pa.array(is_extra))
        return table.filter(is_drawn | is_extra)


def _chosen(table: pa.Table, quota: int) -> tuple[Flags, Flags]:
    draws = table[DRAW].to_numpy()
    is_drawn = lowest_draws(draws, quota)
    return is_drawn, lowest_draws(np.where(table[IS_POSITIVE].to_numpy() & ~is_drawn, draws, np.inf), quota)
