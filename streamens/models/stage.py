"""The model stage: it keeps the latest labelled examples, and drives one model."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Floats
from streamens.compiled.bound import Call
from streamens.features.matrix import Features, Schema
from streamens.features.work import Work
from streamens.models.history import HistoryBuffer
from streamens.models.long_term.trace import Tracer
from streamens.models.model import Model, ModelBatch
from streamens.state.components import Component, Snapshot, restore
from streamens.stream.operations import NOTE, TAUGHT, having


class ModelStage:
    def __init__(self, new_model: Callable[[], Model], history: HistoryBuffer) -> None:
        self.model, self.history = new_model(), history
        self._new_model = new_model

    def grow(self, schema: Schema) -> None:
        self.history.grow(schema)
        self.model.grow(schema)

    def score(self, work: Work, out: NDArray[Any], tracer: Tracer | None, unseen: Features | None) -> None:
        """Fill in `out`, for each record as if it came next. Changes nothing."""
        if self.model.schema.outputs:
            self.model.score(ModelBatch(work, self.history, tracer, unseen), out)

    def bind_score(self, work: Work, out: NDArray[Any]) -> list[Call]:
        return self.model.bind_score(ModelBatch(work, self.history), out) if self.model.schema.outputs else []

    def bind_advance(self, work: Work, out: NDArray[Any]) -> Call:
        """For operations that only score and learn."""
        return self.model.bind_advance(ModelBatch(work, self.history), out)

    def advance(self, work: Work, out: NDArray[Any], tracer: Tracer | None) -> None:
        """Fill in `out` for the records that are scored. The history must have been given the work first."""
        is_note = work.operations["kind"] == NOTE
        if not np.count_nonzero(is_note):
            self.model.advance(ModelBatch(work, self.history, tracer), out)
            return
        is_withdrawn, start = is_note & having(work.operations, TAUGHT), 0
        ends = np.flatnonzero(is_withdrawn & ~np.append(is_withdrawn[1:], False)) + 1
        for stop in [*ends.tolist(), len(out)]:
            is_taken = np.zeros(len(out), np.bool_)
            is_taken[start:stop] = ~is_note[start:stop]
            if is_taken.any():
                own, steps = out[is_taken], np.flatnonzero(is_taken)
                self.model.advance(
                    ModelBatch(work.at(is_taken), self.history, tracer and tracer.over(steps)), own
                )
                out[is_taken] = own
            self.model.forget(work.operations["serial"][start:stop][is_withdrawn[start:stop]])
            start = stop

    def start_again(self, targets: Floats) -> None:
        """A model that has learnt an outlier would not recover, so a new one learns the mended history."""
        schema, self.model = self.model.schema, self._new_model()
        self.history.now().targets[:] = targets
        self.grow(schema)
        self._relearn()

    def _relearn(self) -> None:
        schema, values = self.model.schema, self.history.values
        work = Work(self.history.relearning(), values, Features(values[:0], schema.layout))
        out = np.zeros(
            (len(work.operations), schema.outputs), np.float64 if schema.is_numeric else np.float32
        )
        self.model.short_term.advance(ModelBatch(work, self.history), out)

    def restore(self, components: dict[str, Component], snapshot: Snapshot) -> None:
        """A component that the snapshot lacks learns the history, beside a copy of those that it has."""
        stored = {name: component for name, component in components.items() if name in snapshot}
        short_term = [*map(id, self.model.short_term.components().values())]
        if self.history.learnt and any(
            id(components[name]) in short_term for name in components.keys() - stored
        ):
            copied = {name: each for name, each in stored.items() if id(each) in short_term}
            restore(copied, deepcopy({name: snapshot[name] for name in copied}))
            self._relearn()
        restore(stored, snapshot)
