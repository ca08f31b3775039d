"""What the daemon needs of a Kafka client.

Membership of the group and reading are separate consumers. A rebalance then never moves a position,
and a labels or state topic is read partition for partition without the assignor's help.
"""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from streamens.errors import StreamensError

# Enough that a transaction's fixed cost is lost in the step, and few enough to score in a second or two.
MOST_MESSAGES_A_POLL = 20_000
# Of one partition. With the libraries' megabyte, the last of many with a backlog waits long for its turn.
MOST_BYTES_A_FETCH = 128 << 10
# The libraries' 100 ms would be added to every transaction that begins while the last one's markers land.
RETRY_BACKOFF_MS = 10
# Longer than any round trip, yet short enough that one partition's wait does not starve the others.
OFFSET_WAIT_SECONDS = 1


class RetriableError(OSError):
    """A broker or a transaction failed. The clients are spent, and new ones may do better."""


class AbortedError(RetriableError):
    """The transaction was certainly not committed, and its producer is fit to send it again."""


class FatalError(StreamensError):
    """The brokers said no, and will go on saying it until someone changes something."""


@dataclass(frozen=True)
class Tls:
    ca_file: str | None = None
    crl_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    key_password: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Token:
    value: str = field(repr=False)
    expires_at: float  # seconds since 1970


@dataclass(frozen=True)
class Sasl:
    mechanism: str
    username: str
    password: str = field(repr=False)
    token: Callable[[], Token] | None = None  # for OAUTHBEARER, which takes no name or password
    extensions: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Connection:
    brokers: tuple[str, ...]
    session_seconds: float
    tls: Tls | None = None
    sasl: Sasl | None = None
    # How long a member may go without polling. The first step of a new installation compiles kernels.
    stall_seconds: float = 600
    # confluent-kafka's readers must name a group. They never join it, but the brokers' ACLs must allow it.
    group: str = "streamens"
    compression: str = "lz4"
    properties: Mapping[str, str | float] = field(default_factory=dict)  # the user's, which override ours

    @property
    def protocol(self) -> str:
        return ("SASL_" if self.sasl else "") + ("SSL" if self.tls else "PLAINTEXT")

    @property
    def timeout(self) -> float:
        """The limit on any one call, and on a transaction: a dead worker's holds up its successor."""
        return 2 * self.session_seconds


class TopicPartition(NamedTuple):
    topic: str
    partition: int

    def __str__(self) -> str:
        return f"{self.topic}, partition {self.partition}"


class Messages(NamedTuple):
    """Consecutive committed messages of one partition, as columns."""

    offsets: list[int]
    keys: list[bytes | None]
    values: list[bytes | None]
    timestamps: list[int]  # milliseconds
    end: int  # where to read on: past any markers and aborted messages that follow the last one

    def split(self, offset: int) -> tuple["Messages", "Messages"]:
        """Those before `offset`, and the rest."""
        cut = bisect_left(self.offsets, offset)
        offsets, keys, values, timestamps, end = self
        return (
            Messages(offsets[:cut], keys[:cut], values[:cut], timestamps[:cut], min(offset, end)),
            Messages(offsets[cut:], keys[cut:], values[cut:], timestamps[cut:], end),
        )

    def followed_by(self, later: "Messages") -> "Messages":
        return Messages(
            self.offsets + later.offsets,
            self.keys + later.keys,
            self.values + later.values,
            self.timestamps + later.timestamps,
            later.end,
        )


def no_messages(end: int) -> Messages:
    return Messages([], [], [], [], end)


class Offset(NamedTuple):
    """What a group has committed for a partition."""

    offset: int
    metadata: str


NO_OFFSET = Offset(-1, "")


class Assignment(NamedTuple):
    """A member's partitions in one generation of its group."""

    partitions: list[int]
    generation: object  # the library's proof of membership, by which the broker refuses a stale commit


class GroupMember(Protocol):
    """Membership of the group that shares out a topic's partitions. It reads no messages."""

    def poll(self) -> Assignment | None:
        """The same object until the next rebalance. During one, waits a moment and may give None."""

    def committed(self, topic_partition: TopicPartition) -> Offset | None:
        """The group's offset, or NO_OFFSET. None, after a moment, while a transaction may yet change it."""

    def close(self) -> None:
        """Leave the group."""


class PartitionReader(Protocol):
    """Reads committed messages from chosen offsets."""

    def assign(self, offsets: Mapping[TopicPartition, int]) -> None:
        """Read these partitions, from these offsets, and no others."""

    def poll(self, seconds: float) -> dict[TopicPartition, Messages]:
        """What arrives in this time, or sooner if a poll's worth is there."""

    def bounds(self, topic_partition: TopicPartition) -> tuple[int, int]:
        """The first offset that is kept, and the end, which may stop short of open transactions."""

    def high_offset(self, topic_partition: TopicPartition) -> int | None:
        """The end of an assigned partition as of the last fetch, if there has been one."""

    def close(self) -> None: ...


class Producer(Protocol):
    """Writes messages; in transactions, if it was given an id. After any error but AbortedError, close it."""

    def begin(self) -> None: ...

    def send(
        self, topic_partition: TopicPartition, keys: Sequence[bytes | None], values: Sequence[bytes | None]
    ) -> None: ...

    def deliver(
        self, topic_partition: TopicPartition, keys: Sequence[bytes], values: Sequence[bytes]
    ) -> list[int]:
        """Send, wait, and return the messages' offsets."""

    def flush(self) -> None:
        """Wait for every message sent, and raise unless all were written."""

    def commit(self, offsets: Mapping[TopicPartition, Offset], assignment: Assignment) -> None:
        """Commit the messages and the offsets together, unless the group has moved past `assignment`."""

    def close(self) -> None: ...


class Client(Protocol):
    """One library. Whatever it or its products raise is RetriableError or FatalError."""

    def member(self, group: str, topic: str) -> GroupMember: ...

    def reader(self) -> PartitionReader: ...

    def producer(self, transactional_id: str | None) -> Producer: ...
