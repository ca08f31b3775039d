"""Prometheus's history, and then its present, as rows of a time, a series and a value."""

import logging
import math
import time
from collections.abc import Iterator
from itertools import compress
from threading import Event

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from streamens.config.prometheus import SERIES, TIME, VALUE, PrometheusSettings
from streamens.config.schema import Config
from streamens.errors import ConfigError, InputError
from streamens.evaluation.times import iso_time
from streamens.run.backoff import Backoff
from streamens.run.prometheus import defaults
from streamens.run.prometheus.api import Api, QueryError, UnavailableError
from streamens.run.prometheus.queries import Metric, Planner
from streamens.run.prometheus.reader import Grid, Reader
from streamens.run.sources.source import Source
from streamens.state.state import State
from streamens_connectors.batch import Batch

MOST_STEPS = 10_000  # in one request; Prometheus allows 11,000
GRID_SAMPLES = 2_000_000  # read at once: a twenty-fifth of what Prometheus allows one query
BATCH_ROWS = 65_536
REGROWTH = 1.05  # of a range that had to be cut, with each answer
PLAN_SECONDS = 600  # how soon a new metric is noticed
ATTEMPTS = 3  # for a whole answer; and for any answer, unless the source is following
MOST_NOTES = 10
POLL_SECONDS = 0.1  # at the clock, which may be set while it waits

log = logging.getLogger("streamens")


def reading(url: str, config: Config) -> Config:
    """The configuration for a server. With no `url`, that is the one in its `[prometheus]` table."""
    settings = config.prometheus or PrometheusSettings()
    try:
        return replace(config, prometheus=replace(settings, url=url or settings.url))
    except ValueError as error:
        raise ConfigError(f"prometheus: {error}") from None


