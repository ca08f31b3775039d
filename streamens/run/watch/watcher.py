"""The parts of `streamens watch`, joined to the loop."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import ExitStack, closing
from http import HTTPStatus
from pathlib import Path
from queue import SimpleQueue

from prometheus_client import CollectorRegistry, ProcessCollector

from streamens.config.duration import seconds
from streamens.config.prometheus import PROMETHEUS_PREFIX
from streamens.config.schema import Config
from streamens.engine import Engine
from streamens.evaluation.times import clock_time, duration
from streamens.outcome import IncidentEvent, Outcome
from streamens.run import logs
from streamens.run.checkpoints import Checkpoints
from streamens.run.delivery.events import Event, event_of
from streamens.run.delivery.metrics import DeliveryMetrics
from streamens.run.delivery.sink import NEWS_SECONDS, receiver_for
from streamens.run.loop import Loop
from streamens.run.prometheus.source import PrometheusSource
from streamens.run.watch.board import Board
from streamens.run.watch.metrics import Condition, WatchMetrics
from streamens.run.watch.outages import Outages
from streamens.run.watch.page import path_of
from streamens.run.watch.pager import Pager, with_whole_steps
from streamens.run.watch.recent import Samples
from streamens.run.watch.server import RefusedError, Server
from streamens.state.folder import CheckpointFolder

SAVE_SECONDS = 60  # Prometheus can give the rest again
VERDICT_SECONDS = 60  # the longest that a person is kept waiting for the loop


class Watcher:
    """Takes its port and its folder at once, so that a mistake shows before any history is read."""

    def __init__(self, config: Config) -> None:
        assert config.prometheus is not None
        self._settings = settings = config.prometheus
        self._stuck_after = seconds(config.metrics.stuck_after, "metrics.stuck_after")
        self.name, self._source = settings.name, PrometheusSource(config, follow=True)
        self._engine, self.board = Engine(config), Board(self._source.step)
        self.loop = Loop(config, self._source, self._engine)
        receiver = receiver_for(config, settings.name)
        with ExitStack() as opened:
            self.server = opened.enter_context(Server(settings.listen))
            folder = opened.enter_context(closing(CheckpointFolder(Path(settings.checkpoint))))
            waits = settings.seconds("stale_after"), settings.seconds("lag")
            self._outages = Outages(self._source, *waits, self.server.url)
            self._pager = Pager(receiver, folder.path.parent, self._outages)
            names, fixed = [PROMETHEUS_PREFIX + self._source.api.url], {"the command": "watch"}
            self._saver = Checkpoints(folder, self.loop, self.board, names, fixed, SAVE_SECONDS, keeps=False)
            self._saver.resume()
            opened.callback(self._source.close)
            self._opened = opened.pop_all()
        self._pager.keep_quiet(self._history_ends(), self._events(self._engine.status().incidents))
        self._verdicts: SimpleQueue[tuple[str, str, Future[None]]] = SimpleQueue()
        self._beat_at, self._saves_failed, self._save_at = time.monotonic(), 0, 0.0
        self.has_caught_up = False
        self.registry = CollectorRegistry()
        self.registry.register(
            WatchMetrics(self.board, self._source, settings.listen.max_bands, self.condition)
        )
        self.registry.register(DeliveryMetrics(lambda: self._pager.sink.backlog))
        ProcessCollector(registry=self.registry)

    def close(self) -> None:
        self._opened.close()

    def run(self, stopped: Callable[[], bool], show_progress: Callable[[], None] = lambda: None) -> None:
        with self.server.serving(self), self._pager.delivering():
            logs.info("listening", url=self.server.local_url)
            self.loop.run([self._observe], stopped, [self._follow, self._take_verdicts, show_progress])
            self._save(self._saver.save)
        logs.info("stopped")

    def condition(self) -> Condition:
        silence, newest = time.monotonic() - self._beat_at, self._outages.newest
        stuck = (
            f"stuck: the loop last came round {silence:.0f} s ago" if silence > self._stuck_after else None
        )
        behind = None if newest is None else time.time() - newest
        troubles = [event["reasons"] for event in self._outages.open.values()]
        if not self.has_caught_up:
            unready = self._source.failure or f"reading history, {self.loop.progress or 0:.0%} done"
        elif behind is not None and behind > self._outages.patience + self._settings.seconds("lag"):
            unready = self._source.failure or f"the newest sample is {duration(behind)} old"
        else:
            unready = None
        troubles = troubles or [*filter(None, [stuck or unready])]
        backlog = self._pager.sink.backlog
        troubles += [
            f"{each.name} takes no pages: {each.cause}" for each in backlog.receiver.endpoints if each.cause
        ]
        status = "No sample has been read yet." if newest is None else f"Read up to {clock_time(newest)}."
        return Condition(
            stuck, stuck or unready, self.loop.rows, behind, self._saves_failed, status, troubles
        )

    def judge(self, id_: str, verdict: str) -> None:
        done: Future[None] = Future()
        self._verdicts.put((id_, verdict, done))
        try:
            done.result(VERDICT_SECONDS)
        except TimeoutError:
            raise RefusedError(
                HTTPStatus.SERVICE_UNAVAILABLE, "the loop is busy, and will take it later"
            ) from None

    def _history_ends(self) -> float:
        """At the first start the whole past is history; later, what was told or is too old to be news."""
        told_until, newest = self._pager.told_until, self._source.newest
        return newest if told_until is None or not self.loop.rows else max(told_until, newest - NEWS_SECONDS)

    def _events(self, incidents: Iterable[IncidentEvent]) -> list[Event]:
        return [
            event_of(each, partition=0) | {"url": self.server.url + path_of(each.id)} for each in incidents
        ]

    def _observe(self, outcome: Outcome) -> None:
        samples, events = Samples.of(outcome), self._events(outcome.incidents)
        self.board.add(samples, events)
        self._pager.take(with_whole_steps(events), self._reached)
        self._outages.saw(self._reached)

    @property
    def _reached(self) -> float:
        """The time of the last step that the loop has dealt with."""
        assert self.loop.source_position is not None
        return float(self.loop.source_position["next"] - self._source.step)

    def _follow(self) -> None:
        self._beat_at = time.monotonic()
        self._pager.take([], self._reached)
        if not self.has_caught_up and self.loop.progress == 1:
            self._save(self._saver.save)  # or a crash now would mean reading the history again
            self.has_caught_up = True
            logs.info("following", series=self.board.bands(0)[0], samples=self.loop.rows)
        if time.monotonic() >= self._save_at:
            self._save(self._saver.save_if_due)

    def _save(self, save: Callable[[], None]) -> str | None:
        """A full disk is no reason to stop paging. Gives the cause of a failure."""
        try:
            if self.loop.rows:  # a first start that came to nothing must not fix where the next begins
                save()
        except OSError as error:
            self._saves_failed, self._save_at = self._saves_failed + 1, time.monotonic() + SAVE_SECONDS
            logs.warn("not_saved", file=error.filename, cause=error.strerror)
            return str(error.strerror)
        return None

    def _take_verdicts(self) -> None:
        while not self._verdicts.empty():
            id_, verdict, done = self._verdicts.get()
            try:
                self._take_verdict(id_, verdict)
                done.set_result(None)
            except RefusedError as error:
                done.set_exception(error)

    def _take_verdict(self, id_: str, verdict: str) -> None:
        entry = next((each for each in self.board.entries() if each.event["id"] == id_), None)
        if entry is None:
            raise RefusedError(HTTPStatus.NOT_FOUND, "this incident is unknown, or too old to be kept")
        if entry.verdict == verdict:
            return
        if not entry.is_open:
            raise RefusedError(HTTPStatus.CONFLICT, "this incident has closed already")
        events = self._events(self._engine.judge_incident(id_, verdict))
        self.board.judge(id_, verdict, events)
        cause = self._save(self._saver.save)  # first, or a crash would reopen what the receiver saw closed
        self._pager.take(events, self._reached)
        logs.info("verdict", id=id_, verdict=verdict)
        if cause:
            raise RefusedError(
                HTTPStatus.INSUFFICIENT_STORAGE, f"taken, but a restart would lose it: {cause}"
            )
