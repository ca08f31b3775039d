"""The pipeline's anomaly detector: feedback is joined, and each part of a batch goes through the stage."""

import numpy as np

from streamens.config.schema import Config
from streamens.detect.stage import AnomalyStage, Detections
from streamens.outcome import Status
from streamens.output import Fields
from streamens.schema.columns import Columns
from streamens.schema.features import Feature, Features
from streamens.snapshot import checks
from streamens.snapshot.state import State
from streamens.stream.intake import Admitted
from streamens.stream.join import Join
from streamens.stream.operations import LEARN, scoring
from streamens.stream.parts import Part


class Detector:
    """Everything that exists only when anomaly detection is on."""

    layout: tuple[Feature, ...] = ()  # of the stream, for a restore

    def __init__(self, config: Config) -> None:
        self._records = 0
        has_feedback = config.anomaly.feedback is not None
        self._join = Join(config.labels, config.event is not None) if has_feedback else None
        self._stage = AnomalyStage(config, self._join.span + 1 if self._join else 0)

    def score(self, features: Features, records: Columns) -> Fields:
        return _fields([self._stage.score(features, records)])

    def advance(self, admitted: Admitted, records: Columns, parts: list[Part]) -> Fields:
        join, results = self._join, []
        events = join.match(admitted, admitted.feedback) if join and admitted.feedback is not None else None
        for part in parts:
            feedback, is_own = scoring(0), np.zeros(records.rows, np.bool_)
            if join and events:
                operations = join.plan(events.at(part.events), len(part.features.values))
                feedback = operations[operations["kind"] == LEARN]
            is_own[part.records] = True
            results.append(self._stage.advance(part.features, records.where(is_own), feedback))
        self._records += records.rows
        return _fields(results)

    def describe(self, status: Status) -> Status:
        return status._replace(
            voters=self._stage.voters(),
            feedback_outcomes=dict(self._join.outcomes) if self._join else {},
            over_cap=status.over_cap | self._stage.over_cap(),
        )

    def state(self) -> State:
        return {
            "records": self._records,
            "join": self._join and self._join.state(),
            "stage": self._stage.state(),
        }

    def restore(self, state: State) -> None:
        self._records = checks.count(state, "records")
        self._stage.restore(state["stage"], self.layout)
        if self._join and state["join"]:
            self._join.restore(state["join"])
        elif self._join:
            self._join.skip(self._records)


def _fields(results: list[Detections]) -> Fields:
    scores, alerts, reasons = zip(*results, strict=True)
    return {
        "anomaly_score": np.concatenate(scores),
        "alert": np.concatenate(alerts),
        "reasons": [reason for own in reasons for reason in own],
    }
