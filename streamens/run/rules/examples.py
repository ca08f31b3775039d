"""A source's labelled records as rules see them, with their windows and derived fields."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from streamens.arrays import Flags, Floats, Ints
from streamens.config.predict import PredictSettings
from streamens.config.schema import Config
from streamens.engine import Engine
from streamens.errors import ConfigError
from streamens.evaluation.judgements import without_repeats
from streamens.evaluation.summary import Summary
from streamens.models.model import Model, ModelBatch
from streamens.outcome import Judged, Outcome
from streamens.run.loop import Loop
from streamens.run.replay.session import Plan, open_input
from streamens.stream.operations import LEARN, Operations, scoring
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import TableColumns

MOST_CELLS = 20_000_000  # are held; of a longer source, the latest records
NEVER = np.iinfo(np.int64).max


class Examples(NamedTuple):
    """Records in their order. Every array has one entry a record."""

    batches: list[TableColumns]
    rows: Ints  # where each stands in the input
    serials: Ints
    truth: Floats  # 1 for the positive class, 0 for another, and NaN with no label
    arrivals: Ints  # how many records had been scored when its label came to be learnt

    def where(self, chosen: Flags) -> "Examples":
        masks = np.split(chosen, np.cumsum([batch.rows for batch in self.batches])[:-1])
        batches = [batch.where(mask) for batch, mask in zip(self.batches, masks, strict=True) if mask.any()]
        return Examples(
            batches, self.rows[chosen], self.serials[chosen], self.truth[chosen], self.arrivals[chosen]
        )


class Reading(NamedTuple):
    config: Config  # with what the source knows
    examples: Examples
    classes: list[str]
    summary: Summary
    left_out: int  # the earliest records, for which there was no room


class _Batch(NamedTuple):
    columns: TableColumns
    rows: Ints
    labels: Operations  # those that arrived meanwhile


class _Collector(Model):
    """It stands in for the model, so that labels are joined and delayed just as in a replay."""

    def __init__(self, cells: Cells) -> None:
        self.batches: deque[_Batch] = deque()
        self.held = 0  # records
        self.judged: Judged | None = None
        self._cells = cells
        self._labels = [scoring(0)]

    def advance(self, batch: ModelBatch, out: NDArray[Any]) -> None:
        self._labels.append(batch.operations[batch.operations["kind"] == LEARN])

    def forget(self, serials: Ints) -> None:
        withdrawals = scoring(len(serials))
        withdrawals["serial"] = serials
        self._labels.append(withdrawals)

    def collect(self, outcome: Outcome, room: int) -> None:
        outcome = without_repeats(outcome)
        assert isinstance(outcome.judged, Judged)
        columns, rows = TableColumns(outcome.records, self._cells), outcome.table["row"].to_numpy()
        self.batches.append(_Batch(columns, rows, np.concatenate(self._labels)))
        self.held += len(rows)
        self.judged, self._labels = outcome.judged, [scoring(0)]
        while self.held - len(self.batches[0].rows) >= room:
            self.held -= len(self.batches.popleft().rows)


def read_examples(plan: Plan, config: Config, show: Callable[[int, float | None], None]) -> Reading:
    """`config` names a positive class. `show` is told the rows read, and their share."""
    source, config = open_input(plan, config)
    if config.label is None:
        raise ConfigError("name the field that holds the class with --label")
    collector = _Collector(Cells(config.fields, config.file.decimal))
    engine = Engine(_for_reading(config), lambda *_: collector)
    replay = Loop(engine.config, source, engine)

    def room() -> int:
        return MOST_CELLS // (len(engine.status().fields) + 1)

    def observe(outcome: Outcome) -> None:
        collector.collect(outcome, room())
        show(replay.rows, replay.progress)

    summary = replay.run([observe])
    if collector.judged is None or not summary.records:
        return Reading(config, Examples([], *np.empty((4, 0), np.int64)), [], summary, 0)
    examples = _joined(collector.batches, summary.records - collector.held, config, collector.judged.positive)
    left_out = max(summary.records - room(), 0)
    is_old_enough = examples.serials < summary.records - (summary.silence.too_young if summary.silence else 0)
    examples = examples.where((examples.serials >= left_out) & is_old_enough & ~np.isnan(examples.truth))
    return Reading(config, examples, collector.judged.classes, summary, left_out)


def _for_reading(config: Config) -> Config:
    """With every stage off that does not bear on the records' fields or their labels."""
    return Config(
        **{key: getattr(config, key) for key in ("label", "id", "time", "event", "seed", "file", "fields")},
        labels=replace(config.labels, ask_rate=None, truth=None),
        predict=PredictSettings(positive=config.predict.positive),
        anomaly=replace(config.anomaly, enabled=False),
        rules=config.rules,
        windows=config.windows,
        derived=config.derived,
    )


def _joined(batches: deque[_Batch], first: int, config: Config, positive: int) -> Examples:
    """`first` is the serial of the first record, and `positive` the class's code."""
    columns, label = [batch.columns for batch in batches], str(config.label)
    key = columns[0].cells.key(config.predict.positive)
    truth = np.concatenate(
        [np.where(each.present(label), each.among(label, [key]), np.nan) for each in columns]
    )
    labels = np.concatenate([batch.labels for batch in batches])
    labels = labels[labels["serial"] >= first]
    arrivals, places = np.full(len(truth), NEVER), labels["serial"] - first
    # A record's last label stands, and one that was withdrawn leaves none.
    truth[places] = np.where(np.isnan(labels["label"]), np.nan, labels["label"] == positive)
    arrivals[places] = labels["scored"]
    rows = np.concatenate([batch.rows for batch in batches])
    return Examples(columns, rows, first + np.arange(len(rows)), truth, arrivals)
