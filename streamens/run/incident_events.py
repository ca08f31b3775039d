"""An incident's event as users get it: in a file, on a topic or from Python."""

import math
from typing import Any

from streamens.evaluation.times import iso_time
from streamens.outcome import Cause, IncidentEvent, Member


def as_json(event: IncidentEvent) -> dict[str, Any]:
    """Plain values that make valid JSON. Times are ISO 8601 in UTC, and what is unknown is None."""
    return {
        "id": event.id,
        "event": event.event,
        "kind": event.kind,
        "key": event.key,
        "time": iso_time(event.time),
        "start": iso_time(event.start),
        "end": iso_time(event.end),
        "resolution": event.resolution,
        "severity": event.severity,
        "peak_score": _finite(event.peak_score),
        "peak_time": iso_time(event.peak_time),
        "peak_record": {name: _finite(value) for name, value in event.peak_record.items()},
        "fields": [_field(cause) for cause in event.fields],
        "reasons": event.reasons,
        "detectors": list(event.detectors),
        "labels": dict(event.labels),
        "summary": event.summary,
        "series": [_member(each) for each in event.series],
        "series_total": event.series_total,
    }


def _member(member: Member) -> dict[str, Any]:
    values = {name: _finite(value) for name, value in member._asdict().items()}
    return values | {"labels": dict(member.labels), "since": iso_time(member.since)}


def _field(cause: Cause) -> dict[str, Any]:
    return {name: _finite(getattr(cause, name)) for name in ("field", "observed", "expected", "low", "high")}


def _finite(value: Any) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value
