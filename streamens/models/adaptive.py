"""The default model, for classes and for numbers: experts of the short and the long term, stacked."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Ints
from streamens.compiled.bound import Call
from streamens.config.predict import PredictSettings
from streamens.features.matrix import Features, Schema
from streamens.features.work import Work
from streamens.models.classifier.stack import StackedClassifier
from streamens.models.history import History
from streamens.models.long_term.experts import LongTermExperts, Opinions
from streamens.models.long_term.stacker import NAMES, Stacker, bind_stack
from streamens.models.long_term.trace import Tracer
from streamens.models.model import Model, ModelBatch
from streamens.models.regressor.stack import StackedRegressor
from streamens.models.stepwise import Stepwise
from streamens.state.components import Component
from streamens.state.state import State
from streamens.stream.operations import learning
from streamens.stream.pending import Pending

LONG_TERM = "long term"  # the name of its own component


class Adaptive(Model):
    """Three experts predict each record, and a stacker learns how far to trust each.

    - The short-term expert is itself a stack, of trees, neighbours and linear models on the latest chunks.
    - A sparse linear model has a weight for every category, pair of categories and piece of text.
    - Boosted trees read the entities' history, and learn from a weighted sample of the whole past.

    The last two run only for a stream with entities, free text or a rare class. They are what ranks fraud.
    """

    reads_entities = True

    def __init__(
        self, settings: PredictSettings, seed: int, pending: Pending, members: Mapping[str, Stepwise]
    ) -> None:
        kind = StackedRegressor if settings.is_regression else StackedClassifier
        self._short_term: Model = kind(settings, seed, pending, members)
        self._long_term: LongTermExperts | None = None
        self._stacker = Stacker.new()
        self._seed, self._pending = seed, pending

    @property
    def short_term(self) -> Model:
        return self._short_term

    def with_short_term(self, model: Model) -> Model:
        self._short_term = model
        return self

    def grow(self, schema: Schema) -> None:
        super().grow(schema)
        self._short_term.grow(schema)
        if self._long_term:
            self._long_term.grow(schema)

    def follow(self, history: History, scored: int, afresh: bool) -> None:
        """The long-term experts begin by learning the latest labelled examples."""
        schema = self.schema
        is_needed = bool(schema.entities or schema.has_text or schema.focus.is_rare)
        if afresh or not is_needed:
            self._long_term = None
        if is_needed and not self._long_term:
            self._long_term, self._stacker = (
                LongTermExperts(self._seed, self._pending, schema, scored),
                Stacker.new(),
            )
            operations = learning(history.targets, scored)
            if len(schema.focus.codes):  # one code on each side of the focus stands for all
                is_focus = schema.focus.classes[history.targets.astype(np.int64)]
                operations["label"] = np.where(
                    is_focus, schema.focus.codes.argmax(), schema.focus.codes.argmin()
                )
            self._teach(Work(operations, history.values, Features(history.values[:0], schema.layout)))
        if schema.focus.is_rare and scored > 2 * history.learnt:
            # The short term overrates a rare class, and while most labels are still to come, nothing says so.
            self._stacker.begin_with_long_term()

    def score(self, batch: ModelBatch, out: NDArray[Any]) -> None:
        short_term = out.copy() if self._long_term else out
        self._short_term.score(batch, short_term)
        if self._long_term:
            opinions = self._long_term.opinions(batch.work, short_term, batch.tracer, learns=False)
            self._combine(opinions, out, batch.tracer, 0)

    def advance(self, batch: ModelBatch, out: NDArray[Any]) -> None:
        short_term = out.copy() if self._long_term else out
        self._short_term.advance(batch, short_term)
        for steps in self._long_term.runs(batch.operations) if self._long_term else ():
            assert self._long_term
            opinions = self._long_term.opinions(
                batch.work.at(steps), short_term[steps], batch.tracer, learns=True
            )
            self._combine(opinions, out[steps], batch.tracer, steps.start)

    def bind_score(self, batch: ModelBatch, out: NDArray[Any]) -> list[Call]:
        calls = self._short_term.bind_score(batch, out)
        if not self._long_term:
            return calls
        terms, consulting = self._long_term.bind_score(batch.work, out)
        unlabelled = np.full(len(out), np.nan)
        stacked, _, stacking = bind_stack(
            self._stacker, terms, unlabelled, unlabelled, self.schema.is_numeric
        )
        return [*calls, *consulting, stacking, partial(np.copyto, out, stacked, "same_kind")]

    def bind_advance(self, batch: ModelBatch, out: NDArray[Any]) -> Call:
        return (
            super().bind_advance(batch, out) if self._long_term else self._short_term.bind_advance(batch, out)
        )

    def _combine(self, opinions: Opinions, out: NDArray[Any], tracer: Tracer | None, start: int) -> None:
        if self.schema.outputs:
            stacked, weights, stack = bind_stack(
                self._stacker, opinions.terms, *opinions.labels, self.schema.is_numeric
            )
            stack()
            np.copyto(out, stacked, "same_kind", where=opinions.is_score[:, None])
            if tracer and opinions.trace:
                tracer.add(start, start + len(out), opinions.trace._replace(weights=weights))

    def learn_extra(self, batch: ModelBatch) -> None:
        self._teach(batch.work)

    def _teach(self, work: Work) -> None:
        """Labels for which no prediction was made, so that the stacker has nothing to learn."""
        for steps in self._long_term.runs(work.operations) if self._long_term else ():
            assert self._long_term
            unknown = np.ones((steps.stop - steps.start, self.schema.outputs))
            self._long_term.opinions(work.at(steps), unknown, None, learns=True)

    def forget(self, serials: Ints) -> None:
        if self._long_term:
            self._long_term.forget(serials)

    def past_predictions(self, slots: Ints) -> dict[str, NDArray[Any]]:
        return self._short_term.past_predictions(slots)

    def expert_weights(self) -> dict[str, float]:
        own = zip(NAMES, self._stacker.weights.tolist(), strict=False) if self._long_term else ()
        return self._short_term.expert_weights() | dict(own)

    def member_weights(self) -> dict[str, float]:
        return self._short_term.member_weights()

    def warnings(self) -> list[str]:
        return self._short_term.warnings()

    def records_until_refit(self) -> int | None:
        return self._short_term.records_until_refit()

    def components(self) -> dict[str, Component]:
        return self._short_term.components() | {LONG_TERM: self}

    def state(self) -> State:
        return (
            {"experts": self._long_term.state(), "stacker": self._stacker.state()} if self._long_term else {}
        )

    def restore(self, state: State) -> None:
        if state:
            self._long_term = LongTermExperts(self._seed, self._pending, self.schema, 0)
            self._long_term.restore(state["experts"])
            self._stacker.restore(state["stacker"])
