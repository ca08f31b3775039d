"""The configured windows, each a further column beside a batch's own."""

from collections.abc import Collection, Iterable

import numpy as np

from streamens.arrays import Flags, Floats, Ints
from streamens.config import duration
from streamens.config.rules import MAX_WINDOW_RECORDS
from streamens.config.schema import Config
from streamens.errors import ConfigError
from streamens.features.conditions.condition import Condition, target_in, unknown_field
from streamens.features.windows.labels import LabelArrivals
from streamens.features.windows.queue import Queue
from streamens.features.windows.shelf import Shelf
from streamens.features.windows.store import DISTINCT, MEAN, SUM, Arrivals, WindowSpec
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.archive import SEGMENT, Archive
from streamens.stream.clock import ClockTimes
from streamens.stream.hashing import NOTHING, hashed
from streamens.stream.join import Joined
from streamens.stream.parsing.cells import MAX_MAGNITUDE
from streamens.stream.parsing.classes import Classes
from streamens.stream.parsing.columns import Columns

_AGGREGATES = {"count": SUM, "sum": SUM, "mean": MEAN, "distinct": DISTINCT}  # a count is a sum of ones


def _with_pending_keys(state: State) -> State:
    """Version 2 listed the keys of the latest records. `joined` is the count that the join had reached."""

    def converted(window: State) -> State:
        keys, scored = window["waiting"], window["joined"]
        serials = np.arange(scored - len(keys), scored)
        pending = {"scored": scored, "serials": serials, "features": np.empty((len(keys), 0))}
        pending |= {"sealed": (scored - len(keys)) // SEGMENT, "archive": Archive().state()}
        return window | {"waiting": {"pending": pending, "keys": keys}}

    return {name: converted(window) if "waiting" in window else window for name, window in state.items()}


def _with_blocks(state: State) -> State:
    """Version 3 held every entry in each snapshot."""

    def converted(queue: State) -> State:
        return queue | {"entries": Shelf().stored(queue["entries"], 0), "first": 0}

    return {name: window | {"queue": converted(window["queue"])} for name, window in state.items()}


class Windows:
    """Raises ConfigError for a window whose settings do not fit together."""

    # Version 1 also counted each window's run of late records.
    migrations = (lambda state: state, _with_pending_keys, _with_blocks)

    def __init__(self, config: Config, classes: Classes, span: int) -> None:
        """`span` is the most records that a label may wait for."""
        self._windows = {name: _Window(name, config, span) for name in config.windows}
        self._classes, self._positive = classes, config.predict.positive

    def observe(
        self, records: Columns, clock: ClockTimes, is_new: Flags, joined: Joined
    ) -> dict[str, Floats]:
        """Take the new records in, and give each record its key's aggregates, which include itself."""
        aggregates, places = {}, np.cumsum(is_new) - 1
        for name, window in self._windows.items():
            arrivals = window.arrivals(records, clock, window.records + places)
            arrivals.values[~is_new] = np.nan
            late = int(np.count_nonzero(np.isnan(arrivals.stamps) & ~np.isnan(clock.elapsed) & is_new))
            if window.labels:
                positive = None if self._positive is None else self._classes.code_of(self._positive)
                arrivals, is_record = window.labels.among(arrivals, joined, positive)
                aggregates[name] = window.queue.take(arrivals, late)[is_record]
            else:
                aggregates[name] = window.queue.take(arrivals, late)
            window.records += int(np.count_nonzero(is_new))
        return aggregates

    def transform(self, records: Columns, clock: ClockTimes) -> dict[str, Floats]:
        """The aggregates that each record would get if it came next. Changes nothing."""
        aggregates = {}
        for name, window in self._windows.items():
            arrivals = window.arrivals(records, clock, np.full(records.rows, window.records))
            if window.labels:
                arrivals.values[:] = np.nan
            aggregates[name] = window.queue.look_up(arrivals)
        return aggregates

    @property
    def time(self) -> float:
        return max((each.queue.latest for each in self._windows.values() if each.is_timed), default=-np.inf)

    def check_fields(self, names: Iterable[str]) -> None:
        known = dict.fromkeys(names)
        for name, window in self._windows.items():
            if name in known:
                raise ConfigError(f"windows.{name}: the input already has a field of this name")
            window.check_fields(known)

    def over_cap(self) -> dict[str, int]:
        """Records that left a window early, for each of its two caps, or that came too late for it."""
        return {
            f"windows.{name}.{cause}": count
            for name, window in self._windows.items()
            for cause, count in window.queue.losses().items()
        }

    def warnings(self) -> list[str]:
        causes = {"keys": "its `max_keys` keys", "records": f"{MAX_WINDOW_RECORDS:,} records"}
        return [
            f"The window {name!r} has reached {cap}, so it covers less than `over` and its values are too "
            "low. Shorten it, narrow it with `where`, or use more partitions."
            for name, window in self._windows.items()
            for cause, cap in causes.items()
            if window.queue.losses()[cause]
        ]

    def state(self) -> State:
        return {
            name: {"meaning": window.meaning, "records": window.records, "queue": window.queue.state()}
            | ({"waiting": window.labels.state()} if window.labels else {})
            for name, window in self._windows.items()
        }

    def restore(self, state: State) -> None:
        """A window that now counts something else starts empty. A new length or cap keeps its records."""
        for name, window in self._windows.items():
            if name in state and state[name]["meaning"] == window.meaning:
                window.records = checks.count(state[name], "records")
                window.queue.restore(state[name]["queue"])
                if window.labels:
                    window.labels.restore(state[name]["waiting"])


class _Window:
    def __init__(self, name: str, config: Config, span: int) -> None:
        settings = config.windows[name]
        self._key = f"windows.{name}"
        self._aggregate, self._field = settings.aggregate, settings.field
        self._per = [settings.per] if isinstance(settings.per, str) else list(settings.per)
        self.is_of_labels = settings.field is not None and settings.field == config.label
        self.is_timed = isinstance(settings.over, str)
        self._where = (
            None if settings.where is None else Condition(settings.where, f"{self._key}.where", config)
        )
        self._check(name, config)
        self._over = self._span(settings.over, config)
        self.queue = Queue(
            WindowSpec(_AGGREGATES[self._aggregate], self._over, settings.max_keys, MAX_WINDOW_RECORDS)
        )
        self.meaning = [self._aggregate, self._field, self._per, settings.where, self.is_timed]
        self.meaning += [config.predict.positive] * self.is_of_labels
        self.records, self.labels = 0, LabelArrivals(span) if self.is_of_labels else None

    def arrivals(self, columns: Columns, clock: ClockTimes, serials: Ints) -> Arrivals:
        rows = columns.rows
        items, values = np.full(rows, NOTHING, dtype=np.int64), np.ones(rows)
        if self._field is not None and self._aggregate == "distinct":
            items = hashed(columns, [self._field])
            values[items == NOTHING] = np.nan
        elif self._field is not None and not self.is_of_labels:
            numbers = columns.numbers(self._field)
            values = np.where(np.isfinite(numbers), numbers.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE), np.nan)
        if self._where is not None:
            values[self._where.evaluate(columns) != 1] = np.nan
        if self.is_timed:
            stamps, leads = np.where(clock.lag >= self._over, np.nan, clock.elapsed), clock.lead
        else:
            stamps, leads = serials.astype(np.float64), np.zeros(rows)
        return Arrivals(hashed(columns, self._per), items, values, stamps, leads)

    def check_fields(self, names: Collection[str]) -> None:
        for key, field in self._named_fields():
            if field not in names:
                raise ConfigError(f"{key}: {unknown_field(field, names)}")
        if self._where is not None:
            self._where.check_fields(names)

    def _named_fields(self) -> list[tuple[str, str]]:
        keys = [(f"{self._key}.per", field) for field in self._per]
        return (
            keys if self._field is None or self.is_of_labels else [*keys, (f"{self._key}.field", self._field)]
        )

    def _check(self, name: str, config: Config) -> None:
        if name in config.roles.values():
            raise ConfigError(f"{self._key}: a field with a role already has this name")
        if self._aggregate == "count" and self._field is not None:
            raise ConfigError(
                f"{self._key}.field: a count takes no field. To count some records, use `where`"
            )
        if self._aggregate != "count" and self._field is None:
            raise ConfigError(f"{self._key}: the aggregate {self._aggregate!r} needs a `field`")
        for key, field in self._named_fields():
            if cause := target_in(field, config):
                raise ConfigError(f"{key}: {cause}")
            if field in config.computed:
                kind = "a window" if field in config.windows else "derived"
                raise ConfigError(f"{key}: {field!r} is {kind}, and windows read the input's fields only")
        if self._where:
            self._where.refuse(config.derived, "is derived, and windows read the input's fields only")
        if self.is_of_labels and (cause := _against_labels(self._aggregate, config)):
            raise ConfigError(f"{self._key}.field: a window over labels {cause}")

    def _span(self, over: int | str, config: Config) -> float:
        key = f"{self._key}.over"
        if isinstance(over, int):
            if not 1 <= over <= MAX_WINDOW_RECORDS:
                raise ConfigError(f"{key}: expected 1 to {MAX_WINDOW_RECORDS:,} records, not {over:,}")
            return float(over)
        span = duration.seconds(over, key)
        if span == 0:
            raise ConfigError(f"{key}: a window of no time would hold nothing")
        if config.time is None:
            raise ConfigError(f"{key} is a time, so name the time field with `time` (--time)")
        return span


def _against_labels(aggregate: str, config: Config) -> str | None:
    if aggregate == "distinct":
        return "is a `sum` or a `mean`"
    if not config.predict.is_regression and config.predict.positive is None:
        return "counts one class: name it with predict.positive (--positive)"
    if config.labels.ask_rate is not None:
        return "cannot be used with labels.ask_rate, under which the labels depend on the predictions"
    return None
