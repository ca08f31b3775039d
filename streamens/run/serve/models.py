"""The models that are being served, and where they come from."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from http import HTTPStatus
from threading import Event, Lock

from streamens.config.schema import Config
from streamens.engine import Engine
from streamens.errors import InputError
from streamens.run.partitions.router import Router
from streamens.run.partitions.routing import AS_PRODUCE, NO_ROUTING, Routing
from streamens.run.serve.errors import RequestError
from streamens.run.sources.files import named_fields
from streamens.stream.parsing.cells import Cells
from streamens_connectors.records import Record

LONGEST_QUOTED = 40


class Served:
    """One partition's engine. Hold `lock` to use it: a follower steps it from another thread."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.lock = engine, Lock()
        self._cells = Cells(engine.config.fields)
        self.note_fields()
        # Kernels are loaded at their first use, which no request should wait for.
        for count in (1, 2):
            engine.score_few([{}] * count)

    def note_fields(self) -> None:
        config, fields = self.engine.config, self.engine.status().fields
        unread = {*config.windows, *config.fields.ignore}
        self._kinds = {each.name: each.kind for each in fields if each.name not in unread}
        if config.time is not None:
            self._kinds[config.time] = "time"

    def check(self, record: Record, given: Record) -> None:
        """A stream takes a bad value for a missing one, since nobody can be asked. Here somebody can."""
        config, cells, kinds = self.engine.config, self._cells, self._kinds
        if config.event in record and (cells.text(record[config.event]) or "").lower() in (
            "label",
            "feedback",
        ):
            raise RequestError(
                "labels and feedback go to the daemon: this service never learns", config.event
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
        routing: Routing | None = AS_PRODUCE,
    ) -> None:
        self.config, self.key, self.partitions = config, key, partitions
        self.spellings = (*named_fields(config), *filter(None, [key]))
        self.routing = routing  # None while the input's is not understood
        self._router, self._cells = Router(config, key, len(partitions)), Cells(config.fields)

    def route(self, record: Record) -> tuple[int, Served]:
        number = 0 if self.key is None else self._partition_of(self._cells.text(record.get(self.key)))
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


class ModelSource(ABC):
    """`run` assigns whole values on its own thread, and requests read them, so there is no lock."""

    def __init__(self, models: Models) -> None:
        self.models = models
        self.loads = {"loaded": 0, "failed": 0}

    @abstractmethod
    def run(self, stopping: Event) -> None:
        """Keep `models` up to date, until told to stop."""

    def why_unready(self) -> str | None:
        return None

    def lags(self) -> dict[int, float]:
        """In seconds behind the daemon, by partition."""
        return {}
