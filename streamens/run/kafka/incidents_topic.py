"""Incidents' events as messages. An input partition's go to the partition of the same number."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

import msgspec

from streamens.alerting.symptoms import KINDS
from streamens.outcome import IncidentEvent, Member
from streamens.run.delivery.events import Event, closing, event_of, key_of
from streamens.run.kafka.range_reader import RangeReader, Sliced
from streamens_connectors.kafka.interface import TopicPartition

STANDING = "standing"  # the field by which the notifier merges incidents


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


def message_of(incident: IncidentEvent, partition: int) -> Event:
    return event_of(incident, partition) | {STANDING: msgspec.to_builtins(incident.standing)}


def incident_of(event: Event) -> IncidentEvent | None:
    """None if it is not as a worker writes one."""
    try:
        fields: dict[str, Any] = {**IncidentEvent._field_defaults, **event}
        fields |= {name: _seconds(event[name]) for name in ("time", "start", "end", "peak_time")}
        fields["fields"] = [[*each.values(), ""] for each in event["fields"]]
        fields["series"] = [Member(**each | {"since": _seconds(each["since"])}) for each in fields["series"]]
        incident = msgspec.convert([fields[name] for name in IncidentEvent._fields], IncidentEvent)
    except (AttributeError, KeyError, TypeError, ValueError, msgspec.ValidationError):
        return None
    return incident if incident.kind in KINDS else None


def _seconds(text: str | None) -> float | None:
    return None if text is None else datetime.fromisoformat(text).timestamp()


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
    events = [message_of(incident, topic_partition.partition) for incident in tracked]
    unannounced = [event for event in events if announced.pop(key_of(event), None) is None]
    return [*map(closing, announced.values()), *unannounced]
