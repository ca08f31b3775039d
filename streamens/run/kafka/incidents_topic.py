"""Incidents' events as messages. An input partition's go to the partition of the same number."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from streamens.outcome import IncidentEvent
from streamens.run.delivery.events import Event, closing, event_of, key_of
from streamens.run.kafka.range_reader import RangeReader, Sliced
from streamens_connectors.kafka.interface import TopicPartition


class _Essentials(msgspec.Struct):
    id: str
    event: Literal["opened", "worse", "closed"]
    kind: str
    key: str | None
    severity: str
    partition: int


def decode(value: bytes) -> Event:
    """Raises ValueError for anything but an event."""
    try:
        msgspec.json.decode(value, type=_Essentials)
        return msgspec.json.decode(value, type=Event)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"not an incident's event: {error}") from None


def corrections(
    range_reader: RangeReader, topic_partition: TopicPartition, tracked: Sequence[IncidentEvent]
) -> Sliced[list[Event]]:
    """The events after which the topic has the same incidents open as models that did not write it."""
    announced: dict[bytes | None, Event] = {}
    for messages in range_reader.read(topic_partition, *range_reader.bounds(topic_partition)):
        for key, value in zip(messages.keys, messages.values, strict=True):
            announced.pop(key, None)
            try:
                event = decode(value or b"")
            except ValueError:
                continue
            if event["event"] != "closed":
                announced[key] = event
        yield
    events = [event_of(incident, topic_partition.partition) for incident in tracked]
    unannounced = [event for event in events if announced.pop(key_of(event), None) is None]
    return [*map(closing, announced.values()), *unannounced]
