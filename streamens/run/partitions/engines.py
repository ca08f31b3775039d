"""Several partitions' engines behind the interface of one."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from functools import cache
from itertools import pairwise, starmap
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamens.alerting.grouping import Told
from streamens.config.schema import Config
from streamens.engine import Engine
from streamens.erasure.events import with_erasures
from streamens.erasure.traces import redact
from streamens.errors import ConfigError, suggest
from streamens.methods.transfer.warm_start import SourceReader
from streamens.outcome import (
    NO_CLASS,
    Band,
    Erasure,
    FieldStatus,
    IncidentEvent,
    Judged,
    JudgedNumbers,
    Outcome,
    Silence,
    Status,
    VoterStatus,
    all_bands,
)
from streamens.run.partitions.group_clock import GroupClock
from streamens.run.partitions.pages import Pages, held_in
from streamens.run.partitions.router import NO_PARTITION, Router, split_windows
from streamens.run.sharing.exchange import Exchange
from streamens.run.sharing.lookout import of_others
from streamens.state.state import State
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import DictColumns, TableColumns
from streamens_connectors.batch import Rejection
from streamens_connectors.messages import table_from_dicts

Number = TypeVar("Number", int, float)


def _with_rounds(state: State) -> State:
    """Every round used to be of the longest kind."""
    return state | {"exchange": state["exchange"] and state["exchange"] | {"rounds": 1 << 20}}


def _with_pages(state: State) -> State:
    return state | {"pages": held_in(state["incident_order"]), "clock": None}


class Partitioned:
    """Stands in for an `Engine`. The output keeps the input's order, and gains the field `partition`.

    Partitions exchange labels after fixed rounds of rows. Incidents that have one cause are merged.
    """

    migrations = (
        lambda state: state | {"incident_order": None},
        lambda state: state | {"exchange": None},
        _with_rounds,
        _with_pages,
    )

    def __init__(self, config: Config, key: str, partitions: int) -> None:
        self.config, self._key, self.router = config, key, Router(config, key, partitions)
        if partitions > 1:
            config.check_partition_key(key, "--key")
        self._cells = Cells(config.fields)
        self.engines = [Engine(config) for _ in range(partitions)]
        for engine in self.engines:
            engine.divide_budget(partitions)
        self._classes: dict[str, str] = {}  # each partition has codes of its own; here, names by their key
        self._positive = NO_CLASS
        self.pages = Pages(config.incidents.apart)
        self._clock = self._new_clock()
        self._exchange = Exchange(self.engines) if config.shares and partitions > 1 else None
        self._undercounts = [
            f"The window {name!r} undercounts: a partition sees only its own values of {key!r}."
            for name in split_windows(config, key, partitions)
        ]
        self.output_schema = self.engines[0].output_schema.append(pa.field("partition", pa.int64()))

    def _new_clock(self) -> GroupClock | None:
        trackers = [engine.incidents for engine in self.engines if engine.incidents]
        has_clock = len(trackers) > 1 and self.config.time is not None
        return GroupClock(self.config, trackers) if has_clock else None

    def check_fields(self, names: list[str]) -> None:
        if self._key not in names:
            raise ConfigError(f"--key: no field {self._key!r}. {suggest(self._key, names)}")
        self.engines[0].check_fields(names)

    def warm_start(self, read: SourceReader) -> None:
        read = cache(read)
        for engine in self.engines:
            engine.warm_start(read)

    def check_sources(self, ended: bool = False) -> None:
        """Even at the end, a partition may have had too few records to go by."""
        for engine in self.engines:
            engine.check_sources()

    def step(self, events: pa.Table, rows: NDArray[np.int64]) -> Outcome:
        erasures = self.engines[0].intake.erasures(TableColumns(events, self._cells))
        return with_erasures(erasures, len(rows), lambda run: self._step(events[run], rows[run]), self.erase)

    def erase(self, erasure: Erasure) -> tuple[Erasure, list[IncidentEvent]]:
        """From every partition, since each has learnt from the others. Unsent examples are dropped."""
        erased = [engine.erase(erasure) for engine in self.engines]
        told = [(each, Told(closed, [])) for each, (_, closed) in enumerate(erased)]
        _, (closed, _) = self.pages.take(told, self.output_schema.empty_table())
        values, state = sorted({value for done, _ in erased for value in done.values}), deepcopy(self.state())
        redact(state, values)
        self._clock = self._new_clock()
        self.restore(state)
        if self._exchange:
            self._exchange.drop_unsent()
        return erasure._replace(records=max(done.records for done, _ in erased), values=(*values,)), closed

    def _step(self, events: pa.Table, rows: NDArray[np.int64]) -> Outcome:
        chosen = self.router.route(events)
        keyless = [*map(self._keyless, rows[chosen == NO_PARTITION].tolist())]
        steps: list[tuple[int, Outcome]] = []
        told: list[tuple[int, Told]] = []
        ends = {end for each in (self._clock, self._exchange) if each for end in each.ends(len(rows))}
        for piece in starmap(slice, pairwise([0, *sorted(ends), len(rows)])):
            steps += self._step_each(events[piece], rows[piece], chosen[piece], told)
        used, parts = [each for each, _ in steps], [part for _, part in steps]
        told += [(each, Told([*part.incidents], [*part.notices])) for each, part in steps]

        table = pa.concat_tables(part.table for part in parts)
        order = np.argsort(table["row"].to_numpy())
        table = table.append_column(
            "partition", pa.array(np.repeat(used, [len(part.table) for part in parts]))
        )
        truths = [part.anomaly_truth for part in parts if part.anomaly_truth is not None]
        times = [part.times for part in parts if part.times is not None]
        judged = [part.judged for part in parts if part.judged is not None]
        overturned = [part.overturned for part in parts if part.overturned is not None]
        table, (incidents, notices) = self.pages.take(told, table.take(order))
        return Outcome(
            table=table,
            rejections=[*keyless, *(rejection for part in parts for rejection in part.rejections)],
            judged=self._joined(judged) if judged else None,
            overturned=self._joined(overturned) if overturned else None,
            is_new=np.concatenate([part.is_new for part in parts if part.is_new is not None])[order],
            drifts=[drift for part in parts for drift in part.drifts],
            label_waits=np.concatenate([part.label_waits for part in parts]),
            anomaly_truth=np.concatenate(truths)[order] if truths else None,
            seconds=_summed(part.seconds for part in parts),
            records=pa.concat_tables(part.records for part in parts).take(order),
            incidents=incidents,
            notices=notices,
            bands={name: Band(*np.array(band)[:, order]) for name, band in all_bands(parts).items()},
            times=np.concatenate(times)[order] if times else None,
        )

    def score(self, table: pa.Table, rows: NDArray[np.int64]) -> tuple[pa.Table, list[Rejection]]:
        chosen = self.router.route(table)
        rejections = [*map(self._keyless, rows[chosen == NO_PARTITION].tolist())]
        parts = [self.output_schema.empty_table()]
        for each in np.unique(chosen[chosen != NO_PARTITION]).tolist():
            results, rejected = self.engines[each].score(table.filter(chosen == each), rows[chosen == each])
            parts.append(results.append_column("partition", pa.repeat(each, len(results))))
            rejections += rejected
        return self.pages.renamed(pa.concat_tables(parts).sort_by("row")), sorted(rejections)

    def step_one(self, record: dict[str, Any], row: int) -> dict[str, Any] | Rejection:
        if erasures := self.engines[0].intake.erasures(DictColumns([record], self._cells)):
            self.erase(erasures[0])
            return {}
        if (each := self.router.route_one(record)) == NO_PARTITION:
            return self._keyless(row)
        if self._exchange or self.config.incidents.enabled:  # examples and pages come of whole steps
            outcome = self.step(table_from_dicts([record]), np.array([row]))
            results: list[dict[str, Any] | Rejection] = [*outcome.rejections, *outcome.table.to_pylist(), {}]
            return results[0]
        return _with_partition(self.engines[each].step_one(record, row), each)

    def score_one(self, record: dict[str, Any], row: int) -> dict[str, Any] | Rejection:
        if (each := self.router.route_one(record)) == NO_PARTITION:
            return self._keyless(row)
        result = _with_partition(self.engines[each].score_one(record, row), each)
        if isinstance(result, dict) and result.get("incident"):
            result["incident"] = self.pages.id_of(each, result["incident"])
        return result

    def _keyless(self, row: int) -> Rejection:
        return Rejection(row, self.router.why_unrouted)

    def _step_each(
        self,
        events: pa.Table,
        rows: NDArray[np.int64],
        chosen: NDArray[np.int64],
        told: list[tuple[int, Told]],
    ) -> list[tuple[int, Outcome]]:
        steps: list[tuple[int, Outcome]] = []
        seen = self._exchange.lookout.read(events, rows, chosen != NO_PARTITION) if self._exchange else None

        def take(partition: int, span: slice, even_if_empty: bool = False) -> None:
            engine, others = self.engines[partition], seen and of_others(seen, chosen == partition, span)
            if (is_own := chosen[span] == partition).any() or even_if_empty:
                own = events[span].filter(is_own), rows[span][is_own]
                steps.append((partition, engine.step(*own, self._exchange is not None, others)))
            elif others and engine.prediction:
                engine.prediction.see(others)

        if clock := self._clock:
            clock.read(events, chosen != NO_PARTITION)
        for each in range(len(self.engines)):
            done = 0
            for place, silence in clock.silences(each, chosen, rows) if clock else ():
                take(each, slice(done, done := place))
                told += [(each, own) for own in silence]
            take(each, slice(done, None))
        if not steps:
            take(0, slice(0), even_if_empty=True)
        if self._exchange:
            self._exchange.add(len(rows), [(each, own.examples) for each, own in steps])
        return steps

    def _joined(self, parts: Sequence[Judged | JudgedNumbers]) -> Judged | JudgedNumbers:
        if numbers := [part for part in parts if isinstance(part, JudgedNumbers)]:
            return JudgedNumbers(*np.hstack(numbers))
        return self._in_common_codes([part for part in parts if isinstance(part, Judged)])

    def _in_common_codes(self, parts: Sequence[Judged]) -> Judged:
        keys = [self._cells.keys(pa.array(part.classes, pa.string())).to_pylist() for part in parts]
        for part, own_keys in zip(parts, keys, strict=True):
            for key, name in zip(own_keys, part.classes, strict=True):
                self._classes.setdefault(key, name)
        code_of = {key: code for code, key in enumerate(self._classes)}
        guesses, probabilities = [], []
        for part, own_keys in zip(parts, keys, strict=True):
            codes = np.array([*(code_of[key] for key in own_keys), NO_CLASS])  # so NO_CLASS maps to itself
            guesses.append(codes[np.stack([part.truth, part.predicted, part.majority, part.no_change])])
            probabilities.append(np.zeros((len(part.truth), len(code_of)), dtype=np.float32))
            probabilities[-1][:, codes[:-1]] = part.probabilities
            self._positive = max(self._positive, int(codes[part.positive]))
        truth, predicted, majority, no_change = np.hstack(guesses)
        classes = list(self._classes.values())
        judged = Judged(
            classes, truth, predicted, np.vstack(probabilities), majority, no_change, self._positive
        )
        judged = judged._replace(
            times=np.concatenate([part.times for part in parts if part.times is not None])
        )
        if actions := [part.actions for part in parts if part.actions is not None]:
            judged = judged._replace(actions=np.concatenate(actions))
        reviewed = [part.reviewed for part in parts if part.reviewed is not None]
        return judged._replace(reviewed=np.concatenate(reviewed)) if reviewed else judged

    def status(self) -> Status:
        """Counts are summed over the partitions, and weights are averaged by their records."""
        parts = [engine.status() for engine in self.engines]
        records = sum(part.records for part in parts)
        shares = [(part.records / records, part) for part in parts if part.records]
        return Status(
            records=records,
            fields=_all_fields(parts),
            expert_weights=_averaged((share, part.expert_weights) for share, part in shares),
            member_weights=_averaged((share, part.member_weights) for share, part in shares),
            drifts=sum(part.drifts for part in parts),
            voters=_all_voters(shares),
            label_outcomes=_summed(part.label_outcomes for part in parts),
            feedback_outcomes=_summed(part.feedback_outcomes for part in parts),
            over_cap=_summed(part.over_cap for part in parts),
            warnings=[*self._undercounts, *dict.fromkeys(each for part in parts for each in part.warnings)],
            clusters=[each._replace(partition=at) for at, part in enumerate(parts) for each in part.clusters],
            incidents=self.pages.open([part.incidents for part in parts]),
            review_budget=sum(part.review_budget for part in parts),
            repeats=sum(part.repeats for part in parts),
            broken_fields=[each for part in parts for each in part.broken_fields],
            silence=_all_silence(parts),
        )

    def state(self) -> State:
        return {
            "classes": [list(pair) for pair in self._classes.items()],
            "positive": self._positive,
            "pages": self.pages.state(),
            "clock": self._clock and self._clock.state(),
            "exchange": self._exchange and self._exchange.state(),
        }

    def restore(self, state: State) -> None:
        self._classes, self._positive = dict(state["classes"]), state["positive"]
        self.pages.restore(state["pages"])
        if self._clock and state["clock"]:
            self._clock.restore(state["clock"])
        if self._exchange and state["exchange"]:
            self._exchange.restore(state["exchange"])


def _summed(tallies: Iterable[Mapping[str, Number]]) -> dict[str, Number]:
    total: dict[str, Number] = {}
    for tally in tallies:
        for name, count in tally.items():
            total[name] = total.get(name, 0) + count
    return total


def _averaged(weighted: Iterable[tuple[float, Mapping[str, float]]]) -> dict[str, float]:
    return _summed({name: share * value for name, value in values.items()} for share, values in weighted)


def _all_silence(parts: Sequence[Status]) -> Silence | None:
    """The median ages. A partition that is yet to decide what silence means has judged no record."""
    if not (known := [part.silence for part in parts if part.silence]):
        return None
    ripe, mature, _ = np.median(known, axis=0).tolist()
    undecided = (part.records for part in parts if not (part.silence or part.label_outcomes["learnt"]))
    return Silence(ripe, mature, sum(each.young for each in known) + sum(undecided))


def _all_fields(parts: Sequence[Status]) -> list[FieldStatus]:
    """A field that two partitions read differently is listed under both kinds."""
    merged: dict[tuple[str, str], FieldStatus] = {}
    for field in (field for part in parts for field in part.fields):
        so_far = merged.get((field.name, field.kind), FieldStatus(field.name, field.kind, 0, 0, 0, ""))
        merged[field.name, field.kind] = field._replace(
            missing=so_far.missing + field.missing,
            unreadable=so_far.unreadable + field.unreadable,
            over_cap=so_far.over_cap + field.over_cap,
            note=so_far.note or field.note,
        )
    return list(merged.values())


def _all_voters(shares: Sequence[tuple[float, Status]]) -> list[VoterStatus]:
    merged: dict[str, VoterStatus] = {}
    for share, part in shares:
        for voter in part.voters:
            so_far = merged.get(voter.name, VoterStatus(voter.name, 0, 0, []))
            merged[voter.name] = voter._replace(
                weight=so_far.weight + share * voter.weight,
                firing_rate=so_far.firing_rate + share * voter.firing_rate,
                duplicates=sorted({*so_far.duplicates, *voter.duplicates}),
            )
    return list(merged.values())


def _with_partition(result: dict[str, Any] | Rejection, partition: int) -> dict[str, Any] | Rejection:
    return result | {"partition": partition} if result and isinstance(result, dict) else result
