"""Which partitions are this worker's, and which of them are ready to be scored."""

import time
from collections import deque

from streamens.config.schema import Config
from streamens.errors import StreamensError
from streamens.run import logs
from streamens.run.kafka.clients import Clients
from streamens.run.kafka.labels import HeldLabels
from streamens.run.kafka.partition import Partition
from streamens.run.kafka.range_reader import Sliced
from streamens.run.kafka.recovery import Recovery
from streamens.run.metrics.observer import Observer, Restored
from streamens_connectors.kafka.interface import Offset, RetriableError

# How long a restore may keep the worker from its other partitions, unless their last step took longer.
SLICE_SECONDS, LONGEST_SLICE = 0.25, 4.0


class Ownership:
    """Outlives the clients, so models that are still at the committed offset need not be restored."""

    def __init__(self, config: Config, observer: Observer) -> None:
        self._config = config
        self._observer = observer
        self.ready: dict[int, Partition] = {}
        self._in_memory: dict[int, Partition] = {}  # not known to be current until their offsets are read
        self._unchecked: deque[int] = deque()
        self._restores: deque[Sliced[None]] = deque()  # only the first runs: they share one reader
        self._announced: dict[int, str] = {}  # what the observer was last told
        self._sliced_at = 0.0

    @property
    def is_restoring(self) -> bool:
        return bool(self._restores)

    def assign(self, numbers: list[int]) -> None:
        self._set_aside()
        self._in_memory = {number: kept for number, kept in self._in_memory.items() if number in numbers}
        self._unchecked = deque(numbers)
        for number in self._announced.keys() - numbers:
            self._revoke(number)
        for number in numbers:
            if number not in self._in_memory:
                self._announce_restoring(number)

    def release(self) -> None:
        """The clients are being closed."""
        self._set_aside()
        for number in list(self._announced):
            self._revoke(number)

    def make_progress(self, clients: Clients) -> None:
        while self._unchecked:
            number = self._unchecked.popleft()
            committed = clients.member.committed(clients.topics.locate("input", number))
            if committed is None:  # the last owner's transaction is open; the others need not wait for it
                self._unchecked.append(number)
                break
            recovery = Recovery(
                self._config, clients.topics, clients.range_reader, clients.member.committed, number
            )
            kept = self._in_memory.pop(number, None)
            if kept is not None and recovery.is_current(kept, committed):
                self._make_ready(kept, Restored(0.0, 0, 0, 0))
            else:
                self._announce_restoring(number)
                self._restores.append(self._restore(clients, recovery, number, committed))

        deadline = time.monotonic() + max(
            SLICE_SECONDS, min(time.monotonic() - self._sliced_at, LONGEST_SLICE)
        )
        while self._restores and time.monotonic() < deadline:
            try:
                next(self._restores[0])
            except StopIteration:
                self._restores.popleft()
        self._sliced_at = time.monotonic()

    def _restore(self, clients: Clients, recovery: Recovery, number: int, committed: Offset) -> Sliced[None]:
        try:
            partition, restored = yield from recovery.run(committed)
        except StreamensError:
            # A worker that was paused may be judging by an offset that its successor has left behind.
            if clients.member.committed(clients.topics.locate("input", number)) != committed:
                raise RetriableError(f"partition {number} moved on while it was being restored") from None
            raise
        logs.info(
            "partition_ready",
            partition=number,
            offset=partition.position.offset,
            replayed=restored.replayed,
            seconds=round(restored.seconds, 3),
        )
        self._make_ready(partition, restored)

    def _make_ready(self, partition: Partition, restored: Restored) -> None:
        partition.labels = HeldLabels(partition.position.label_offset)  # what was not committed is read again
        self.ready[partition.number] = partition
        if self._announced.get(partition.number) != "owned":
            self._announced[partition.number] = "owned"
            self._observer.owned(partition.number, partition.scorer.status, restored)
            if snapshot := partition.snapshot:
                self._observer.snapshot(partition.number, snapshot.size, snapshot.written_at)

    def _announce_restoring(self, number: int) -> None:
        if self._announced.get(number) != "restoring":
            self._announced[number] = "restoring"
            self._observer.restoring(number)

    def _revoke(self, number: int) -> None:
        del self._announced[number]
        self._observer.revoked(number)

    def _set_aside(self) -> None:
        self._in_memory |= self.ready
        self.ready = {}
        self._unchecked.clear()
        self._restores.clear()