class PrometheusSource(Source):
    """Steps fall on multiples of `step`, and a step's series are in order, so every reading agrees.

    With `follow` it has no end, and waits out any outage once it has been seen to work.
    """

    fields = (TIME, SERIES, VALUE)

    def __init__(self, config: Config, follow: bool = False) -> None:
        self._settings = settings = config.prometheus or PrometheusSettings()
        self._follows, self.step = follow, int(settings.seconds("step"))
        self.api = Api(settings)
        self._planner, self._reader = Planner(self.api, self.step), Reader(self.api, self.step)
        since, until = settings.span(time.time())
        self._until = math.inf if follow else min(until, time.time() - settings.seconds("lag"))
        self._first = self._next = math.ceil(max(since, 0) / self.step) * self.step
        self._row = 0
        self._chosen: list[str] | None = None  # the default queries, which stay as they were first chosen
        self._known: list[str] = []  # the series at the last step that had any
        self.metrics: list[Metric] = []
        self._plan_at = -math.inf
        self._width, self._most_steps = 1, float(MOST_STEPS)  # the series in the last grid; its steps
        self._has_worked = False
        self._notes: dict[str, None] = {}
        self._closed = Event()
        self.progress = 0.0
        self.failure: str | None = None  # why the last attempt gave nothing
        self.doubt: str | None = None  # why the last answer may have been partial
        self.failures = self.partial_answers = 0

    @property
    def notes(self) -> list[str]:
        return list(self._notes)

    @property
    def newest(self) -> int:
        """The last step that can be read yet."""
        return int(min(self._until, time.time() - self._settings.seconds("lag")) // self.step) * self.step

    def place(self, row: int) -> str:
        return f"{self.api.url}, sample {row + 1}"

    def seek(self, position: State | None, may_grow: bool = True) -> None:
        if position is not None:
            self._first = self._next = math.ceil(position["next"] / self.step) * self.step
            self._row, self._chosen, self._known = position["row"], position["chosen"], position["series"]
            self._planner.restore(position["planner"])
            self._has_worked = self._row > 0  # so a restart during an outage waits it out
        self._mark()

    def close(self) -> None:
        """End the reading, from any thread."""
        self._closed.set()

    def __iter__(self) -> Iterator[Batch]:
        while (grid := self._next_grid()) is not None:
            end = int(grid.times[-1])
            is_latest = end + self.step > self.newest
            yield from self._batches(grid)
            # Empty steps at the end are asked for again, since a store that has stalled may yet fill them.
            if not (self._follows and is_latest):
                self._next = end + self.step
            self._mark()
            self.progress = 1.0 if is_latest else self.progress
            yield self._batch(grid, 0, 0)
            if self._follows and is_latest:
                self._sleep_until(end + self.step)
        if not (self._row or self._follows):
            nothing = f"{self.api.url} has no samples for these queries since {iso_time(self._first)}."
            raise InputError(" ".join([nothing, *self._notes]))

    def survey(self) -> Grid:
        """Plan the queries, and try them on the newest step."""
        settings, newest = self._settings, self.newest
        self._planner.survey(min(self._next, newest), newest)
        if not settings.queries and not self._chosen:
            self._choose(newest)
        self._plan()
        grid = self._read(newest, newest)
        # Once it has worked, a fleet that grew or an expression that fails today must not stop the paging.
        if grid.refusals and not self._has_worked:
            raise ConfigError(grid.refusals[0])
        if len(grid.series) > settings.max_series and not self._has_worked:
            raise ConfigError(
                f"the queries give {len(grid.series):,} series, and prometheus.max_series is "
                f"{settings.max_series:,}: narrow them, or raise it"
            )
        self._width, self._has_worked = len(grid.series) or defaults.MOST_SERIES, True
        return grid

    @property
    def queries(self) -> list[str]:
        return list(self._settings.queries or self._chosen or ())

    def _choose(self, now: int) -> None:
        choice = defaults.choose(self.api, self._planner, now, self._settings.max_series)
        if not choice.taken:
            raise UnavailableError(f"{self.api.url} has none of the usual metrics: name some with --query")
        log.info("No query was given, so these were chosen:")
        for query, count in choice.taken.items():
            log.info("%s series  %s", f"{count:8,}", query)
        for query, count in choice.too_many.items():
            self._note(f"Left out, since its {count:,} series would be too many: {query}")
        self._chosen = list(choice.taken)

    def _plan(self) -> None:
        planned = {query: self._planner.metrics(query) for query in self.queries}
        for query, metrics in planned.items():
            if not metrics:
                self._note(f"The query {query!r} matches no series.")
        named: dict[str, str] = {}
        for metric in (each for metrics in planned.values() for each in metrics if each.is_custom):
            if named.setdefault(metric.name, metric.query) != metric.query:
                raise ConfigError(f"two queries have the name {metric.name}: name each, as in NAME=PROMQL")
        # A metric that is not listed just now may be in a store that did not answer.
        kept = {
            (each.name, each.query): each for each in self.metrics if each.name not in self._planner.native
        }
        kept |= {(each.name, each.query): each for metrics in planned.values() for each in metrics}
        self.metrics = list(kept.values())

    def _next_grid(self) -> Grid | None:
        backoff = Backoff()
        while not self._closed.is_set():
            if self._next > self.newest:
                if not self._follows:
                    return None
                self._sleep_until(self._next)
                continue
            try:
                grid = self._attempt()
            except (UnavailableError, QueryError, ConfigError) as error:
                self._failed(error, backoff)
            else:
                # A store that stays away must not slow every step.
                if not grid.doubts or self.doubt or backoff.failures + 1 >= ATTEMPTS:
                    self._accept(grid)
                    return grid
                backoff.fail()
            self._closed.wait(backoff.seconds_left)
        return None

    def _attempt(self) -> Grid:
        if time.monotonic() >= self._plan_at:
            self.survey()
            self._plan_at = time.monotonic() + (PLAN_SECONDS if self._planner.slowest_scrape else 60)
        while True:
            steps = max(min(int(self._most_steps), GRID_SAMPLES // self._width), 1)
            end = min(self._next + (steps - 1) * self.step, self.newest)
            try:
                return self._read(self._next, end)
            except (QueryError, UnavailableError) as error:
                is_heavy = error.is_timeout if isinstance(error, UnavailableError) else error.is_about_size
                if not is_heavy or end == self._next:
                    raise
                self._most_steps = ((end - self._next) // self.step + 1) / 2

    def _read(self, start: int, end: int) -> Grid:
        grid = self._reader.read(self.metrics, start, end, self._known, self._planner.slowest_scrape)
        if grid.native <= self._planner.native:
            return grid
        self._planner.native |= grid.native
        self._plan()
        return self._read(start, end)

    def _failed(self, error: Exception, backoff: Backoff) -> None:
        self.failure, self.failures = str(error), self.failures + 1
        is_mistake = not self._has_worked or (isinstance(error, ConfigError) and self._plan_at == -math.inf)
        if is_mistake or (not self._follows and backoff.failures + 1 >= ATTEMPTS):
            raise error
        if backoff.fail():
            log.warning("%s. Trying again.", error)

    def _accept(self, grid: Grid) -> None:
        if self.failure:
            log.info("%s answers again.", self.api.url)
        self.failure, self.doubt = None, next(iter(grid.doubts), None)
        if self.doubt:
            self.partial_answers += 1
            self._note(f"An answer may be partial, so no series was taken to be absent from it: {self.doubt}")
        self._width = len(grid.series) or self._width
        self._most_steps = min(self._most_steps * REGROWTH, MOST_STEPS)

    def _batches(self, grid: Grid) -> Iterator[Batch]:
        """Whole steps, so that a position is a time."""
        steps = max(BATCH_ROWS // max(len(grid.series), 1), 1)
        for start in range(0, len(grid.times), steps):
            if len(filled := np.flatnonzero(grid.present[start : start + steps].any(axis=1))):
                last = start + int(filled[-1])
                batch = self._batch(grid, start, last + 1)
                self._row, self._next = self._row + len(batch.rows), int(grid.times[last]) + self.step
                self._known = list(compress(grid.series, grid.present[last].tolist()))
                self._mark()
                yield batch

    def _batch(self, grid: Grid, start: int, stop: int) -> Batch:
        steps, columns = np.nonzero(grid.present[start:stop])
        table = pa.table(
            {
                TIME: pa.array(grid.times[start + steps], pa.timestamp("s", "UTC")),
                SERIES: pa.array(grid.series if stop else [], pa.string()).take(columns),
                VALUE: pa.array(values := grid.values[start + steps, columns], mask=np.isnan(values)),
            }
        )
        return Batch(table, np.arange(self._row, self._row + len(steps)), [])

    def _mark(self) -> None:
        self.position = {
            "next": self._next,
            "row": self._row,
            "chosen": self._chosen,
            "series": self._known,
            "planner": self._planner.state(),
        }
        end = self.newest + self.step
        self.progress = 1.0 if self._next >= end else (self._next - self._first) / (end - self._first)

    def _sleep_until(self, step: int) -> None:
        while self.newest < step and not self._closed.wait(POLL_SECONDS):
            pass

    def _note(self, text: str) -> None:
        if text not in self._notes and len(self._notes) < MOST_NOTES:
            self._notes[text] = None
            if self._follows:  # it has no summary
                log.warning("%s", text)
