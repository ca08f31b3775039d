"""Which fields raised a prediction: by how much it falls when typical values take a field's place."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import TYPICAL, Flags, Floats, Ints, typical_rows
from streamens.decisions.explain.facts import Contribution, Facts
from streamens.features.matrix import Features
from streamens.features.work import Work
from streamens.models.history import History, HistoryBuffer
from streamens.models.long_term.trace import Probes, Trace, Tracer
from streamens.models.model import Model, ModelBatch
from streamens.models.stage import ModelStage
from streamens.outcome import NO_CLASS
from streamens.state import checks
from streamens.state.components import Component, prefixed
from streamens.state.state import State
from streamens.stream.operations import scoring
from streamens.stream.pending import Pending, PendingColumn

MOST_NAMED = 3
LEAST_SHARE = 0.2  # of the largest contribution, up or down. Smaller ones are mostly the model's noise
GROWTH = 0.25  # the model is copied at the first training after the labels have grown by this share,
LONGEST_WAIT = 2000  # or by this many
LONGEST_RUN = 8192  # operations; bounds what their traces take
MOST_CELLS = 2**20  # in the probes that are scored at once
_NO_HISTORY = HistoryBuffer(chunk_size=1)


class Explainer:
    """It questions a copy of the model's short term, which stands still, and the trace of the rest."""

    def __init__(self, pending: Pending, positive: str | None) -> None:
        self._model, self._pending, self._positive = Model(), pending, positive
        self._typical, self._medians = np.empty((TYPICAL, 0)), np.empty(0)
        self._due = 0  # in labels
        self._fields: list[str | None] = []  # None is the text
        self._columns = np.empty((0, 0), np.bool_)  # [field, column], and one more column for the text

    def _freeze(self, model: Model, history: History) -> None:
        """From now on, explain by the model as it is, against these examples."""
        self._model = _frozen(model.short_term, self._pending)
        self._typical, self._medians = typical_rows(history.values), _medians(history.values)
        self._due = history.learnt + min(int(GROWTH * history.learnt), LONGEST_WAIT)
        names = [*(each.field for each in model.schema.layout), None]
        self._fields = list(dict.fromkeys(names))
        self._columns = np.array([[name == field for name in names] for field in self._fields])

    def follow(self, model: Model, history: History, afresh: bool) -> None:
        new, old = model.schema, self._model.schema
        if afresh or (len(new.layout), new.outputs) != (len(old.layout), old.outputs) or not self._fields:
            self._freeze(model, history)

    def runs(self, work: Work, models: ModelStage) -> Iterator[Work]:
        """The work, cut at each training after which the model is to be copied."""
        rest: Work | None = work
        while rest:
            operations = rest.operations[:LONGEST_RUN]
            is_due = (operations["fresh"] > 0) & (operations["learnt"] >= self._due)
            run, rest = rest.split(int(is_due.argmax()) + 1 if is_due.any() else len(operations))
            yield run
            if is_due.any():
                self._freeze(models.model, models.history.at(run.operations[-1]))

    def tracer(self) -> Tracer:
        return Tracer(NO_CLASS if self._positive is None else self._model.schema.class_of(self._positive))

    def explain(
        self, work: Work, steps: Ints, out: NDArray[Any], tracer: Tracer, unseen: Features | None
    ) -> list[list[Contribution]]:
        """For the records at these steps of the work, whose predictions are in `out`."""
        schema = self._model.schema
        is_unknown = self._positive is not None and tracer.output == NO_CLASS
        if schema.outputs < (1 if schema.is_numeric else 2) or is_unknown:
            return [[] for _ in steps]
        places, serials = work.operations["row"][steps], work.operations["serial"][steps]
        values = work.values[places]
        outputs = (
            out[steps].argmax(axis=1) if tracer.output == NO_CLASS else np.full(len(steps), tracer.output)
        )
        at_once = max(MOST_CELLS // (self._columns.size * TYPICAL), 1)
        found = []
        for stretch, in_trace, trace in tracer.covering(steps):
            facts = Facts(schema, self._medians, trace)
            for start in range(stretch.start, stretch.stop, at_once):
                rows = slice(start, min(start + at_once, stretch.stop))
                own = (
                    in_trace[rows.start - stretch.start : rows.stop - stretch.start],
                    values[rows],
                    outputs[rows],
                )
                sizes = self._contributions(*own, serials[rows], trace, unseen and unseen.at(places[rows]))
                for each, *record in zip(sizes, *own, strict=True):
                    found.append([facts.of(self._fields[at], each[at], *record) for at in _strongest(each)])
        return found

    def _contributions(
        self,
        steps: Ints,
        values: Floats,
        outputs: Ints,
        serials: Ints,
        trace: Trace | None,
        unseen: Features | None,
    ) -> Floats:
        """[record, field], in log odds or in the label's unit. A record's first probe is the record."""
        columns = self._columns if trace and trace.rows.text.size else self._columns[:-1]
        replaced: Flags = np.vstack([np.zeros_like(self._columns[:1]), columns.repeat(TYPICAL, axis=0)])
        records, probe = np.divmod(np.arange(len(steps) * len(replaced)), len(replaced))
        probes = Probes(steps[records], replaced[probe], probe % TYPICAL)
        probed = np.where(probes.replaced[:, :-1], self._typical[probes.rows], values[records])
        schema, operations = self._model.schema, scoring(len(probed))
        operations["serial"] = serials[records]
        out = np.full((len(probed), schema.outputs), 1 / schema.outputs, float if schema.is_numeric else "f4")
        if unseen:  # what only a warm start's sources know of a field goes when the field is replaced
            fields = [
                self._fields.index(each.field) if each.field in self._fields else None
                for each in unseen.layout
            ]
            is_gone = np.array(
                [
                    [at is not None and (each - 1) // TYPICAL == at for at in fields]
                    for each in range(len(replaced))
                ],
                np.bool_,
            )
            unseen = Features(np.where(is_gone[probe], np.nan, unseen.values[records]), unseen.layout)
        work = Work(operations, probed, Features(probed, schema.layout))
        self._model.score(ModelBatch(work, _NO_HISTORY, unseen=unseen), out)
        if trace:
            figures = trace.stacked(probes, out)
        else:
            figures = out if schema.is_numeric else np.log(np.maximum(out, 1e-30), dtype=np.float64)
        figures = (figures if schema.is_numeric else _log_odds(figures, outputs[records])).reshape(
            len(steps), -1
        )
        return np.asarray((figures[:, :1] - figures[:, 1:]).reshape(len(steps), -1, TYPICAL).mean(axis=2))

    def components(self) -> dict[str, Component]:
        return {"typical": self} | prefixed("model", self._model.components())

    def state(self) -> State:
        return {"rows": self._typical, "medians": self._medians, "due": self._due}

    def restore(self, state: State) -> None:
        self._typical = checks.array(state, "rows", np.float64, *self._typical.shape)
        checks.features("rows", self._typical)
        self._medians = checks.array(state, "medians", np.float64, *self._medians.shape)
        self._due = checks.count(state, "due")


def _frozen(model: Model, pending: Pending) -> Model:
    """It only ever scores, so the records that wait for labels are left out."""
    blank = Pending(0)
    copies: dict[int, Any] = {id(pending): blank, id(model.schema.layout): model.schema.layout}
    for owner in (model, *model.components().values()):
        for column in getattr(owner, "__dict__", {}).values():
            if isinstance(column, PendingColumn):
                copies[id(column.values)] = column.values[: blank.slots].copy()
    return deepcopy(model, copies)


def _medians(values: Floats) -> Floats:
    ordered = np.sort(np.vstack([values, np.full(values.shape[1], np.nan)]), axis=0)
    middles = np.count_nonzero(~np.isnan(values), axis=0) // 2
    return np.asarray(ordered[middles, np.arange(values.shape[1])])


def _log_odds(logs: Floats, classes: Ints) -> Floats:
    is_own = np.arange(logs.shape[1]) == classes[:, None]
    return np.asarray(logs[is_own] - np.logaddexp.reduce(np.where(is_own, -np.inf, logs), axis=1))


def _strongest(sizes: Floats) -> list[int]:
    least = LEAST_SHARE * np.abs(sizes).max(initial=0)
    return [at for at in np.argsort(-sizes, kind="stable")[:MOST_NAMED].tolist() if sizes[at] > least]
