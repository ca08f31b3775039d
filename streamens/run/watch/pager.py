"""Which events become pages, once each, whatever is stopped and when."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event as Flag
from threading import Lock, Thread

import msgspec

from streamens.errors import CheckpointError
from streamens.run import logs
from streamens.run.delivery.endpoint import TIMEOUT_SECONDS
from streamens.run.delivery.events import Event, closing, seconds_of
from streamens.run.delivery.receiver import Receiver
from streamens.run.delivery.sink import IncidentSink
from streamens.run.watch.outages import Outages
from streamens.state.state import State

JOURNAL = "pages.json"
POLL_SECONDS = 0.1


class _Journal(msgspec.Struct):
    version: int
    told_until: float | None  # event time; None until the history has been read
    sink: State
    inbox: list[Event]  # later than `sink`


def with_whole_steps(events: list[Event]) -> list[Event]:
    """An incident opens with its first series. Its alert has the labels shared by all of that step's."""
    last = {(event["id"], event["time"]): event for event in events}
    return [
        event | {"opening_labels": last[event["id"], event["time"]]["labels"]}
        if event["event"] == "opened"
        else event
        for event in events
    ]


class Pager:
    """Checkpoints are large and so far apart, and what has been sent is kept in a small journal beside them.

    Events up to the journal's time were sent by an earlier run, or are history, and are passed over in
    silence. Then the receiver is told whatever makes its open incidents the same as the engine's.
    Delivery has a thread of its own, so that neither a slow receiver nor a long step holds up the other.
    """

    def __init__(self, receiver: Receiver, folder: Path, outages: Outages) -> None:
        self.sink, self._outages, self._path = IncidentSink(receiver), outages, folder / JOURNAL
        self._lock = Lock()  # over the journal
        self._journal = self._read()
        self._quiet_until = 0.0
        self._unsent: dict[str, Event] | None = None  # the engine's open incidents, while it is quiet
        self._firing = {event["id"]: event for event in self.sink.firing() if not outages.take_over(event)}
        self._failure: BaseException | None = None

    @property
    def told_until(self) -> float | None:
        return self._journal.told_until

    @property
    def is_quiet(self) -> bool:
        return self._unsent is not None

    def keep_quiet(self, until: float, open_events: Iterable[Event]) -> None:
        self._quiet_until, self._unsent = until, {event["id"]: event for event in open_events}

    def take(self, events: Iterable[Event], reached: float) -> None:
        """The engine's events, up to the time `reached`. Call it before the engine's state is saved."""
        if self._failure:
            raise self._failure
        was_quiet, news = self.is_quiet, []
        for event in events:
            if self._unsent is not None and seconds_of(event) <= self._quiet_until:
                self._unsent[event["id"]] = event
                if event["event"] == "closed":
                    del self._unsent[event["id"]]
            else:
                news += [*self._end_quiet(), event]
        if reached >= self._quiet_until:
            news += self._end_quiet()
        if news or was_quiet != self.is_quiet:
            with self._lock:
                self._journal.told_until = max(reached, self._quiet_until)
                self._journal.inbox += news
                self._write()

    @contextmanager
    def delivering(self) -> Iterator[None]:
        stopping = Flag()
        thread = Thread(target=self._deliver, args=[stopping.wait], name="streamens-pager", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            thread.join(2 * TIMEOUT_SECONDS)

    def _end_quiet(self) -> list[Event]:
        if (tracked := self._unsent) is None:
            return []
        self._unsent, firing = None, self._firing
        news = [
            closing(event) | {"resolution": "ended"} for id_, event in firing.items() if id_ not in tracked
        ]
        for id_, event in tracked.items():
            if id_ not in firing:
                news.append(event | {"event": "opened"})
            elif seconds_of(event) > seconds_of(firing[id_]):
                news.append(event)
        return news

    def _deliver(self, wait: Callable[[float], bool]) -> None:
        try:
            while True:
                is_last = wait(POLL_SECONDS)
                self._settle()
                self.sink.deliver()
                self._settle()
                if is_last:
                    return
        except BaseException as error:  # a pager that has died must not leave the loop looking well
            self._failure = error

    def _settle(self) -> None:
        with self._lock:
            news = [*self._journal.inbox, *self._outages.events()]
            for event in news:
                about = {name: event.get(name) for name in ("id", "severity", "summary")}
                logs.info(f"incident_{event['event']}", **about)
                self.sink.add(event)
            if news or self.sink.state() != self._journal.sink:
                self._journal.sink, self._journal.inbox = self.sink.state(), []
                self._write()

    def _read(self) -> _Journal:
        if not self._path.exists():
            return _Journal(1, None, self.sink.state(), [])
        try:
            journal = msgspec.json.decode(self._path.read_bytes(), type=_Journal)
            if journal.version != 1:
                raise ValueError("a later release wrote it")
            self.sink.restore(journal.sink)
            for event in journal.inbox:
                self.sink.add(event)
        except (ValueError, KeyError, TypeError) as error:
            raise CheckpointError(
                f"{self._path} cannot be used ({error}). Without it, open incidents are sent again"
            ) from None
        return _Journal(1, journal.told_until, self.sink.state(), [])

    def _write(self) -> None:
        """A full disk is when pages matter, so they go out even if they might be repeated."""
        partial = self._path.with_suffix(".json.partial")
        try:
            with partial.open("wb") as file:
                file.write(msgspec.json.encode(self._journal))
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self._path)
        except OSError as error:
            logs.warn("not_saved", file=str(self._path), cause=error.strerror)
