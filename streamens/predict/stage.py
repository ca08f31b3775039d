"""The prediction stage: cuts a batch into runs for a method, and keeps what every method shares."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.config.predict import PredictSettings
from streamens.outcome import NO_CLASS, Drift, Insight
from streamens.predict.decision import PREDICTED, Policy, Tally, decide
from streamens.predict.drift import DriftDetector, moved_features
from streamens.predict.history import Chunk, History
from streamens.predict.importance import importance
from streamens.predict.method import NO_RECEIPT, SCORE, MethodMaker, Steps
from streamens.predict.recent import Recent, Refitting
from streamens.predict.registry import make_method
from streamens.predict.transfer.mixture import WarmStarted
from streamens.predict.transfer.panel import Panel
from streamens.records.arrays import grown
from streamens.records.features import Feature, Features
from streamens.records.lessons import CARRIED, Lessons
from streamens.records.receipts import MOST_AT_ONCE, SPARE_SLOT, Receipts
from streamens.state import State
from streamens_connectors.errors import ConfigError

SHAPING_KEYS = ("method", "members", "chunk_size", "window")  # stored models mean nothing if these change


class Guesses(NamedTuple):
    """What was said of some records, by class code."""

    probabilities: NDArray[np.float32]  # [record, class]
    classes: NDArray[np.int64]  # [record, 3]: the prediction, the majority class and the last label

    @classmethod
    def none(cls, records: int, classes: int) -> "Guesses":
        return cls(np.zeros((records, classes), dtype=np.float32), np.full((records, 3), NO_CLASS))


class Work(NamedTuple):
    """A batch for the stage."""

    features: Features
    lessons: Lessons
    carried: NDArray[np.float64]  # the features of each lesson that brings its own, in order
    recall: NDArray[np.bool_]  # for each lesson, whether to give back what was said of its record
    classes: int  # how many class codes there are, learnt or not
    positive: int  # a class code, or NO_CLASS


class Predictions(NamedTuple):
    """What came of a batch."""

    scored: Guesses  # one for each record
    recalled: Guesses  # one for each lesson, empty unless it was asked for
    waits: NDArray[np.int64]  # one for each lesson
    drifts: list[Drift]


class PredictStage:
    """Scores records and learns labels in exactly the order given, however they are batched."""

    def __init__(
        self, settings: PredictSettings, seed: int, span: int, make: MethodMaker = make_method
    ) -> None:
        self._settings = settings
        self._receipts = Receipts(span)
        self._history = History(settings.chunk_size)
        self._codes: list[
            int
        ] = []  # the methods number classes as they learn them, so that none is seen early
        self._tally = Tally(np.zeros(0, dtype=np.int64), np.zeros(1, dtype=np.int64))
        self.drift = DriftDetector()
        self.method = make(settings, seed, self._receipts)
        self._recent = Recent(settings.chunk_size) if isinstance(self.method, Refitting) else None

    def run(self, work: Work) -> Predictions:
        after, serial, answer = work.lessons
        records, lessons = len(work.features.values), len(after)
        scored_by = self._receipts.issued + after
        waits = np.where(serial == CARRIED, NO_RECEIPT, scored_by - serial - 1)
        out = Predictions(Guesses.none(records, work.classes), Guesses.none(lessons, work.classes), waits, [])

        # A run may begin with a label that brings a new class or its own features, but cannot pass one.
        codes, first_seen = np.unique(answer, return_index=True)
        new = [
            index
            for code, index in zip(codes.tolist(), first_seen.tolist(), strict=True)
            if code not in self._codes
        ]
        openers = sorted({*new, *np.flatnonzero(serial == CARRIED).tolist()}, reverse=True)
        carried = iter(work.carried)

        scored = taught = 0
        while scored < records or taught < lessons:
            if openers and openers[-1] == taught and after[taught] == scored:
                self._open_with(
                    int(answer[taught]), next(carried) if serial[openers.pop()] == CARRIED else None
                )
            training = taught + self._history.labels_until_training(scored_by[taught:])
            last_lesson = min(training, openers[-1] if openers else lessons)
            last_record = (
                after[training - 1] if last_lesson == training else [*after[last_lesson:][:1], records][0]
            )
            last_record = min(last_record, scored + MOST_AT_ONCE)
            refit = scored + self._recent.records_until_refit() if self._recent else records + 1
            last_record = min(last_record, refit)
            last_lesson = min(last_lesson, int(np.searchsorted(after, min(last_record + 1, refit))))

            self._run_steps(work, slice(scored, last_record), slice(taught, last_lesson), out)
            scored, taught = last_record, last_lesson
            if taught == training:
                self.method.train(self._history)
                self._history.mark_trained(self._receipts.issued)
            if scored == refit and self._codes and self._recent and isinstance(self.method, Refitting):
                self.method.refit(self._recent, self._history)
        return out

    @property
    def scored(self) -> int:
        return self._receipts.issued

    def steady_records(self) -> int:
        """How many of the next records can be peeked at."""
        return min(MOST_AT_ONCE, self._recent.records_until_refit()) if self._recent else MOST_AT_ONCE

    def peek(self, features: Features, classes: int) -> NDArray[np.float32]:
        """The probabilities that the next records would get, by class code, if no label came among them."""
        receipts, said = self._receipts, np.zeros((len(features.values), classes), dtype=np.float32)
        if self._codes:
            slots = receipts.slots(receipts.issued + np.arange(len(said)))
            values = receipts.column("values", np.float64, len(features.layout), fill=np.nan)
            probabilities = receipts.column("probabilities", np.float32, len(self._codes))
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

    def _open_with(self, code: int, carried: NDArray[np.float64] | None) -> None:
        self.open(code)
        if carried is not None:
            self._receipts.column("values", np.float64, len(carried), fill=np.nan)[SPARE_SLOT] = carried

    def _run_steps(self, work: Work, records: slice, lessons: slice, out: Predictions) -> None:
        receipts, codes = self._receipts, np.array([*self._codes, NO_CLASS])
        values = receipts.column("values", np.float64, len(work.features.layout), fill=np.nan)
        probabilities = receipts.column("probabilities", np.float32, len(self._codes))
        guesses = receipts.column("guesses", np.int16, 3, fill=NO_CLASS)
        truth = receipts.column("truth", np.int16, fill=NO_CLASS)

        after, serial, answer = (column[lessons] for column in work.lessons)
        usable = (serial == CARRIED) | (serial >= receipts.issued) | receipts.is_open(serial)
        lesson = np.arange(lessons.start, lessons.stop)[usable]
        taught = np.where(serial == CARRIED, SPARE_SLOT, receipts.slots(serial))[usable]
        labels = np.argsort(codes)[np.searchsorted(np.sort(codes), answer[usable])]
        scored = receipts.issue(records.stop - records.start)
        values[scored] = work.features.values[records]
        if self._recent:
            self._recent.add(work.features._replace(values=work.features.values[records]))
            self._recent.label(serial[usable], labels, len(self._codes))
        if not self._codes:
            return

        places = after[usable] - records.start + np.arange(len(taught))
        slot, label, wait = np.full((3, len(scored) + len(taught)), SCORE)
        slot[places], label[places], wait[places] = taught, labels, out.waits[lesson]
        slot[label == SCORE] = scored
        steps = Steps(slot, label, wait, values, probabilities, work.features.is_category)
        self.method.run(steps)
        decide(self._tally, self._policy(work.positive), steps, guesses)
        receipts.close(taught)
        truth[scored] = NO_CLASS
        truth[taught] = labels
        self._history.add(Chunk(values[taught], labels, steps.is_category, steps.classes))

        recall = work.recall[lesson]
        for target, rows, slots in (
            (out.scored, np.r_[records], scored),
            (out.recalled, lesson[recall], taught[recall]),
        ):
            target.probabilities[rows[:, None], codes[:-1]] = probabilities[slots]
            target.classes[rows] = codes[guesses[slots]]

        judged = np.flatnonzero(guesses[taught, PREDICTED] != NO_CLASS)
        for at, before, since in self.drift.observe(guesses[taught[judged], PREDICTED] != labels[judged]):
            moved = moved_features(self._history, len(taught) - 1 - judged[at], work.features.layout)
            record = receipts.issued - records.stop + work.lessons.after[lesson[judged[at]]]
            out.drifts.append(Drift(int(record), before, since, moved))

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
        return {
            "settings": self._shaping_settings(),
            "codes": self._codes,
            "tally": self._tally._asdict(),
            "receipts": self._receipts.state(),
            "history": self._history.state(),
            "recent": self._recent.state() if self._recent else None,
            "drift": self.drift.state(),
            "method": self.method.state(),
        }

    def restore(self, state: State) -> None:
        for key, now in self._shaping_settings().items():
            if (before := state["settings"][key]) != now:
                raise ConfigError(
                    f"predict.{key} is {now}, but the stored models were trained with {before}: "
                    "change it back, or start afresh"
                )
        self._codes = state["codes"]
        self._tally = Tally(**state["tally"])
        self._receipts.restore(state["receipts"])
        self._history.restore(state["history"])
        if self._recent:
            self._recent.restore(state["recent"])
        self.drift.restore(state["drift"])
        self.method.restore(state["method"])

    def _shaping_settings(self) -> dict[str, str]:
        return {key: repr(getattr(self._settings, key)) for key in SHAPING_KEYS}
