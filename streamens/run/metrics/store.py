"""The figures between the loop, which writes them a batch at a time, and the scrape, which copies them."""

import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from hashlib import sha256
from itertools import accumulate
from operator import add
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.core import Metric as Family
from prometheus_client.utils import floatToGoString

PARTITION = "partition"
# Classes, fields and voters are named by the data, and each name is a series that Prometheus must keep.
MOST_VALUES = 100
MOST_CHARACTERS = 80
OTHER = "(other)"

Labels = tuple[str, ...]


class Metric(NamedTuple):
    kind: Literal["counter", "gauge", "histogram"]
    name: str
    labels: Labels  # PARTITION, if it is among them, comes first
    help: str
    buckets: tuple[float, ...] = ()


class _Histogram(NamedTuple):
    counts: list[int]  # by bucket, and then of what is above them all
    total: float


class MetricStore:
    """A Prometheus collector. It holds plain numbers, so a scrape reaches no model."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._numbers: dict[Metric, dict[Labels, float]] = defaultdict(dict)
        self._owed: dict[Metric, dict[Labels, float]] = defaultdict(dict)
        self._histograms: dict[Metric, dict[Labels, _Histogram]] = defaultdict(dict)
        self._spellings: dict[str, dict[str, str]] = defaultdict(dict)  # by label, the values let in

    def add(self, counter: Metric, amount: float, *labels: str) -> None:
        """Adding 0 starts the series, which `increase()` needs in order to see its first rise.

        A counter must not fall, so a negative amount is taken out of its next rises.
        """
        key = self._bounded(counter, labels)
        with self._lock:
            series = self._numbers[counter]
            amount += self._owed[counter].pop(key, 0)
            if amount < 0:
                self._owed[counter][key] = amount
            series[key] = series.get(key, 0) + max(amount, 0)

    def set(self, gauge: Metric, value: float, *labels: str) -> None:
        key = self._bounded(gauge, labels)
        with self._lock:
            self._numbers[gauge][key] = value

    def set_all(self, gauge: Metric, values: dict[str, float], partition: str) -> None:
        """Replace a partition's series, one for each name. Names past the cap are left out."""
        keyed = {self._bounded(gauge, (partition, name)): value for name, value in values.items()}
        keyed.pop((partition, OTHER), None)
        with self._lock:
            self._numbers[gauge] = _without(self._numbers[gauge], partition) | keyed

    def replace(self, gauge: Metric, series: Mapping[Labels, float], partition: str) -> None:
        """`set_all` for names that come and go, so that none may keep a place. The caller caps them."""
        keyed = {(partition, *labels): value for labels, value in series.items()}
        with self._lock:
            self._numbers[gauge] = _without(self._numbers[gauge], partition) | keyed

    def observe(self, histogram: Metric, value: float, *labels: str) -> None:
        counts = [0] * (len(histogram.buckets) + 1)
        counts[bisect_left(histogram.buckets, value)] = 1
        self._merge(histogram, labels, counts, value)

    def observe_all(self, histogram: Metric, values: NDArray[np.number]) -> None:
        places = np.searchsorted(histogram.buckets, values)
        counts = np.bincount(places, minlength=len(histogram.buckets) + 1)
        self._merge(histogram, (), counts.tolist(), float(values.sum()))

    def _merge(self, histogram: Metric, labels: Labels, counts: list[int], total: float) -> None:
        key = self._bounded(histogram, labels)
        with self._lock:
            series = self._histograms[histogram]
            if before := series.get(key):
                counts, total = list(map(add, counts, before.counts)), total + before.total
            series[key] = _Histogram(counts, total)

    def forget(self, partition: str) -> None:
        """End every series of a partition."""
        with self._lock:
            for metric, series in self._numbers.items():
                if PARTITION in metric.labels:
                    self._numbers[metric] = _without(series, partition)
                    self._owed[metric] = _without(self._owed[metric], partition)

    def collect(self) -> Iterator[Family]:
        with self._lock:
            numbers = {metric: dict(series) for metric, series in self._numbers.items() if series}
            histograms = {metric: dict(series) for metric, series in self._histograms.items()}
        for metric, values in numbers.items():
            kind = CounterMetricFamily if metric.kind == "counter" else GaugeMetricFamily
            family = kind(metric.name, metric.help, labels=metric.labels)
            for labels, value in values.items():
                family.add_metric(labels, value)
            yield family
        for metric, series in histograms.items():
            bucketed = HistogramMetricFamily(metric.name, metric.help, labels=metric.labels)
            bounds = [floatToGoString(bound) for bound in (*metric.buckets, np.inf)]
            for labels, (counts, total) in series.items():
                bucketed.add_metric(labels, list(zip(bounds, accumulate(counts), strict=True)), total)
            yield bucketed

    def _bounded(self, metric: Metric, values: Labels) -> Labels:
        return tuple(map(self._spelling, metric.labels, values))

    def _spelling(self, label: str, value: str) -> str:
        known = self._spellings[label]
        if value not in known and (label == PARTITION or len(known) < MOST_VALUES):
            known[value] = tidy(value)
        return known.get(value, OTHER)


def _without(series: dict[Labels, float], partition: str) -> dict[Labels, float]:
    return {labels: value for labels, value in series.items() if labels[0] != partition}


def tidy(text: str) -> str:
    """Short and printable. Text that had to change gets a hash, so that it is taken for no other."""
    if text.isprintable() and len(text) <= MOST_CHARACTERS and text != OTHER:
        return text
    start = "".join(character if character.isprintable() else "?" for character in text[:MOST_CHARACTERS])
    return f"{start}~{sha256(text.encode()).hexdigest()[:8]}"
