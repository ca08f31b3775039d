"""An incident's event as it is delivered, on a topic or to a receiver."""

import math
from datetime import datetime
from typing import Any

from streamens.evaluation.times import iso_time
from streamens.outcome import IncidentEvent
from streamens.run.incident_events import as_json

Event = dict[str, Any]


def event_of(incident: IncidentEvent, partition: int) -> Event:
    return as_json(incident) | {"partition": partition}


def key_of(event: Event) -> bytes:
    """Two partitions may give the same id, and compaction must not take their incidents for one."""
    return f"{event['partition']}:{event['id']}".encode()


def closing(event: Event, time: float | None = None) -> Event:
    """For an incident that no model follows any longer."""
    when = iso_time(time) or event.get("time")
    return event | {"event": "closed", "time": when, "end": when, "resolution": "accepted"}


def seconds_of(event: Event) -> float:
    """Its time. An event with none is taken to be old."""
    try:
        return datetime.fromisoformat(event["time"]).timestamp()
    except (KeyError, TypeError, ValueError):
        return -math.inf


def opening_labels(event: Event) -> dict[str, str]:
    """Those that its incident's series shared when it opened."""
    return dict(event.get("opening_labels", event.get("labels")) or {})


def following(previous: Event | None, event: Event) -> Event:
    """An incident shares fewer labels as it grows, and its alert must keep those that it began with."""
    if previous is None or opening_labels(previous) == opening_labels(event):
        return event
    return event | {"opening_labels": opening_labels(previous)}


def summary_of(event: Event, pipeline: str) -> str:
    """An earlier release's events, which a topic may hold, have no summary."""
    return event.get("summary") or f"{event['key'] or pipeline}: {event.get('reasons') or event['kind']}"
