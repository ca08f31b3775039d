"""A partition's sample of its labelled examples and of its sightings, from one round to the next."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from streamens.arrays import Flags
from streamens.engine import Engine
from streamens.features.entities.sightings import SEEN, SEEN_AT, as_row, hashes_in
from streamens.models.examples import DRAW, IS_EXTRA, IS_POSITIVE, lowest_draws, merged
from streamens.models.targets import COMMON
from streamens.outcome import Outcome
from streamens.stream.parsing.columns import TableColumns
from streamens.stream.sampling import uniforms

MOST_TABLES = 16
SIGHTINGS_AN_EXAMPLE = 8  # that take about as much room


class Outgoing:
    """An even sample of up to `quota`, and up to as many more of the positive class while it is rare."""

    def __init__(self) -> None:
        self.tables: list[pa.Table] = []
        self._sightings: pa.Table | None = None

    def add(self, examples: Sequence[pa.Table], quota: int) -> None:
        self.tables += examples
        if len(self.tables) > MOST_TABLES:
            table = merged(self.tables)
            self.tables = [table.filter(np.logical_or(*_chosen(table, quota)))]

    def add_sightings(self, engine: Engine, outcome: Outcome, quota: int) -> None:
        """Of the new records in the engine's latest step."""
        names, room = (
            engine.prediction.entities.names if engine.prediction else [],
            SIGHTINGS_AN_EXAMPLE * quota,
        )
        if not (names and room and outcome.records) or outcome.is_new is None:
            return
        draws = np.where(
            outcome.is_new, uniforms(outcome.table["row"].to_numpy(), engine.config.seed), np.inf
        )
        if not (is_drawn := lowest_draws(draws, room)).any():
            return
        times = np.full(len(draws), np.nan)
        if outcome.times is not None:  # one that is ahead of the clock has not been believed
            clock = engine.intake.clock.transform(times[:1])
            times = np.fmin(outcome.times, clock.now + clock.lead)
        records = TableColumns(outcome.records.filter(is_drawn), engine.intake.cells)
        columns = {SEEN + name: hashes_in(records, name) for name in names}
        table = pa.table(columns | {SEEN_AT: times[is_drawn], DRAW: draws[is_drawn]})
        table = merged([self._sightings, table]) if self._sightings else table
        self._sightings = table.filter(lowest_draws(table[DRAW].to_numpy(), room))

    def take(self, quota: int) -> pa.Table | None:
        """The sightings are in its first row."""
        tables = [as_row(self._sightings.drop_columns(DRAW))] if self._sightings else []
        tables, self._sightings = [*tables, self._examples(quota)] if self.tables else tables, None
        return merged(tables) if tables else None

    def _examples(self, quota: int) -> pa.Table:
        table, self.tables = merged(self.tables), []
        is_drawn, is_extra = _chosen(table, quota)
        is_extra &= np.count_nonzero(table[IS_POSITIVE].to_numpy()[is_drawn]) < COMMON * quota + 1
        table = table.drop_columns([DRAW, IS_POSITIVE]).append_column(IS_EXTRA, pa.array(is_extra))
        return table.filter(is_drawn | is_extra)


def _chosen(table: pa.Table, quota: int) -> tuple[Flags, Flags]:
    draws = table[DRAW].to_numpy()
    is_drawn = lowest_draws(draws, quota)
    return is_drawn, lowest_draws(np.where(table[IS_POSITIVE].to_numpy() & ~is_drawn, draws, np.inf), quota)
