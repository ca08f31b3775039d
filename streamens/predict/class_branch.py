"""The prediction branch for classes."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamens.config.schema import Config
from streamens.outcome import NO_CLASS, Outcome
from streamens.predict.asker import Asker
from streamens.predict.asking import run_asking
from streamens.predict.branch import PredictBranch, told, with_lessons
from streamens.predict.class_stage import ClassStage
from streamens.predict.ledger import Guesses
from streamens.predict.method import MethodMaker
from streamens.predict.names import Names, Naming
from streamens.predict.stage import Work, joined
from streamens.predict.transfer.start import WarmStart
from streamens.predict.verdicts import judged, output_fields
from streamens.predict.views.method import TwoViews
from streamens.records.classes import Classes
from streamens.records.events import Events
from streamens.records.features import Feature
from streamens.records.join import Schedule
from streamens.records.label_checks import LabelChecks
from streamens.records.parts import Part
from streamens.state import State
from streamens_connectors.errors import suggest


class ClassBranch(PredictBranch[Guesses]):
    """It can also ask for labels, and begin from other streams' models."""

    stage: ClassStage

    def __init__(
        self,
        config: Config,
        classes: Classes,
        make_method: MethodMaker,
        layout: Callable[[], tuple[Feature, ...]],
    ) -> None:
        super().__init__(config)
        self._positive = config.predict.positive
        self._classes = classes
        self.stage = ClassStage(config.predict, config.seed, self._join.span, make_method)
        self._checks = LabelChecks()
        self._asker = None if config.labels.ask_rate is None else Asker(config.labels.ask_rate, config.seed)
        names = Names(layout, lambda text: self.stage.number_of(classes.code_of(text)))
        if isinstance(self.stage.method, Naming):
            self.stage.method.attach(names)
        self.warm_start = WarmStart(config, classes, names, self.stage)

    def first_to_name(self, named: NDArray[np.int64]) -> NDArray[np.int64]:
        """The rows in which another system predicts a class that is new. Each must begin a part."""
        codes, places = np.unique(named, return_index=True)
        new = [code >= 0 and self.stage.number_of(code) == NO_CLASS for code in codes.tolist()]
        return np.unique(places[np.array(new, dtype=np.bool_)] // named.shape[1])

    def run(
        self, events: Events, schedule: Schedule, parts: list[Part], outcome: Outcome
    ) -> tuple[dict[str, pa.Array], Outcome]:
        names = self._classes.names
        positive = NO_CLASS if self._positive is None else self._classes.code_of(self._positive)
        own_labels = events.labels[events.is_record]
        results = []
        first, asked = self.stage.scored, np.ones(len(own_labels), dtype=np.bool_)
        self.warm_start.watch(events.labels)
        for part in parts:
            if events.named is not None:
                named = events.named[part.events][:1]
                for code in named[named >= 0].tolist():
                    self.stage.open(code)
            due = part.share_of(schedule)
            if self._asker:
                due = due.without(first + np.flatnonzero(~asked))
            work = Work(part.features, due.lessons, part.carried, due.joined, len(names), positive)
            if self._asker:
                result, asked[part.records] = run_asking(self.stage, self._asker, work, due.by_id)
            else:
                result = self.stage.run(work)
            results.append(result)
            self._checks.watch(part.features, own_labels[part.records])
        predictions = joined(results)
        fields = output_fields(predictions.scored, names, positive)
        if self._asker:
            fields["wants_label"] = pa.array(asked)
            schedule = self._join.withhold(schedule, first + np.flatnonzero(~asked & (own_labels >= 0)))
        verdicts = judged(*told(events, schedule, predictions), names, positive)
        return fields, with_lessons(outcome, predictions)._replace(judged=verdicts)

    def _warnings(self, records: int, layout: tuple[Feature, ...]) -> list[str]:
        names = self._classes.names
        warnings = self._checks.warnings(layout, names) + self.warm_start.faults(records, ended=False)
        if self._positive is not None and names and self._classes.code_of(self._positive) < 0:
            warnings.append(
                f"No label has been {self._positive!r}, the positive class. {suggest(self._positive, names)}"
            )
        if isinstance(self.stage.method, TwoViews):
            warnings += self.stage.method.split.warnings(layout)
        return warnings

    def state(self) -> State:
        return super().state() | {
            "checks": self._checks.state(),
            "asker": self._asker.state() if self._asker else None,
            "warm_start": self.warm_start.state(),
        }

    def restore(self, state: State) -> None:
        self.warm_start.restore(state["warm_start"])  # first, since it changes the stage's method
        super().restore(state)
        self._checks.restore(state["checks"])
        if self._asker and state["asker"]:
            self._asker.restore(state["asker"])
