"""The stage for a number: baselines and an interval around whatever the method says."""

import numpy as np

from streamens.config.predict import PredictSettings
from streamens.outcome import Insight
from streamens.predict.drift import DriftDetector
from streamens.predict.history import Chunk
from streamens.predict.importance import importance
from streamens.predict.method import MethodMaker
from streamens.predict.regression.baselines import believable, no_labels, note_baselines
from streamens.predict.regression.estimates import Estimates
from streamens.predict.regression.interval import Errors, bound
from streamens.predict.regression.steps import NumberSteps
from streamens.predict.stage import Predictions, Run, Stage, Work, interleave
from streamens.records.features import Feature
from streamens.records.lessons import Answers
from streamens.state import State

LEAST_GROWTH = 1.4  # errors that come in runs miss their intervals in runs too, with no drift at all


class NumberStage(Stage[Estimates]):
    """Methods learn believable labels. The baselines, the interval and the drift test see the true ones."""

    def __init__(self, settings: PredictSettings, seed: int, span: int, make: MethodMaker) -> None:
        super().__init__(settings, seed, span, make)
        self.drift = DriftDetector(LEAST_GROWTH)
        self._tally = no_labels()
        self._errors = Errors.none()

    def latest(self, count: int) -> Chunk:
        return self._history.latest(count)

    def _nothing_said(self, records: int, work: Work) -> Estimates:
        return Estimates.none(records)

    def _firsts(self, answers: Answers) -> list[int]:
        return [0] if len(answers) and not self._history.learnt else []

    def _run(self, run: Run, work: Work, out: Predictions[Estimates]) -> None:
        if not (self._history.learnt or len(run.lessons)):
            return
        said, values = Estimates.kept_in(self._receipts), self._receipts["values"]
        labels, is_category = work.lessons.answer[run.lessons], run.features.is_category
        believed = believable(self._tally, labels)
        places = np.arange(len(labels))
        slot, lesson, wait = interleave(run.scored, run.after, run.slots, places, out.waits[run.lessons])
        true, learnt = (np.append(each, np.nan)[lesson] for each in (labels, believed))  # SCORE is the last
        steps = NumberSteps(slot, true, wait, values, said.predicted, is_category)

        note_baselines(self._tally, steps, said.mean, said.last_value)
        said.predicted[run.scored] = said.mean[run.scored]
        self.method.run(steps._replace(target=learnt))
        bound(self._errors, steps, said)

        said.copy_to(out.scored, run.records, run.scored)
        if (recall := work.recall[run.lessons]).any():
            said.copy_to(out.recalled, run.lessons[recall], run.slots[recall])
        truth = self._receipts.column("truth", np.float64, fill=np.nan)
        truth[run.scored], truth[run.slots] = np.nan, labels
        self._history.add(Chunk(values.take(run.slots, axis=0), believed, is_category, classes=0))
        predicted, lower, upper, *_ = (each[run.slots] for each in said)
        sizes = np.where(np.isnan(lower), np.nan, np.abs(labels - predicted))
        out.drifts.extend(self._drifts(run, (labels < lower) | (labels > upper), sizes))

    def insight(self, layout: tuple[Feature, ...]) -> Insight:
        """The guesses are those in receipts that have been answered and not yet reused."""
        if not self._history.learnt:
            return Insight({}, [], np.empty((0, 0)), np.empty(0))
        truth = self._receipts["truth"]
        slots = np.flatnonzero(~np.isnan(truth + self._receipts["predicted"]))
        guesses = self.method.guesses(slots)
        said = np.array([*guesses.values()]).reshape(len(guesses), len(slots)).T
        shares = importance(self._history.latest(self._history.learnt), layout)
        return Insight(shares, list(guesses), said, truth[slots])

    def state(self) -> State:
        return super().state() | {"tally": self._tally, "errors": self._errors._asdict()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._tally, self._errors = state["tally"], Errors(**state["errors"])
