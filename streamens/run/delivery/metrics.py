"""How delivery is going, for Prometheus."""

from collections.abc import Callable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamens.run.delivery.backlog import Backlog

PREFIX = "streamens_delivery_"


class DeliveryMetrics(Collector):
    def __init__(self, backlog: Callable[[], Backlog]) -> None:
        self._backlog = backlog

    def collect(self) -> Iterator[Metric]:
        backlog = self._backlog()
        meaning = "Requests to each receiver, by its answer."
        requests = CounterMetricFamily(f"{PREFIX}requests", meaning, labels=["receiver", "outcome"])
        for endpoint in backlog.receiver.endpoints:
            for outcome, number in endpoint.requests.items():
                requests.add_metric([endpoint.name, outcome], number)
        yield requests
        yield CounterMetricFamily(f"{PREFIX}dropped", "Events that were given up.", backlog.dropped)
        waits = backlog.waits()
        yield GaugeMetricFamily(f"{PREFIX}open_incidents", "Incidents that are firing.", backlog.open)
        yield GaugeMetricFamily(f"{PREFIX}waiting", "Events and reminders yet to be taken.", len(waits))
        yield GaugeMetricFamily(f"{PREFIX}wait_seconds", "The longest of their waits.", max(waits, default=0))
