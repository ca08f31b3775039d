"""Which fields raised a prediction: by how much it falls when typical values take a field's place."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import TYPICAL, Flags, Floats, Ints, typical_rows
from streamens.decisions.explain.facts import Contribution, Facts
from streamens.decisions.explain.frozen import frozen
from streamens.features.matrix import Feature
from streamens.models.history import History
from streamens.models.long_term.trace import Probes, Trace, Tracer
from streamens.models.model import Model
from streamens.outcome import NO_CLASS
from streamens.state import checks
from streamens.state.components import Component, prefixed
from streamens.state.state import State
from streamens.stream.operations import Operations, scoring
from streamens.stream.pending import Pending

MOST_NAMED = 3
LEAST_SHARE = 0.2  # of the largest contribution, up or down. Smaller ones are mostly the model's noise
GROWTH = 0.25  # the model is copied at the first training after the labels have grown by this share,
LONGEST_WAIT = 2000  # or by this many
LONGEST_RUN = 8192  # operations; bounds what their traces take
MOST_CELLS = 2**20  # in the probes that are scored at once


class Explainer:
    def __init__(self, model: Model, pending: Pending, positive: str | None) -> None:
        self._model, self._pending, self._positive = model, pending, positive
        self._typical, self._medians = np.empty((TYPICAL, 0)), np.empty(0)
        self._due = 0  # in labels
        self._fields: list[str | None] = []  # None is the text
        self._columns = np.empty((0, 0), np.bool_)  # [field, column], and one more column for the text

    def freeze(self, model: Model, history: History) -> None:
        """From now on, explain by the model as it is, against these examples."""
        self._model = frozen(model, self._pending)
        self._typical, self._medians = typical_rows(history.values), _medians(history.values)
        self._due = history.learnt + min(int(GROWTH * history.learnt), LONGEST_WAIT)
        names = [*map(_field_of, model.schema.layout), None]
        self._fields = list(dict.fromkeys(names))
        self._columns = np.array([[name == field for name in names] for field in self._fields])

    def grow(self, model: Model, history: History) -> None:
        new, old = model.schema, self._model.schema
        if (len(new.layout), new.outputs) != (len(old.layout), old.outputs) or not self._fields:
            self.freeze(model, history)

    def next_run(self, operations: Operations) -> tuple[int, bool]:
        """How many of the operations to take at once, and whether to freeze after them."""
        run = operations[:LONGEST_RUN]
        is_due = (run["fresh"] > 0) & (run["learnt"] >= self._due)
        return (int(is_due.argmax()) + 1, True) if is_due.any() else (len(run), False)

    def tracer(self) -> Tracer:
        return Tracer(NO_CLASS if self._positive is None else self._model.schema.class_of(self._positive))

    def explain(
        self, operations: Operations, steps: Ints, values: Floats, out: NDArray[Any], tracer: Tracer
    ) -> list[list[Contribution]]:
        """For the records at these steps of the operations, whose predictions are in `out`."""
        schema = self._model.schema
        is_unknown = self._positive is not None and tracer.output == NO_CLASS
        if schema.outputs < (1 if schema.is_numeric else 2) or is_unknown:
            return [[] for _ in steps]
        values, serials = values[operations["row"][steps]], operations["serial"][steps]
        outputs = (
            out[steps].argmax(axis=1) if tracer.output == NO_CLASS else np.full(len(steps), tracer.output)
        )
        at_once = max(MOST_CELLS // (self._columns.size * TYPICAL), 1)
        bounds, found = np.searchsorted(steps, [*tracer.traces, np.inf]).tolist(), []
        for (start, trace), (first, last) in zip(tracer.traces.items(), pairwise(bounds), strict=True):
            facts = Facts(schema, self._medians, trace)
            for rows in (slice(at, min(at + at_once, last)) for at in range(first, last, at_once)):
                own = steps[rows] - start, values[rows], outputs[rows]
                sizes = self._contributions(*own, serials[rows], trace)
                for each, *record in zip(sizes, *own, strict=True):
                    found.append([facts.of(self._fields[at], each[at], *record) for at in _strongest(each)])
        return found

    def _contributions(
        self, steps: Ints, values: Floats, outputs: Ints, serials: Ints, trace: Trace | None
    ) -> Floats:
        """[record, field], in log odds or in the label's unit. A record's first probe is the record."""
        columns = self._columns if trace and trace.records.text.size else self._columns[:-1]
        replaced: Flags = np.vstack([np.zeros_like(self._columns[:1]), columns.repeat(TYPICAL, axis=0)])
        records, probe = np.divmod(np.arange(len(steps) * len(replaced)), len(replaced))
        probes = Probes(steps[records], replaced[probe], probe % TYPICAL)
        probed = np.where(probes.replaced[:, :-1], self._typical[probes.rows], values[records])
        schema, operations = self._model.schema, scoring(len(probed))
        operations["serial"] = serials[records]
        out = np.full((len(probed), schema.outputs), 1 / schema.outputs, float if schema.is_numeric else "f4")
        self._model.score(operations, probed, out)
        if trace:
            figures = trace.blended(probes, out)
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


def _field_of(feature: Feature) -> str:
    return feature.name.rpartition(".")[0] if feature.from_time else feature.name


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
