"""Plans for one record: the stages' own kernels, bound in advance to arrays that are filled for each record.

As a batch of one, a record pays for a hundred allocations and checks. A plan pays for them once, and is
dropped whenever a batch goes the usual way, since that may replace a stage's arrays.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streamens.arrays import Floats
from streamens.compiled.bound import Call, call_all
from streamens.decisions.stage import Decided, DecisionStage
from streamens.decisions.task import Predictions
from streamens.features.entities.stage import EntityFeatures
from streamens.features.matrix import Feature, Features
from streamens.features.monitor import NO_SCORES, InputMonitor
from streamens.features.texts import TEXT_BYTES
from streamens.features.work import Work
from streamens.models.number_targets import NumberTargets
from streamens.models.stage import ModelStage
from streamens.models.targets import ClassTargets
from streamens.outcome import NO_CLASS
from streamens.stream.intake import untimed
from streamens.stream.join import Join, Joined
from streamens.stream.operations import LEARN, NOTE, SELF_CONTAINED, scoring
from streamens.stream.pending import Pending

MOST_OPERATIONS = 4  # that one event may lead to, and still go by a plan


class Plan:
    def __reduce__(self) -> tuple[Any, ...]:
        """A copy would be bound to the original's arrays, so it gets no plan."""
        return type(None), ()


class Stages(NamedTuple):
    layout: tuple[Feature, ...]
    pending: Pending
    targets: ClassTargets | NumberTargets
    entities: EntityFeatures
    models: ModelStage
    monitor: InputMonitor
    decisions: DecisionStage
    positive: int  # the output whose scores are watched, or NO_CLASS


class ScorePlan(Plan):
    """From a record's features to the model's prediction, with nothing kept."""

    def __init__(self, stages: Stages, serial: int) -> None:
        values, codes = np.empty((2, 1, len(stages.layout)))
        self._text, operations = np.zeros((1, TEXT_BYTES), np.uint8), scoring(1, serial)
        work = Work(operations, values, Features(values, stages.layout, codes, self._text))
        self.work, describing = stages.entities.bind(stages.targets.preview(work), learns=False)
        prior = stages.targets.prior(self.work, stages.models.model.schema.outputs)
        self.out, self._values, self._codes, self._time = prior.copy(), values, codes, operations["time"]
        scoring_calls = stages.models.bind_score(self.work, self.out)
        self._calls: list[Call] = [*describing, partial(np.copyto, self.out, prior), *scoring_calls]
        self._decide = stages.decisions.task.bind(self.work, self.out)

    def run(self, features: Features, time: float) -> Predictions:
        self._values[:], self._time[0] = features.values, time
        self._codes[:] = features.values if features.codes is None else features.codes
        self._text[:] = 0 if features.text is None else features.text
        call_all(self._calls)
        return self._decide()


class _Step(NamedTuple):
    """For a given count of operations."""

    operations: Any  # their bytes
    row: Floats
    calls: list[Call]
    decide: Callable[[], Decided]


class StepPlan(Plan):
    """Scoring and learning, for an event that brings nothing new: no class, entity, text or correction."""

    def __init__(self, stages: Stages) -> None:
        assert isinstance(stages.targets, ClassTargets)
        self._stages, self._targets = stages, stages.targets
        self._steps: dict[int, _Step] = {}
        self._labels_left = min(stages.targets.labels_until_review(), stages.models.history.room)
        self._records_left, self._first_in_ring = stages.pending.steady_span()

    def run(self, joined: Joined, features: Features) -> Decided | None:
        """None, with nothing done, if the event must go the usual way."""
        operations, stages = joined.operations, self._stages
        if not 0 < len(operations) <= MOST_OPERATIONS or features.layout is not stages.layout:
            return None
        kinds, serials = operations["kind"].tolist(), operations["serial"].tolist()
        labels = kinds.count(LEARN)
        self._labels_left -= labels
        self._records_left -= len(kinds) - labels
        if (
            NOTE in kinds
            or min(self._labels_left, self._records_left) < 0
            or (self._first_in_ring and any(SELF_CONTAINED < each < self._first_in_ring for each in serials))
            or not (self._targets.knows_every_class() and stages.entities.is_idle(features))
        ):
            return None
        step = self._steps.get(len(kinds)) or self._steps.setdefault(len(kinds), self._bind(len(kinds)))
        step.operations[:] = operations.view(np.uint8)
        if len(features.values):
            step.row[:] = features.values
        call_all(step.calls)
        stages.pending.move_on(len(kinds) - labels, joined.oldest)
        return step.decide()

    def _bind(self, count: int) -> _Step:
        layout, pending, _, _, models, monitor, decisions, positive = self._stages
        operations, values = scoring(count), np.full((1 + count, len(layout)), np.nan)
        work = Work(operations, values, Features(values[:1], layout))
        prior = self._targets.prior(work, models.model.schema.outputs)
        out, scores = prior.copy(), NO_SCORES if positive == NO_CLASS else np.empty(count, np.float32)
        calls: list[Call] = [
            *pending.bind(operations, values),
            self._targets.bind(operations),
            models.history.bind(operations, values),
            partial(np.copyto, out, prior),
            models.bind_advance(work, out),
            *([partial(np.copyto, scores, out[:, positive])] if len(scores) else []),
            monitor.bind(work, scores)[1],
        ]
        return _Step(
            operations.view(np.uint8), values[:1], calls, decisions.bind(work, out, models.history.at)
        )


class EventPlan(Plan):
    """Intake and the join, for an event that has no time and no fields with a role but its id and label."""

    def __init__(self, join: Join) -> None:
        self.admitted = untimed(np.zeros(1, np.int64), np.empty(1), np.empty(1, np.bool_))
        self._join = join.bind(self.admitted, self.admitted.labels)

    def run(self, id_: int, label: float, is_record: bool) -> Joined:
        admitted = self.admitted
        admitted.ids[0], admitted.labels[0], admitted.is_record[0] = id_, label, is_record
        return self._join()
