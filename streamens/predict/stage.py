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
from streamens.predict.ledger import Guesses, Ledger, Taught, enter, read_out
from streamens.predict.method import NO_RECEIPT, SCORE, MethodMaker, Steps
from streamens.predict.recent import Recent, Refitting
from streamens.predict.registry import make_method
from streamens.predict.transfer.mixture import WarmStarted
from streamens.predict.transfer.panel import Panel
from streamens.records.arrays import grown, put_rows
from streamens.records.features import Feature, Features
from streamens.records.lessons import CARRIED, Lessons
from streamens.records.receipts import MOST_AT_ONCE, SPARE_SLOT, Receipts
from streamens.state import State
from streamens_connectors.errors import ConfigError

SHAPING_KEYS = ("method", "members", "chunk_size", "window")  # stored models mean nothing if these change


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
        self._codes: list[int] = []  # methods number classes as they learn them, so none is seen early
        self._tally = Tally(np.zeros(0, dtype=np.int64), np.zeros(1, dtype=np.int64))
        self.drift = DriftDetector()
        self.method = make(settings, seed, self._receipts)
        self._recent = Recent(settings.chunk_size) if isinstance(self.method, Refitting) else None

    def run(self, work: Work) -> Predictions:
        receipts, (after, serial, answer) = self._receipts, work.lessons
        records, carried = len(work.features.values), iter(work.carried)
        waits = np.where(serial == CARRIED, NO_RECEIPT, receipts.issued + after - serial - 1)
        out = Predictions(
            Guesses.none(records, work.classes), Guesses.none(len(after), work.classes), waits, []
        )

        usable = np.flatnonzero((serial == CARRIED) | (serial >= receipts.issued) | receipts.is_open(serial))
        after, serial, answer = after[usable], serial[usable], answer[usable]
        slots = np.where(serial == CARRIED, SPARE_SLOT, receipts.slots(serial))
        scored_by, openers = receipts.issued + after, self._openers(serial, answer)

        scored = taught = 0
        while scored < records or taught < len(after):
            if openers[-1] == taught < len(after) and after[taught] == scored:
                features = next(carried) if serial[openers.pop()] == CARRIED else None
                self._open_with(int(answer[taught]), features)

            # A run ends with the label that completes a chunk or the record that is due a refit, or else
            # just before the next opener.
            training = taught + self._history.labels_until_training(scored_by[taught:])
            refit = scored + self._recent.records_until_refit() if self._recent else records + 1
            last = min(training - 1, openers[-1])
            stop = min(int(after[last]) if last < len(after) else records, scored + MOST_AT_ONCE, refit)
            due = min(training, openers[-1], int(after.searchsorted(min(stop + 1, refit))))

            self._run_steps(work, slice(scored, stop), usable[taught:due], slots[taught:due], out)
            scored, taught = stop, due
            if taught == training:
                self.method.train(self._history)
                self._history.mark_trained(receipts.issued)
            if scored == refit and self._codes and self._recent and isinstance(self.method, Refitting):
                self.method.refit(self._recent, self._history)
        return out

    def _openers(self, serial: NDArray[np.int64], answer: NDArray[np.int64]) -> list[int]:
        """The lessons that can only begin a run, since they bring a new class or their own features.

        They are listed from the end, after the number of lessons itself.
        """
        is_opener = serial == CARRIED
        for code in set(np.flatnonzero(np.bincount(answer)).tolist()).difference(self._codes):
            is_opener[np.argmax(answer == code)] = True
        return [len(serial), *np.flatnonzero(is_opener)[::-1].tolist()]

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

    def _open_with(self, code: int, carried: NDArray[np.float64] | None) -> None:
        self.open(code)
        if carried is not None:
            self._receipts.column("values", np.float64, len(carried), fill=np.nan)[SPARE_SLOT] = carried

    def _run_steps(
        self,
        work: Work,
        records: slice,
        lessons: NDArray[np.int64],
        slots: NDArray[np.int64],
        out: Predictions,
    ) -> None:
        """`lessons` are places in the batch's, and `slots` are where their receipts are."""
        features = work.features._replace(values=work.features.values[records])
        ledger = Ledger.of(self._receipts, len(features.layout), len(self._codes))
        codes, numbers = np.array(self._codes, dtype=np.int64), np.empty(work.classes, dtype=np.int64)
        numbers[codes] = np.arange(len(codes))
        labels, after = numbers[work.lessons.answer[lessons]], work.lessons.after[lessons] - records.start
        earlier = self._receipts.issued
        scored = self._receipts.issue(len(features.values))
        put_rows(ledger.values, scored, features.values)
        if self._recent:
            self._recent.add(features)
            self._recent.label(work.lessons.serial[lessons], labels, len(codes))
        if not self._codes:
            return

        slot, label, wait = enter(ledger, scored, Taught(after, slots, labels, out.waits[lessons]))
        steps = Steps(slot, label, wait, ledger.values, ledger.probabilities, features.is_category)
        self.method.run(steps)
        decide(self._tally, self._policy(work.positive), steps, ledger.guesses)
        read_out(ledger, codes, scored, np.arange(records.start, records.stop), out.scored)
        if (recall := work.recall[lessons]).any():
            read_out(ledger, codes, slots[recall], lessons[recall], out.recalled)
        self._receipts.close(slots)
        self._history.add(Chunk(ledger.values.take(slots, axis=0), labels, steps.is_category, len(codes)))

        for at, before, lately in self.drift.observe(ledger.guesses[:, PREDICTED][slots], labels):
            moved = moved_features(self._history, len(labels) - 1 - at, features.layout)
            out.drifts.append(Drift(earlier + int(after[at]), before, lately, moved))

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
