"""Several partitions' engines behind the interface of one, for a caller that gives and takes rows."""

from typing import Any

import numpy as np
import pyarrow as pa

from streamens.arrays import Ints
from streamens.config.schema import Config
from streamens.run.partitions import NO_PARTITION, Partitioned, partition_of, partitions_of
from streamens.stream.parsing.columns import column
from streamens_connectors.batch import Rejection


class Routed(Partitioned):
    def __init__(self, config: Config, key: str, partitions: int) -> None:
        super().__init__(config, key, partitions)
        self.config, self.key = config, key
        self.incident_order = None  # events go to the caller as they come
        self._exchange = None  # or results would depend on whether rows came singly

    def check_sources(self, ended: bool = False) -> None:
        super().check_sources(ended)

    def score(self, table: pa.Table, rows: Ints) -> tuple[pa.Table, list[Rejection]]:
        chosen = partitions_of(self._cells.texts(column(table, self.key)), len(self.engines))
        rejections = [*map(self._keyless, rows[chosen == NO_PARTITION].tolist())]
        parts = [self.output_schema.empty_table()]
        for each in np.unique(chosen[chosen != NO_PARTITION]).tolist():
            results, rejected = self.engines[each].score(table.filter(chosen == each), rows[chosen == each])
            parts.append(results.append_column("partition", pa.repeat(each, len(results))))
            rejections += rejected
        return pa.concat_tables(parts).sort_by("row"), sorted(rejections)

    def step_one(self, record: dict[str, Any], row: int) -> dict[str, Any] | Rejection:
        if (each := self._partition(record)) == NO_PARTITION:
            return self._keyless(row)
        return _with_partition(self.engines[each].step_one(record, row), each)

    def score_one(self, record: dict[str, Any], row: int) -> dict[str, Any] | Rejection:
        if (each := self._partition(record)) == NO_PARTITION:
            return self._keyless(row)
        return _with_partition(self.engines[each].score_one(record, row), each)

    def _partition(self, record: dict[str, Any]) -> int:
        return partition_of(self._cells.text(record.get(self.key)), len(self.engines))

    def _keyless(self, row: int) -> Rejection:
        return Rejection(row, f"no value in {self.key!r}, the partition key")


def _with_partition(result: dict[str, Any] | Rejection, partition: int) -> dict[str, Any] | Rejection:
    return result | {"partition": partition} if result and isinstance(result, dict) else result
