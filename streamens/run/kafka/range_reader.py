"""Reading a stretch of a partition that has already been committed."""

import time
from collections.abc import Generator, Iterator
from typing import TypeVar

from streamens_connectors.kafka.interface import (
    Messages,
    PartitionReader,
    RetriableError,
    TopicPartition,
    no_messages,
)

POLL_SECONDS = 0.05

Result = TypeVar("Result")
# Work that yields between slices, so that the worker stays in its group and scores its other partitions.
Sliced = Generator[None, None, Result]


def finished(work: Sliced[Result]) -> Result:
    """For a caller that has nothing to do between slices."""
    while True:
        try:
            next(work)
        except StopIteration as ended:
            return ended.value  # type: ignore[no-any-return]


class RangeReader:
    def __init__(self, reader: PartitionReader, patience: float) -> None:
        self._reader = reader
        self._patience = patience

    def bounds(self, topic_partition: TopicPartition) -> tuple[int, int]:
        return self._reader.bounds(topic_partition)

    def read(self, topic_partition: TopicPartition, start: int, end: int) -> Iterator[Messages]:
        """What Kafka still has from `start` to just before `end`, a poll at a time, empty polls too."""
        if start >= end or (start := max(start, self.bounds(topic_partition)[0])) >= end:
            return
        self._reader.assign({topic_partition: start})
        waited = 0.0
        while start < end:
            began = time.monotonic()
            if messages := self._reader.poll(POLL_SECONDS).get(topic_partition):
                start, waited = messages.end, 0.0
                yield messages.split(end)[0]
            elif (waited := waited + time.monotonic() - began) > self._patience:
                raise RetriableError(f"reading {topic_partition}: nothing came from offset {start}")
            else:
                yield no_messages(start)
        self._reader.assign({})
