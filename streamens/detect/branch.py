"""The pipeline's anomaly branch: feedback is joined, and each part of a batch goes through the stage."""

import numpy as np
import pyarrow as pa

from streamens.config.schema import Config
from streamens.detect.stage import AnomalyStage
from streamens.outcome import Status
from streamens.records.events import Events
from streamens.records.join import Join
from streamens.records.lessons import Lessons
from streamens.records.parts import Part
from streamens.state import State


class AnomalyBranch:
    """Everything that exists only when anomaly detection is on."""

    def __init__(self, config: Config) -> None:
        self._records = 0
        has_feedback = config.anomaly.feedback is not None
        self._join = Join(config.labels, config.event is not None, config.seed) if has_feedback else None
        self._stage = AnomalyStage(config, self._join.span + 1 if self._join else 0)

    def run(self, events: Events, records: pa.Table, parts: list[Part]) -> dict[str, pa.Array]:
        """The output fields."""
        schedule = self._join and self._join.schedule(
            events, events.feedback, np.zeros_like(events.is_record)
        )
        results = [
            self._stage.run(
                part.features,
                records[part.records],
                part.share_of(schedule).lessons if schedule else Lessons.none(),
            )
            for part in parts
        ]
        self._records += records.num_rows
        scores, alerts, reasons = zip(*results, strict=True)
        score = np.concatenate(scores)
        return {
            "anomaly_score": pa.array(score, mask=np.isnan(score)),
            "alert": pa.array(np.concatenate(alerts)),
            "reasons": pa.concat_arrays(reasons),
        }

    def describe(self, status: Status) -> Status:
        return status._replace(
            voters=self._stage.voters(),
            feedback_outcomes=self._join.outcomes() if self._join else {},
            over_cap=status.over_cap | self._stage.over_cap(),
        )

    def state(self) -> State:
        return {
            "records": self._records,
            "join": self._join and self._join.state(),
            "stage": self._stage.state(),
        }

    def restore(self, state: State) -> None:
        self._records = state["records"]
        self._stage.restore(state["stage"])
        if self._join and state["join"]:
            self._join.restore(state["join"])
        elif self._join:
            self._join.records = self._records
