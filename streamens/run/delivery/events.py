"""An incident's event as it is delivered, on a topic or to a receiver."""

from typing import Any

from streamens.outcome import IncidentEvent
from streamens.run.incident_events import as_json

Event = dict[str, Any]


def event_of(incident: IncidentEvent, partition: int) -> Event:
    return as_json(incident) | {"partition": partition}


def key_of(event: Event) -> bytes:
    """Two partitions may give the same id, and compaction must not take their incidents for one."""
    return f"{event['partition']}:{event['id']}".encode()


def closing(event: Event) -> Event:
    """For an incident that no model follows any longer."""
    return event | {"event": "closed", "end": event.get("time"), "resolution": "accepted"}
