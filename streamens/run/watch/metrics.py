"""What `watch` expects of each series, and how it is doing itself, for Prometheus."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamens import labelsets
from streamens.run.prometheus.source import PrometheusSource
from streamens.run.watch.board import Board
from streamens.run.watch.recent import FIGURES

MEANINGS = (
    "The series' value at the newest step.",
    "The value that was expected of it.",
    "The lowest value that would be usual.",
    "The highest value that would be usual.",
    "Its anomaly score.",
)


class Condition(NamedTuple):
    """Of the watch as a whole."""

    unhealthy: str | None  # what a restart might mend
    unready: str | None
    samples: int
    behind: float | None  # seconds from the newest sample dealt with to the clock
    saves_failed: int
    status: str  # for people, like the troubles
    troubles: list[str]


class WatchMetrics(Collector):
    def __init__(
        self, board: Board, source: PrometheusSource, most_bands: int, condition: Callable[[], Condition]
    ) -> None:
        self._board, self._source, self._most_bands, self._condition = board, source, most_bands, condition

    def collect(self) -> Iterator[Metric]:
        count, names, figures = self._board.bands(self._most_bands)
        labels = [_labels(name) for name in names]
        for figure, meaning, values in zip(FIGURES, MEANINGS, figures.T.tolist(), strict=True):
            family = GaugeMetricFamily(f"streamens_{figure}", meaning)
            for own, value in zip(labels, values, strict=True):
                if not math.isnan(value):
                    family.add_sample(family.name, own, value)
            yield family
        source, condition = self._source, self._condition()
        for name, meaning, value in (
            ("ready", "1 if /readyz passes.", not condition.unready),
            ("series", "Series at the newest step.", count),
            ("series_without_bands", "Those of them past prometheus.listen.max_bands.", count - len(names)),
            ("behind_seconds", "The age of the newest sample dealt with.", condition.behind),
        ):
            if value is not None:
                yield GaugeMetricFamily(f"streamens_watch_{name}", meaning, value)
        for name, meaning, value in (
            ("samples", "Samples dealt with.", condition.samples),
            ("requests", "Requests to Prometheus.", source.api.requests),
            ("read_failures", "Readings of Prometheus that failed.", source.failures),
            ("partial_answers", "Readings that may have left series out.", source.partial_answers),
            ("save_failures", "Checkpoints that could not be written.", condition.saves_failed),
        ):
            yield CounterMetricFamily(f"streamens_watch_{name}", meaning, value)


def _labels(series: str) -> dict[str, str]:
    """Its own, with its name as `metric`."""
    labels = labelsets.parse(series) or {}
    renamed = {labelsets.NAME: "metric", "metric": "exported_metric"}
    return {renamed.get(name, name): value for name, value in labels.items()}
