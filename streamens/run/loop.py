"""The loop: any source, through an engine, to any sinks."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

from streamens.compiled.kernel import clock
from streamens.config.schema import Config
from streamens.decisions.blocked import HIDDEN
from streamens.engine import Engine
from streamens.errors import ConfigError
from streamens.evaluation.prequential import Evaluation
from streamens.evaluation.summary import Rejected, Summary
from streamens.outcome import Outcome
from streamens.run.partitions.engines import Partitioned
from streamens.run.partitions.router import refuse_split_windows
from streamens.run.position import Position
from streamens.run.rule_files import RuleFiles
from streamens.run.sources.read_ahead import read_ahead
from streamens.run.sources.source import Source, reach, without
from streamens.run.warm_start import read_sources
from streamens.state.components import Component
from streamens.state.state import State
from streamens_connectors.batch import Batch

# Called after each batch, when the loop's state includes it. The rejections include the reader's.
Sink = Callable[[Outcome], None]
# Called between batches, and ten times a second while the source is silent.
Chore = Callable[[], None]

# With no header, a misspelt field can only be told from a late one at the end; by here it is worth a warning.
ROWS_BEFORE_DOUBT = 10_000
MOST_NAMES_KEPT = 100_000

log = logging.getLogger("streamens")


class Loop:
    """One pass over a source, which may have no end. Pass an `engine` to split the stream by key."""

    def __init__(self, config: Config, source: Source, engine: Engine | Partitioned | None = None) -> None:
        self.config = config
        self.source = source
        self.engine = engine or Engine(config)
        self.evaluation = Evaluation(config)
        self._position = Position()
        self.source_position: State | None = None  # as of the last batch dealt with; the reader is ahead
        self.progress: float | None = None  # the share of the source dealt with, if its length is known
        self.batches = 0  # dealt with by this process
        self._seconds = 0.0
        self._names_seen: set[str] = set()
        self.rule_files = RuleFiles(config)
        self.rule_files.apply_to(self.engines())
        if source.fields:
            self.engine.check_fields(list(source.fields))

    @property
    def rows(self) -> int:
        """How many rows of the source have been dealt with, rejected or not."""
        return self._position.rows

    def warm_start(self) -> None:
        """Read the checkpoints to begin from, unless that is done or `restore` has brought the models."""
        if isinstance(self.engine, Partitioned) and not self.rows:
            refuse_split_windows(self.config, self.engine.router.key, len(self.engine.engines))
        self.engine.warm_start(read_sources)
        self.rule_files.apply_to(self.engines())  # a checkpoint brings those that it was taken with

    def simulate_blocks(self) -> None:
        """Withhold the labels of the records that it blocks, since they would never have come."""
        for engine in self.engines() if self.config.decisions and self.config.decisions.enforced else ():
            engine.take_blocks_as(HIDDEN)

    def seek(self, position: State | None) -> None:
        self.source.seek(position)
        self.source_position = self.source.position

    def run(
        self,
        sinks: Sequence[Sink] = (),
        stopped: Callable[[], bool] = lambda: False,
        chores: Sequence[Chore] = (),
    ) -> Summary:
        """Go on to the end of the source, or until `stopped()` is true between two batches."""

        def between_batches() -> bool:
            for chore in chores:
                chore()
            return stopped()

        self.warm_start()
        origin = clock() - self._seconds
        marked = ((batch, self.source.progress, self.source.position) for batch in self.source)
        with closing(read_ahead(marked, between_batches)) as batches:
            for batch, progress, position in batches:
                self.progress, self.source_position = progress, position
                batch = without(batch, self._position.first, self.rows)  # a checkpoint may cover its start
                if len(batch.rows) or batch.rejections:
                    for outcome in self.outcomes(batch):
                        self._seconds = clock() - origin
                        for sink in sinks:
                            sink(outcome)
        complete = not stopped()
        if complete and self.source.fields is None and self.evaluation.records:
            self.engine.check_fields(sorted(self._names_seen))
        self.engine.check_sources(complete)
        return self.summary(clock() - origin, complete)

    def outcomes(self, batch: Batch) -> Iterator[Outcome]:
        yield self._step(batch)

    def summary(self, seconds: float, complete: bool) -> Summary:
        summary = self.evaluation.summary(self.engine.status(), seconds, complete)
        summary.warnings += self.source.notes
        return summary

    def rejected(self, outcome: Outcome) -> list[Rejected]:
        return [
            Rejected(self.source.number(int(row)), self._place(row), cause)
            for row, cause in outcome.rejections
        ]

    def _place(self, row: int) -> str:
        return self.source.place(row).encode(errors="backslashreplace").decode()  # a path need not be UTF-8

    def _step(self, batch: Batch) -> Outcome:
        outcome = self.engine.step(batch.table, batch.rows)
        outcome = outcome._replace(rejections=sorted([*batch.rejections, *outcome.rejections]))
        self.engine.check_sources(False)
        self.batches += 1
        self.evaluation.add(outcome)
        self.evaluation.reject(self.rejected(outcome))
        before = self.rows
        self._position.first, self._position.rows = reach(batch, self._position.first, before)
        if self.source.fields is None:
            self._note_names(batch.table.column_names, doubt=before < ROWS_BEFORE_DOUBT <= self.rows)
        return outcome

    def _note_names(self, names: list[str], doubt: bool) -> None:
        if len(self._names_seen) < MOST_NAMES_KEPT:
            self._names_seen.update(names)
        if doubt:
            try:
                self.engine.check_fields(sorted(self._names_seen))
            except ConfigError as error:
                log.warning("After %s rows: %s", f"{self.rows:,}", error)

    def engines(self) -> list[Engine]:
        return self.engine.engines if isinstance(self.engine, Partitioned) else [self.engine]

    def components(self) -> dict[str, Component]:
        """What is stored beside the engines."""
        own: dict[str, Component] = {
            "replay": self,
            "position": self._position,
            "evaluation": self.evaluation,
        }
        return own | ({"partitions": self.engine} if isinstance(self.engine, Partitioned) else {})

    def state(self) -> State:
        return {"seconds": self._seconds, "names_seen": sorted(self._names_seen)}

    def restore(self, state: State) -> None:
        self._seconds, self._names_seen = state["seconds"], set(state["names_seen"])
