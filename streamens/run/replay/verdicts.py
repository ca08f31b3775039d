"""A replay in which the analysts answer: each reviewed record gets its true label after a stated time."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np
import pyarrow as pa

from streamens.config.duration import seconds
from streamens.config.schema import Config
from streamens.engine import Engine
from streamens.errors import ConfigError
from streamens.evaluation.summary import Summary
from streamens.evaluation.times import duration
from streamens.outcome import Outcome
from streamens.run.loop import Loop
from streamens.run.partitions.engines import Partitioned
from streamens.run.sources.source import Source
from streamens.run.sources.tables import stacked
from streamens.state.components import Component
from streamens.state.state import State
from streamens.stream.clock import Clock
from streamens.stream.intake import KINDS
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.classes import class_key, opposite_of
from streamens.stream.parsing.columns import column
from streamens.stream.parsing.times import Times
from streamens_connectors.batch import Batch

FLAG = "--verdicts-after"


def check_verdicts(config: Config) -> None:
    needed = {"--review-rate": config.reviews or None, "--id": config.id, "--time": config.time}
    needed["--truth"] = config.labels.truth
    if unnamed := [flag for flag, value in needed.items() if value is None]:
        raise ConfigError(f"{FLAG} tells reviewed records their truth, so give {' and '.join(unnamed)}")


class Due(NamedTuple):
    time: float
    event: dict[str, str]
    marks: Sequence[int] = ()  # a hash of each of its record's cells, by which an erasure finds it


def _mark(field: str, key: str) -> int:
    return crc32(f"{field}={key}".encode())


class Verdicts:
    """A verdict comes just before the first record that is late enough, however the records are batched."""

    def __init__(self, config: Config, after: str, key: str | None) -> None:
        self.wait = seconds(after, FLAG)
        if self.wait <= 0:
            raise ConfigError(f"{FLAG} must be longer than no time at all")
        self.given = 0
        self._config, self._cells = config, Cells(config.fields)
        self._copied = [*dict.fromkeys(name for name in (config.id, key) if name)]
        self._times, self._clock = Times(config), Clock()
        self._due: deque[Due] = deque()
        self._now: dict[int, float] = {}  # the clock at each row of the piece that was given last

    def among(self, batch: Batch) -> Iterator[Batch]:
        """The batch in pieces, with the verdicts. `note` must have each piece's outcome before the next."""
        table, rows, rejections = batch
        kinds = self._cells.keys(column(table, self._config.event)).to_pylist()
        times = self._times.seconds(column(table, self._config.time))
        is_record = np.array([kind not in KINDS for kind in kinds], np.bool_)
        now = self._clock.observe(np.where(is_record, times, np.nan), rows).elapsed
        now, start = np.where(np.isnan(now), -np.inf, now), 0
        while start < len(rows):
            due = []
            while self._due and self._due[0].time <= now[start]:
                due.append(self._due.popleft().event)
            until = self._due[0].time if self._due else now[start] + self.wait
            stop = max(int(np.searchsorted(now, until)), start + 1)
            self._now = dict(zip(rows[start:stop].tolist(), now[start:stop].tolist(), strict=True))
            self.given += len(due)
            events = (
                stacked(pa.Table.from_pylist(due), table[start:stop], self._cells)
                if due
                else table[start:stop]
            )
            # A verdict gives no result, so it can borrow the number of the row that it comes before.
            numbers = np.concatenate([np.full(len(due), rows[start]), rows[start:stop]])
            yield Batch(events, numbers, rejections if stop == len(rows) else [])
            start = stop
        if not len(rows):
            yield batch

    def note(self, outcome: Outcome) -> None:
        self._queue(outcome)
        if erased := {_mark(each.field, each.key) for each in outcome.erasures}:
            self._due = deque(each for each in self._due if erased.isdisjoint(each.marks))

    def _queue(self, outcome: Outcome) -> None:
        config, is_reviewed = self._config, outcome.table["review"].fill_null(False)
        if outcome.records is None or not len(records := outcome.records.filter(is_reviewed)):
            return
        names = [config.labels.truth, *self._copied]
        columns = (self._cells.texts(column(records, name)).to_pylist() for name in names)
        rows = outcome.table["row"].filter(is_reviewed).to_pylist()
        keys = {name: self._cells.keys(column(records, name)).to_pylist() for name in records.column_names}
        for at, (row, truth, *copied) in enumerate(zip(rows, *columns, strict=True)):
            if None not in (truth, *copied):
                event = {str(config.event): "label", str(config.label): self._label_for(truth)}
                event |= zip(self._copied, copied, strict=True)
                marks = [_mark(name, own[at]) for name, own in keys.items() if own[at] is not None]
                self._due.append(Due(self._now[row] + self.wait, event, marks))

    def _label_for(self, truth: str) -> str:
        """A truth of 1 or 0 stands for the positive class or the other, whatever the labels call them."""
        positive, key = str(self._config.predict.positive), class_key(truth)
        if key not in ("0", "1") or class_key(positive) in ("0", "1"):
            return truth
        return positive if key == "1" else opposite_of(positive)

    def state(self) -> State:
        clocks = {"times": self._times.state(), "clock": self._clock.state()}
        return clocks | {"given": self.given, "due": [list(each) for each in self._due]}

    def restore(self, state: State) -> None:
        self._times.restore(state["times"])
        self._clock.restore(state["clock"])
        self.given, self._due = state["given"], deque(Due(*each) for each in state["due"])


class LoopWithVerdicts(Loop):
    def __init__(
        self, config: Config, source: Source, engine: Engine | Partitioned | None, verdicts: Verdicts
    ) -> None:
        super().__init__(config, source, engine)
        self._verdicts = verdicts

    def outcomes(self, batch: Batch) -> Iterator[Outcome]:
        for piece in self._verdicts.among(batch):
            for outcome in super().outcomes(piece):
                self._verdicts.note(outcome)
                yield outcome

    def summary(self, seconds: float, complete: bool) -> Summary:
        summary, verdicts = super().summary(seconds, complete), self._verdicts
        said = (
            f"A reviewed record gets its true label {duration(verdicts.wait)} later: {verdicts.given:,} did."
        )
        summary.assumptions = [*summary.assumptions, said]
        return summary

    def components(self) -> dict[str, Component]:
        return super().components() | {"verdicts": self._verdicts}
