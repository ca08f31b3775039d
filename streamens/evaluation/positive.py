"""The figures that lead with `--positive`: those of the records that came after the first label."""

import numpy as np

from streamens.evaluation.prediction import PredictionScores
from streamens.evaluation.ranking import Ranking
from streamens.evaluation.summary import CurvePoint, PredictionFigures, Summary
from streamens.evaluation.wording import counted, percent

CURVE_POINTS = 100
RECALLS_LISTED = 0.1, 0.25, 0.5, 0.75, 0.9


def prediction_figures(scores: PredictionScores) -> PredictionFigures:
    """With a positive class, the records that had no prediction are left out, unless none had one."""
    whole = scores.figures()
    if not whole.positive or whole.unpredicted == whole.judged:
        return whole
    predicted = scores.predicted_only()
    figures = predicted.figures()
    assert figures.positive
    figures.left_out = whole.judged - figures.judged
    figures.positive.left_out = whole.positive.records - figures.positive.records
    figures.positive.curve = _curve(predicted.ranking)
    return figures


def _curve(ranking: Ranking) -> list[CurvePoint]:
    """The highest threshold that reaches each step of recall."""
    false, true = ranking.curve()
    if not len(true) or not true[-1]:
        return []
    places = np.unique(np.searchsorted(true * CURVE_POINTS, true[-1] * np.arange(1, CURVE_POINTS + 1)))
    with np.errstate(divide="ignore"):
        thresholds = 1 / (1 + 1 / ranking.thresholds().astype(np.float64))  # from odds
    points = np.column_stack([thresholds, true / (true + false), true / true[-1]])[places]
    return [CurvePoint(*point) for point in points.tolist()]


def listed_points(curve: list[CurvePoint]) -> list[CurvePoint]:
    """A few, for a table."""
    places = np.searchsorted([point.recall for point in curve], RECALLS_LISTED)
    return [curve[place] for place in np.unique(places)] if curve else []


def before_first_label(summary: Summary) -> str | None:
    """What became of the records that could have no prediction, if there were any."""
    if not (figures := summary.prediction):
        return None
    if figures.left_out and figures.positive:
        records, positives = counted(figures.left_out, "record"), figures.positive.left_out
        return f"Left out: {records} before the first label, {positives:,} of them positive."
    if not 0 < figures.unpredicted < figures.judged:
        return None
    rest = (figures.accuracy or 0) * figures.judged / (figures.judged - figures.unpredicted)
    return (
        f"Counted as wrong: {counted(figures.unpredicted, 'record')} before the first label. "
        f"Accuracy on the rest is {percent(rest)}."
    )


def chance(figures: PredictionFigures) -> float | None:
    """The average precision of a score that knows nothing."""
    return figures.positive.records / figures.judged if figures.positive and figures.judged else None


def threshold_text(threshold: float) -> str:
    """Near 1, enough digits to tell it from its neighbours."""
    return f"{threshold:.3g}" if threshold < 0.99 else f"{threshold:.6g}"
