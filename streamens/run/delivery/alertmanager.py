"""Incidents as alerts, for Alertmanager's API v2."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any

from streamens.config.notify import NotifySettings
from streamens.run.delivery.endpoint import DeliveryError, Endpoint
from streamens.run.delivery.events import Event
from streamens.run.delivery.receiver import Notice

# Alertmanager holds every alert in memory, and pagers refuse long texts.
MOST_CHARACTERS = 1000
ANNOTATED = ("start", "end", "resolution", "peak_score", "peak_time", "peak_record", "fields")


class Alertmanager:
    """A cluster, whose members share silences but not alerts. So each is told, and one answer is enough."""

    batch_size = 64
    forgets = True

    def __init__(self, settings: NotifySettings, pipeline: str) -> None:
        self._pipeline = pipeline
        self._members = [_member(url, settings) for url in settings.alertmanager]

    def send(self, notices: Sequence[Notice], latest: Sequence[Event | None]) -> None:
        """An alert is its labels. Only those of an open incident's latest event fire; any others resolve."""
        alerts = {}
        for notice, newest in zip(notices, latest, strict=True):
            for event in filter(None, (notice.previous, notice.event, newest)):
                alerts[notice.incident, event["kind"], event["severity"]] = self._alert(
                    event, event is newest
                )
        members = [member for member in self._members if member.backoff.is_due] or self._members
        with ThreadPoolExecutor(len(members)) as threads:
            posts = [threads.submit(member.post, list(alerts.values())) for member in members]
        errors = []
        for post in posts:
            try:
                return post.result()
            except DeliveryError as error:
                errors.append(error)
        raise max(errors, key=lambda error: (error.is_about_the_body, error.is_refusal))

    def _alert(self, event: Event, is_firing: bool) -> dict[str, Any]:
        """Event time may be years from Alertmanager's clock, so it goes in annotations only.

        With no times, an alert fires from its arrival until `resolve_timeout` after the last reminder.
        """
        labels = {"alertname": "StreamensIncident", "pipeline": self._pipeline, "incident": event["id"]}
        labels |= {name: event[name] for name in ("partition", "key", "kind", "severity")}
        summary = f"{event['key'] or self._pipeline}: {event.get('reasons') or event['kind']}"
        annotations = {"summary": summary} | {name: event.get(name) for name in ANNOTATED}
        alert = {"labels": _texts(labels), "annotations": _texts(annotations)}
        return alert if is_firing else alert | {"endsAt": datetime.now(UTC).isoformat()}


def _member(url: str, settings: NotifySettings) -> Endpoint:
    route = url.rstrip("/").removesuffix("/api/v2/alerts") + "/api/v2/alerts"
    return Endpoint(url, lambda: route, settings)


def _texts(values: dict[str, Any]) -> dict[str, str]:
    return {
        name: (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))[:MOST_CHARACTERS]
        for name, value in values.items()
        if value not in (None, "", [], {})
    }
