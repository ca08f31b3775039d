"""The incidents that are open, and the notices that the receiver has yet to take."""

from collections import deque
from collections.abc import Callable, Iterable
from itertools import count, islice
from time import monotonic, time
from typing import NamedTuple

from streamens.run import logs
from streamens.run.backoff import Backoff
from streamens.run.delivery.endpoint import DeliveryError
from streamens.run.delivery.events import Event, closing, following, key_of, seconds_of
from streamens.run.delivery.receiver import Notice, Receiver

MOST_NOTICES = 10_000  # with this many waiting, a reader should leave the rest where they are
DELIVERY_SECONDS = 1  # the longest that a reader is kept from its other work
REMINDER_SECONDS = 30  # an Alertmanager that restarts has lost its alerts
REPEAT_SECONDS = 900  # as Prometheus does: a member of a cluster that missed a resolution would page again
REFUSAL_SECONDS = 600  # how long an event is offered to a receiver that takes others

Incident = tuple[int, bytes | None]  # the partition and the key of its messages


class _Refusal(NamedTuple):
    since: float
    delivered: int  # the receiver's successes, as of the last attempt


class Backlog:
    """An incident's notices stay in order. One that is refused waits aside, and holds up no other's."""

    def __init__(self, receiver: Receiver) -> None:
        self.receiver = receiver
        self._open: dict[Incident, Event] = {}  # the latest event of each
        self._notices: dict[int, tuple[float, Notice]] = {}  # each with the time that it began to wait
        self._serials = count()
        self._repeats: deque[tuple[float, Notice]] = deque(maxlen=MOST_NOTICES)  # each with its last time
        self._refused: dict[Incident, _Refusal] = {}  # in the order that they will be tried
        self._outage, self._refusals = Backoff(), Backoff()
        self._remind_at = 0.0
        self._singly = 0  # notices to send one at a time, to find which of a batch was refused
        self.delivered = self.dropped = 0  # notices

    @property
    def open(self) -> int:
        return len(self._open)

    @property
    def is_full(self) -> bool:
        return len(self._notices) >= MOST_NOTICES

    @property
    def is_due(self) -> bool:
        return self._outage.is_due and bool(self._next(self._refusals.is_due))

    def waits(self) -> list[float]:
        """The seconds that each notice has waited. Safe from another thread."""
        return [monotonic() - since for since, _ in list(self._notices.values())]

    def add(self, partition: int, key: bytes | None, event: Event | None, offset: int | None = None) -> None:
        """An event to deliver, or None for an incident that is no longer followed, which closes it."""
        previous = self._open.get((partition, key))
        if event := event or (previous and closing(previous)):
            event = self._note((partition, key), event)
            self._append(Notice(partition, offset, key, event, previous))

    def recall(self, partition: int, key: bytes | None, event: Event | None) -> None:
        """An event that was delivered before, and says whether its incident is open."""
        if event is None:
            self._open.pop((partition, key), None)
            return
        previous = self._open.get((partition, key))
        notice = Notice(partition, None, key, self._note((partition, key), event), previous)
        if 0 <= time() - seconds_of(event) < REPEAT_SECONDS:
            self._repeat(notice)

    def remind_if_due(self) -> None:
        is_due = monotonic() >= self._remind_at or (self.receiver.is_behind and not self._notices)
        if self.receiver.forgets and is_due and not self.is_full:
            while self._repeats and self._repeats[0][0] < monotonic():
                self._repeats.popleft()
            waiting = self._waiting_incidents()
            self.announce()
            for _, notice in self._repeats:
                if notice.incident not in waiting:
                    self._append(notice)
            self._remind_at = monotonic() + REMINDER_SECONDS

    def deliver_due(self, stopped: Callable[[], bool] = lambda: False) -> None:
        """As many requests as fit in DELIVERY_SECONDS."""
        deadline = monotonic() + DELIVERY_SECONDS
        while self.is_due and not stopped() and monotonic() < deadline:
            self.deliver()

    def unsettled(self) -> tuple[list[Event], list[Notice], list[Notice]]:
        """The latest event of each open incident, the notices that wait, and those to be repeated."""
        waiting = [notice for _, notice in self._notices.values() if not notice.is_repeat]
        return list(self._open.values()), waiting, [notice for _, notice in self._repeats]

    def take_over(
        self, open_events: Iterable[Event], notices: Iterable[Notice], repeats: Iterable[Notice]
    ) -> None:
        """From another's `unsettled`."""
        self._open = {(event["partition"], key_of(event)): event for event in open_events}
        for notice in notices:
            self._append(notice)
        for notice in repeats:
            self._repeat(notice)

    def announce(self, partition: int | None = None) -> None:
        """Repeat the open incidents, of one partition or of all."""
        waiting = self._waiting_incidents()
        for (own, key), event in self._open.items():
            if partition in (None, own) and (own, key) not in waiting:
                self._append(Notice(own, None, key, event, is_repeat=True))

    def waiting(self, partition: int) -> list[int | None]:
        """The offsets of its notices."""
        return [notice.offset for _, notice in self._notices.values() if notice.partition == partition]

    def shed(self) -> None:
        """Drop the oldest notices, for a reader that has nowhere to leave them."""
        while len(self._notices) > MOST_NOTICES:
            self._drop(next(iter(self._notices)), f"{MOST_NOTICES:,} later events are waiting")

    def deliver(self) -> None:
        """One request."""
        serials = self._next(may_retry=True)
        batch = [self._notices[serial][1] for serial in serials]
        try:
            self.receiver.send(batch, [self._open.get(notice.incident) for notice in batch])
        except DeliveryError as error:
            self._failed(serials, error)
            return
        self._outage.succeed()
        self._refusals.succeed()
        self._singly = max(self._singly - 1, 0)
        self.delivered += len(batch)
        for serial, notice in zip(serials, batch, strict=True):
            del self._notices[serial]
            self._refused.pop(notice.incident, None)
            if not notice.is_repeat:
                self._repeat(notice)

    def _next(self, may_retry: bool) -> list[int]:
        notices = self._notices.items()
        untried = (serial for serial, (_, each) in notices if each.incident not in self._refused)
        if batch := list(islice(untried, 1 if self._singly else self.receiver.batch_size)):
            return batch
        turn = next(iter(self._refused), None) if may_retry else None
        return list(islice((serial for serial, (_, each) in notices if each.incident == turn), 1))

    def _failed(self, serials: list[int], error: DeliveryError) -> None:
        """A refusal is the event's own fault only if it lasts, and the receiver takes others meanwhile."""
        if not error.is_refusal:
            self._outage.fail()
            return
        if len(serials) > 1:
            self._singly = len(serials)
            return
        self._singly = max(self._singly - 1, 0)
        incident = self._notices[serials[0]][1].incident
        last = self._refused.pop(incident, _Refusal(monotonic(), self.delivered))
        if self.delivered > last.delivered and monotonic() >= last.since + REFUSAL_SECONDS:
            self._drop(serials[0], str(error))
        else:
            self._refused[incident] = last._replace(delivered=self.delivered)
            self._refusals.fail()

    def _drop(self, serial: int, cause: str) -> None:
        _, notice = self._notices.pop(serial)
        self._refused.pop(notice.incident, None)
        self.dropped += 1
        about = {"partition": notice.partition, "offset": notice.offset, "incident": notice.event["id"]}
        logs.warn("event_refused", **about, cause=cause)

    def _note(self, incident: Incident, event: Event) -> Event:
        self._open[incident] = event = following(self._open.get(incident), event)
        if event["event"] == "closed":
            del self._open[incident]
        return event

    def _append(self, notice: Notice) -> None:
        self._notices[next(self._serials)] = monotonic(), notice

    def _repeat(self, notice: Notice) -> None:
        """Any event but the first may have resolved an alert."""
        if self.receiver.forgets and (notice.previous or notice.event["event"] == "closed"):
            self._repeats.append((monotonic() + REPEAT_SECONDS, notice._replace(offset=None, is_repeat=True)))

    def _waiting_incidents(self) -> set[Incident]:
        return {notice.incident for _, notice in self._notices.values()}
