"""What a receiver is told, and what is asked of it."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from streamens.run.delivery.endpoint import Endpoint
from streamens.run.delivery.events import Event


class Notice(NamedTuple):
    """An event that is still to be delivered."""

    partition: int
    offset: int | None  # in the incidents topic; None for a reminder, or where there is no topic
    key: bytes | None
    event: Event
    previous: Event | None = None  # of the same incident
    is_repeat: bool = False

    @property
    def incident(self) -> tuple[int, bytes | None]:
        return self.partition, self.key


class Receiver(Protocol):
    batch_size: int
    forgets: bool  # whether it must be reminded of open incidents
    endpoints: list[Endpoint]

    @property
    def is_behind(self) -> bool:
        """Whether a part of it missed something, and is worth trying again now."""

    def check(self, endpoint: Endpoint) -> str:
        """Try one of its endpoints without paging, and say what that showed. Raises DeliveryError."""

    def send(self, notices: Sequence[Notice], latest: Sequence[Event | None]) -> None:
        """`latest` has the newest event of each one's incident, or None if that has closed.

        Raises DeliveryError.
        """
