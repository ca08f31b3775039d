"""One range of time, for all the metrics, as a grid of steps by series."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens import labelsets
from streamens.errors import ConfigError
from streamens.labelsets import NAME
from streamens.run.prometheus.api import Api, Matrix, QueryError, Series
from streamens.run.prometheus.queries import NAME_LABEL, Metric, expression_for, in_requests

READINGS = 2
MISSED_SCRAPES = 1.5  # with no scrape of any target for so many intervals, Prometheus itself was down


class Grid(NamedTuple):
    times: NDArray[np.int64]
    series: list[str]  # in order, so that rows do not depend on how the time was divided
    values: NDArray[np.float64]  # NaN where there is none
    present: NDArray[np.bool_]  # a series may be present and have no value
    doubts: list[str]  # why some series may be left out
    refusals: list[str]  # those of the doubts that are about a query
    native: set[str]  # metrics that were read as numbers, and are native histograms


class _Part(NamedTuple):
    series: list[str]
    owners: NDArray[np.int64]
    times: NDArray[np.float64]
    values: NDArray[np.float64]


class Reader:
    def __init__(self, api: Api, step: int) -> None:
        self._api, self._step = api, step
        self._texts: dict[bytes, str] = {}  # of the series in the last grid, by their JSON

    def read(
        self, metrics: Sequence[Metric], start: int, end: int, known: Sequence[str], scrape: int | None
    ) -> Grid:
        """Where an answer may be partial, the `known` series that it lacks are present with no value.

        `scrape` is the longest time between scrapes. Raises QueryError if the range should be shorter.
        """
        scraped = self._scraped(start, end)
        for _ in range(READINGS):
            grid = self._grid(metrics, start, end, known)
            before, scraped = scraped, self._scraped(start, end)
            # If samples came meanwhile, the metrics that were asked for first would seem to be absent.
            if np.array_equal(before, scraped, equal_nan=True):
                break
        if scrape:  # the server repeats old samples for a while after it stops, but has no rates
            grid.present[grid.times - scraped > MISSED_SCRAPES * scrape + 1] = False
        return grid

    def _grid(self, metrics: Sequence[Metric], start: int, end: int, known: Sequence[str]) -> Grid:
        parts, doubts, refusals, native = [], [], [], set()
        doubted: set[str] = set()
        earlier, self._texts = self._texts, {}
        for request in in_requests(metrics, samples=len(earlier) * ((end - start) // self._step + 1)):
            for asked, answer in self._answers(request, start, end):
                if isinstance(answer, str):
                    refusals.append(answer)
                    answer = Matrix([], answer)
                parts.append(_Part([self._text(each, earlier) for each in answer.series], *answer.samples()))
                native |= {each.labels.get(NAME, "") for each in answer.series if each.is_histogram}
                if answer.doubt:
                    doubts.append(answer.doubt)
                    doubted |= {each.name for each in asked}
        unsure = [each for each in known if each.partition("{")[0] in doubted] if doubted else []
        series = sorted({*unsure, *(each for part in parts for each in part.series)})
        columns = {each: column for column, each in enumerate(series)}
        times = np.arange(start, end + 1, self._step)
        values = np.full((len(times), len(series)), np.nan)
        present = np.zeros(values.shape, bool)
        for part in parts:
            steps = np.rint((part.times - start) / self._step).astype(np.int64)
            own = np.array([columns[each] for each in part.series], np.int64)[part.owners]
            inside = (steps >= 0) & (steps < len(times))
            values[steps[inside], own[inside]] = part.values[inside]
            present[steps[inside], own[inside]] = True
        values[np.isinf(values)] = np.nan
        present[:, [columns[each] for each in unsure]] = True
        return Grid(times, series, values, present, doubts, refusals, native)

    def _answers(
        self, metrics: Sequence[Metric], start: int, end: int
    ) -> Iterator[tuple[Sequence[Metric], Matrix | str]]:
        """Or why there is none: an expression that cannot run must not hold up the others."""
        try:
            yield metrics, self._api.range(expression_for(metrics), start, end, self._step)
        except QueryError as error:
            if error.is_about_size and start < end:
                raise
            if len(metrics) == 1:
                refusal = f"the query {metrics[0].query!r}: {error}"
                if "parse error" in refusal:
                    raise ConfigError(refusal) from None
                yield metrics, refusal
            else:
                yield from self._answers(metrics[: len(metrics) // 2], start, end)
                yield from self._answers(metrics[len(metrics) // 2 :], start, end)

    def _scraped(self, start: int, end: int) -> NDArray[np.float64]:
        """For each step, the time of the latest scrape of any target, or NaN."""
        _, times, newest = self._api.range("max(timestamp(up))", start, end, self._step).samples()
        scraped, inside = np.full((end - start) // self._step + 1, np.nan), (times >= start) & (times <= end)
        scraped[np.rint((times[inside] - start) / self._step).astype(np.int64)] = newest[inside]
        return scraped

    def _text(self, series: Series, earlier: dict[bytes, str]) -> str:
        raw = bytes(series.metric)
        if (text := earlier.get(raw)) is None:
            labels = series.labels
            if name := labels.pop(NAME_LABEL, None):
                labels[NAME] = name
            text = labelsets.text(labels)
        self._texts[raw] = text
        return text
