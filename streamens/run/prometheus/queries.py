"""From what a person asks for to what is worth watching: counters as rates, histograms as quantiles."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from streamens.errors import ConfigError
from streamens.labelsets import NAME, quoted
from streamens.run.prometheus.api import Api, QueryError
from streamens.state.state import State

QUANTILES = {"p50": 0.5, "p99": 0.99}
WINDOW = "$__rate_interval"  # as in Grafana
# Functions drop a metric's name and `or` ignores it, so a joined expression carries it in this label.
NAME_LABEL = "streamens_name"
USUAL_SCRAPE_SECONDS = 60  # Prometheus's default, for series that have no `up` to measure
MEASURED_SECONDS = 660  # enough for two scrapes of the slowest job that Prometheus can graph
MOST_JOINED, MOST_PLAIN = 16, 200  # metrics in one request
FEW_SAMPLES = 2000  # of a metric; with more, joining costs the server more than another request does
# A selector with no name leaves these out: times of creation, and the bookkeeping of scrapes and alerts.
LEFT_OUT = re.compile(
    r".*_created|scrape_(duration_seconds|series_added|samples_.*)|ALERTS(_FOR_STATE)?"
    r"|streamens_(observed|expected|band_.*|score)"
)

_METRIC = r"[a-zA-Z_:][a-zA-Z0-9_:]*"
_MATCHERS = r"""(?:[^{}"'`]|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)*"""
_SELECTOR = rf"({_METRIC})?\s*(?:\{{({_MATCHERS})\}})?"


class Metric(NamedTuple):
    """Series that share a name: those of an expression, or else those stored under that name."""

    name: str
    query: str  # that led to it
    expression: str | None = None
    matchers: str = ""
    is_custom: bool = False  # whether a person wrote the expression


class Planner:
    """Asks the server which metrics a query covers, of what type, and how often they are scraped."""

    def __init__(self, api: Api, step: int) -> None:
        self._api, self._step = api, step
        self._span = (0, 0)
        self._types: dict[str, str] = {}
        self._scrape_seconds: dict[str, int] = {}  # by job
        self.native: set[str] = set()  # metrics that turned out to be native histograms

    @property
    def slowest_scrape(self) -> int | None:
        return max(self._scrape_seconds.values(), default=None)

    def state(self) -> State:
        """What only a target that is up can tell. A restart while it is down must plan the same queries."""
        return {"types": self._types, "scrape_seconds": self._scrape_seconds, "native": sorted(self.native)}

    def restore(self, state: State) -> None:
        self._types, self._scrape_seconds = state["types"], state["scrape_seconds"]
        self.native = set(state["native"])

    def survey(self, start: int, end: int) -> None:
        """Call before `metrics`, with the time that is to be read."""
        self._span = (start, end)
        self._types = self._types | self._api.types()
        scrapes = self._api.raw("up", MEASURED_SECONDS, end)
        owners, times, _ = scrapes.samples()
        jobs = np.array([each.labels.get("job", "") for each in scrapes.series], object)
        is_gap = owners[1:] == owners[:-1]
        gaps, gap_jobs = np.diff(times)[is_gap], jobs[owners[1:][is_gap]]
        measured = {job: max(round(float(np.median(gaps[gap_jobs == job]))), 1) for job in set(gap_jobs)}
        self._scrape_seconds = self._scrape_seconds | measured

    def metrics(self, query: str) -> list[Metric]:
        try:
            if (selector := re.fullmatch(_SELECTOR, query.strip())) and any(selector.groups()):
                return list(self._selected(query, selector[1], (selector[2] or "").strip()))
            named = re.fullmatch(rf"\s*({_METRIC})\s*=(?![=~])(.*)", query, re.DOTALL)
            name, expression = named.groups() if named else (_name_for(query), query)
            windowed = rf"({_SELECTOR})\s*\[{re.escape(WINDOW)}"
            expression = re.sub(windowed, lambda use: f"{use[1]}[{self._window(use[1])}", expression)
        except QueryError as error:
            raise ConfigError(f"the query {query!r}: {error}") from None
        return [Metric(name, query, expression, is_custom=True)]

    def _selected(self, query: str, name: str | None, matchers: str) -> Iterator[Metric]:
        family = _selector(f"{name}(_bucket|_count)?", matchers) if name else query
        names = self._api.label_values(NAME, family, *self._span)
        if name is None:
            names = [each for each in names if not LEFT_OUT.fullmatch(each)]
        elif name in names:
            names = [name]
        present, window = set(names), self._window(family) if names else ""

        def rate(stored: str) -> str:
            return f"rate({_selector(re.escape(stored), matchers)}[{window}])"

        for each in names:
            base, _, suffix = each.rpartition("_")
            if suffix == "bucket" and self._types.get(each, "histogram") not in ("gauge", "counter"):
                yield from _histogram(base, query, rate(each), rate(f"{base}_count"))
            elif suffix in ("count", "sum") and f"{base}_bucket" in present:
                continue
            elif each in self.native or self._types.get(each) == "histogram":
                yield from _histogram(each, query, rate(each), f"histogram_count({rate(each)})")
            elif self._is_counter(each):
                yield Metric(f"{each}:rate", query, rate(each))
            else:
                yield Metric(each, query, matchers=matchers)

    def _is_counter(self, name: str) -> bool:
        if (kind := self._types.get(name)) in ("counter", "gauge"):
            return kind == "counter"
        return ":" not in name and name.endswith(("_total", "_count", "_sum"))  # a rule's result has a colon

    def _window(self, selector: str) -> str:
        """Wide enough to hold two scrapes whenever it is taken, and to leave none out between steps."""
        jobs = self._api.label_values("job", selector, *self._span)
        known = [self._scrape_seconds[job] for job in jobs if job in self._scrape_seconds]
        scrape = max(known, default=USUAL_SCRAPE_SECONDS)
        return f"{max(self._step, 2 * scrape) + scrape}s"


def in_requests(metrics: Sequence[Metric], samples: int) -> list[list[Metric]]:
    """Metrics that can be asked for together, so that hundreds of them take a few requests."""
    requests, most_joined = [], MOST_JOINED if samples < FEW_SAMPLES * len(metrics) else 1
    for (is_plain, _), alike in groupby(sorted(metrics, key=_kind), _kind):
        own, most = list(alike), MOST_PLAIN if is_plain else most_joined
        requests += [own[start : start + most] for start in range(0, len(own), most)]
    return requests


def expression_for(metrics: Sequence[Metric]) -> str:
    """For one of `in_requests`, or part of one."""
    first = metrics[0]
    if first.expression is None:
        return _selector("|".join(re.escape(each.name) for each in metrics), first.matchers)
    if len(metrics) == 1:
        # The new line ends any comment.
        return f'label_replace({first.expression}\n, "{NAME_LABEL}", {quoted(first.name)}, "", "")'
    half = len(metrics) // 2  # in a chain, the server would copy the first series once for each `or`
    return f"({expression_for(metrics[:half])}) or ({expression_for(metrics[half:])})"


def _kind(metric: Metric) -> tuple[bool, str]:
    return metric.expression is None, metric.matchers


def _selector(names: str, matchers: str) -> str:
    sign = "=" if re.fullmatch(_METRIC, names) else "=~"
    return f"{{{NAME}{sign}{quoted(names)}{',' * bool(matchers)}{matchers}}}"


def _histogram(name: str, query: str, buckets: str, count: str) -> Iterator[Metric]:
    for suffix, quantile in QUANTILES.items():
        yield Metric(f"{name}:{suffix}", query, f"histogram_quantile({quantile}, {buckets})")
    yield Metric(f"{name}_count:rate", query, count)


def _name_for(expression: str) -> str:
    return re.sub(r"^(?=\d)", "_", "_".join(re.findall(r"[a-zA-Z0-9_:]+", expression)))
