"""The prediction stage: cuts a batch into runs for a method, and keeps what every task shares."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from streamens.config.predict import PredictSettings
from streamens.kernel import kernel
from streamens.outcome import NO_CLASS, Drift, Insight
from streamens.predict.drift import DriftDetector, moved_features
from streamens.predict.history import History
from streamens.predict.method import NO_RECEIPT, SCORE, MethodMaker
from streamens.records.arrays import put_rows
from streamens.records.features import Feature, Features
from streamens.records.lessons import CARRIED, Answers, Lessons
from streamens.records.receipts import MOST_AT_ONCE, SPARE_SLOT, Receipts
from streamens.state import State, refuse_change

# Stored models mean nothing if these change.
SHAPING_KEYS = ("task", "method", "members", "chunk_size", "window", "predictions", "cluster_ids")

Said = TypeVar("Said", bound=tuple[Any, ...])  # a named tuple of arrays, each with a row for each record


class Work(NamedTuple):
    """A batch for the stage."""

    features: Features
    lessons: Lessons
    carried: NDArray[np.float64]  # the features of each lesson that brings its own, in order
    recall: NDArray[np.bool_]  # for each lesson, whether to give back what was said of its record
    classes: int = 0  # how many class codes there are, learnt or not
    positive: int = NO_CLASS  # a class code


class Predictions(NamedTuple, Generic[Said]):
    """What came of a batch."""

    scored: Said  # a row for each record
    recalled: Said  # a row for each lesson, empty unless it was asked for
    waits: NDArray[np.int64]  # one for each lesson
    drifts: list[Drift]


class Run(NamedTuple):
    """Records and labels between which no model is trained."""

    records: slice  # of the batch's
    features: Features  # theirs
    scored: NDArray[np.int64]  # their slots in the receipts
    lessons: NDArray[np.int64]  # places among the batch's
    slots: NDArray[np.int64]  # where their receipts are
    after: NDArray[np.int64]  # how many of the run's records are scored before each


class Stage(Generic[Said]):
    """Scores records and learns labels in exactly the order given, however they are batched."""

    def __init__(self, settings: PredictSettings, seed: int, span: int, make: MethodMaker) -> None:
        self._settings = settings
        self._receipts = Receipts(span)
        self._history = History(settings.chunk_size)
        self.drift = DriftDetector()
        self.method = make(settings, seed, self._receipts)

    @property
    def scored(self) -> int:
        return self._receipts.issued

    def run(self, work: Work) -> Predictions[Said]:
        receipts, (after, serial, answer) = self._receipts, work.lessons
        records, carried = len(work.features.values), iter(work.carried)
        waits = np.where(serial == CARRIED, NO_RECEIPT, receipts.issued + after - serial - 1)
        out = Predictions(self._nothing_said(records, work), self._nothing_said(len(after), work), waits, [])
        values = receipts.column("values", np.float64, len(work.features.layout), fill=np.nan)

        usable = np.flatnonzero((serial == CARRIED) | (serial >= receipts.issued) | receipts.is_open(serial))
        after, serial, answer = after[usable], serial[usable], answer[usable]
        slots = np.where(serial == CARRIED, SPARE_SLOT, receipts.slots(serial))
        scored_by, openers = receipts.issued + after, self._openers(serial, answer)

        scored = taught = 0
        while scored < records or taught < len(after):
            if openers[-1] == taught < len(after) and after[taught] == scored:
                self._meet(answer[taught])
                if serial[openers.pop()] == CARRIED:
                    values[SPARE_SLOT] = next(carried)

            # A run ends with the label that completes a chunk or the record that is due a refit, or else
            # just before the next opener.
            training = taught + self._history.labels_until_training(scored_by[taught:])
            refit = scored + (self._records_until_refit() or records + 1)
            last = min(training - 1, openers[-1])
            stop = min(int(after[last]) if last < len(after) else records, scored + MOST_AT_ONCE, refit)
            due = min(training, openers[-1], int(after.searchsorted(min(stop + 1, refit))))

            features = work.features._replace(values=work.features.values[scored:stop])
            issued, own = receipts.issue(stop - scored), slice(taught, due)
            put_rows(values, issued, features.values)
            run = Run(slice(scored, stop), features, issued, usable[own], slots[own], after[own] - scored)
            self._run(run, work, out)
            receipts.close(run.slots)
            scored, taught = stop, due
            if taught == training:
                self.method.train(self._history)
                self._history.mark_trained(receipts.issued)
            if scored == refit:
                self._refit()
        return out

    def _openers(self, serial: NDArray[np.int64], answer: Answers) -> list[int]:
        """The lessons that can only begin a run, since they bring something new or their own features.

        They are listed from the end, after the number of lessons itself.
        """
        is_opener = serial == CARRIED
        is_opener[self._firsts(answer)] = True
        return [len(serial), *np.flatnonzero(is_opener)[::-1].tolist()]

    def _drifts(self, run: Run, wrong: NDArray[np.bool_], sizes: NDArray[np.float64]) -> Iterator[Drift]:
        """From the errors on the run's lessons, which must be in the history by now."""
        earlier = self.scored - len(run.scored)
        for at, before, lately in self.drift.observe(wrong, sizes):
            moved = moved_features(self._history, len(wrong) - 1 - at, run.features.layout)
            yield Drift(earlier + int(run.after[at]), before, lately, moved)

    def _nothing_said(self, records: int, work: Work) -> Said:
        raise NotImplementedError

    def _firsts(self, answers: Answers) -> list[int]:
        """The places of the answers that change what can be predicted."""
        raise NotImplementedError

    def _meet(self, answer: float) -> None:
        """Prepare for a run that begins with this answer."""

    def _run(self, run: Run, work: Work, out: Predictions[Said]) -> None:
        """Take the run through the method, add its labels to the history, and fill in its part of `out`."""
        raise NotImplementedError

    def _records_until_refit(self) -> int | None:
        return None

    def _refit(self) -> None:
        """Called after so many records."""

    def insight(self, layout: tuple[Feature, ...]) -> Insight:
        raise NotImplementedError

    def state(self) -> State:
        return {
            "settings": {key: getattr(self._settings, key) for key in SHAPING_KEYS},
            "receipts": self._receipts.state(),
            "history": self._history.state(),
            "drift": self.drift.state(),
            "method": self.method.state(),
        }

    def check(self, state: State) -> None:
        """Refuse a state that was trained under other settings."""
        for key in SHAPING_KEYS:
            refuse_change(f"predict.{key}", getattr(self._settings, key), state["settings"][key])

    def restore(self, state: State) -> None:
        self._receipts.restore(state["receipts"])
        self._history.restore(state["history"])
        self.drift.restore(state["drift"])
        self.method.restore(state["method"])


@kernel
def interleave(
    scored: NDArray[np.int64],
    after: NDArray[np.int64],
    slots: NDArray[np.int64],
    labels: NDArray[np.int64],
    waits: NDArray[np.int64],
) -> NDArray[np.int64]:
    """Merge a run's records and labels into steps: three rows, of slots, labels and waits."""
    steps = np.full((3, len(scored) + len(slots)), SCORE)
    record = lesson = 0
    for step in range(steps.shape[1]):
        if lesson < len(slots) and after[lesson] <= record:
            steps[0, step], steps[1, step], steps[2, step] = slots[lesson], labels[lesson], waits[lesson]
            lesson += 1
        else:
            steps[0, step] = scored[record]
            record += 1
    return steps


def joined(parts: Sequence[Predictions[Said]]) -> Predictions[Said]:
    """The predictions for consecutive parts of a batch, as one."""
    if len(parts) == 1:
        return parts[0]
    scored, recalled, waits, drifts = zip(*parts, strict=True)
    return Predictions(stacked(*scored), stacked(*recalled), np.concatenate(waits), list(chain(*drifts)))


def stacked(*parts: Said) -> Said:
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))
