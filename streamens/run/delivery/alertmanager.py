"""Incidents as alerts, for Alertmanager's API v2."""

import json
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from typing import Any

from streamens.config.notify import NotifySettings
from streamens.labelsets import NAME
from streamens.run.delivery.endpoint import DeliveryError, Endpoint
from streamens.run.delivery.events import Event, opening_labels, summary_of
from streamens.run.delivery.receiver import Notice

# Alertmanager holds every alert in memory, and pagers refuse long texts.
MOST_CHARACTERS = 1000
ANNOTATED = ("start", "end", "resolution", "peak_score", "peak_time", "peak_record", "fields")
OWN_LABELS = ("alertname", "pipeline", "incident", "partition", "key", "kind", "severity", "metric")
# How long an alert outlives its sender. Were it short, a restart would resolve it and then page again.
LIFETIME = timedelta(hours=1)


class Alertmanager:
    """A cluster, whose members share silences but not alerts. So each is told, and one answer is enough."""

    batch_size = 64
    forgets = True

    def __init__(self, settings: NotifySettings, pipeline: str) -> None:
        self._pipeline = pipeline
        self.endpoints = [_member(url, settings) for url in settings.alertmanager]

    @property
    def is_behind(self) -> bool:
        return any(member.backoff.failures and member.backoff.is_due for member in self.endpoints)

    def send(self, notices: Sequence[Notice], latest: Sequence[Event | None]) -> None:
        """An alert is its labels. Only those of an open incident's latest event fire; any others resolve."""
        alerts = {}
        for notice, newest in zip(notices, latest, strict=True):
            for event in filter(None, (notice.previous, notice.event, newest)):
                alert = self._alert(event, is_firing=event is newest)
                alerts[frozenset(alert["labels"].items())] = alert
        members = [member for member in self.endpoints if member.backoff.is_due] or self.endpoints
        with ThreadPoolExecutor(len(members)) as threads:
            posts = [threads.submit(member.post, list(alerts.values())) for member in members]
        errors = []
        for post in posts:
            try:
                return post.result()
            except DeliveryError as error:
                errors.append(error)
        raise max(errors, key=lambda error: error.is_refusal)

    def check(self, endpoint: Endpoint) -> str:
        endpoint.send([])
        return f"{endpoint.name} took an empty list of alerts"

    def _alert(self, event: Event, is_firing: bool) -> dict[str, Any]:
        """Event time may be years from Alertmanager's clock, so it goes in annotations only."""
        now = datetime.now(UTC)
        labels = {_label_name(name): value for name, value in opening_labels(event).items()}
        labels |= {"alertname": "StreamensIncident", "pipeline": self._pipeline, "incident": event["id"]}
        labels |= {name: event[name] for name in ("partition", "key", "kind", "severity")}
        annotations = {name: event.get(name) for name in ANNOTATED}
        annotations["summary"] = summary_of(event, self._pipeline)
        annotations["description"] = _description(event)
        alert: dict[str, Any] = {"labels": _texts(labels), "annotations": _texts(annotations)}
        if url := event.get("url"):
            alert["generatorURL"] = url
        if is_firing:
            return alert | {"startsAt": now.isoformat(), "endsAt": (now + LIFETIME).isoformat()}
        return alert | {"endsAt": now.isoformat()}


def _member(url: str, settings: NotifySettings) -> Endpoint:
    route = url.rstrip("/").removesuffix("/api/v2/alerts") + "/api/v2/alerts"
    return Endpoint(url, lambda: route, settings)


def _description(event: Event) -> str:
    """The leading series, a line each."""
    return "\n".join(
        f"{each['key'] or each['field']}: {each['reasons']}" for each in event.get("series") or ()
    )


def _label_name(name: str) -> str:
    """Alertmanager refuses a whole request for one name that is not a word. A clash is Prometheus's way."""
    if name == NAME:
        return "metric"
    word = re.sub(r"\W|^(?=\d)|^$", "_", name, flags=re.ASCII)
    return f"exported_{word}" if word in OWN_LABELS else word


def _texts(values: dict[str, Any]) -> dict[str, str]:
    return {
        name: (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))[:MOST_CHARACTERS]
        for name, value in values.items()
        if value not in (None, "", [], {})
    }
