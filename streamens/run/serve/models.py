"""The models that are being served."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from threading import Lock

from streamens.config.schema import Config
from streamens.decisions.rules import Rulebook
from streamens.engine import Engine
from streamens.errors import ConfigError, InputError
from streamens.outcome import BrokenField, Status
from streamens.run.partitions.router import Router
from streamens.run.partitions.routing import AS_PRODUCE, NO_ROUTING, Routing
from streamens.run.rule_files import RuleFiles
from streamens.run.serve.errors import RequestError
from streamens.run.serve.watch import RequestWatch
from streamens.run.sources.files import named_fields
from streamens.stream.intake import KINDS
from streamens.stream.parsing.cells import Cells
from streamens_connectors.records import Record

LONGEST_QUOTED = 40
ADDED = {"model_version", "stale", "repeat"}  # the fields that answers have, beyond those of results


class Served:
    """One partition's engine. Hold `lock` to use it: a follower steps it from another thread."""

    def __init__(self, engine: Engine, settled_records: int = 0, is_replica: bool = False) -> None:
        """Values are held to their fields' kinds once the engine has had `settled_records`."""
        self.engine, self.lock, self.watch = engine, Lock(), RequestWatch(engine, is_replica)
        self._cells, self._settled_records = Cells(engine.config.fields), settled_records
        self._stored_book = self._followed = engine.rulebook()
        self.note_fields(engine.status())
        # Kernels are loaded at their first use, which no request should wait for.
        for count in (1, 2):
            engine.score_few([{}] * count)

    def note_fields(self, status: Status) -> None:
        config, fields = self.engine.config, status.fields if status.records >= self._settled_records else []
        unread = {*config.windows, *config.fields.ignore}
        kinds = {each.name: each.kind for each in fields if each.name not in unread}
        self._kinds = kinds | ({} if config.time is None else {config.time: "time"})

    def follow_rules(self, book: Rulebook) -> None:
        if book is not self._followed:
            # While the two agree they are one object, which makes `stepping` free.
            self._followed, book = book, self._stored_book if book.equals(self._stored_book) else book
            with self.lock:
                self.engine.follow_rules(book)

    @contextmanager
    def stepping(self) -> Iterator[None]:
        """For a step of the daemon's, which is repeated under the lists and rules that it was taken with."""
        with self.lock:
            book = self.engine.rulebook()
            self.engine.follow_rules(self._stored_book)
            try:
                yield
            finally:
                self.engine.follow_rules(book)

    def faults(self) -> list[BrokenField]:
        with self.lock:
            return self.watch.look()

    def check(self, record: Record, given: Record) -> None:
        """A stream takes a bad value for a missing one, since nobody can be asked. Here somebody can."""
        config, cells, kinds = self.engine.config, self._cells, self._kinds
        if config.event in record and (kind := (cells.text(record[config.event]) or "").lower()) in KINDS:
            raise RequestError(
                f"only records are scored, and this is an event of kind {kind!r}", config.event
            )
        for name, value in given.items() if given is not record else ():
            if kinds.get(name, "empty") != "empty" and isinstance(value, dict | list):
                raise RequestError(f"{name!r} must be one value, not a list or an object", name)
        for name, value in record.items():
            is_unfit = kinds.get(name) == "number" and math.isnan(cells.number(value))
            if (is_unfit or (name == config.time and not self._is_time(value))) and cells.text(value):
                quoted = str(value)[:LONGEST_QUOTED]
                raise RequestError(f"{name!r} must be a {kinds[name]} or null, not {quoted!r}", name)
        if kinds.keys() - {config.time} and kinds.keys().isdisjoint(record):
            raise RequestError(f"the record has none of the model's fields, such as {next(iter(kinds))!r}")

    def _is_time(self, value: object) -> bool:
        try:
            return not math.isnan(self.engine.read_time(value))
        except InputError as error:
            raise RequestError(str(error), self.engine.config.time) from None


class Models:
    """Replaced whole, so that a request sees one configuration. A partition is None until it is loaded."""

    def __init__(
        self,
        config: Config,
        key: str | None,
        partitions: Sequence[Served | None],
        rule_files: RuleFiles,
        routing: Routing | None = AS_PRODUCE,
    ) -> None:
        if taken := ADDED.intersection(config.keep):
            raise ConfigError(f"keep: the service's answers have a field {taken.pop()!r} of their own")
        self.config, self.key, self.partitions, self.rule_files = config, key, partitions, rule_files
        self.spellings = (*named_fields(config), *filter(None, [key]))
        self.routing = routing  # None while the input's is not understood
        self._router, self.cells = Router(config, key, len(partitions)), Cells(config.fields)

    def follow_rules(self) -> None:
        book = self.rule_files.latest()
        for served in filter(None, self.partitions):
            served.follow_rules(book)

    def route(self, record: Record) -> tuple[int, Served]:
        number = 0 if self.key is None else self._partition_of(self.cells.text(record.get(self.key)))
        if (served := self.partitions[number]) is None:
            raise RequestError(f"partition {number} is not loaded yet", status=HTTPStatus.SERVICE_UNAVAILABLE)
        return number, served

    def _partition_of(self, text: str | None) -> int:
        if text is None:
            raise RequestError(self._router.why_unrouted, self.key)
        if (routing := self.routing) is None:
            raise RequestError(NO_ROUTING, status=HTTPStatus.SERVICE_UNAVAILABLE)
        if (number := routing.partition(text, len(self.partitions))) is None:
            raise RequestError(f"{self.key!r} must be an integer, as in the input's keys", self.key)
        return number
