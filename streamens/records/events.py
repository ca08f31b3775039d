"""Sorting a batch's rows into records, labels and feedback."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamens.config.schema import Config
from streamens.records.cells import Cells
from streamens.records.classes import Classes
from streamens.records.lessons import NO_ANSWER, Answers
from streamens.records.times import Times
from streamens.state import State
from streamens_connectors.batch import Rejection


class Events(NamedTuple):
    """The accepted rows of a batch. Every array has one entry a row."""

    table: pa.Table
    rows: NDArray[np.int64]
    is_record: NDArray[np.bool_]
    has_features: NDArray[np.bool_]  # true for a label event that could be learnt without its record
    ids: list[str | None]  # empty unless events are joined by id
    seconds: NDArray[np.float64] | None
    labels: Answers  # class codes, or the numbers of a regression
    feedback: NDArray[np.int64]  # 1, 0, or negative where there is none
    named: NDArray[np.int64] | None = None  # [row, field]: the class codes that other systems predicted

    @property
    def record_seconds(self) -> NDArray[np.float64] | None:
        return None if self.seconds is None else self.seconds[self.is_record]


class Intake:
    """Reads the fields that have a role, and turns away the rows that make no sense."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._times = Times(config)
        self.cells = Cells(config.fields)
        self.classes = Classes(self.cells)
        self.labels_over_cap = 0

    def admit(self, table: pa.Table, rows: NDArray[np.int64]) -> tuple[Events, list[Rejection]]:
        """A rejected row changes nothing, not even the list of classes."""
        config = self._config
        is_label, is_feedback = self._kinds(table)
        has_features = is_label & self._any_feature(table) if is_label.any() else is_label
        causes = self._faults(table, is_label, is_feedback, has_features)
        rejections = [Rejection(int(rows[index]), cause) for index, cause in sorted(causes.items())]
        if causes:
            kept = np.delete(np.arange(len(rows)), list(causes))
            return self.admit(table.take(kept), rows[kept])[0], rejections

        is_record = ~(is_label | is_feedback)
        named = self._named(table, is_record, is_feedback) if config.predict.predictions else None
        labels: Answers = np.full(len(rows), NO_ANSWER)
        feedback = labels.copy()
        if config.predict.is_regression:
            labels = np.where(is_feedback, np.nan, self.cells.numbers(column(table, config.label)))
        elif config.label is not None:
            labels[~is_feedback] = self.classes.encode(column(table, config.label).filter(~is_feedback))
            self.labels_over_cap += int((labels < NO_ANSWER).sum())
        if config.anomaly.feedback is not None:
            verdicts = self.cells.numbers(column(table, config.anomaly.feedback))
            feedback = np.where(np.isnan(verdicts) | is_label, NO_ANSWER, verdicts).astype(np.int64)
        ids = self.cells.keys(column(table, config.id)).to_pylist() if config.event is not None else []
        seconds = None if config.time is None else self._times.seconds(column(table, config.time))
        return Events(table, rows, is_record, has_features, ids, seconds, labels, feedback, named), []

    def _named(
        self, table: pa.Table, is_record: NDArray[np.bool_], is_feedback: NDArray[np.bool_]
    ) -> NDArray[np.int64]:
        """Coded row by row along with the labels, so that batching cannot change a class's spelling."""
        fields = [*self._config.predict.predictions, self._config.label]
        texts = pa.concat_arrays([self.cells.texts(column(table, name)) for name in fields])
        unread = np.column_stack([*[~is_record] * (len(fields) - 1), is_feedback])
        by_row = np.arange(len(texts)).reshape(len(fields), len(unread)).T
        codes = self.classes.encode(texts.take(pa.array(by_row.ravel(), mask=unread.ravel())))
        return codes.reshape(unread.shape)[:, :-1]

    def _kinds(self, table: pa.Table) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        is_label, is_feedback = np.zeros((2, table.num_rows), dtype=np.bool_)
        if self._config.event in table.schema.names:
            kinds = pc.utf8_lower(self.cells.texts(column(table, self._config.event))).fill_null("")
            is_label, is_feedback = (_flags(pc.equal(kinds, kind)) for kind in ("label", "feedback"))
        return is_label, is_feedback

    def _any_feature(self, table: pa.Table) -> NDArray[np.bool_]:
        found = np.zeros(table.num_rows, dtype=np.bool_)
        for name in {*table.schema.names} - {*self._config.roles.values(), *self._config.fields.ignore}:
            found |= self._present(table, name)
        return found

    def _faults(
        self,
        table: pa.Table,
        is_label: NDArray[np.bool_],
        is_feedback: NDArray[np.bool_],
        has_features: NDArray[np.bool_],
    ) -> dict[int, str]:
        """The cause for each row, by index, that must be rejected."""
        config = self._config
        causes: dict[int, str] = {}
        name: str | None
        for name in filter(None, (config.anomaly.truth, config.anomaly.feedback)):
            values = self.cells.numbers(column(table, name))
            causes |= self._unfit(table, name, (values != 0) & (values != 1), "0, 1 or empty")
        if config.predict.is_regression:
            values = self.cells.numbers(column(table, config.label))
            causes |= self._unfit(table, config.label, np.isnan(values) & ~is_feedback, "a number or empty")

        for kind, is_kind, key, name in (
            ("label", is_label, "label", config.label),
            ("feedback", is_feedback, "anomaly.feedback", config.anomaly.feedback),
        ):
            if is_kind.any():
                no_id = is_kind & ~has_features & ~self._present(table, config.id)
                causes |= dict.fromkeys(
                    np.flatnonzero(no_id).tolist(), f"a {kind} event with no {config.id!r}"
                )
                cause = (
                    f"a {kind} event with no {name!r}" if name else f"a {kind} event, but `{key}` is not set"
                )
                causes |= dict.fromkeys(np.flatnonzero(is_kind & ~self._present(table, name)).tolist(), cause)
        return causes

    def _unfit(
        self, table: pa.Table, name: str | None, odd: NDArray[np.bool_], allowed: str
    ) -> dict[int, str]:
        """A cause for each of the `odd` cells that is not simply empty."""
        if not odd.any():
            return {}
        texts = self.cells.texts(column(table, name))
        return {
            index: f"{name!r} must be {allowed}, not {texts[index].as_py()[:40]!r}"
            for index in np.flatnonzero(odd & _flags(texts.is_valid())).tolist()
        }

    def _present(self, table: pa.Table, name: str | None) -> NDArray[np.bool_]:
        return self.cells.present(column(table, name))

    def over_cap(self) -> dict[str, int]:
        return {"classes": self.labels_over_cap}

    def state(self) -> State:
        return {
            "classes": self.classes.state(),
            "times": self._times.state(),
            "labels_over_cap": self.labels_over_cap,
        }

    def restore(self, state: State) -> None:
        self.classes.restore(state["classes"])
        self._times.restore(state["times"])
        self.labels_over_cap = state["labels_over_cap"]


def column(table: pa.Table, name: str | None) -> pa.Array:
    """A field's cells, all missing if the batch lacks it."""
    return table[name].combine_chunks() if name in table.schema.names else pa.nulls(table.num_rows)


def _flags(booleans: pa.BooleanArray) -> NDArray[np.bool_]:
    return np.asarray(booleans.to_numpy(zero_copy_only=False))
