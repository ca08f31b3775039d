"""Sorting a batch's rows into records, labels and feedback."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Flags, Floats, Ints
from streamens.config.schema import Config
from streamens.outcome import Erasure
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.clock import Clock, ClockTimes
from streamens.stream.completeness import Completeness
from streamens.stream.hashing import hashed
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.classes import OVER_CAP, Classes, class_key, with_truths_as_digits
from streamens.stream.parsing.columns import Columns
from streamens.stream.parsing.times import Times
from streamens_connectors.batch import Rejection

RECORD, LABEL, FEEDBACK, WITHDRAWAL, ERASURE = range(5)
# By the event field's word.
KINDS = {"label": LABEL, "feedback": FEEDBACK, "withdrawal": WITHDRAWAL, "erasure": ERASURE}
WITHDRAWN = -np.inf  # in place of a label
OTHER_CLASS = -1.0  # in place of a truth that says only that the record is not positive


class Screened(NamedTuple):
    """The rows of a batch that make sense. Every array has one entry a row."""

    columns: Columns
    rows: Ints  # where each stands in the input
    kinds: NDArray[np.int8] | None  # None if all are records
    rejections: list[Rejection]

    def records(self) -> tuple[Columns, Ints]:
        if self.kinds is None:
            return self.columns, self.rows
        return self.columns.where(self.kinds == RECORD), self.rows[self.kinds == RECORD]


class Admitted(NamedTuple):
    """What the fields with a role say of those rows."""

    is_record: Flags
    ids: Ints  # hashes, or NOTHING
    is_complete: Flags  # true for a label event that could be learnt without its record
    clock: ClockTimes  # only records move it
    times: Floats | None  # any event's, if there is a time field
    labels: Floats  # class codes or numbers; NaN where there is none, or WITHDRAWN
    truth: Floats | None  # the same, from `labels.truth`
    feedback: Floats | None
    foreign: Ints | None  # [row, field]: the class codes that other systems predicted, negative for none


def untimed(ids: Ints, labels: Floats, is_record: Flags) -> Admitted:
    """Events with no time, for a caller that has read them itself. Each label brings its features."""
    unknown = np.full(len(ids), np.nan)
    clock = ClockTimes(unknown, unknown, unknown, np.zeros(len(ids)), unknown > 0)
    return Admitted(is_record, ids, np.ones(len(ids), np.bool_), clock, None, labels, None, None, None)


class Intake:
    """Reads the fields that have a role, and turns away the rows that make no sense."""

    migrations = (
        lambda state: state | {"clock": Clock().state()},
        lambda state: state | {"completeness": Completeness(Config()).state()},
        lambda state: state | {"classes": with_truths_as_digits(state["classes"])},
    )

    def __init__(self, config: Config) -> None:
        self._config = config
        self.cells = Cells(config.fields, config.file.decimal)
        self.classes = Classes(self.cells)
        self.times = Times(config)
        self.clock = Clock()
        self._completeness = Completeness(config)
        self._verdict_fields = tuple(filter(None, (config.anomaly.truth, config.anomaly.feedback)))
        self._is_regression = config.predict.is_regression
        self._labels_over_cap = 0

    def screen(self, columns: Columns, rows: Ints) -> Screened:
        """Changes nothing, so a rejected row leaves no trace."""
        kinds = self._kinds(columns)
        causes = self._unfit_cells(columns, kinds)
        if kinds is not None:
            causes |= self._incomplete_events(columns, kinds)
        if not causes:
            return Screened(columns, rows, kinds, [])
        kept = np.ones(len(rows), dtype=np.bool_)
        kept[list(causes)] = False
        rejections = [Rejection(int(rows[index]), cause) for index, cause in sorted(causes.items())]
        return self.screen(columns.where(kept), rows[kept])._replace(rejections=rejections)

    def admit(self, screened: Screened) -> Admitted:
        """Takes on new classes and what the times settle about their spelling, and moves the clock."""
        config, columns = self._config, screened.columns
        kinds = np.zeros(columns.rows, np.int8) if screened.kinds is None else screened.kinds
        is_record = kinds == RECORD
        foreign = self._foreign_predictions(columns, kinds) if config.predict.predictions else None
        if screened.kinds is None:
            labels = self._labels(columns)
        else:
            labels = np.where(kinds == WITHDRAWAL, WITHDRAWN, np.nan)
            labels[kinds <= LABEL] = self._labels(columns.where(kinds <= LABEL))
        truth = None if config.labels.truth is None else self._truth(columns, is_record)
        feedback = None
        if config.anomaly.feedback is not None:
            feedback = np.where(
                is_record | (kinds == FEEDBACK), columns.numbers(config.anomaly.feedback), np.nan
            )
        ids = np.zeros(columns.rows, np.int64) if config.id is None else hashed(columns, [config.id])
        is_complete = np.zeros(columns.rows, np.bool_)
        if config.event is not None and config.label is not None:
            is_complete = self._completeness.observe(columns, is_record, kinds == LABEL)
        times = None if config.time is None else self.times.observe(columns, config.time)
        seconds = np.full(columns.rows, np.nan) if times is None else np.where(is_record, times, np.nan)
        clock = self.clock.observe(seconds, screened.rows)
        return Admitted(is_record, ids, is_complete, clock, times, labels, truth, feedback, foreign)

    def class_in(self, record: dict[str, Any]) -> float:
        """The code of one record's label, or NaN."""
        code = self.classes.encode(record.get(self._config.label or ""))
        self._labels_over_cap += code == OVER_CAP
        return np.nan if code < 0 else code

    def _labels(self, columns: Columns) -> Floats:
        if self._is_regression:
            return columns.numbers(self._config.label)
        values, places = columns.distinct(self._config.label)
        codes = [self.classes.encode(value) for value in values]
        if OVER_CAP in codes:
            self._labels_over_cap += int(np.count_nonzero(np.array(codes)[places] == OVER_CAP))
        return np.array([np.nan if code < 0 else code for code in codes], np.float64).take(places)

    def _truth(self, columns: Columns, is_record: Flags) -> Floats:
        """With a positive class, 1 and 0 stand for it and for the other, whatever the labels call them."""
        name, positive, records = (
            self._config.labels.truth,
            self._config.predict.positive,
            columns.where(is_record),
        )
        truth = np.full(columns.rows, np.nan)
        if self._is_regression:
            truth[is_record] = records.numbers(name)
            return truth
        has_digits = positive is not None and class_key(positive) not in ("0", "1")

        def code_of(text: str | None) -> float:
            if has_digits and text is not None and (key := class_key(text)) in ("0", "1"):
                return self.classes.encode(positive) if key == "1" else OTHER_CLASS
            return code if (code := self.classes.encode(text)) >= 0 else np.nan

        values, places = records.distinct(name)
        truth[is_record] = np.array([code_of(self.cells.text(value)) for value in values], np.float64)[places]
        return truth

    def _foreign_predictions(self, columns: Columns, kinds: NDArray[np.int8]) -> Ints:
        """Coded row by row along with the labels, so that batching cannot change a class's spelling."""
        fields = [*self._config.predict.predictions, self._config.label]
        cells = [columns.distinct(name) for name in fields]
        starts = np.cumsum([0, *(len(values) for values, _ in cells)])
        values = [*(value for own, _ in cells for value in own), None]
        places = np.column_stack([start + own for start, (_, own) in zip(starts, cells, strict=False)])
        places[kinds != RECORD, :-1] = places[kinds > LABEL, -1] = len(values) - 1
        codes = np.empty(len(values), np.int64)
        for place in dict.fromkeys(places.ravel().tolist()):
            codes[place] = self.classes.encode(values[place])
        return np.asarray(codes[places[:, :-1]])

    def _kinds(self, columns: Columns) -> NDArray[np.int8] | None:
        if self._config.event is None:
            return None
        values, places = columns.distinct(self._config.event)
        words = [(self.cells.text(value) or "").lower() for value in values]
        kinds = [KINDS.get(word, RECORD) for word in words]
        return np.array(kinds, np.int8)[places] if any(kinds) else None

    def _any_feature(self, columns: Columns) -> Flags:
        found = np.zeros(columns.rows, dtype=np.bool_)
        for name in {*columns.names} - {*self._config.roles.values(), *self._config.fields.ignore}:
            found |= columns.present(name)
        return found

    def _unfit_cells(self, columns: Columns, kinds: NDArray[np.int8] | None) -> dict[int, str]:
        """The cause for each row, by index, that has a verdict or a numeric label which is none."""
        causes: dict[int, str] = {}
        for name in self._verdict_fields:
            values = columns.numbers(name)
            causes |= _unfit(columns, name, (values != 0) & (values != 1), "0, 1 or empty")
        if self._is_regression:
            odd = np.isnan(columns.numbers(self._config.label)) & (kinds is None or kinds <= LABEL)
            causes |= _unfit(columns, self._config.label, odd, "a number or empty")
        return causes

    def _incomplete_events(self, columns: Columns, kinds: NDArray[np.int8]) -> dict[int, str]:
        config = self._config
        causes: dict[int, str] = {}
        for kind, is_kind, key, name in (
            ("label", kinds == LABEL, "label", config.label),
            ("feedback", kinds == FEEDBACK, "anomaly.feedback", config.anomaly.feedback),
        ):
            if is_kind.any():
                no_id = is_kind & ~columns.present(config.id)
                if kind == "label" and no_id.any():
                    no_id &= ~self._any_feature(columns)
                causes |= dict.fromkeys(
                    np.flatnonzero(no_id).tolist(), f"a {kind} event with no {config.id!r}"
                )
                cause = (
                    f"a {kind} event with no {name!r}" if name else f"a {kind} event, but `{key}` is not set"
                )
                causes |= dict.fromkeys(np.flatnonzero(is_kind & ~columns.present(name)).tolist(), cause)
        if (is_withdrawal := kinds == WITHDRAWAL).any():
            no_id = np.flatnonzero(is_withdrawal & ~columns.present(config.id)).tolist()
            causes |= dict.fromkeys(no_id, f"a withdrawal with no {config.id!r}")
        for index, named in self._named_by_erasures(columns, kinds).items():
            if len(named) != 1:
                fields = ", ".join(map(repr, named)) or "none"
                causes[index] = f"an erasure must give a value for one field, and this gives {fields}"
        return causes

    def erasures(self, columns: Columns) -> dict[int, Erasure]:
        """By their index among the rows. One that makes no sense is left for `screen` to reject."""
        named = self._named_by_erasures(columns, self._kinds(columns))
        return {index: Erasure(*each.popitem()) for index, each in named.items() if len(each) == 1}

    def _named_by_erasures(
        self, columns: Columns, kinds: NDArray[np.int8] | None
    ) -> dict[int, dict[str, str]]:
        if kinds is None or not (is_erasure := kinds == ERASURE).any():
            return {}
        events, names = columns.where(is_erasure), {*columns.names} - {self._config.event, self._config.time}
        keys = {name: events.keys(name) for name in sorted(names)}
        return {
            index: {name: key for name in keys if (key := keys[name][place]) is not None}
            for place, index in enumerate(np.flatnonzero(is_erasure).tolist())
        }

    def warnings(self) -> list[str]:
        return self.clock.warnings()

    def over_cap(self) -> dict[str, int]:
        return {"classes": self._labels_over_cap}

    def state(self) -> State:
        return {
            "classes": self.classes.state(),
            "times": self.times.state(),
            "clock": self.clock.state(),
            "completeness": self._completeness.state(),
            "labels_over_cap": self._labels_over_cap,
        }

    def restore(self, state: State) -> None:
        self.classes.restore(state["classes"])
        self.times.restore(state["times"])
        self.clock.restore(state["clock"])
        self._completeness.restore(state["completeness"])
        self._labels_over_cap = checks.count(state, "labels_over_cap")


def _unfit(columns: Columns, name: str | None, odd: Flags, allowed: str) -> dict[int, str]:
    """A cause for each of the `odd` cells that is not simply empty."""
    if not odd.any() or not (odd := odd & columns.present(name)).any():
        return {}
    texts = zip(np.flatnonzero(odd).tolist(), columns.where(odd).texts(name), strict=True)
    return {index: f"{name!r} must be {allowed}, not {str(text)[:40]!r}" for index, text in texts}
