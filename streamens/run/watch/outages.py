"""Incidents about the data itself. A watch that sees nothing must not seem to see that all is well."""

import time

from streamens.evaluation.times import duration
from streamens.outcome import IncidentEvent
from streamens.run.delivery.events import Event, closing, event_of, seconds_of
from streamens.run.prometheus.source import PrometheusSource

SEVERITIES = {"no_data": "critical", "partial_data": "warning"}


class Outages:
    """By this machine's clock, since the stream's stands still. Only the pager's thread changes `open`."""

    def __init__(self, source: PrometheusSource, stale_after: float, lag: float, url: str) -> None:
        self._source, self._url, self._lag = source, url, lag
        self.patience = stale_after + source.step
        self._data_at = self._whole_at = time.monotonic()
        self.newest: float | None = None  # the time of the newest sample dealt with
        self.open: dict[str, Event] = {}  # by kind

    def saw(self, newest: float) -> None:
        self._data_at, self.newest = time.monotonic(), newest

    def take_over(self, event: Event) -> bool:
        """An open incident of an earlier run, if it is one of these."""
        if is_own := event["kind"] in SEVERITIES:
            self.open[event["kind"]] = event
        return is_own

    def events(self) -> list[Event]:
        source, now = self._source, time.monotonic()
        if not source.doubt:
            self._whole_at = now
        silence = (
            f"no data for {duration(now - self._data_at)}: {source.failure or 'the queries give no samples'}"
        )
        changes = (
            self._change("no_data", now - self._data_at > self.patience, silence),
            self._change(
                "partial_data", now - self._whole_at > self.patience, f"partial answers: {source.doubt}"
            ),
        )
        return [event for event in changes if event]

    def _change(self, kind: str, is_wrong: bool, reasons: str) -> Event | None:
        now, event = time.time(), self.open.get(kind)
        if event is None and is_wrong:
            opened = IncidentEvent(
                f"{kind}-{int(now)}", "opened", kind, None, now, now, None, None, SEVERITIES[kind],
                None, None, {}, [], reasons,
            )  # fmt: skip
            self.open = self.open | {
                kind: event_of(opened, partition=0) | {"url": self._url, "summary": reasons}
            }
            return self.open[kind]
        if event is None or is_wrong or not self._is_over(kind, seconds_of(event)):
            return None
        self.open = {other: each for other, each in self.open.items() if other != kind}
        return closing(event, now) | {"resolution": "ended"}

    def _is_over(self, kind: str, opened_at: float) -> bool:
        """After a restart the same old samples are read again, and they show nothing."""
        is_fresh = self.newest is not None and self.newest > opened_at - self._lag - self._source.step
        return is_fresh and not (kind == "partial_data" and self._source.doubt)
