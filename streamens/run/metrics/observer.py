"""What the daemon tells whoever watches it. The daemon itself knows nothing of Prometheus."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.outcome import Outcome, Status


class Step(NamedTuple):
    """One partition's share of a committed transaction."""

    outcomes: list[Outcome]  # of its input messages, then of its messages on the labels topic; maybe none
    results: int
    dead_letters: int
    tombstones: int
    alerts_sent: int  # to the alerts topic
    alerts_held: int  # kept from the alerts topic by the cooldown
    latencies: NDArray[np.float64]  # for each result, seconds from its input's timestamp to the commit
    seconds: dict[str, float]  # time spent outside the pipeline's stages: decode, serialise


class Restored(NamedTuple):
    """What it took to bring a partition's models up to date."""

    seconds: float
    replayed: int  # messages read again since the snapshot; they are in no Step
    missing: int  # messages since the snapshot that Kafka no longer had: scored once, but now unlearnt
    skipped: int  # offsets that were deleted before they were scored, under kafka.lost_records = "skip"


class Observer:
    """Ignores everything; a subclass overrides what it needs. Every call comes from the loop's thread."""

    def heartbeat(self) -> None:
        """The loop has come round, even if only to wait for the brokers."""

    def joined(self, partitions: int) -> None:
        """The group has shared out the input's `partitions`. This worker may have been given none."""

    def disconnected(self) -> None:
        """A broker or a transaction failed, and every partition is revoked until `joined`."""

    def restoring(self, partition: int) -> None:
        """The partition is this worker's, but its models are not ready."""

    def owned(self, partition: int, status: Callable[[], Status], restored: Restored) -> None:
        """The partition is being scored. Call `status` only from within a call of this class."""

    def revoked(self, partition: int) -> None:
        """A partition that was restoring or owned is no longer this worker's."""

    def committed(self, steps: dict[int, Step], seconds: float) -> None:
        """A transaction that took `seconds` has committed these steps, by partition."""

    def lag(self, partition: int, messages: int, labels: int) -> None:
        """How many offsets of the input and labels topics are still to be read."""

    def snapshot(self, partition: int, size: int, written_at: float) -> None:
        """The partition's current snapshot, whether just written or loaded: bytes, and epoch seconds."""
