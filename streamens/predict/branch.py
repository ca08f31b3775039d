"""The pipeline's prediction branch, as far as it is the same for classes and for numbers."""

from typing import Generic

import numpy as np
import pyarrow as pa

from streamens.config.schema import Config
from streamens.outcome import Outcome, Status
from streamens.predict.stage import Predictions, Said, Stage, stacked
from streamens.records.events import Events
from streamens.records.features import Feature
from streamens.records.join import Join, Schedule
from streamens.records.lessons import Answers, is_given
from streamens.records.parts import Part
from streamens.state import State


class PredictBranch(Generic[Said]):
    """Labels are joined to their records, and each part of a batch goes through the stage."""

    stage: Stage[Said]

    def __init__(self, config: Config) -> None:
        self._join = Join(config.labels, config.event is not None, config.seed, config.labels.fraction)

    def schedule(self, events: Events) -> Schedule:
        return self._join.schedule(events, events.labels, events.has_features)

    def run(
        self, events: Events, schedule: Schedule, parts: list[Part], outcome: Outcome
    ) -> tuple[dict[str, pa.Array], Outcome]:
        """The output fields, and `outcome` with what this branch adds to it."""
        raise NotImplementedError

    def describe(self, status: Status, layout: tuple[Feature, ...]) -> Status:
        return status._replace(
            expert_weights=self.stage.method.expert_weights(),
            member_weights=self.stage.method.member_weights(),
            drifts=self.stage.drift.count,
            label_outcomes=self._join.outcomes(),
            warnings=status.warnings + self._warnings(status.records, layout),
        )

    def _warnings(self, records: int, layout: tuple[Feature, ...]) -> list[str]:
        raise NotImplementedError

    def state(self) -> State:
        return {"join": self._join.state(), "stage": self.stage.state()}

    def restore(self, state: State) -> None:
        self._join.restore(state["join"])
        self.stage.restore(state["stage"])


def told(events: Events, schedule: Schedule, predictions: Predictions[Said]) -> tuple[Answers, Said]:
    """Every truth that this batch told, and what had been said of it, in the order of the events."""
    labels = events.labels[events.is_record]
    given = is_given(labels)
    if given.all() and not schedule.by_id.any():
        return labels, predictions.scored
    tellers = np.concatenate([np.flatnonzero(events.is_record), schedule.event])
    chosen = np.flatnonzero(np.concatenate([given, schedule.joined]))
    chosen = chosen[np.argsort(tellers[chosen], kind="stable")]
    both = stacked(predictions.scored, predictions.recalled)
    truth = np.concatenate([labels, schedule.lessons.answer])
    return truth[chosen], type(both)(*(column[chosen] for column in both))


def with_lessons(outcome: Outcome, predictions: Predictions[Said]) -> Outcome:
    waits = np.compress(predictions.waits >= 0, predictions.waits)
    return outcome._replace(drifts=predictions.drifts, label_waits=waits)
