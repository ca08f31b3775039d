"""Batches that brokers accept and serve, and on which kafka-python's reader raises."""

from types import SimpleNamespace
from typing import Any

from kafka.consumer.fetcher import Fetcher
from kafka.record.default_records import DefaultRecordBatch


class TolerantRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    def _contains_abort_marker(self, batch: Any) -> bool:
        """Compaction leaves control batches with no marker in them."""
        return bool(batch.records_count and super()._contains_abort_marker(batch))

    def _unpack_records(self, topic_partition: Any, records: Any, *deserializers: Any) -> Any:
        def next_batch() -> Any:
            if type(batch := records.next_batch()) is DefaultRecordBatch:
                batch.__class__ = _AnyHeaderKeys
            return batch

        return super()._unpack_records(
            topic_partition, SimpleNamespace(next_batch=next_batch), *deserializers
        )


class _AnyHeaderKeys(DefaultRecordBatch):  # type: ignore[misc]
    """Brokers do not check that a header's key is UTF-8. We read no headers, so any spelling will do."""

    __slots__ = ()
    _buffer: bytearray

    def _read_msg(self) -> Any:
        try:
            return DefaultRecordBatch._read_msg(self)
        except UnicodeDecodeError:
            self._buffer = _Replacing(self._buffer)  # type: ignore[misc]
            return DefaultRecordBatch._read_msg(self)


class _Replacing(bytearray):
    """Its slices decode without error."""

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return _Replacing(item) if isinstance(index, slice) else item

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)
