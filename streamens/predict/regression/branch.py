"""The prediction branch for a number."""

import numpy as np
import pyarrow as pa

from streamens.config.schema import Config
from streamens.outcome import JudgedNumbers, Outcome
from streamens.predict.branch import PredictBranch, told, with_lessons
from streamens.predict.method import MethodMaker
from streamens.predict.regression.estimates import Estimates
from streamens.predict.regression.stage import NumberStage
from streamens.predict.stage import Work, joined
from streamens.records.events import Events
from streamens.records.features import Feature
from streamens.records.join import Schedule
from streamens.records.label_checks import RECORDS_FOR_LEAK, numeric_leaks
from streamens.records.parts import Part


class NumberBranch(PredictBranch[Estimates]):
    stage: NumberStage

    def __init__(self, config: Config, make_method: MethodMaker) -> None:
        super().__init__(config)
        self.stage = NumberStage(config.predict, config.seed, self._join.span, make_method)

    def run(
        self, events: Events, schedule: Schedule, parts: list[Part], outcome: Outcome
    ) -> tuple[dict[str, pa.Array], Outcome]:
        results = []
        for part in parts:
            due = part.share_of(schedule)
            results.append(self.stage.run(Work(part.features, due.lessons, part.carried, due.joined)))
        predictions = joined(results)
        said = predictions.scored
        columns = {"prediction": said.predicted, "lower": said.lower, "upper": said.upper}
        fields = {name: pa.array(column, mask=np.isnan(column)) for name, column in columns.items()}
        truth, judged = told(events, schedule, predictions)
        return fields, with_lessons(outcome, predictions)._replace(judged=JudgedNumbers(truth, *judged))

    def _warnings(self, records: int, layout: tuple[Feature, ...]) -> list[str]:
        latest = self.stage.latest(2 * RECORDS_FOR_LEAK)
        return numeric_leaks(latest.values, latest.labels, layout)
