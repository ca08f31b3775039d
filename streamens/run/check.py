"""Trying Prometheus and the receivers, without changing anything or paging anyone."""

from collections.abc import Iterator

from streamens.config.schema import Config
from streamens.errors import StreamensError
from streamens.run.delivery.endpoint import DeliveryError
from streamens.run.delivery.sink import receiver_for
from streamens.run.kafka.check import Finding
from streamens.run.prometheus.source import PrometheusSource


def check_prometheus(config: Config) -> Iterator[Finding]:
    try:
        source = PrometheusSource(config, follow=True)
        grid = source.survey()
    except StreamensError as error:
        yield Finding("prometheus", False, str(error))
        return
    yield Finding("prometheus", True, f"{source.api.url} answers")
    for doubt in dict.fromkeys(grid.doubts):
        yield Finding("answer", False, f"it may be partial: {doubt}")
    names = [each.partition("{")[0] for each in grid.series]
    for query in source.queries:
        own = {metric.name for metric in source.metrics if metric.query == query}
        count = sum(name in own for name in names)
        yield Finding("query", count > 0, f"{count:,} series now: {query}")


def check_receivers(config: Config) -> Iterator[Finding]:
    subject = "alertmanager" if config.notify and config.notify.alertmanager else "webhook"
    try:
        receiver = receiver_for(config, "check")
    except StreamensError as error:
        yield Finding(subject, False, str(error))
        return
    for endpoint in receiver.endpoints:
        try:
            yield Finding(subject, True, receiver.check(endpoint))
        except DeliveryError as error:
            yield Finding(subject, False, f"{endpoint.name}: {error}")
