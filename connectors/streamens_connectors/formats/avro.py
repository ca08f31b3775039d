"""Avro container files. A record is read as the same message would be from a topic."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import fastavro

from streamens.errors import InputError
from streamens_connectors.batch import Batch, with_kinds
from streamens_connectors.formats.source import BATCH_ROWS, FileOptions, FileSource, counting_from
from streamens_connectors.limits import MAX_RECORD_BYTES
from streamens_connectors.messages import decode_in_parts
from streamens_connectors.records import respellings
from streamens_connectors.schemas.avro import AvroSchema


class AvroSource(FileSource):
    unit = "record"

    def __init__(self, stream: BinaryIO, options: FileOptions) -> None:
        super().__init__()
        self._spellings = options.spellings
        with _reading("the header"):
            blocks: Any = fastavro.block_reader(stream)
        schema = AvroSchema(blocks.metadata["avro.schema"])
        self._records = (schema.read(block.bytes_) for block in blocks for _ in range(block.num_records))
        kinds = schema.kinds
        spelt = dict(respellings(kinds, options.spellings))
        self._kinds = {spelt.get(name, name): kind for name, kind in kinds.items()}

    def __iter__(self) -> Iterator[Batch]:
        done = 0
        while payloads := self._take(done):
            for batch in decode_in_parts(payloads, counting_from(done + 1, len(payloads)), self._spellings):
                yield batch._replace(table=with_kinds(batch.table, self._kinds))
            done += len(payloads)

    def _take(self, done: int) -> list[bytes]:
        payloads, size = [], 0
        with _reading(f"what follows record {done:,}"):
            for record in self._records:
                payloads.append(record)
                size += len(payloads[-1])
                if len(payloads) == BATCH_ROWS or size > MAX_RECORD_BYTES:
                    break
        return payloads


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # fastavro raises whatever damaged bytes lead to
        raise InputError(f"cannot read {what} as Avro: {error!r}") from None
