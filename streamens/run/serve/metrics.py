"""The service's metrics. They have their own names, so that it is never taken for a worker."""

from collections.abc import Iterator

from prometheus_client.core import Metric as Family

from streamens.run.metrics.catalogue import BROKEN_FIELD
from streamens.run.metrics.store import PARTITION, Metric, MetricStore
from streamens.run.serve.source import ModelSource

SECONDS_BUCKETS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)

REQUESTS = Metric("counter", "streamens_serve_requests_total", ("code",), "Requests to score, by status.")
RECORDS = Metric("counter", "streamens_serve_records_total", (), "Records scored.")
SECONDS = Metric("histogram", "streamens_serve_request_seconds", (), "Time to answer.", SECONDS_BUCKETS)
READY = Metric("gauge", "streamens_serve_ready", (), "1 if /readyz passes.")
LAG = Metric("gauge", "streamens_serve_lag_seconds", (PARTITION,), "How far the models are behind.")
STALE = Metric("gauge", "streamens_serve_stale", (), "1 while answers are marked stale.")
LABELS = Metric("counter", "streamens_serve_labels_total", ("outcome",), "Labels, by what became of them.")
LOADS = Metric("counter", "streamens_serve_loads_total", ("outcome",), "Checkpoints and snapshots read.")


class Metrics:
    def __init__(self, source: ModelSource) -> None:
        self._source, self._store = source, MetricStore()
        self._store.add(REQUESTS, 0, "200")
        self._store.add(RECORDS, 0)

    def answered(self, status: int, seconds: float) -> None:
        self._store.add(REQUESTS, 1, str(status))
        self._store.observe(SECONDS, seconds)

    def scored(self, records: int) -> None:
        self._store.add(RECORDS, records)

    def collect(self) -> Iterator[Family]:
        now = MetricStore()
        now.set(READY, self._source.why_unready() is None)
        now.set(STALE, self._source.is_stale())
        for partition, (faults, _, labels) in self._source.conditions.items():
            # The workers' name, so that their alert covers the service too.
            now.set_all(BROKEN_FIELD, {each.field: each.until is None for each in faults}, str(partition))
            for outcome, count in labels.items():
                now.add(LABELS, count, outcome)
        for partition, lag in self._source.lags().items():
            now.set(LAG, lag, str(partition))
        for outcome, count in self._source.loads.items():
            now.add(LOADS, count, outcome)
        yield from now.collect()
        yield from self._store.collect()
