"""What a batch's records say about its incidents: whose they are, when, and which they belong to."""

from functools import cached_property

import numpy as np

from streamens.anomaly.labels import keys_of
from streamens.arrays import Floats
from streamens.config.schema import Config
from streamens.outcome import Outcome
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import TableColumns


class BatchRecords:
    """One entry for each row of the outcome's table. Nothing is read until it is asked for."""

    def __init__(self, outcome: Outcome, config: Config) -> None:
        self._outcome, self._config = outcome, config
        self.count: int = outcome.table.num_rows

    @cached_property
    def columns(self) -> TableColumns:
        assert self._outcome.records is not None
        return TableColumns(self._outcome.records, Cells(self._config.fields, self._config.file.decimal))

    @cached_property
    def keys(self) -> list[str | None]:
        keys = None if self._outcome.records is None else keys_of(self.columns, self._config)
        return keys or [None] * self.count

    @cached_property
    def times(self) -> Floats:
        return np.full(self.count, np.nan) if self._outcome.times is None else self._outcome.times

    @cached_property
    def spans(self) -> dict[str, tuple[int, int]]:
        """By incident: the first and the last of these records that belong to it."""
        ids = self._outcome.table["incident"]
        spans: dict[str, tuple[int, int]] = {}
        for at, name in zip(
            np.flatnonzero(ids.is_valid()).tolist(), ids.drop_null().to_pylist(), strict=True
        ):
            spans[name] = spans.get(name, (at,))[0], at
        return spans
