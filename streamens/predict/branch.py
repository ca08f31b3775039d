"""The pipeline's prediction branch: labels are joined, and each part of a batch goes through the stage."""

import numpy as np
import pyarrow as pa

from streamens.config.schema import Config
from streamens.outcome import NO_CLASS, Outcome, Status
from streamens.predict.asker import Asker
from streamens.predict.asking import run_asking
from streamens.predict.method import MethodMaker
from streamens.predict.stage import PredictStage, Work
from streamens.predict.verdicts import joined, judge, output_fields
from streamens.records.classes import Classes
from streamens.records.events import Events
from streamens.records.features import Feature
from streamens.records.join import Join, Schedule
from streamens.records.label_checks import LabelChecks
from streamens.records.parts import Part
from streamens.state import State
from streamens_connectors.errors import suggest


class PredictBranch:
    """Everything that exists only when there is a label."""

    def __init__(self, config: Config, classes: Classes, make_method: MethodMaker) -> None:
        self._positive = config.predict.positive
        self._classes = classes
        self._join = Join(config.labels, config.event is not None, config.seed, config.labels.fraction)
        self.stage = PredictStage(config.predict, config.seed, self._join.span, make_method)
        self._checks = LabelChecks()
        self._asker = None if config.labels.ask_rate is None else Asker(config.labels.ask_rate)

    def schedule(self, events: Events) -> Schedule:
        return self._join.schedule(events, events.labels, events.has_features)

    def run(
        self, events: Events, schedule: Schedule, parts: list[Part], outcome: Outcome
    ) -> tuple[dict[str, pa.Array], Outcome]:
        """The output fields, and `outcome` with what this branch adds to it."""
        names = self._classes.names
        positive = NO_CLASS if self._positive is None else self._classes.code_of(self._positive)
        own_labels = events.labels[events.is_record]
        results = []
        first, asked = self.stage.scored, np.ones(len(own_labels), dtype=np.bool_)
        for part in parts:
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
        return fields, outcome._replace(
            judged=judge(events, schedule, predictions, names, positive),
            drifts=predictions.drifts,
            label_waits=np.compress(predictions.waits >= 0, predictions.waits),
        )

    def describe(self, status: Status, layout: tuple[Feature, ...]) -> Status:
        names = self._classes.names
        warnings = self._checks.warnings(layout, names)
        if self._positive is not None and names and self._classes.code_of(self._positive) < 0:
            warnings.append(
                f"No label has been {self._positive!r}, the positive class. {suggest(self._positive, names)}"
            )
        return status._replace(
            expert_weights=self.stage.method.expert_weights(),
            member_weights=self.stage.method.member_weights(),
            drifts=self.stage.drift.count,
            label_outcomes=self._join.outcomes(),
            warnings=status.warnings + warnings,
        )

    def state(self) -> State:
        return {
            "join": self._join.state(),
            "stage": self.stage.state(),
            "checks": self._checks.state(),
            "asker": self._asker.state() if self._asker else None,
        }

    def restore(self, state: State) -> None:
        self._join.restore(state["join"])
        self.stage.restore(state["stage"])
        self._checks.restore(state["checks"])
        if self._asker and state["asker"]:
            self._asker.restore(state["asker"])
