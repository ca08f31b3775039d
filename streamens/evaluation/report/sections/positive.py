"""How well the score ranks the positive class."""

from typing import Any

from streamens.evaluation.positive import chance, listed_points, threshold_text
from streamens.evaluation.report import plots
from streamens.evaluation.report.markup import Html, Section, legible, panel, side_by_side, table
from streamens.evaluation.report.recording import Replayed
from streamens.evaluation.summary import PositiveFigures, PredictionFigures
from streamens.evaluation.wording import decimal, percent


def section(replayed: Replayed) -> Section | None:
    figures = replayed.summary.prediction
    if not (figures and (positive := figures.positive) and positive.curve):
        return None
    rows = (
        [threshold_text(point.threshold), percent(point.recall), percent(point.precision)]
        for point in listed_points(positive.curve)
    )
    caption = "What a --threshold would have found, with hindsight."
    thresholds = panel("Choosing a threshold", caption, table(["threshold", "recall", "precision"], rows))
    return Section(
        f"Finding “{legible(positive.name)}”", [side_by_side(_curve(figures, positive), thresholds)]
    )


def _curve(figures: PredictionFigures, positive: PositiveFigures) -> Html:
    recall, precision = [each.recall for each in positive.curve], [each.precision for each in positive.curve]
    axes = plots.unit_square("recall", "precision")
    entries: list[tuple[Any, str]] = [
        (axes.step([0, *recall], [precision[0], *precision], where="pre", color=plots.BLUE)[0], "score"),
        (
            axes.axhline(chance(figures) or 0, color=plots.GREY, linewidth=1, linestyle="--"),
            "chance",
        ),
    ]
    if positive.precision is not None and positive.recall is not None:
        point = axes.scatter(positive.recall, positive.precision, color=plots.RED, zorder=3)
        entries.append((point, "the predictions"))
    plots.legend(axes, entries)
    caption = f"At every threshold on the score. Average precision is {decimal(positive.average_precision)}."
    return panel(
        "Precision-recall curve", caption, plots.picture(axes, "The positive class's precision by recall")
    )
