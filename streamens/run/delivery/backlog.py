"""The incidents that are open, and the notices that the receiver has yet to take."""

from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice
from time import monotonic

from streamens.run import logs
from streamens.run.backoff import Backoff
from streamens.run.delivery.endpoint import DeliveryError
from streamens.run.delivery.events import Event, closing, key_of
from streamens.run.delivery.receiver import Notice, Receiver

MOST_NOTICES = 10_000  # with this many waiting, a reader should leave the rest where they are
DELIVERY_SECONDS = 1  # the longest that a reader is kept from its other work
REMINDER_SECONDS = 30  # far inside Alertmanager's default resolve_timeout of five minutes

Incident = tuple[int, bytes | None]  # the partition and the key of its messages


class Backlog:
    def __init__(self, receiver: Receiver) -> None:
        self._receiver = receiver
        self._open: dict[Incident, Event] = {}  # the latest event of each
        self._notices: deque[Notice] = deque()
        self._backoff = Backoff()
        self._remind_at = 0.0
        self._singly = 0  # notices to send one at a time, to find which of a batch was refused
        self._refused: set[Incident] = set()  # since the receiver last took anything
        self._singled_out: set[Incident] = set()  # refused, though it has taken others since

    @property
    def open(self) -> int:
        return len(self._open)

    @property
    def is_full(self) -> bool:
        return len(self._notices) >= MOST_NOTICES

    @property
    def is_due(self) -> bool:
        return bool(self._notices) and self._backoff.is_due

    def add(self, partition: int, key: bytes | None, event: Event | None, offset: int | None = None) -> None:
        """An event to deliver, or None for an incident that is no longer followed, which closes it."""
        previous = self._open.get((partition, key))
        if event := event or (previous and closing(previous)):
            self.recall(partition, key, event)
            self._notices.append(Notice(partition, offset, key, event, previous))

    def recall(self, partition: int, key: bytes | None, event: Event | None) -> None:
        """An event that was delivered before, and only says whether its incident is open."""
        if event is None or event["event"] == "closed":
            self._open.pop((partition, key), None)
        else:
            self._open[partition, key] = event

    def remind_if_due(self) -> None:
        if self._receiver.forgets and not self.is_full and monotonic() >= self._remind_at:
            self.announce()
            self._remind_at = monotonic() + REMINDER_SECONDS

    def deliver_due(self, stopped: Callable[[], bool] = lambda: False) -> None:
        """As many requests as fit in DELIVERY_SECONDS."""
        deadline = monotonic() + DELIVERY_SECONDS
        while self.is_due and not stopped() and monotonic() < deadline:
            self.deliver()

    def unsettled(self) -> tuple[list[Event], list[Notice]]:
        """The latest event of each open incident, and the notices that wait."""
        return list(self._open.values()), list(self._notices)

    def take_over(self, open_events: Iterable[Event], notices: Iterable[Notice]) -> None:
        """From another's `unsettled`."""
        self._open = {(event["partition"], key_of(event)): event for event in open_events}
        self._notices = deque(notices)

    def announce(self, partition: int | None = None) -> None:
        """Repeat the open incidents, of one partition or of all."""
        waiting = {notice.incident for notice in self._notices}
        for (own, key), event in self._open.items():
            if partition in (None, own) and (own, key) not in waiting:
                self._notices.append(Notice(own, None, key, event))

    def waiting(self, partition: int) -> list[int | None]:
        """The offsets of its notices."""
        return [notice.offset for notice in self._notices if notice.partition == partition]

    def deliver(self) -> None:
        """One request."""
        batch = list(islice(self._notices, 1 if self._singly else self._receiver.batch_size))
        try:
            self._receiver.send(batch, [self._open.get(notice.incident) for notice in batch])
        except DeliveryError as error:
            self._failed(batch, error)
            return
        self._backoff.succeed()
        self._singled_out |= self._refused
        self._refused.clear()
        self._remove(batch)

    def _failed(self, batch: list[Notice], error: DeliveryError) -> None:
        notice = batch[0]
        if not error.is_refusal:
            self._backoff.fail()
        elif len(batch) > 1:
            self._singly = len(batch)
        elif error.is_about_the_body or (notice.incident in self._singled_out and not self._refused):
            about = {"partition": notice.partition, "offset": notice.offset, "incident": notice.event["id"]}
            logs.warn("event_refused", **about, cause=str(error))
            self._remove(batch)
        else:
            # The fault may be this event's or the receiver's. Sending another incident's will tell.
            self._refused.add(notice.incident)
            self._notices = deque(sorted(self._notices, key=lambda each: each.incident == notice.incident))
            self._backoff.fail()

    def _remove(self, batch: list[Notice]) -> None:
        self._singly = max(self._singly - 1, 0)
        for notice in batch:
            self._notices.popleft()
            self._singled_out.discard(notice.incident)
