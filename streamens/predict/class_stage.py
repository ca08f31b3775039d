"""The stage for classes: their numbering, and the decision between them."""

import numpy as np
from numpy.typing import NDArray

from streamens.config.predict import PredictSettings
from streamens.outcome import NO_CLASS, Insight
from streamens.predict.decision import PREDICTED, Policy, Tally, decide
from streamens.predict.history import Chunk
from streamens.predict.importance import importance
from streamens.predict.ledger import Guesses, Ledger, read_out
from streamens.predict.method import SCORE, MethodMaker, Steps
from streamens.predict.recent import Recent, Refitting
from streamens.predict.registry import make_method
from streamens.predict.stage import Predictions, Run, Stage, Work, interleave
from streamens.predict.transfer.mixture import WarmStarted
from streamens.predict.transfer.panel import Panel
from streamens.records.arrays import grown
from streamens.records.features import Feature, Features
from streamens.records.lessons import Answers
from streamens.records.receipts import MOST_AT_ONCE
from streamens.state import State


class ClassStage(Stage[Guesses]):
    """It also keeps the latest records, for a method that learns from unlabelled ones."""

    def __init__(
        self, settings: PredictSettings, seed: int, span: int, make: MethodMaker = make_method
    ) -> None:
        super().__init__(settings, seed, span, make)
        self._codes: list[int] = []  # methods number classes as they learn them, so none is seen early
        self._tally = Tally(np.zeros(0, dtype=np.int64), np.zeros(1, dtype=np.int64))
        self._recent = Recent(settings.chunk_size) if isinstance(self.method, Refitting) else None

    def _nothing_said(self, records: int, work: Work) -> Guesses:
        return Guesses.none(records, work.classes)

    def _firsts(self, answers: Answers) -> list[int]:
        new = set(np.flatnonzero(np.bincount(answers)).tolist()).difference(self._codes)
        return [int(np.argmax(answers == code)) for code in new]

    def _meet(self, answer: float) -> None:
        self.open(int(answer))

    def _records_until_refit(self) -> int | None:
        return self._recent.records_until_refit() if self._recent else None

    def _refit(self) -> None:
        if self._codes and self._recent and isinstance(self.method, Refitting):
            self.method.refit(self._recent, self._history)

    def steady_records(self) -> int:
        """How many of the next records can be peeked at."""
        return min(MOST_AT_ONCE, self._recent.records_until_refit()) if self._recent else MOST_AT_ONCE

    def peek(self, features: Features, classes: int) -> NDArray[np.float32]:
        """The probabilities that the next records would get, by class code, if no label came among them."""
        receipts, said = self._receipts, np.zeros((len(features.values), classes), dtype=np.float32)
        if self._codes:
            slots = receipts.slots(receipts.issued + np.arange(len(said)))
            values, probabilities, *_ = Ledger.of(receipts, len(features.layout), len(self._codes))
            values[slots], scoring = features.values, np.full(len(slots), SCORE)
            self.method.run(Steps(slots, scoring, scoring, values, probabilities, features.is_category))
            said[:, self._codes] = probabilities[slots]
        return said

    def borrow(self, panel: Panel, seed: int) -> None:
        """Mix the panel's opinions with the method's. This comes before any record, and before `restore`."""
        self.method = WarmStarted(self.method, panel, seed, self._receipts)
        self._recent = Recent(self._settings.chunk_size)

    def open(self, code: int, labels: int = 0) -> None:
        """Let a class be predicted. It counts as having had so many more labels."""
        if code not in self._codes:
            self._codes.append(code)
            self._tally = self._tally._replace(counts=grown(self._tally.counts, (len(self._codes),)))
        self._tally.counts[self.number_of(code)] += labels

    def number_of(self, code: int) -> int:
        """What the method calls a class, or NO_CLASS if it is not open yet."""
        return self._codes.index(code) if code in self._codes else NO_CLASS

    def _run(self, run: Run, work: Work, out: Predictions[Guesses]) -> None:
        features, scored, lessons, slots = run.features, run.scored, run.lessons, run.slots
        ledger = Ledger.of(self._receipts, len(features.layout), len(self._codes))
        codes, numbers = np.array(self._codes, dtype=np.int64), np.empty(work.classes, dtype=np.int64)
        numbers[codes] = np.arange(len(codes))
        labels = numbers[work.lessons.answer[lessons]]
        if self._recent:
            self._recent.add(features)
            self._recent.label(work.lessons.serial[lessons], labels, len(codes))
        if not self._codes:
            return

        ledger.truth[scored], ledger.truth[slots] = NO_CLASS, labels
        slot, label, wait = interleave(scored, run.after, slots, labels, out.waits[lessons])
        steps = Steps(slot, label, wait, ledger.values, ledger.probabilities, features.is_category)
        self.method.run(steps)
        decide(self._tally, self._policy(work.positive), steps, ledger.guesses)
        read_out(ledger, codes, scored, np.arange(run.records.start, run.records.stop), out.scored)
        if (recall := work.recall[lessons]).any():
            read_out(ledger, codes, slots[recall], lessons[recall], out.recalled)
        self._history.add(Chunk(ledger.values.take(slots, axis=0), labels, steps.is_category, len(codes)))
        predicted = ledger.guesses[:, PREDICTED][slots]
        wrong = predicted != labels
        out.drifts.extend(self._drifts(run, wrong, np.where(predicted == NO_CLASS, np.nan, wrong)))

    def _policy(self, positive: int) -> Policy:
        threshold = self._settings.threshold
        balanced = self._settings.class_weight == "balanced"
        if threshold is None or positive not in self._codes:
            return Policy(balanced, NO_CLASS, 0.0)
        return Policy(balanced, self._codes.index(positive), threshold)

    def insight(self, layout: tuple[Feature, ...]) -> Insight:
        """The guesses are those in receipts that have been answered and not yet reused."""
        if not self._history.learnt:
            return Insight({}, [], np.empty((0, 0), dtype=np.int64), np.empty(0, dtype=np.int64))
        truth = self._receipts["truth"]
        slots = np.flatnonzero((truth != NO_CLASS) & (self._receipts["guesses"][:, PREDICTED] != NO_CLASS))
        guesses, codes = self.method.guesses(slots), np.array(self._codes)
        said = np.array([*guesses.values()], dtype=np.int64).reshape(len(guesses), len(slots)).T
        shares = importance(self._history.latest(self._history.learnt), layout)
        return Insight(shares, list(guesses), codes[said], codes[truth[slots]])

    def state(self) -> State:
        recent = self._recent.state() if self._recent else None
        return super().state() | {"codes": self._codes, "tally": self._tally._asdict(), "recent": recent}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._codes, self._tally = state["codes"], Tally(**state["tally"])
        if self._recent:
            self._recent.restore(state["recent"])
