"""A regression's error over time against the baselines, its intervals, and its latest predictions."""

import numpy as np

from streamens.evaluation.report import plots
from streamens.evaluation.report.markup import Html, Section, legible, panel, side_by_side
from streamens.evaluation.report.recording import (
    BOUNDED,
    COVERED,
    LAST_VALUE,
    MEAN,
    MODEL,
    PREDICTED,
    Replayed,
)
from streamens.evaluation.report.rolling import Rolling
from streamens.evaluation.wording import counted
from streamens.outcome import JudgedNumbers

MOST_IN_ORDER = 200  # more would run together


def section(replayed: Replayed) -> Section | None:
    errors = replayed.recording.errors
    if not errors.timeline.totals.any():
        return None
    rolling = Rolling(replayed, errors.timeline, PREDICTED)
    axes = plots.new_axes(plots.WIDE, 3.2)
    rolling.against_baselines(axes, MODEL, {MEAN: "mean baseline", LAST_VALUE: "last-value baseline"})
    axes.set_ylim(bottom=0)
    picture = plots.picture(axes, "Rolling mean absolute error of the method and of two baselines")
    label = legible(replayed.config.label or "")
    parts = [
        panel("Rolling mean absolute error", rolling.caption, picture),
        rolling.drift_table(),
        _in_order(JudgedNumbers(*(each[-MOST_IN_ORDER:] for each in errors.latest)), label),
        side_by_side(_against_truth(errors.latest, label), _coverage(rolling)),
    ]
    return Section("Error", parts)


def _in_order(latest: JudgedNumbers, label: str) -> Html:
    axes, places = plots.new_axes(plots.WIDE, 3.0), np.arange(1 - len(latest.truth), 1)
    band = axes.fill_between(places, latest.lower, latest.upper, color=plots.SKY, alpha=0.3, linewidth=0)
    (line,) = axes.plot(places, latest.predicted, color=plots.BLUE, linewidth=1)
    (dots,) = axes.plot(places, latest.truth, ".", color=plots.INK, markersize=3.5)
    plots.along_stream(axes, places[0], 0, "labelled records, counted back from the last")
    axes.set_ylabel(label)
    plots.legend(axes, [(line, "prediction"), (band, "90% interval"), (dots, "truth")])
    return panel("The latest predictions", None, plots.picture(axes, "Predictions, intervals and truths"))


def _against_truth(latest: JudgedNumbers, label: str) -> Html:
    axes = plots.new_axes(plots.HALF, 3.9)
    axes.plot(latest.predicted, latest.truth, ".", color=plots.BLUE, markersize=3.5, alpha=0.45)
    axes.axline((latest.truth[0], latest.truth[0]), slope=1, color=plots.GREY, linewidth=1)
    axes.set(xlabel="prediction", ylabel=label)
    caption = f"The last {counted(len(latest.truth), 'labelled record')}. On the line, the two agree."
    return panel("Truth against prediction", caption, plots.picture(axes, "Truth against prediction"))


def _coverage(rolling: Rolling) -> Html:
    axes = plots.new_axes(plots.HALF, 3.9)
    rolling.plot(axes, COVERED, BOUNDED, color=plots.BLUE)
    axes.axhline(0.9, color=plots.GREY, linewidth=1)
    axes.set_ylim(min(axes.get_ylim()[0], 0.7), 1.005)
    plots.in_percent(axes.yaxis)
    caption = "How often the truth fell inside the interval. The aim is 90%."
    return panel("Coverage", caption, plots.picture(axes, "Rolling coverage of the intervals"))
