"""How well the score ranks the positive class."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from streamens.evaluation.positive import chance, listed_points, threshold_text
from streamens.evaluation.report import plots
from streamens.evaluation.report.markup import Html, Section, legible, panel, side_by_side, table
from streamens.evaluation.report.periods import Period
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
    parts = [side_by_side(_curve(figures, positive), thresholds)]
    if len(periods := replayed.recording.periods.periods()) > 1:
        is_timed = replayed.config.time is not None
        parts.append(side_by_side(_precision_over(periods, is_timed), _calibration_over(periods, is_timed)))
    return Section(f"Finding “{legible(positive.name)}”", [*parts])


def _precision_over(periods: list[Period], is_timed: bool) -> Html:
    lines = {"average_precision": ("score", plots.BLUE), "rate": ("chance", plots.GREY)}
    axes = _over(periods, is_timed, lines)
    axes.set_ylim(0, 1.02)
    caption = "By when the records came, whenever their labels did."
    return panel("Average precision over time", caption, plots.picture(axes, "Average precision by period"))


def _calibration_over(periods: list[Period], is_timed: bool) -> Html:
    lines = {"mean_score": ("mean score", plots.BLUE), "rate": ("share that was positive", plots.ORANGE)}
    axes = _over(periods, is_timed, lines)
    axes.set_ylim(bottom=0)
    plots.in_percent(axes.yaxis)
    caption = "Where the lines agree, scores can be read as probabilities."
    return panel("Calibration over time", caption, plots.picture(axes, "Mean score and true rate by period"))


def _over(periods: list[Period], is_timed: bool, lines: dict[str, tuple[str, str]]) -> Axes:
    axes, entries = plots.new_axes(plots.HALF, 3.0), []
    places = np.array([(each.start + each.end) / 2 for each in periods])
    for field, (name, colour) in lines.items():
        values = [getattr(each, field) for each in periods]
        across = plots.as_days(places) if is_timed else places
        entries.append((axes.plot(across, values, color=colour, marker=".")[0], name))
    if is_timed:
        plots.in_time(axes, periods[0].start, periods[-1].end, ticks=6)
    else:
        plots.along_stream(axes, periods[0].start, periods[-1].end)
    plots.legend(axes, entries)
    return axes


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
