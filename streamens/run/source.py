"""What a replay reads."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from streamens.config.kafka import TOPIC_PREFIX
from streamens.config.schema import Config
from streamens.errors import InputError
from streamens.run.files import open_files, with_declared
from streamens.run.river_source import PREFIX, RiverSource
from streamens_connectors.batch import Batch


class BatchSource(Protocol):
    """Batches that can be read once. Rows count up from 0; those of a labels file, down from -1."""

    @property
    def fields(self) -> Sequence[str] | None:
        """The header's names, or None where each record names its own fields."""

    @property
    def progress(self) -> float | None:
        """The share read so far, or None if the length is unknown."""

    @property
    def notes(self) -> Sequence[str]:
        """What a person should know about how it has been read so far."""

    def place(self, row: int) -> str:
        """Where a person would look for this row."""

    def __iter__(self) -> Iterator[Batch]: ...


def open_source(names: Sequence[str], config: Config, limit: int | None = None) -> tuple[BatchSource, Config]:
    """Files or `-`, `river:NAME` or `kafka:CONFIG`; and the configuration with what the source knows."""
    source: BatchSource
    if any(name.startswith(TOPIC_PREFIX) for name in names):
        if len(names) > 1:
            raise InputError("a kafka: source is a stream of its own, and cannot be joined with another")
        from streamens.run.topic_source import TopicSource  # slow to import

        source = topic = TopicSource(names[0].removeprefix(TOPIC_PREFIX), config)
        config = topic.config
    elif not any(name.startswith(PREFIX) for name in names):
        source = reader = open_files(names, config)
        config = with_declared(config, reader)
    elif len(names) > 1:
        raise InputError("a river: source is a stream of its own, and cannot be joined with another")
    else:
        source = river = RiverSource(names[0], config, limit)
        config = river.config
    return (source if limit is None else _FirstRows(source, limit)), config


def reach(batch: Batch, start: int = 0, stop: int = 0) -> tuple[int, int]:
    """The range of rows from `start` up to `stop`, widened to take in the batch."""
    rows = np.append(batch.rows, [rejection.row for rejection in batch.rejections])
    return int(rows.min(initial=start)), int(rows.max(initial=stop - 1)) + 1


def without(batch: Batch, start: int, stop: int) -> Batch:
    """The batch less the rows from `start` up to `stop`."""
    keep = (batch.rows < start) | (batch.rows >= stop)
    rejections = [rejection for rejection in batch.rejections if not start <= rejection.row < stop]
    return Batch(batch.table if keep.all() else batch.table.filter(keep), batch.rows[keep], rejections)


class _FirstRows:
    def __init__(self, source: BatchSource, limit: int) -> None:
        self._source, self._limit, self._read = source, limit, 0
        self.fields = source.fields

    @property
    def notes(self) -> Sequence[str]:
        return self._source.notes

    @property
    def progress(self) -> float:
        return max(self._source.progress or 0, min(self._read / self._limit, 1))

    def place(self, row: int) -> str:
        return self._source.place(row)

    def __iter__(self) -> Iterator[Batch]:
        for batch in self._source:
            _, self._read = reach(batch, 0, self._read)
            yield without(batch, self._limit, self._read)
            if self._read >= self._limit:
                return
