"""Running figures for a classifier that predicts each record before it learns from it."""

from copy import copy
from statistics import fmean

import numpy as np

from streamens.arrays import grown
from streamens.evaluation.ranking import Ranking
from streamens.evaluation.summary import ClassFigures, PositiveFigures, PredictionFigures, ratio
from streamens.outcome import NO_CLASS, Judged
from streamens.state.state import State

# A class's first record is given no probability at all; without a floor it would make the loss infinite.
LEAST_PROBABILITY = 1e-7
# Losses are summed as whole numbers of this unit, so that the order of the additions cannot matter.
LOSS_UNIT = 2.0**-30


class PredictionScores:
    """Counts by class, from which every figure follows. A record with no prediction is wrong."""

    def __init__(self, positive: str | None = None) -> None:
        self._positive = positive
        self._positive_code = NO_CLASS
        self._classes: list[str] = []
        self._unpredicted = np.zeros(0, dtype=np.int64)  # by class
        self._by_class = np.zeros((3, 0), dtype=np.int64)  # records, predictions and right predictions
        self._sums = {"majority": 0, "no_change": 0, "loss": 0}
        self._ranking = Ranking()

    @property
    def ranking(self) -> Ranking:
        """Of the positive class's odds."""
        return self._ranking

    @property
    def classes(self) -> list[str]:
        """All that labels have named, judged or not."""
        return self._classes

    @property
    def has_positive(self) -> bool:
        return self._positive_code != NO_CLASS

    def add(self, judged: Judged, sign: int = 1) -> None:
        """With a sign of -1, it takes these judgements back."""
        truth, predicted = judged.truth, judged.predicted
        self._classes, self._positive_code = list(judged.classes), judged.positive
        if new := len(self._classes) - self._by_class.shape[1]:
            self._by_class = np.pad(self._by_class, ((0, 0), (0, new)))
        unpredicted = np.bincount(truth[predicted == NO_CLASS], minlength=len(self._classes))
        self._unpredicted = grown(self._unpredicted, unpredicted.shape) + sign * unpredicted
        answered = np.flatnonzero(predicted != NO_CLASS)
        tallied = truth, predicted[answered], truth[truth == predicted]
        for counts, codes in zip(self._by_class, tallied, strict=True):
            counts += sign * np.bincount(codes, minlength=len(counts))
        self._sums["majority"] += sign * int(np.count_nonzero(truth == judged.majority))
        self._sums["no_change"] += sign * int(np.count_nonzero(truth == judged.no_change))

        of_truth = judged.probabilities[answered, truth[answered]].astype(np.float64)
        losses = -np.log(of_truth.clip(LEAST_PROBABILITY, 1))
        self._sums["loss"] += sign * int(np.rint(losses / LOSS_UNIT).astype(np.int64).sum())
        if self._positive is not None:
            self._rank(judged, sign)

    def _rank(self, judged: Judged, sign: int) -> None:
        if judged.positive == NO_CLASS:
            probability = np.zeros(len(judged.truth))
        else:
            probability = judged.probabilities[:, judged.positive].astype(np.float64).clip(0, 1)
        with np.errstate(divide="ignore"):  # odds tell probabilities apart near 1 as finely as near 0
            self._ranking.add(probability / (1 - probability), judged.truth == judged.positive, sign)

    def predicted_only(self) -> "PredictionScores":
        """A view that leaves out the records with no prediction."""
        view, unpredicted = copy(self), self._unpredicted
        view._by_class = np.vstack([self._by_class[0] - unpredicted, self._by_class[1:]])
        positives = 0 if self._positive_code == NO_CLASS else int(unpredicted[self._positive_code])
        view._ranking = self._ranking.less_zeros(int(unpredicted.sum()) - positives, positives)
        return view

    def figures(self) -> PredictionFigures:
        records, predictions, right = self._by_class.tolist()
        judged, hits = sum(records), sum(right)
        by_chance = sum(a * b for a, b in zip(records, predictions, strict=True))
        classes = [
            ClassFigures(name, count, ratio(hit, said), ratio(hit, count), 2 * hit / (count + said))
            for name, count, said, hit in zip(self._classes, records, predictions, right, strict=True)
            if count or said
        ]
        recalls = [each.recall for each in classes if each.recall is not None]
        return PredictionFigures(
            judged=judged,
            unpredicted=judged - sum(predictions),
            accuracy=ratio(hits, judged),
            balanced_accuracy=fmean(recalls) if recalls else None,
            macro_f1=fmean(each.f1 for each in classes) if classes else None,
            kappa=ratio(hits * judged - by_chance, judged * judged - by_chance),
            kappa_temporal=ratio(hits - self._sums["no_change"], judged - self._sums["no_change"]),
            log_loss=ratio(self._sums["loss"] * LOSS_UNIT, sum(predictions)),
            majority_accuracy=ratio(self._sums["majority"], judged),
            no_change_accuracy=ratio(self._sums["no_change"], judged),
            positive=self._positive_figures(),
            classes=sorted(classes, key=lambda each: (-each.records, each.name)),
        )

    def _positive_figures(self) -> PositiveFigures | None:
        if self._positive is None:
            return None
        seen = self._positive_code != NO_CLASS
        records, said, right = self._by_class[:, self._positive_code].tolist() if seen else (0, 0, 0)
        return PositiveFigures(
            name=self._positive,
            records=records,
            precision=ratio(right, said),
            recall=ratio(right, records),
            average_precision=self._ranking.average_precision(),
            roc_auc=self._ranking.roc_auc(),
        )

    def state(self) -> State:
        return {
            "positive": self._positive,
            "positive_code": int(self._positive_code),
            "classes": self._classes,
            "by_class": self._by_class,
            "unpredicted": self._unpredicted,
            "sums": self._sums,
            "ranking": self._ranking.state(),
        }

    def restore(self, state: State) -> None:
        self._classes, self._by_class, self._sums = state["classes"], state["by_class"], state["sums"]
        self._unpredicted = state["unpredicted"]
        if state["positive"] == self._positive:
            self._positive_code = state["positive_code"]
            self._ranking.restore(state["ranking"])
