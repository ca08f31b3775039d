"""From the incidents topic's messages to the notices of pages, whose parts may lie in several partitions."""

import heapq
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from streamens.alerting.merging import Merger
from streamens.run import logs
from streamens.run.delivery.backlog import Backlog
from streamens.run.delivery.events import Event, closing, event_of, key_of, seconds_of
from streamens.run.kafka.incidents_topic import STANDING, decode, incident_of
from streamens_connectors.kafka.interface import Messages

MOST_JOINED_BYTES = (
    3500  # brokers refuse offset metadata over 4,096 bytes. Past this, an incident pages alone
)


class Choices(msgspec.Struct, omit_defaults=True):
    """Partitions have no common order, so a successor must be told which incident joined which."""

    until: int = 0  # the offset before which each incident has been given a page
    joined: dict[str, str] = {}  # the page of each that is not its own, by name


class Message(NamedTuple):
    partition: int
    offset: int
    key: bytes | None
    event: Event | None  # None for a tombstone

    @property
    def name(self) -> str:
        return (key_of(self.event) if self.event else self.key or b"").decode(errors="replace")


class Pages:
    def __init__(self, backlog: Backlog, apart: tuple[str, ...], choices: Mapping[int, Choices]) -> None:
        self._backlog, self._merger, self.choices = backlog, Merger(apart), choices
        self._latest: dict[str, Event] = {}  # of each open incident
        # The messages from the first whose notice is undelivered, each with its notice's partition.
        self._unsettled: list[tuple[Message, int]] = []
        self._history: dict[str, list[Message]] = {}
        self._merged = {name for own in choices.values() for pair in own.joined.items() for name in pair}

    def remember(self, partition: int, messages: Messages) -> None:
        """Messages that were delivered before. They only say which incidents are open."""
        for message in readable(partition, messages, warns=False):
            self._history.setdefault(name := message.name, []).append(message)
            if name not in self._merged and (message.event or {"event": "closed"})["event"] == "closed":
                for each in self._history.pop(name):
                    self._take(each, is_new=False, may_join=False)

    def recall(self) -> None:
        """Once every partition's have been remembered."""
        for message in self._in_order(self._history.values()):
            self._take(message, is_new=False)
        self._history.clear()

    def take(self, by_partition: Iterable[list[Message]]) -> None:
        for message in self._in_order(by_partition):
            self._take(message, is_new=True)

    def first_unsettled(self) -> dict[int, int]:
        """By partition. A message that gave no notice is held too: the page it joined may be undelivered."""
        waiting = {number: {*self._backlog.waiting(number)} for number in {at for _, at in self._unsettled}}
        unsent = (at for at, (each, own) in enumerate(self._unsettled) if each.offset in waiting[own])
        del self._unsettled[: next(unsent, len(self._unsettled))]
        if not self._unsettled:
            for own in self.choices.values():
                own.joined = {name: page for name, page in own.joined.items() if page in self._merger.pages}
        firsts: dict[int, int] = {}
        for each, _ in self._unsettled:
            firsts[each.partition] = min(each.offset, firsts.get(each.partition, each.offset))
        return firsts

    def _in_order(self, runs: Iterable[list[Message]]) -> list[Message]:
        """By time, except that an incident that others have joined opens first."""
        messages = [*heapq.merge(*runs, key=lambda each: seconds_of(each.event or {}))]
        pages = {page for own in self.choices.values() for page in own.joined.values()}
        openings = {each.name: each for each in reversed(messages) if each.name in pages}
        return sorted(messages, key=lambda each: openings.get(each.name) is not each)

    def _take(self, message: Message, is_new: bool, may_join: bool = True) -> None:
        partition, offset, key, event = message
        last = self._latest.pop(name := message.name, None)
        event = event or (last and closing(last))
        if event and event["event"] != "closed":
            self._latest[name] = event
        is_news = True
        if event and (incident := incident_of(event)):
            own = self.choices[partition]
            page = own.joined.get(name) or self._merger.page_of.get(name)
            if page is None and may_join and offset >= own.until:
                page = self._merger.choose(name, incident)
                if page != name and len(msgspec.json.encode(own.joined | {name: page})) <= MOST_JOINED_BYTES:
                    own.joined[name] = page
                else:
                    page = name
            page = page or name
            merged = self._merger.take(name, incident, page)
            is_news = merged is not None
            if merged and merged is not incident:
                event = event_of(merged, partition := int(page.partition(":")[0]))
                key = key_of(event)
        event = event and {field: value for field, value in event.items() if field != STANDING}
        if is_new:
            self._unsettled.append((message._replace(event=None), partition))
        if is_news and is_new:
            self._backlog.add(partition, key, event, offset)
        elif is_news:
            self._backlog.recall(partition, key, event)


def readable(partition: int, messages: Messages, warns: bool = True) -> list[Message]:
    found = []
    for offset, key, value in zip(messages.offsets, messages.keys, messages.values, strict=True):
        try:
            found.append(Message(partition, offset, key, None if value is None else decode(value)))
        except ValueError as error:
            if warns:
                logs.warn("event_unreadable", partition=partition, offset=offset, cause=str(error))
    return found
